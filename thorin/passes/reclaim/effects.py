"""Pure nodes may move, but a record can be read only while it lives. So those that concern records become effects.

`box` becomes `new`, and `unbox` becomes `open`. A cast pins what it is given, and adopts what it yields.

Each is done where a path first needs it. Two arms that happen to spell the same box then do not make it ahead of their
branch, which would waste it on a third. Only a large expression is shared, since its copies could grow quadratically.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from thorin.analysis.calls import Body, branch_of, is_cast, operands_of, pure_operands
from thorin.analysis.flow import Flow
from thorin.analysis.schedule import schedule
from thorin.dialects.base import holds_reference
from thorin.dialects.data.records import is_constant_box
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter
from thorin.passes.reclaim.memory import adopted, pinned

MAX_REPEATED = 12  # effects in an expression that each path does for itself

_EFFECT_FOR = {"%data.box": "%data.new", "%data.unbox": "%data.open"}


def make_effects(world: World) -> None:
    if any(map(_becomes_effect, nodes(world.exports.values()))):
        _MakeEffects(world).run()


def _becomes_effect(node: Def) -> bool:
    if not (isinstance(node, App) and node.axiom):
        return False
    if node.axiom.name in _EFFECT_FOR:
        return not is_constant_box(node)
    return (holds_reference(node.type) or holds_reference(node.arg.type)) and is_cast(node)


class _MakeEffects(BlockRewriter):
    block: Lam

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.flow = world.analysis(Flow)
        self._within: dict[Def, frozenset[Def]] = {}
        self._latest: dict[Def, tuple[Lam, Def]] = {}  # where a node was last rewritten, and to what

    def begin(self, old: Lam) -> None:
        self.block = old

    def finish(self, old: Lam, body: Body) -> None:
        for node in self._shared.get(old, ()):
            self.rewrite(node)
        super().finish(old, body)

    def rewrite(self, old: Def) -> Def:
        if not self._effects_within(old):
            return super().rewrite(old)
        if old not in self._latest or not self.flow.dominators.dominates(self._latest[old][0], self.block):
            new = self._perform(old) if isinstance(old, App) and _becomes_effect(old) else self.visit(old)
            new.name = new.name or (old.name if new.marks else None)
            self._latest[old] = self.block, new
        return self._latest[old][1]

    def _perform(self, old: App) -> Def:
        assert old.axiom
        arg = self.rewrite(old.arg)
        if old.axiom.name in _EFFECT_FOR:
            effect = self.world.app(self.world.annex(_EFFECT_FOR[old.axiom.name]), self.rewrite(old.leading))
            return self.thread.result(effect, arg, at=old)
        return adopted(self.thread, self.app(self.rewrite(old.callee), pinned(self.thread, arg), at=old))

    def _effects_within(self, node: Def) -> frozenset[Def]:
        """The nodes of an expression that become effects. Of many, only enough to tell that they are many."""
        if node not in self._within:
            found = frozenset([node] if _becomes_effect(node) else [])
            for inner in [self._effects_within(operand) for operand in pure_operands(node)]:
                found = found if len(found) > MAX_REPEATED else inner if len(inner) > MAX_REPEATED else found | inner
            self._within[node] = found
        return self._within[node]

    @cached_property
    def _shared(self) -> dict[Lam, list[Def]]:
        """The large expressions that each block computes for those that it dominates."""

        def large(values: Sequence[Def]) -> list[Def]:
            return [value for value in values if len(self._effects_within(value)) > MAX_REPEATED]

        shared: dict[Lam, list[Def]] = {}
        for blocks in self.flow.functions.values():
            uses = {block: large(self._values_used(self.flow.bodies[block])) for block in blocks}
            for node, block in schedule(self.flow, uses, lambda node: large(pure_operands(node))).items():
                shared.setdefault(block, []).append(node)
        return shared

    def _values_used(self, body: Body) -> list[Def]:
        branch = branch_of(body.callee)
        operands = [operand for effect in body.effects for operand in operands_of(self.world, effect)]
        return [*operands, branch.selector if branch else body.callee, *body.args]
