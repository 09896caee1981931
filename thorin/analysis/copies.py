"""The large values that are loaded only to be stored at once. They need no room of their own."""

from __future__ import annotations

from itertools import pairwise

from thorin.analysis.calls import operands_of, result_of
from thorin.analysis.census import Census
from thorin.dialects.base import value_type
from thorin.dialects.base.layout import is_large
from thorin.ir.nodes import Def, is_op
from thorin.ir.world import World


def copied_values(world: World) -> set[Def]:
    census, found = world.analysis(Census), set[Def]()
    for body in census.bodies.values():
        for load, store in pairwise(body.effects):
            if is_op(load, "%mem.load") and is_op(store, "%mem.store") and is_large(value_type(load)):
                value = operands_of(world, store)[1]
                found |= {value} if value is result_of(world, load) and census.uses[value] == 1 else set()
    return found
