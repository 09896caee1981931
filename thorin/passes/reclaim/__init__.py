"""Reclaim: a record is freed when its last reference dies.

Needs:  closed form.
Leaves: the same, with the operations of `%heap`. Boxes are made and opened by effects, and large values are records.
After Reinking et al., "Perceus" (2021), with the borrowed parameters and the reuse of Ullrich and de Moura, "Counting
Immutable Beans" (2019).
"""

from __future__ import annotations

from thorin.analysis.converted import may_have_references
from thorin.dialects.base import holds_reference
from thorin.ir.nodes import App, Axiom
from thorin.ir.source import Note
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.reclaim.counting import insert_counts
from thorin.passes.reclaim.effects import make_effects
from thorin.passes.reclaim.large import box_large_values, first_large_value
from thorin.passes.reclaim.memory import count_memory


def reclaim(world: World) -> None:
    """Count the references to closures and data, and free each record with its last one."""
    if why_not_counted(world):
        count_memory(world)  # raw memory counts what is stored into it, or pins it
        box_large_values(world)  # a value that is too large for registers becomes a record
        make_effects(world)  # whatever makes or reads a record gets its place among the effects
        insert_counts(world)


def why_not_counted(world: World) -> Note | None:
    large = world.analysis(first_large_value)
    graph = nodes(world.exports.values()) if may_have_references(world) else {}
    if any(isinstance(node, Axiom) and node.name.startswith(("%heap.counted", "%clos.count.")) for node in graph):
        return None
    if large:
        return Note("a large value is not on the heap", large.span)
    made = (node for node in graph if isinstance(node, App) and node.axiom and holds_reference(node.type))
    return next((Note("references are not counted", node.span) for node in made), None)
