"""Derivatives of functions that are known only at run time.

Such a function reaches `derive` through a parameter. That parameter gets a *twin*, in which each caller passes the
derivative of its argument. So the requests move back along the calls until they meet the lambdas.
"""

from __future__ import annotations

from collections import Counter, defaultdict

from thorin.analysis.calls import Body, body_of, param_position, param_types, params_of
from thorin.analysis.type_classes import TypeClasses
from thorin.dialects.base import is_effect
from thorin.ir.nodes import App, Def, Lam, Pi, is_cn, is_op
from thorin.ir.walk import nodes, reachable
from thorin.ir.world import World
from thorin.passes.autodiff.values import mentions_function, with_params
from thorin.passes.cps import BlockRewriter, Thread, continuation_type


def add_twins(world: World, requests: list[App]) -> None:
    if any(_captured_functions(world, request.arg) for request in requests):
        _Twinning(world, requests).run()


def runs(world: World, function: Def) -> dict[Def, None]:
    """The nodes that a call of `function` may evaluate. The effects that it captures have happened before."""
    captured = set(world.free.of(function).to_list())
    return reachable([function], lambda n: () if is_effect(n) and world.free.of(n).var in captured else n.ops)


def _captured_functions(world: World, function: Def) -> list[Def]:
    captured = set(world.free.of(function).to_list())
    params = [node for node in runs(world, function) if (place := param_position(node)) and place[0].var in captured]
    return [param for param in params if _derived_type(world, param.type)]


def _derived_type(world: World, type: Def) -> Pi | None:
    """None unless `type` is that of a function from data to data."""
    params = param_types(world, type) if is_cn(type) else []
    if not (params and is_cn(params[-1])):
        return None
    results = param_types(world, params.pop())
    if any(map(mentions_function, [*params, *results])):
        return None
    pullback = continuation_type(world, [*results, continuation_type(world, params)])
    return continuation_type(world, [*params, *params, continuation_type(world, [*results, *results, pullback])])


class _Twinning(BlockRewriter):
    """All lambdas of one type get the same twins. A caller whose twin nobody reads passes a dummy."""

    def __init__(self, world: World, requests: list[App]) -> None:
        super().__init__(world)
        self.classes = TypeClasses(world)
        graph = nodes(world.exports.values())
        self.uses = Counter(op for node in graph for op in node.ops)
        self.calls: dict[Def, list[Lam]] = defaultdict(list)  # by a known callee, or by the type of an unknown one
        for lam in graph:
            if isinstance(lam, Lam) and not lam.foreign:
                callee = lam.call.callee
                self.calls[callee if isinstance(callee, Lam) else self.classes.of(callee.type)].append(lam)
        calls = [node for node in graph if isinstance(node, App)]
        markers = [call.callee for call in calls if is_op(call, "%autodiff.derive") or is_op(call, "%autodiff.rule")]
        self.fixed = {self.classes.of(node) for node in nodes(markers) if isinstance(node, Pi)}
        self.positions: dict[Def, dict[int, None]] = defaultdict(dict)  # by type
        self.passed: set[tuple[Lam, int]] = set()  # the arguments whose derivatives are read
        self.wanted = reachable([g for r in requests for g in _captured_functions(world, r.arg)], self._want)
        self.twins: dict[Def, Def] = {}

    def _want(self, param: Def) -> list[Def]:
        """Give `param` a twin. Returns the parameters that its callers need twins of."""
        place = param_position(param)
        assert place
        (lam, position), type = place, self.classes.of(place[0].type)
        if type in self.fixed:
            return []
        self.positions[type][position] = None
        callers = self.calls[lam] + (self.calls[type] if self.uses[lam] > len(self.calls[lam]) else [])
        self.passed.update((caller, position) for caller in callers)
        args = [body_of(self.world, caller).args[position] for caller in callers]
        return [g for arg in args for g in _captured_functions(self.world, arg)]

    def visit(self, old: Def) -> Def:
        if not (isinstance(old, Pi) and is_cn(old)):
            return super().visit(old)
        positions = self.positions[self.classes.of(old)]
        return with_params(self, old, lambda types: [*types, *[self._derived(types[i]) for i in positions]])

    def begin(self, old: Lam) -> None:
        world, params, new = self.world, params_of(self.world, old), params_of(self.world, self.thread.lam)
        self.done.update(zip(params, new, strict=False))
        for position, twin in zip(self.positions[self.classes.of(old.type)], new[len(params) :], strict=True):
            if params[position] in self.wanted:
                pair = world.tuple([new[position], twin])
                types = world.tuple([new[position].type, twin.type])
                self.done[params[position]] = world.call("%autodiff.rule", types, pair)
                self.twins[params[position]] = twin

    def finish(self, old: Lam, body: Body) -> None:
        callee, args = self.rewrite(body.callee), [self.rewrite(arg) for arg in body.args]
        self.world.here = old.body.span  # also for the requests that the twins make
        positions = self.positions[self.classes.of(body.callee.type)]
        twins = [self._twin(body.args[i], args[i], (old, i) in self.passed) for i in positions]
        self.thread.jump(callee, [*args, *twins])

    def _twin(self, old: Def, new: Def, is_read: bool) -> Def:
        world, type = self.world, self._derived(new.type)
        if is_read:
            return self.twins.get(old) or world.call("%autodiff.derive", world.tuple([new.type, type]), new)
        dummy = world.lam(type, "unused")
        Thread(world, dummy).jump(dummy, params_of(world, dummy))
        return dummy

    def _derived(self, type: Def) -> Pi:
        derived = _derived_type(self.world, type)
        assert derived
        return derived
