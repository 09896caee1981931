"""`%compile`: names for the C++ compiler's pipelines. None of them has a meaning at run time."""

from __future__ import annotations

from thorin.dialects.base import Op, built_in
from thorin.dialects.base.elements import characters
from thorin.dialects.base.registry import Registry
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.world import World

dialect = built_in("compile", __file__, plain_names=["optimization_phase", "default_core_pipeline"])


@dialect.op("is_loaded")
class IsLoaded(Op):
    def fold(self, world: World, call: App) -> Def | None:
        if (name := characters(world, call.arg)) is None:
            return None
        return world.true if Registry().is_supported(name) else world.false


def is_pipeline(lam: Lam) -> bool:
    return lam.type.codom.name in ("%compile.Pipeline", "%compile.Phase")
