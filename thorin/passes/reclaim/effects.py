"""`box` becomes `new`, and `unbox` becomes `open`. A cast pins what it is given, and adopts what it yields."""

from __future__ import annotations

from thorin.analysis.calls import is_cast
from thorin.dialects.base import holds_reference
from thorin.dialects.data.records import is_constant_box
from thorin.ir.nodes import App, Def
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.reclaim.memory import adopted, pinned
from thorin.passes.reclaim.placing import Placing

_EFFECT_FOR = {"%data.box": "%data.new", "%data.unbox": "%data.open"}


def make_effects(world: World) -> None:
    if any(map(_MakeEffects.becomes_effect, nodes(world.exports.values()))):
        _MakeEffects(world).run()


class _MakeEffects(Placing):
    @staticmethod
    def becomes_effect(node: Def) -> bool:
        if not (isinstance(node, App) and node.axiom):
            return False
        if node.axiom.name in _EFFECT_FOR:
            return not is_constant_box(node)
        return (holds_reference(node.type) or holds_reference(node.arg.type)) and is_cast(node)

    def perform(self, old: Def) -> Def:
        assert isinstance(old, App) and old.axiom
        arg = self.rewrite(old.arg)
        if old.axiom.name in _EFFECT_FOR:
            effect = self.world.app(self.world.annex(_EFFECT_FOR[old.axiom.name]), self.rewrite(old.leading))
            return self.thread.result(effect, arg, at=old)
        return adopted(self.thread, self.app(self.rewrite(old.callee), pinned(self.thread, arg), at=old))
