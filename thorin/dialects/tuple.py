"""`%tuple`: tuples whose length is a variable."""

from __future__ import annotations

from functools import reduce

from thorin.dialects.base import built_in
from thorin.dialects.base.elements import Concatenate, Folded, concatenation, elements, is_closed
from thorin.ir.nodes import App, Def
from thorin.ir.world import World

dialect = built_in("tuple", __file__)
dialect.op("cat")(Concatenate)


@dialect.op("types")
class Types(Folded):
    def fold(self, world: World, call: App) -> Def | None:
        return concatenation(world, *call.args)


@dialect.op("contains")
class Contains(Folded):
    needs = "constants, or an element that is the very node it looks for"

    def fold(self, world: World, call: App) -> Def | None:
        whole, x = world.parts(call.arg)
        parts = elements(world, call.args[0], whole)
        if parts is None:
            return None
        return world.true if x in parts else world.false if is_closed(world, call.arg) else None


@dialect.op("at")
class At(Folded):
    needs = "a literal rank"

    def fold(self, world: World, call: App) -> Def | None:
        array, index = world.parts(call.arg)
        indices = elements(world, world.part(call.leading, 0), index)
        return None if indices is None else reduce(world.extract, indices, array)
