"""A program on its way down: its text, the graph that this text reads as, and how large they are."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from thorin.api.module import Module, parse
from thorin.ir.nodes import Def, Lam, Lit, is_type
from thorin.ir.walk import nodes
from thorin.ir.world import World

NAME = "candidate.thorin"


class Size(NamedTuple):
    """Each step of a reduction makes it smaller, so the reduction ends."""

    weight: int
    lines: int
    characters: int


class Program:
    """Tests see only what `text` says, and nothing of the way to it. `like` has the dialects and the limits."""

    def __init__(self, text: str, like: Module) -> None:
        self.text = text
        self.module = parse(text, NAME, edition="2024", dialects=like.dialects, limits=like.world.limits)
        self.world = world = self.module.world
        used = nodes(world.exports.values())
        self.unused = [lam for lam in world.reading.declared if lam not in used]  # functions that no export needs
        self.roots = list(dict.fromkeys([*world.exports.values(), *self.unused]))
        self.graph = nodes(self.roots)  # from the outside in
        self.size = Size(weight(world, self.graph), text.count("\n"), len(text))


def weight(world: World, graph: Iterable[Def]) -> int:
    """Types and literals are free. A constant is a lighter operand than a variable, and each parameter counts."""
    total = 0
    for node in graph:
        if not (isinstance(node, Lit) or is_type(node)):
            total += 1 + sum([2 if op.marks and not is_type(op) else 1 for op in node.ops])
        if isinstance(node, Lam):
            total += 2 * len(paths(world, node.var))
    return total


Path = tuple[int, ...]  # leads into nested tuples

MAX_PARTS = 64  # a longer array counts as one value


def paths(world: World, value: Def) -> dict[Path, Def]:
    """`value` and the parts of it at any depth, the outer ones first. The empty tuple is left out."""
    queue: list[tuple[Path, Def]] = [((), value)]
    for path, whole in queue:
        if 1 < (world.count(whole.type) or 0) <= MAX_PARTS:
            queue += [((*path, position), part) for position, part in enumerate(world.parts(whole))]
    return {path: part for path, part in queue if part is not world.unit}
