"""A closure that cannot outlive its frame moves into it, and a slot that must outlive it moves out."""

from __future__ import annotations

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import result_of
from thorin.analysis.escape import Escapes
from thorin.analysis.flow import Flow
from thorin.dialects import clos, mem
from thorin.dialects.base import meaning_of
from thorin.ir.nodes import App, Def, is_op
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note
from thorin.ir.walk import nodes, reachable
from thorin.ir.world import World


def choose_storage(world: World) -> dict[Def, Note]:
    """Returns why each of the other records stays on the heap, by the effect that made it."""
    flow = world.analysis(Flow)
    packs = [effect for effect in flow.effects if is_op(effect, "%clos.pack.heap")]
    in_cps = [block for block in flow.bodies if flow.own_return(block) is None]  # they never return to their frames
    slots = [effect for block in in_cps for effect in flow.bodies[block].effects if mem.is_slot(effect)]
    is_counted = any(isinstance(meaning_of(effect), clos.Count) for effect in flow.effects)
    if is_counted or not (packs or slots):  # counts rely on where the records are
        return {}
    outliving = Escapes(CallGraph(flow)).outlive_frame
    on_heap: dict[Def, Note] = {e: why for e in packs + slots if (why := outliving.get(result_of(world, e)))}
    if moved := {pack for pack in packs if pack not in on_heap} | {slot for slot in slots if slot in on_heap}:
        _Move(world, moved).run()
    return on_heap


class _Move(Rewriter):
    def __init__(self, world: World, moved: set[App]) -> None:
        super().__init__(world)
        self.moved = moved
        # A function needs no copy unless it leads to one of them.
        users: dict[Def, list[Def]] = {}
        for user in nodes(world.exports.values()):
            for operand in user.ops if user.marks else ():
                users.setdefault(operand, []).append(user)
        changing = reachable(list[Def](moved), lambda node: users.get(node, ()))
        self.done |= {function: function for function in world.analysis(Flow).functions if function not in changing}

    def visit(self, old: Def) -> Def:
        if not (isinstance(old, App) and old in self.moved):
            return super().visit(old) if old.marks else old
        world, meaning = self.world, meaning_of(old)
        where, arg = self.rewrite(old.leading), old.arg
        if isinstance(meaning, mem.Slot):
            arg = world.tuple([world.part(arg, 0), meaning.size(world, old)])
        arg = self.rewrite(arg)
        world.here = old.span
        return world.call("%clos.pack.stack" if clos.is_pack(old) else "%mem.malloc", where, arg)
