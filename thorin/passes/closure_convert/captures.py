"""What each function captures, and how it gets there.

A function captures the largest outer nodes that it uses, not the variables inside them; else deep nesting would be
quadratic. Functions that refer to each other form a group with one environment, so records have no cycles.
"""

from __future__ import annotations

from collections.abc import Container
from typing import NamedTuple

from thorin.analysis.calls import param_position
from thorin.analysis.flow import Flow
from thorin.analysis.schedule import open_operands, uses_of
from thorin.dialects.base import meaning_of
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Lam, Pack, Tuple, is_type
from thorin.ir.walk import components, reachable
from thorin.ir.world import World

MAX_LIFTED = 16  # more captures go into a record, or a chain of local functions would pass on quadratically many
MAX_RECOMPUTED = 3  # cheap operations on one captured value that a function does again, to capture less


class Environment(NamedTuple):
    """If there is a `leader`, its closure holds the captures of the group. Otherwise they are extra arguments."""

    captures: list[Def]  # of the whole group
    leader: Lam | None
    needs: list[Def]  # the captures that this function uses itself

    @property
    def carriers(self) -> list[Def]:
        """What a caller must have at hand."""
        return [self.leader] if self.leader else self.captures


NOTHING = Environment([], None, [])


def find_environments(flow: Flow, closures: Container[Lam]) -> dict[Lam, Environment]:
    finder = _References(flow)
    references = {function: finder.of(function) for function in flow.functions}
    found: dict[Lam, Environment] = {}

    def needs_of(member: Lam, group: set[Lam]) -> list[Def]:
        needs: dict[Def, None] = {}
        for node in references[member]:
            if node not in group:
                needs |= dict.fromkeys(found[node].carriers if isinstance(node, Lam) else [node])
        return list(needs)

    for group in components(flow.functions, lambda function: [r for r in references[function] if isinstance(r, Lam)]):
        members = set(group)
        needs = {member: needs_of(member, members) for member in group}
        captures = list({node: None for member in group for node in needs[member]})
        leader = next((member for member in group if member in closures), None)
        if not leader and len(captures) > MAX_LIFTED:
            leader = group[0]
        found |= {member: Environment(captures, leader, needs[member]) for member in group}
    return found


class _References:
    """The outer values and outer functions that a function refers to, also on behalf of the functions inside it."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.free = flow.world.free
        self._known: dict[Lam, list[Def]] = {}
        self._values = OuterValues(flow.world)
        # Inner functions are younger, so in this order `of` never has to recurse.
        for function in sorted(flow.functions, key=lambda function: -function.var.gid):
            self.of(function)

    def of(self, function: Lam) -> list[Def]:
        if function not in self._known:
            self._known[function] = [] if self.free.of(function) is EMPTY else self._search(function)
        return self._known[function]

    def _search(self, function: Lam) -> list[Def]:
        flow, found = self.flow, []

        def inside(node: Def) -> list[Def]:
            binder = self.free.of(node).var.lam
            if binder and flow.function_of[binder] is function:
                return self.of(node) if isinstance(node, Lam) else open_operands(node)
            if isinstance(node, Lam) or self._values.is_captured_whole(node):
                found.append(node)
                return []
            return open_operands(node)

        reachable([node for block in flow.functions[function] for node in uses_of(flow, block)], inside)
        return found


class OuterValues:
    """Which of them a function captures as they are. It computes the others again from their operands."""

    def __init__(self, world: World) -> None:
        self.free = world.free
        self._has_lambda: dict[Def, bool] = {}

    def is_captured_whole(self, node: Def) -> bool:
        if param_position(node):
            return True
        if isinstance(node, Tuple | Pack) or is_type(node) or self.free.of(node.type) is not EMPTY:
            return False
        if isinstance(node, App) and (node.missing > 0 or self._is_cheap(node)):
            return False
        return not self.holds_lambda(node)  # which may belong to the same group

    def _is_cheap(self, node: Def) -> bool:
        for _ in range(MAX_RECOMPUTED + 1):
            meaning = meaning_of(node)
            if meaning is None:
                return True
            operands = open_operands(node)
            if len(operands) == 1 and isinstance(operands[0], Tuple):
                operands = open_operands(operands[0])
            if not meaning.cheap or len(operands) != 1:
                return False
            node = operands[0]
        return False

    def holds_lambda(self, node: Def) -> bool:
        known = self._has_lambda.get(node)
        if known is None:
            known = isinstance(node, Lam) or any([self.holds_lambda(op) for op in open_operands(node)])  # noqa: C419
            self._has_lambda[node] = known
        return known
