"""`%matrix`: dense tensors. They lower to `%buffer` and to loops, through the public API alone."""

from __future__ import annotations

from pathlib import Path

from thorin.dialects.base import Dialect, Effect, PointerOp
from thorin.dialects.matrix.nest import Nest
from thorin.dialects.matrix.shape import MAX_RANK, Shape, split
from thorin.ir.nodes import App, Def, Lit
from thorin.ir.world import World

dialect = Dialect("matrix", Path(__file__).with_name("matrix.thorin"))


@dialect.op("Mat")
class Mat(PointerOp):
    def pointee(self, world: World, type: Def) -> Def | None:
        rank, extents, element = world.parts(type.ops[1])
        if not (isinstance(rank, Lit) and rank.value <= MAX_RANK):
            return None
        for extent in reversed(split(world, extents, rank.value)):
            is_empty = extent is world.nat_lit(0)  # `«0; T»` would forget the `T`
            element = world.arr(world.top(world.nat) if is_empty else extent, element)
        return element

    def lower(self, world: World, call: App) -> Def:
        return Shape(world, *world.parts(call.arg)).buffer_type


@dialect.op("read")
class Read(Effect):
    def lower(self, world: World, call: App) -> Def:
        shape = Shape(world, *world.parts(call.args[0]))
        mem, matrix, index = world.parts(call.arg)
        return shape.read(mem, matrix, shape.per_axis(index))


@dialect.op("insert")
class Insert(Effect):
    def lower(self, world: World, call: App) -> Def:
        shape = Shape(world, *world.parts(call.args[0]))
        mem, matrix, index, value = world.parts(call.arg)
        return shape.write(mem, matrix, shape.per_axis(index), value)


@dialect.op("map_reduce")
class MapReduce(Effect):
    def lower(self, world: World, call: App) -> Def:
        return Nest(world, call).as_call()
