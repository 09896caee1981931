"""The first step: copying all that a function may run into a region."""

from __future__ import annotations

from collections.abc import Sequence
from functools import reduce
from operator import mul

from thorin.analysis.calls import Body, body_of, branch_of, operands_of, param_types, params_of
from thorin.analysis.returns import ReturnsByType
from thorin.dialects.autodiff.duals import is_tuple
from thorin.dialects.base import is_address, meaning_of, value_type
from thorin.dialects.heap.record import element_of
from thorin.dialects.mem import Slot, is_pointer, pointee
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Lam, Pi, argument_of, idx_size, is_cn, is_op, is_type
from thorin.ir.types import leaves
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.autodiff import values
from thorin.passes.autodiff.filling import Filling, c_function
from thorin.passes.autodiff.lifting import lifted
from thorin.passes.autodiff.region import External, Hints, Region, Shadows, with_shadows
from thorin.passes.autodiff.tape import Arena
from thorin.passes.autodiff.values import holds_pointer, is_on_data, is_root, mentions_function
from thorin.passes.cps import BlockRewriter, Thread, call, continuation


def isolate(world: World, function: Def, leave: Lam, arena: Arena, hints: Hints) -> Region:
    """`function` takes `mem`, data and a return. Its results go to `leave`, with their shadows."""
    return _Isolation(world, arena, hints).region_of(function, leave)


class _Isolation(BlockRewriter):
    """The roots of the region are in `done` before they are used, so any other root is from outside."""

    region: Region

    def __init__(self, world: World, arena: Arena, hints: Hints) -> None:
        super().__init__(world)
        self.arena, self.hints = arena, hints
        self._harmless: set[Def] = set()
        self.shadows = Shadows(world)
        self.returns = ReturnsByType(world)
        self.entered_by: dict[Lam, Def] = {}
        self._copies: dict[Lam, Lam] = {}
        self._wrapped: dict[Def, Def] = {}  # the old function that each function value calls
        self._originals: set[Def] = set()  # the effects other than those on shadows
        self._outside: set[Def] = set()  # function values that come from outside

    def region_of(self, function: Def, leave: Lam) -> Region:
        world, site = self.world, self.world.here
        *params, returns = param_types(world, function.type)
        results = param_types(world, returns)
        self._check_crossing([*params, *results])
        start, args = self._block(params, "start")
        exit, _ = self._block(results, "exit")
        self.entered_by[exit] = self.returns.classes.of(exit.type)
        region = self.region = Region(world, start, exit, self.shadows, entered_by=self.entered_by)
        self._end(Thread(world, exit), leave, params_of(world, exit), leave)
        world.here = site
        self._call(Thread(world, start), function, [*args, exit])
        self.drain()
        for block in nodes([start, exit]):
            if isinstance(block, Lam) and block in self.entered_by:
                body = body_of(world, block)
                region.bodies[block] = body._replace(effects=[e for e in body.effects if e in self._originals])
        return region

    # Values

    def visit(self, old: Def) -> Def:
        world, plain = self.world, self._without_twin(old)
        if plain is not old:
            return self.rewrite(plain)
        if isinstance(old, Lam) or is_op(old, "%autodiff.rule"):
            return self._as_value(old)
        if is_root(old):
            return self._from_outside(old)
        if is_op(old, "%autodiff.stop") and holds_pointer(old.type):
            return self._stop(old)
        if is_op(old, "%ffi.address") or is_op(old, "%ffi.Fn"):
            return old
        if is_type(old) and world.free.of(old) is EMPTY and not mentions_function(old):
            return old
        return values.with_params(self, old, with_shadows) if isinstance(old, Pi) else super().visit(old)

    def _stop(self, old: Def) -> Def:
        new = super().visit(old)
        self.region.stops[new] = old
        if old in self.hints.written_stops:
            self.shadows.written.add(new)
        return new

    def _without_twin(self, function: Def) -> Def:
        """A parameter of the region is one of its own functions, so it needs no rule."""
        pair = argument_of(function, "%autodiff.rule")
        plain = self.world.part(pair, 0) if pair else function
        return plain if is_root(plain) and plain in self.done and plain not in self._outside else function

    def _from_outside(self, value: Def) -> Def:
        if is_cn(value.type):
            self._outside.add(value)
            return self._as_value(value)
        if is_tuple(value.type) and mentions_function(value.type):
            return self.world.tuple([self._from_outside(part) for part in self.world.parts(value)])
        self._check_crossing([value.type])
        self.region.captured.append(value)
        return value

    def _check_crossing(self, types: Sequence[Def]) -> None:
        for type in filter(mentions_function, types):
            message = f"a `{self.world.show(type)}` cannot pass between a differentiated function and other code"
            raise self.world.error(f"{message}, since the functions in it have no derivative")

    def _as_value(self, function: Def) -> Lam:
        world, user = self.world, self.world.here
        type = self.rewrite(function.type)
        assert isinstance(type, Pi)
        wrapper = world.lam(type, function.name)
        self.entered_by[wrapper], self._wrapped[wrapper] = self.returns.classes.of(type), function
        args = self._pair_up(wrapper, len(param_types(world, function.type)))
        world.here = user
        self._call(Thread(world, wrapper), function, args)
        return wrapper

    # Blocks

    def _block(self, types: Sequence[Def], name: str) -> tuple[Lam, list[Def]]:
        block = continuation(self.world, with_shadows(types), name)[0]
        self.entered_by[block] = block
        return block, self._pair_up(block, len(types))

    def _pair_up(self, block: Lam, count: int) -> list[Def]:
        """The first `count` parameters. The rest are their shadows."""
        params = params_of(self.world, block)
        pointers = [param for param in params[:count] if holds_pointer(param.type)]
        self.shadows.done.update(zip(pointers, params[count:], strict=True))
        return params[:count]

    def _copy(self, old: Lam) -> Lam:
        if old not in self._copies:
            type = self.rewrite(old.type)
            assert isinstance(type, Pi)
            new = self._copies[old] = self.stub(old, type)
            self.entered_by[new] = new
            self.queue.append((old, new))
        return self._copies[old]

    def begin(self, old: Lam) -> None:
        params = params_of(self.world, old)
        for param, new in zip(params, self._pair_up(self.thread.lam, len(params)), strict=True):
            self.done[param] = new
            new.name = param.name

    def effect(self, old: App) -> Def | None:
        world, thread, shadow = self.world, self.thread, self.shadows.rewrite
        operands = [self.rewrite(operand) for operand in operands_of(world, old)]
        if is_op(old, "%mem.store") and shadow(operands[0]) is not operands[0]:
            # Before the store itself, which must win if the two pointers turn out to be the same.
            type = operands[1].type
            for path in values.paths(world, type, list(filter(is_address, leaves(type)))):
                pointer = values.element(world, shadow(operands[1]), path)
                thread.store(values.address(world, shadow(operands[0]), path), pointer)
        value = super().effect(old)
        self._originals.add(thread.mem.ops[0] if value else thread.mem)
        if value and holds_pointer(value.type):
            self.shadows.done[value] = self._shadow_of_result(old, operands, value) or value
            primal = [value] if is_op(old, "%mem.load") else []  # the reverse sweep may read it again
            self.arena.retain(thread, *primal, shadow(value))
        return value

    def _shadow_of_result(self, old: App, operands: list[Def], value: Def) -> Def | None:
        assert old.axiom
        meaning, type = meaning_of(old), self.rewrite(value_type(old))
        if old.axiom.name == "%mem.load":
            shadow = self.shadows.rewrite(operands[0])
            return None if shadow is operands[0] else self.thread.load(shadow)
        if isinstance(meaning, Slot):
            return self._shadow_of_unset(self.thread, value, self.rewrite(meaning.size(self.world, old)))
        if old.axiom.name.startswith("%buffer.new."):
            return self.thread.result(self.world.call("%buffer.new.zeroed", self.rewrite(old.leading)), *operands)
        if old.axiom.name == "%mem.malloc":
            return self._shadow_of_unset(self.thread, value, operands[-1])
        return self.arena.take(self.thread, type, operands[-1]) if old.axiom.name.startswith("%autodiff.take") else None

    def _shadow_of_unset(self, thread: Thread, pointer: Def, size: Def) -> Def:
        """Such memory is written before it is read, so the reverse sweep leaves its shadow zero for the next."""
        shadow = self.arena.take(thread, pointer.type, size)
        if idx_size(element_of(pointee(self.world, pointer.type))) != 256:  # bytes may get another layout
            self.region.reusable[shadow.ops[0]] = pointer
        return shadow

    def finish(self, old: Lam, body: Body) -> None:
        self.world.here = old.body.span
        args = [self.rewrite(arg) for arg in body.args]
        self.world.here = old.body.span
        if isinstance(body.callee, Lam) and self._is_filling(body.callee):
            self.region.fillings[old.body] = [arg for arg in args if is_pointer(arg.type)]
            element = self.hints.elements.get(old.body) or self.world.idx(self.world.nat_lit(256))
            filling = Filling(self.world, body.callee, body.args, element)
            self._harmless.add(filling.rest)
            return self._call(self.thread, filling.block(), [])
        return self._call(self.thread, body.callee, args)

    def _is_filling(self, callee: Lam) -> bool:
        return c_function(self.world, callee) in ("memcpy", "memmove", "memset") and callee not in self._harmless

    # Calls. The callee is an old node, and the arguments are new ones.

    def _call(self, thread: Thread, callee: Def, args: list[Def]) -> None:
        world, site, callee = self.world, self.world.here, self._without_twin(callee)
        if branch := branch_of(callee):
            arms = [continuation(world, [], "arm")[0] for _ in branch.arms]
            gate = world.extract(world.tuple(arms), self.rewrite(branch.selector))
            self._end(thread, gate, [], gate)
            for arm, choice in zip(arms, branch.arms, strict=True):
                self.entered_by[arm], world.here = gate, site
                self._call(Thread(world, arm), choice, args)
        elif isinstance(callee, Lam) and not callee.foreign:
            copy = self._copy(callee)
            self._end(thread, copy, self.shadows.after(args), copy)
        elif is_on_data(callee):
            self._call_value(thread, self.rewrite(callee), args)
        elif isinstance(callee, Lam | App) or callee in self._outside or (is_root(callee) and callee not in self.done):
            self._call_out(thread, callee, args)
        else:
            self._call_value(thread, self.rewrite(callee), args)

    def _call_out(self, thread: Thread, callee: Def, args: list[Def]) -> None:
        world, site = self.world, self.world.here
        has_rule, position = is_op(callee, "%autodiff.rule"), self.returns.position(callee.type)
        name, captures = c_function(world, callee), list[Def]()
        if isinstance(callee, App):
            callee = world.part(callee.arg, 1) if has_rule else world.app(callee.callee, self.rewrite(callee.arg))
        data = [arg for i, arg in enumerate(args) if i != position]
        if has_rule and any(var.lam in self._copies for var in world.free.of(callee).to_list()):
            callee, captured = lifted(world, callee, self._copies.keys())
            captures = [self.rewrite(value) for value in captured]
        world.here = site
        self._check_crossing([arg.type for arg in [*data, *captures]])
        if position is None:
            return self._end(thread, callee, args, callee)
        returns = args[position]
        types = param_types(world, param_types(world, callee.type)[-1 if has_rule else position])
        after, _, results = continuation(world, types)
        if has_rule:
            results, shadows = results[: len(types) // 2], results[len(types) // 2 : -1]
            self.shadows.done.update(pair for pair in zip(results, shadows, strict=True) if holds_pointer(pair[0].type))
            self._end(thread, callee, [*data, *[self.shadows.rewrite(arg) for arg in data], *captures, after], after)
        else:
            self._end(thread, callee, [after if arg is returns else arg for arg in args], after)
        self._check_crossing([result.type for result in results])
        self.entered_by[after] = after
        is_harmless = name in ("malloc", "calloc", "free") or callee in self._harmless
        self.region.externals[after] = External(site, callee, data, results, has_rule, is_harmless, captures)
        thread = Thread(world, after)
        self.arena.retain(thread, *self.shadows.after(results)[len(results) :])
        if name in ("malloc", "calloc") and results:
            self._shadow_c_allocation(thread, results[0], data)
        if returns in self._wrapped:
            return self._call(thread, self._wrapped[returns], results)
        return self._call_value(thread, returns, results)

    def _shadow_c_allocation(self, thread: Thread, pointer: Def, factors: list[Def]) -> None:
        world = self.world
        size = reduce(mul, [values.word(world, factor) for factor in factors]).node
        self.shadows.done[pointer] = self.arena.take(thread, pointer.type, world.call("%core.bitcast", world.nat, size))

    def _call_value(self, thread: Thread, value: Def, args: list[Def]) -> None:
        self._end(thread, value, self.shadows.after(args), self.returns.classes.of(value.type))

    def _end(self, thread: Thread, callee: Def, args: Sequence[Def], gate: Def) -> None:
        self.region.left_by[thread.lam] = gate
        self.world.define(thread.lam, call(self.world, callee, thread.mem, args))
