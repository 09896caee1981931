"""Finds a match through `⊤` that changes the size of an integer behind a pointer.

A value that passes from `.I32` to `.Idx ⊤:.Nat` is widened. Memory is not, so a load would read 8 bytes of 4.
"""

from __future__ import annotations

from collections.abc import Iterable

from thorin.dialects.base import is_address, is_reference
from thorin.dialects.base.layout import runtime_layout, unboxed
from thorin.ir.nodes import Arr, Coerce, Def, Idx, Lit, Sigma, Top
from thorin.ir.source import Note
from thorin.ir.walk import reachable
from thorin.ir.world import World

Match = tuple[Def, Def, bool]  # what is found, what is expected, and whether they are behind a pointer


def changed_widths(world: World, graph: Iterable[Def]) -> list[Note]:
    warnings = []
    for node in graph:
        if isinstance(node, Coerce) and not isinstance(node.type, Idx) and node.span and not node.span.source.builtin:
            for found, expected, in_memory in reachable([(node.value.type, node.type, False)], _inside):
                if in_memory and (before := _bytes(found)) and (after := _bytes(expected)) and before != after:
                    change = f"`{world.show(found)}` of {before} bytes for `{world.show(expected)}` of {after}"
                    warnings.append(Note(f"this takes {change} behind a pointer, where nothing converts it", node.span))
                    break
    return warnings


def _inside(match: Match) -> list[Match]:
    found, expected, in_memory = match
    found, expected = unboxed(found), unboxed(expected)
    if found is expected:
        return []
    in_memory = in_memory or is_address(found) or is_reference(found)
    if isinstance(found, Arr) and isinstance(expected, Sigma):
        return [(found.body, field, in_memory) for field in expected.ops]
    if isinstance(found, Sigma) and isinstance(expected, Arr):
        return [(field, expected.body, in_memory) for field in found.ops]
    return [(a, b, in_memory) for a, b in zip(found.ops, expected.ops, strict=False)]


def _bytes(type: Def) -> int | None:
    """None if it is no integer, or if its size waits for an argument."""
    type = unboxed(type)
    return runtime_layout(type).size if isinstance(type, Idx) and isinstance(type.size, Lit | Top) else None
