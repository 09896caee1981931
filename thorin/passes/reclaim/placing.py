"""Pure nodes may move, but a record can be read only while it lives. So those that concern records become effects.

Each is done where a path first needs it. Two arms that happen to spell the same box then do not make it ahead of their
branch, which would waste it on a third. Only a long expression is shared, since its copies could grow quadratically.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

from thorin.analysis.calls import Body, branch_of, operands_of, pure_operands
from thorin.analysis.flow import Flow
from thorin.analysis.schedule import schedule
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter

MAX_REPEATED = 12  # effects in an expression that each path does for itself


class Placing(BlockRewriter, ABC):
    block: Lam

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.flow = world.analysis(Flow)
        self._within: dict[Def, frozenset[Def]] = {}
        self._latest: dict[Def, tuple[Lam, Def]] = {}  # where a node was last rewritten, and to what

    @abstractmethod
    def becomes_effect(self, node: Def) -> bool: ...

    @abstractmethod
    def perform(self, old: Def) -> Def:
        """Add the effect for a node to `self.thread`, and return its value."""

    def is_costly(self, node: Def) -> bool:
        """Whether the effect for a node must stay out of the loops that it does not depend on."""
        return False

    def inputs(self, node: Def) -> Sequence[Def]:
        """What is rewritten on behalf of a pure node."""
        return pure_operands(node)

    def effect_inputs(self, effect: App) -> Sequence[Def]:
        return operands_of(self.world, effect)

    def begin(self, old: Lam) -> None:
        self.block = old

    def finish(self, old: Lam, body: Body) -> None:
        self.place_early(old)
        super().finish(old, body)

    def place_early(self, block: Lam) -> None:
        for node in self._early.get(block, ()):
            self.rewrite(node)

    def rewrite(self, old: Def) -> Def:
        if not self.effects_within(old):
            return super().rewrite(old)
        if not self.is_at_hand(old):
            new = self.perform(old) if self.becomes_effect(old) else self.visit(old)
            new.name = new.name or (old.name if new.marks else None)
            self._latest[old] = self.block, new
        return self._latest[old][1]

    def is_at_hand(self, node: Def) -> bool:
        """Whether the effects within a node have been done on the way to here."""
        return node in self._latest and self.flow.dominators.dominates(self._latest[node][0], self.block)

    def effects_within(self, node: Def) -> frozenset[Def]:
        """The nodes of an expression that become effects. Of many, only enough to tell that they are many."""
        if node not in self._within:
            found = frozenset([node] if self.becomes_effect(node) else [])
            for inner in [self.effects_within(operand) for operand in self.inputs(node)]:
                found = found if len(found) > MAX_REPEATED else inner if len(inner) > MAX_REPEATED else found | inner
            self._within[node] = found
        return self._within[node]

    def values_used(self, block: Lam) -> list[Def]:
        body = self.flow.bodies[block]
        branch = branch_of(body.callee)
        operands = [operand for effect in body.effects for operand in self.effect_inputs(effect)]
        return [*operands, branch.selector if branch else body.callee, *body.args]

    @cached_property
    def _early(self) -> dict[Lam, list[Def]]:
        """What each block computes for those that it dominates: long expressions, and the invariants of loops."""
        flow, early = self.flow, dict[Lam, list[Def]]()
        for blocks in flow.functions.values():
            for node, block in self._schedule(blocks, long=True).items():
                early.setdefault(block, []).append(node)
        loops: dict[Lam, list[Lam]] = {}
        for block, header in flow.loops.items():
            loops.setdefault(header, []).append(block)
        for header, blocks in loops.items():
            for node, block in self._schedule(blocks, long=False).items():
                if self.is_costly(node) and flow.dominators.depth[block] < flow.dominators.depth[header]:
                    early.setdefault(block, []).append(node)
        return early

    def _schedule(self, blocks: list[Lam], long: bool) -> dict[Def, Lam]:
        def chosen(values: Sequence[Def]) -> list[Def]:
            return [value for value in values if len(self.effects_within(value)) > (MAX_REPEATED if long else 0)]

        uses = {block: chosen(self.values_used(block)) for block in blocks}
        return schedule(self.flow, uses, lambda node: chosen(self.inputs(node)))
