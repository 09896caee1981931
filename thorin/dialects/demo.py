"""`%demo`: one operation."""

from thorin.dialects.base import Op, built_in
from thorin.ir.nodes import App, Def
from thorin.ir.world import World

dialect = built_in("demo", __file__)


@dialect.op("const_idx")
class ConstIdx(Op):
    def fold(self, world: World, call: App) -> Def:
        return world.call("%core.idx", call.arg, world.nat_lit(0), world.nat_lit(42))
