"""Dead and constant parameters. A constant return continuation makes its function a block, or a loop.

Arguments flow into the parameters of known functions. A parameter is constant if one value dominates it in that graph.
After Fluet and Weeks, "Contification Using Dominators" (2001).
"""

from __future__ import annotations

from collections import Counter

from thorin.analysis.calls import forwarded, params_of
from thorin.analysis.census import Census
from thorin.analysis.dominators import Dominators
from thorin.ir.nodes import Def, Lam, Pi, Tuple
from thorin.ir.rewrite import Rewriter
from thorin.ir.walk import reachable
from thorin.passes.cps import continuation_type
from thorin.passes.optimize.trail import Step, follow


def prune(census: Census, only_returns: bool = False) -> None:
    sources = _sources(census)
    removed: dict[Def, Def | None] = {} if only_returns else dict.fromkeys(_dead(census, sources))
    removed = {**_constant(census, sources, only_returns), **removed}
    # LLVM inlines a function that has one caller, and then has its arguments too.
    if any(len(sources[param]) > 1 or not census.is_large or _is_function(census, param) for param in removed):
        _Pruning(census, removed).run()


def _is_function(census: Census, param: Def) -> bool:
    return isinstance(param.type, Pi) and census.returns.position(param.type) is not None


def _sources(census: Census) -> dict[Def, list[Def]]:
    """For each parameter of a known function, its arguments."""
    sources: dict[Def, list[Def]] = {}
    for lam in filter(census.is_known, census.bodies):
        for position, param in enumerate(params_of(census.world, lam)):
            sources[param] = [census.bodies[caller].args[position] for caller in census.callers[lam]]
    return sources


def _returns(census: Census) -> dict[Def, Lam]:
    found = {}
    for lam in filter(census.is_known, census.bodies):
        position = census.returns.position(lam.type)
        if position is not None:
            found[census.world.part(lam.var, position + 1)] = lam
    return found


def _dead(census: Census, sources: dict[Def, list[Def]]) -> list[Def]:
    """The parameters that are at most passed to other dead ones."""
    world, passed, whole = census.world, Counter[Def](), []
    for lam, body in census.bodies.items():
        arg, is_known = lam.call.arg, census.is_known(body.callee)
        if is_known and isinstance(arg, Tuple):
            passed.update(body.args)
        if (arg is lam.var and not is_known) or (body.effects and body.effects[0].arg is lam.var):
            whole += params_of(world, lam)
    used = [param for param in sources if census.uses[param] > passed[param]]
    live = reachable([*used, *whole, *_returns(census)], lambda param: sources.get(param, ()))
    return [param for param in sources if param not in live]


def _constant(census: Census, sources: dict[Def, list[Def]], only_returns: bool) -> dict[Def, Def]:
    returns = _returns(census)
    candidates = returns if only_returns else sources
    flows: dict[Def, list[Def]] = {}
    open_params = {param for param in candidates if returns.get(param) not in census.with_frame}
    for param in candidates:
        for arg in sources[param] if param in open_params else ():
            flows.setdefault(forwarded(census.world, arg), []).append(param)
    tops = Dominators([node for node in flows if node not in open_params], lambda node: flows.get(node, ())).tops()

    def is_worth_knowing(param: Def, value: Def) -> bool:
        """Other data would only be captured instead of passed. A handler stays out of the frames that it unwinds."""
        is_handler = param not in returns and census.returns.is_candidate(param.type) and census.parent(value)
        return not is_handler if isinstance(value.type, Pi) else not value.marks

    return {param: top for param, top in tops.items() if top is not param and is_worth_knowing(param, top)}


class _Pruning(Rewriter):
    """`removed` holds the value of each parameter that goes; None if it is dead."""

    parent = None  # as a `Copy`, it is the only one

    def __init__(self, census: Census, removed: dict[Def, Def | None]) -> None:
        super().__init__(census.world)
        self.census = census
        self.removed = removed
        self.changed = {param.ops[0] for param in removed}  # the variables of the functions that lose parameters

    def run(self) -> None:
        super().run()
        if self.world.debug:
            pairs = [(self.done.get(old), old) for old in self.census.bodies]
            follow(self.census, [Step(new, old, self) for new, old in pairs if isinstance(new, Lam)])

    def visit(self, old: Def) -> Def:
        return super().visit(old) if old.marks else old

    def visit_lam(self, old: Lam) -> Def:
        if old.var not in self.changed:
            return super().visit_lam(old)
        types = [self.rewrite(param.type) for param in params_of(self.world, old) if param not in self.removed]
        new = self.stub(old, continuation_type(self.world, types))
        self.queue.append((old, new))
        return new

    def fill(self, old: Lam, new: Lam) -> None:
        world, (_, callee, args) = self.world, self.census.bodies[old]
        if old.var in self.changed:
            mem, *kept = world.parts(new.var)
            rest = iter(kept)
            self.done[old.var] = world.tuple(
                [mem, *[self._value(param) or next(rest) for param in params_of(world, old)]]
            )
        if not (isinstance(callee, Lam) and callee.var in self.changed):
            return super().fill(old, new)
        mem, pairs = self.rewrite(world.part(old.call.arg, 0)), zip(params_of(world, callee), args, strict=True)
        target, kept = self.rewrite(callee), [self.rewrite(arg) for param, arg in pairs if param not in self.removed]
        world.define(new, self.app(target, world.tuple([mem, *kept]), at=old.body))
        return None

    def _value(self, param: Def) -> Def | None:
        if param not in self.removed:
            return None
        constant = self.removed[param]
        return self.rewrite(constant) if constant else self.world.bot(self.rewrite(param.type))
