"""Tells a program that has been through closure conversion, perhaps in another run."""

from __future__ import annotations

from thorin.ir.nodes import Axiom
from thorin.ir.walk import nodes
from thorin.ir.world import World


def may_have_references(world: World) -> bool:
    """A quick test: whether a dialect with counted types has been loaded."""
    return any(name in world.annexes for name in ("%clos.Closure", "%heap.Owner", "%buffer.Buffer"))


def is_converted(world: World) -> bool:
    """Whether the program spells out its closures or its counts. The passes before `closure-convert` leave it alone."""
    return may_have_references(world) and world.analysis(_spells_them_out)


def _spells_them_out(world: World) -> bool:
    axioms = [node for node in nodes(world.exports.values()) if isinstance(node, Axiom)]
    return any(axiom.name.startswith(("%clos.", "%heap.")) for axiom in axioms)
