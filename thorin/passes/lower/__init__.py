"""Lowering: what exists only at compile time goes.

Needs:  custom derivatives attached to their functions, since it drops the exports that name them.
Leaves: no filter, polymorphism, `%affine` or direct style, and no type that depends on a run-time value.
"""

from __future__ import annotations

from collections.abc import Iterable

from thorin.analysis.c_signature import is_compiled
from thorin.dialects.buffer import is_access
from thorin.ir.nodes import Def
from thorin.ir.source import Note
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.lower.erase import Erasure, unerased
from thorin.passes.lower.expand import Expansion, unexpanded
from thorin.passes.mem_normalize.sequence import Sequencer, is_direct


def lower(world: World) -> None:
    """Specialize polymorphic functions, expand high-level operations, and bring direct style into CPS."""
    world.set_exports({name: lam for name, lam in world.exports.items() if is_compiled(name, lam)})
    Expansion(world).run()
    graph = nodes(world.exports.values())
    if unerased(world, graph):
        Erasure(world).run()
    if _in_direct_style(graph):
        # Splitting a continuation at a call would move effects out of their branches, unless both are placed at once.
        Sequencer(world).run()


def _in_direct_style(graph: Iterable[Def]) -> Note | None:
    """An access to a buffer is like a call: it stands for several effects."""
    found = (node for node in graph if is_direct(node) or is_access(node))
    return next((Note("direct style remains", node.span) for node in found), None)


def why_not_lowered(world: World) -> Note | None:
    for name, lam in world.exports.items():
        if not is_compiled(name, lam):
            return Note(f"`{name}` is not meant to be compiled", lam.span)
    graph = nodes(world.exports.values())
    return unexpanded(world, graph) or unerased(world, graph) or _in_direct_style(graph)
