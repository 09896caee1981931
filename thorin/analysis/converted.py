"""Tells a program that has been through closure conversion, perhaps in another run."""

from __future__ import annotations

from thorin.ir.nodes import Axiom
from thorin.ir.walk import nodes
from thorin.ir.world import World


def is_converted(world: World) -> bool:
    """Whether the program spells out its closures. The passes before `closure-convert` leave such a one alone."""
    return "%clos.Closure" in world.annexes and world.analysis(_mentions_closures)


def _mentions_closures(world: World) -> bool:
    return any(isinstance(node, Axiom) and node.name.startswith("%clos.") for node in nodes(world.exports.values()))
