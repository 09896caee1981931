"""A region is a private copy of all that a function may run, with plain control flow and with shadows.

Control passes from block to block through *gates*. A gate is a lambda that is only called, a branch whose arms have no
other use, or a type, which stands for all the lambdas of that type that are used as values.

Each value that holds a pointer gets a *shadow* of the same type, which points to the tangents of what the value points
to. Where memory holds a pointer, shadow memory holds its shadow. A pointer to constants is its own shadow.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from attrs import define, field

from thorin.analysis.calls import Body
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam, is_op
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Span
from thorin.ir.world import World
from thorin.passes.autodiff.values import holds_pointer, is_root


class External(NamedTuple):
    """A call of code that we do not see into. With a rule, the return point also gets shadows and a pullback."""

    span: Span | None
    callee: Def
    args: list[Def]
    results: list[Def]
    has_rule: bool
    is_harmless: bool  # to gradients, as `calloc` is
    captures: list[Def]  # what the rule uses of the region


@define
class Region:
    world: World
    start: Lam
    exit: Lam  # it calls `leave`, which is outside
    shadows: Shadows
    bodies: dict[Lam, Body] = field(factory=dict)  # without the effects on shadows
    entered_by: dict[Lam, Def] = field(factory=dict)
    left_by: dict[Lam, Def] = field(factory=dict)
    externals: dict[Def, External] = field(factory=dict)  # by return point, which is their gate
    captured: list[Def] = field(factory=list)  # the values from outside, other than functions

    stops: dict[Def, Def] = field(factory=dict)  # those of pointers, each with the node that it was copied from
    fillings: dict[Def, list[Def]] = field(factory=dict)  # for each old call of `memcpy` and its kin, its pointers
    reusable: dict[Def, Def] = field(factory=dict)  # for the effect that takes a shadow, the memory that it is for

    def home(self, node: Def) -> Lam | None:
        """The innermost block that a value depends on. None for a value from outside."""
        free = self.world.free.of(node)
        return free.var.lam if free is not EMPTY and free.var.lam in self.bodies else None


class Shadows(Rewriter):
    """The shadow of a pure node is the same computation on shadows, with the same indices."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.written: set[Def] = set()  # the stops that are stored through; they need the shadow, to clear it

    def visit(self, old: Def) -> Def:
        if old in self.written:
            return self.rewrite(old.ops[1])
        is_own_shadow = not holds_pointer(old.type) or is_root(old) or is_op(old, "%autodiff.stop")
        return old if is_own_shadow else super().visit(old)

    def is_lacking(self, pointer: Def) -> bool:
        """Whether `pointer` is known to be its own shadow."""
        return self.rewrite(pointer) is pointer

    def after(self, nodes: Sequence[Def]) -> list[Def]:
        """The values, and then the shadows of those that have one."""
        return [*nodes, *[self.rewrite(node) for node in nodes if holds_pointer(node.type)]]


def with_shadows(types: Sequence[Def]) -> list[Def]:
    return [*types, *filter(holds_pointer, types)]


class Hints(NamedTuple):
    """What only an analysis of an earlier copy can tell, about old nodes."""

    written_stops: set[Def]
    elements: dict[Def, Def]  # for each call of `memcpy` and its kin, the type that it fills memory with
