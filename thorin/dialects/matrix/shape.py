"""Where the elements of a matrix are in its buffer."""

from __future__ import annotations

from collections.abc import Sequence

from thorin.ir.nodes import Def, Lit, Top
from thorin.ir.world import World

MAX_RANK = 32


def literal(world: World, node: Def, what: str) -> int:
    if not isinstance(node, Lit):
        raise world.error(f"{what} must be a literal when code is generated, but is `{world.show(node)}`")
    return node.value


def split(world: World, array: Def, count: int) -> list[Def]:
    """The elements of an array. An array of one is that element, even if it is a tuple itself."""
    return [array] if count == 1 else world.parts(array)


def word(world: World, value: Def) -> Def:
    return world.call("%core.bitcast", world.idx(world.nat_lit(0)), value)


class Shape:
    """The arguments of `%matrix.Mat`. The casts between that and its buffer vanish as the type is lowered too."""

    def __init__(self, world: World, rank: Def, extents: Def, element: Def) -> None:
        self.world, self.rank = world, literal(world, rank, "the rank of a matrix")
        if self.rank > MAX_RANK:
            raise world.error(f"a matrix can have at most {MAX_RANK} axes, but this one has {self.rank}")
        self._arguments = rank, extents, element
        self.extents = self.per_axis(extents)
        self.buffer_type = world.call("%buffer.Buffer", element)

    def per_axis(self, array: Def) -> list[Def]:
        return split(self.world, array, self.rank)

    def new(self, mem: Def) -> Def:
        return self.world.call("%matrix.init", self.world.tuple([*self._arguments, mem]))

    def read(self, mem: Def, matrix: Def, index: Sequence[Def]) -> Def:
        return self.world.call("%buffer.read", self.world.tuple([mem, *self._place(matrix, index)]))

    def write(self, mem: Def, matrix: Def, index: Sequence[Def], value: Def) -> Def:
        world = self.world
        mem, buffer = world.parts(world.call("%buffer.write", world.tuple([mem, *self._place(matrix, index), value])))
        return world.tuple([mem, world.call("%core.bitcast", matrix.type, buffer)])

    def _place(self, matrix: Def, index: Sequence[Def]) -> list[Def]:
        world, no_overflow = self.world, self.world.annex("%core.mode.nusw")
        if any(isinstance(extent, Top) for extent in self.extents[1:]):
            raise world.error("cannot find an element of this matrix, since the length of its rows is `⊤`")
        offset = word(world, index[0] if index else world.nat_lit(0))
        for extent, position in zip(self.extents[1:], index[1:], strict=True):
            row = world.call("%core.wrap.mul", no_overflow, world.tuple([offset, word(world, extent)]))
            offset = world.call("%core.wrap.add", no_overflow, world.tuple([row, word(world, position)]))
        return [world.call("%core.bitcast", self.buffer_type, matrix), offset]
