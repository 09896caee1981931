"""What the compiler answers: sizes of types, and the hints for partial evaluation."""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Op, Undefined, layout
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, is_op
from thorin.ir.world import World


class Trait(Op):
    def evaluate(self, type: Def) -> int:
        known = layout.layout(type)
        if known is None:
            raise Undefined("the type has no size")
        return known.size if self.sub == "size" else known.align

    def fold(self, world: World, call: App) -> Def | None:
        return self._answer(world, call.arg, final=False)

    def lower(self, world: World, call: App) -> Def:
        answer = self._answer(world, call.arg, final=True)
        if answer is None:
            raise world.error(f"`{world.show(call.arg)}` has no size")
        return answer

    def _answer(self, world: World, type: Def, final: bool) -> Def | None:
        if self.sub == "size":
            return layout.size_node(world, type, final)
        align = layout.alignment(type) or (8 if final else None)
        return world.nat_lit(align) if align else None


class Known(Op):
    def evaluate(self, type: Def, x: Any) -> int:
        return 0

    def fold(self, world: World, call: App) -> Def | None:
        if is_op(call.arg, "%core.pe.hlt"):
            return world.false
        waits = call.arg.marks if self.sub == "known" else world.free.of(call.arg) is not EMPTY
        return None if waits else world.true

    def lower(self, world: World, call: App) -> Def:
        return world.false


class Hint(Op):
    def evaluate(self, type: Def, x: Any) -> Any:
        return x

    def fold(self, world: World, call: App) -> Def | None:
        return call.arg if self.sub == "run" else None

    def lower(self, world: World, call: App) -> Def:
        return call.arg
