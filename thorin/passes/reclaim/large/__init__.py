"""A large array or struct that is a value becomes a counted record.

    .con loop(i: .Idx 1000, counts: «1000; .I32») = loop (next i, .ins (counts, i, 1I32));

`counts` is then one pointer, as a parameter, a result or a capture. The counts of references tell whether the old value
is dead, so that `.ins` can write in place. Only C, and an operation that we do not know, get such a value whole.
"""

from __future__ import annotations

from thorin.dialects.base.layout import is_large
from thorin.ir.nodes import Def, Pi, Tuple, is_op
from thorin.ir.types import members
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.reclaim.large.boxing import Boxing


def box_large_values(world: World) -> None:
    if world.analysis(first_large_value):
        Boxing(world).run()


def first_large_value(world: World) -> Def | None:
    graph = nodes(world.exports.values())
    types = set(filter(_needs_record, {node.type for node in graph}))
    large = (node for node in graph if node.type in types) if types else ()
    return next((node for node in large if not (isinstance(node, Tuple) and isinstance(node.ops[0].type, Pi))), None)


def _needs_record(type: Def) -> bool:
    """A sum has a record for a large case, even if the program makes no value of that case."""
    return is_large(type) or (is_op(type, "%data.Sum") and any(map(is_large, members(type))))
