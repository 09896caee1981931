"""Reads an expression on large values as the operations of `%large`.

m#i#j                              one read, with the path (i, j)
.ins (m, i, .ins (m#i, j, x))      one update, with the same path
(‹100; 0›, row)                    one new value, from the parts 0 and `row`
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from thorin.analysis.calls import choices_of, pure_operands
from thorin.dialects.base import is_effect
from thorin.dialects.base.layout import MAX_SCALARS, is_large
from thorin.dialects.large.native import is_constant
from thorin.dialects.static import is_static
from thorin.ir.nodes import App, Def, Extract, Insert, Pack, Pi, Tuple, idx_size, is_type
from thorin.passes.reclaim.large.types import is_generic

MAX_SELECTED = 4  # alternatives of any size that a selection does not lay out in memory


class Access(NamedTuple):
    base: Def
    path: list[Def]
    value: Def | None = None  # that an update writes


def is_selection(node: Def) -> bool:
    """Whether `node` picks one of a few values, or the arm of a branch. Those need not be put together."""
    count = len(choices_of(node))
    return count > 0 and (isinstance(node.type, Pi) or count <= (MAX_SCALARS if is_large(node.type) else MAX_SELECTED))


def is_read(node: Def) -> bool:
    return isinstance(node, Extract) and is_large(node.tuple.type) and not is_selection(node)


def is_operation(node: Def) -> bool:
    """Whether a pure node makes a large value, or looks into one."""
    if isinstance(node, App):
        needs_it_whole = node.axiom is not None and not (is_effect(node) or is_type(node) or is_generic(node))
        return needs_it_whole and not is_static(node) and (is_large(node.type) or is_large(node.arg.type))
    return is_read(node) or (isinstance(node, Tuple | Pack | Insert) and is_large(node.type))


def access_of(node: Def) -> Access:
    """For a read or an insertion."""
    whole, index = node.ops[:2]
    step = [] if idx_size(index.type) == 1 else [index]  # a `.rec` sigma of one field is that field
    if isinstance(node, Extract):
        outer = access_of(whole) if is_read(whole) else Access(whole, [])
        return Access(outer.base, outer.path + step)
    value = node.ops[2]
    if isinstance(value, Insert) and is_read(value.ops[0]) and value.ops[0].ops == (whole, index):
        inner = access_of(value)
        return Access(whole, step + inner.path, inner.value)
    return Access(whole, step, value)


def members(node: Def) -> tuple[Def, ...]:
    """Of a tuple or a pack."""
    return (node.body,) if isinstance(node, Pack) else node.ops


class Expressions:
    def __init__(self, uses: Counter[Def]) -> None:
        self._uses = uses

    def is_spelled_out(self, part: Def) -> bool:
        """Whether a large part is best written member by member where it is needed, and never made."""
        is_private = isinstance(part, Pack) or (isinstance(part, Tuple) and self._uses[part] == 1)
        return is_private and is_large(part.type) and not is_constant(part)

    def leaves(self, part: Def) -> list[Def]:
        return [leaf for x in members(part) for leaf in self.leaves(x)] if self.is_spelled_out(part) else [part]

    def inputs(self, node: Def) -> Sequence[Def]:
        """The values that must be made for a pure node."""
        if is_selection(node):
            return [*choices_of(node), node.ops[1]]
        if is_static(node):
            return ()
        if isinstance(node, App) or not is_operation(node):
            return pure_operands(node)
        if isinstance(node, Tuple | Pack):
            return [] if is_constant(node) else [leaf for member in members(node) for leaf in self.leaves(member)]
        base, path, value = access_of(node)
        return [base, *path, *(self.leaves(value) if value else ())]
