"""`%vec`: arrays as values."""

from __future__ import annotations

from thorin.dialects.base import Op, built_in
from thorin.dialects.base.elements import Concatenate, Folded, elements, is_closed
from thorin.ir.assign import SMALL
from thorin.ir.nodes import App, Def, Lit, is_lit
from thorin.ir.world import World

dialect = built_in("vec", __file__)
dialect.op("cat")(Concatenate)


class Traversal(Op):
    """Takes a value through one step for each index. A short array unfolds, and a long one gets a loop."""

    backwards = False

    def length(self, world: World, call: App) -> Def:
        return call.args[1]

    def start(self, world: World, call: App) -> Def:
        raise NotImplementedError

    def step(self, world: World, call: App, value: Def, index: Def) -> Def:
        raise NotImplementedError

    def fold(self, world: World, call: App) -> Def | None:
        n = self.length(world, call)
        if not (isinstance(n, Lit) and n.value < SMALL):
            return None
        indices = [world.index(position, n.value) for position in range(n.value)]
        value = self.start(world, call)
        for index in indices[::-1] if self.backwards else indices:
            value = self.step(world, call, value, index)
        return value

    def lower(self, world: World, call: App) -> Def:
        n = self.length(world, call)
        if not isinstance(n, Lit):
            raise world.error("the length of this array must be known at compile time")
        step = world.lam(world.pi(world.sigma([call.type, world.idx(n)]), call.type), "step")
        value, index = world.parts(step.var)
        if self.backwards:
            index = world.call(
                "%core.wrap.sub", world.nat_lit(0), world.tuple([world.index(n.value - 1, n.value), index])
            )
        world.define(step, self.step(world, call, value, index), world.true)
        return world.call("%vec.loop", world.tuple([call.type, n]), step, self.start(world, call))


@dialect.op("fold")
class Fold(Traversal):
    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.backwards = sub == "r"

    def start(self, world: World, call: App) -> Def:
        return world.part(call.arg, 1 if self.backwards else 0)

    def step(self, world: World, call: App, value: Def, index: Def) -> Def:
        element = _element(world, world.part(call.arg, 0 if self.backwards else 1), index)
        return world.app(call.leading, world.tuple([element, value] if self.backwards else [value, element]))


@dialect.op("zip")
class Zip(Traversal):
    def length(self, world: World, call: App) -> Def:
        return world.part(call.args[0], 1)

    def fold(self, world: World, call: App) -> Def | None:
        return super().fold(world, call) if self._arrays(world, call) is not None else None

    def start(self, world: World, call: App) -> Def:
        return world.bot(call.type)

    def step(self, world: World, call: App, value: Def, index: Def) -> Def:
        arrays = self._arrays(world, call)
        if arrays is None:
            raise world.error("the number of these arrays must be known at compile time")
        result = world.app(call.leading, world.tuple([_element(world, array, index) for array in arrays]))
        return result if _is_alone(index) else world.insert(value, index, result)

    def _arrays(self, world: World, call: App) -> list[Def] | None:
        return elements(world, world.part(call.args[0], 0), call.arg)


@dialect.op("scan")
class Scan(Traversal):
    def start(self, world: World, call: App) -> Def:
        return world.true if self.sub == "for_all" else world.false

    def step(self, world: World, call: App, value: Def, index: Def) -> Def:
        holds = world.app(call.leading, _element(world, call.arg, index))
        join = "%core.bit2.and_" if self.sub == "for_all" else "%core.bit2.or_"
        return world.call(join, world.nat_lit(0), world.tuple([value, holds]))


@dialect.op("last")
class Last(Traversal):
    def start(self, world: World, call: App) -> Def:
        return world.tuple([world.false, world.lit(world.idx(self.length(world, call)), 0)])

    def step(self, world: World, call: App, value: Def, index: Def) -> Def:
        array, x = world.parts(call.arg)
        is_equal = world.app(call.leading, world.tuple([x, _element(world, array, index)]))
        pairs = zip(world.parts(value), [world.true, index], strict=True)
        return world.tuple([world.extract(world.tuple(pair), is_equal) for pair in pairs])


@dialect.op("first")
class First(Last):
    backwards = True


@dialect.op("is_unique")
class IsUnique(Folded):
    needs = "constants, or two elements that are one node"

    def fold(self, world: World, call: App) -> Def | None:
        parts = elements(world, call.leading, call.arg)
        if parts is None:
            return None
        return world.false if len(set(parts)) < len(parts) else world.true if is_closed(world, call.arg) else None


@dialect.op("diff")
class Difference(Folded):
    needs = "a literal length and literal positions"

    def fold(self, world: World, call: App) -> Def | None:
        (n, m), (array, indices) = world.parts(call.leading), world.parts(call.arg)
        parts, listed = elements(world, n, array), elements(world, m, indices)
        if parts is None or listed is None:
            return None
        positions = [index.value for index in listed if isinstance(index, Lit)]
        if len(set(positions)) < len(positions) or len(listed) > len(parts):
            raise world.error(f"a position is repeated in `{world.show(indices)}`")
        if len(positions) < len(listed):
            return None
        gone = set(positions)
        return world.tuple([part for position, part in enumerate(parts) if position not in gone])


def _is_alone(index: Def) -> bool:
    return is_lit(index.type.ops[0], 1)


def _element(world: World, array: Def, index: Def) -> Def:
    return array if _is_alone(index) else world.extract(array, index)
