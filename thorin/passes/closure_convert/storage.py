"""The last step: a closure that cannot outlive its frame moves into it, and a slot that must outlive it moves out."""

from __future__ import annotations

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import result_of
from thorin.analysis.escape import Escapes
from thorin.analysis.flow import Flow
from thorin.dialects import clos, mem
from thorin.dialects.base import meaning_of
from thorin.ir.nodes import App, Def, is_op
from thorin.ir.rewrite import Rewriter
from thorin.ir.world import World


def choose_storage(world: World) -> None:
    flow = world.analysis(Flow)
    packs = [effect for body in flow.bodies.values() for effect in body.effects if is_op(effect, "%clos.pack.heap")]
    if any(isinstance(meaning_of(effect), clos.Count) for body in flow.bodies.values() for effect in body.effects):
        return  # the counts rely on where the records are
    # A function in CPS never returns to its frame.
    in_cps = [block for block in flow.bodies if flow.own_return(block) is None]
    slots = [effect for block in in_cps for effect in flow.bodies[block].effects if mem.is_slot(effect)]
    if packs or slots:
        escapes = Escapes(CallGraph(flow))
        moved = {pack for pack in packs if result_of(world, pack) not in escapes.outlive_frame}
        moved |= {slot for slot in slots if result_of(world, slot) in escapes.outlive_frame}
        if moved:
            _Move(world, moved).run()


class _Move(Rewriter):
    def __init__(self, world: World, moved: set[App]) -> None:
        super().__init__(world)
        self.moved = moved

    def visit(self, old: Def) -> Def:
        if not (isinstance(old, App) and old in self.moved):
            return super().visit(old) if old.marks else old
        world, meaning = self.world, meaning_of(old)
        where, arg = self.rewrite(old.callee.ops[1]), old.arg
        if isinstance(meaning, mem.Slot):
            arg = world.tuple([world.part(arg, 0), meaning.size(world, old)])
        arg = self.rewrite(arg)
        world.here = old.span
        return world.call("%clos.pack.stack" if clos.is_pack(old) else "%mem.malloc", where, arg)
