"""The rewrite into mem-first form. A token becomes `()`, and each effect takes the latest token of its continuation."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from functools import partial
from itertools import chain

from thorin.analysis.calls import branch_of
from thorin.analysis.effects import in_order, place_effects
from thorin.analysis.laziness import Laziness
from thorin.analysis.sites import Sites
from thorin.dialects.base import is_effect
from thorin.dialects.buffer import is_access
from thorin.dialects.direct import is_call, is_pure_call
from thorin.dialects.math import is_float
from thorin.dialects.mem import element_at, is_token
from thorin.ir.nodes import App, Axiom, Def, Idx, Lam, Pi, Sort, Tuple, Var, is_cn, is_op, uncurry
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import ThorinError
from thorin.ir.types import holds
from thorin.ir.world import World
from thorin.passes.cps import Thread, continuation
from thorin.passes.mem_normalize.boundary import Boundary
from thorin.passes.mem_normalize.shapes import FlatTypes, Shape
from thorin.passes.mem_normalize.sharing import Cell, Thunk, look_up, new_cells, share


def is_direct(node: Def) -> bool:
    return is_call(node) or (isinstance(node, Pi) and not is_cn(node))


def _is_ordered(node: Def) -> bool:
    return node.__class__ is App and (is_effect(node) or is_call(node))


def _is_eager(node: Def) -> bool:
    return _is_ordered(node) and not (is_call(node) and is_pure_call(node))


_holds_float = holds(is_float)


class Sequencer(Rewriter):
    """Also brings direct-style functions into CPS, since their calls are placed like effects."""

    thread: Thread

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.types = FlatTypes(world)
        self.boundary = Boundary(self, self.types)
        # No gradient goes through a cell.
        laziness = self._place(lambda node: not ("%autodiff.ad" in world.annexes and _holds_float(node.type)))
        self._keeps = share(self.sites, laziness.shared) if laziness.shared else {}
        if laziness.shared:
            laziness = self._place(lambda _: False)
        self._thunks = {lam: thunk for kept in self._keeps.values() for thunk in kept for lam in thunk[1:]}
        self._cells: dict[Thunk, Cell] = {}
        self.placement = in_order(world, laziness.effects | laziness.homes)
        lists = [
            *self.placement.on_entry.values(),
            *[x for arms in self.placement.on_edge.values() for x in arms.values()],
        ]
        self._placed = Counter(chain.from_iterable(lists))
        self._improvised = False  # whether this continuation has run an effect that has no place

    def _place(self, sharable: Callable[[Def], bool]) -> Laziness:
        self.sites = Sites(self.world, self.world.exports.values())
        return Laziness(self.sites, place_effects(self.sites, _is_eager), sharable)

    def run(self) -> None:
        exports = {name: self.boundary.entry(lam) for name, lam in self.world.exports.items()}
        self.drain()
        self.world.set_exports(exports)

    def visit(self, old: Def) -> Def:
        if isinstance(old, App):
            if _is_ordered(old):
                self._improvised |= old not in self._placed
                return self._call(old) if is_call(old) else self._effect(old)
            self.world.here = old.span
            if old.type is self.world.never:
                raise self.world.error("a call of a continuation can only be the body of another")
            if is_op(old, "%ffi.address") and isinstance(old.arg, Lam):
                return self.world.call("%ffi.address", self.boundary.entry(old.arg))
        if isinstance(old.type, Sort) and not isinstance(old, Idx):
            return self.types.rewrite(old)
        return super().visit(old)

    def visit_lam(self, old: Lam) -> Def:
        self.world.here = old.span
        if old.foreign:
            new = self.boundary.foreign(old)
        else:
            type = self.types.rewrite(old.type)
            assert isinstance(type, Pi)
            new = self.stub(old, type)
            new.var.name = None
            self.queue.append((old, new))
        self.boundary.origins[new] = old
        return new

    def fill(self, old: Lam, new: Lam) -> None:
        mem, *params = self.world.parts(new.var)
        mem.name = "mem"
        shape = self.types.shape(old.type.dom)
        self.done[old.var] = shape.join(iter(params))
        for param, old_param in zip(params, shape.split(old.var), strict=False):
            param.name = old_param.name
        if not is_cn(old.type):
            params[-1].name = "return"
        thread = Thread(self.world, new)
        if thunk := self._thunks.get(old):
            return look_up(thread, self._cells[thunk], self.rewrite(thunk.compute), keeps=old is thunk.force)
        if kept := self._keeps.get(old):
            self._cells |= new_cells(thread, {thunk: self.types.params(thunk.compute.type.codom) for thunk in kept})
        return self._continuation(thread, self.placement.on_entry.get(old, []), partial(self._finish, old, params[-1:]))

    def _continuation(self, thread: Thread, effects: list[Def], finish: Callable[[], None]) -> None:
        """Complete `thread`: `effects` in order, then the call that `finish` makes."""
        start = thread.lam
        known, waiting = len(self.done), self.queue
        repeated = [effect for effect in effects if self._placed[effect] > 1]
        for effect in repeated:
            known -= self.done.pop(effect, None) is not None
        # Where an effect with a value runs in several arms, each arm gets its own copy of all that uses the value.
        private = any(not is_token(effect.type) for effect in repeated)
        if private:
            self.queue = []
        self.thread, self._improvised = thread, False
        for effect in effects:
            self.rewrite(effect)
        finish()
        if self._improvised:
            self._forget(known, self._outlives_continuation)
        if private:
            self.drain()
            self.queue = waiting
            self._forget(known, partial(self._is_independent, start))

    def _forget(self, known: int, keep: Callable[[Def, Def], bool]) -> None:
        """Take back what was rewritten after the first `known` nodes."""
        recent = [self.done.popitem() for _ in range(len(self.done) - known)]
        for old, new in reversed(recent):
            if keep(old, new):
                self.done[old] = new

    def _outlives_continuation(self, old: Def, _: Def) -> bool:
        return isinstance(old, Lam | Var) or old in self._placed

    def _is_independent(self, start: Lam, old: Def, new: Def) -> bool:
        """Whether a lambda uses nothing that `start` or a later one binds."""
        return isinstance(old, Lam) and self.world.free.of(new).age < start.var.gid

    # The call that ends a continuation

    def _finish(self, old: Lam, last_param: list[Def]) -> None:
        world, body = self.world, old.body
        edges = self.placement.on_edge.get(old)
        if edges and (branch := branch_of(old.call.callee)):
            selector, arg = self.rewrite(branch.selector), old.call.arg
            self.rewrite(arg)
            arms = [continuation(world, [], "arm")[0] for _ in branch.arms]
            self.thread.branch(arms, selector)
            for position, (arm, target) in enumerate(zip(arms, branch.arms, strict=True)):
                ends = partial(self._jump, target, arg, body, [] if is_cn(old.type) else last_param)
                self._continuation(Thread(world, arm), edges.get(position, []), ends)
        elif is_cn(old.type):
            self._jump(old.call.callee, old.call.arg, body, [])
        else:
            results = self._flatten(self.types.shape(old.type.codom), body)
            self.thread.jump(last_param[0], results)

    def _jump(self, callee: Def, arg: Def, call: Def, extra: list[Def]) -> None:
        type = callee.type
        assert isinstance(type, Pi)
        if (isinstance(callee, App) and uncurry(callee)[0].name == "%ffi.call") or (
            isinstance(callee, Lam) and callee.foreign
        ):
            target = (
                self.boundary.entry(callee)
                if isinstance(callee, Lam)
                else self.world.call("%ffi.call", self.rewrite(callee.arg))
            )
            value = self.rewrite(arg)
            self.world.here = call.span
            return self.boundary.call(self.thread, type, target, value)
        if isinstance(head := uncurry(callee)[0], Axiom) and not (isinstance(callee, App) and callee.axiom):
            raise ThorinError(f"`{head.name}` cannot be compiled to code", call.span)
        target, args = self.rewrite(callee), self._flatten(self.types.shape(type.dom), arg)
        return self.thread.jump(target, [*args, *extra], at=call)

    def _flatten(self, shape: Shape, old: Def) -> list[Def]:
        if shape.parts and isinstance(old, Tuple):
            return [leaf for part, op in zip(shape.parts, old.ops, strict=True) for leaf in self._flatten(part, op)]
        return shape.split(self.rewrite(old))

    # Effects and direct-style calls

    def _effect(self, old: App) -> Def:
        world = self.world
        operation = self.rewrite(old.callee)
        operands = [self.rewrite(part) for part in world.parts(old.arg)][1:]
        world.here = old.span
        value = self._access(*operands) if is_access(old) else self.thread.perform(operation, operands)
        return world.unit if value is None else world.tuple([world.unit, value])

    def _access(self, buffer: Def, index: Def, stored: Def | None = None) -> Def:
        """The later passes see a plain load or store, and that the buffer must outlive it."""
        world, thread = self.world, self.thread
        place = element_at(world, world.call("%buffer.elements", buffer), index)
        loaded = thread.perform("%mem.store", [place, stored]) if stored else thread.load(place)
        thread.perform("%buffer.hold", [buffer])
        return loaded or buffer

    def _call(self, old: App) -> Def:
        function = old.leading if old.axiom else old.callee
        target, result = self.rewrite(function), self.types.shape(old.type)
        args = self._flatten(self.types.shape(old.callee.type.ops[0]), old.arg)
        return result.join(iter(self.thread.call(target, args, self.types.params(old.type), at=old)))
