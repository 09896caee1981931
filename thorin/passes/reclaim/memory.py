"""References in raw memory.

Memory that is not `Foreign` counts them: a load makes a copy, a store gives up the old value, and so do `free` and
the end of a slot. Whatever goes into foreign memory, or to an operation that we do not know, is pinned.
"""

from __future__ import annotations

from functools import cached_property

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import Body, operands_of, result_of
from thorin.analysis.escape import Escapes
from thorin.analysis.flow import Flow
from thorin.analysis.foreign import Foreign
from thorin.analysis.variables import maker_of
from thorin.dialects import mem
from thorin.dialects.base import Counting, holds_reference, meaning_of_effect, value_type
from thorin.dialects.base.layout import is_large, layout
from thorin.dialects.heap.visitors import holds_closure
from thorin.ir.nodes import App, Bot, Def, Lam, Pack, Tuple, is_op
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter, Thread


def count_memory(world: World) -> None:
    flow = world.analysis(Flow)
    if any(_concerns_references(world, effect) for effect in flow.effects):
        _CountMemory(flow).run()


def pinned(thread: Thread, value: Def) -> Def:
    world, maker = thread.world, maker_of(value)
    if not holds_reference(value.type) or isinstance(value, Bot) or is_op(value, "%clos.static"):
        return value
    if maker and is_op(maker, "%mem.load") and is_large(value.type):  # a copy from foreign memory
        return value
    if isinstance(value, Tuple):
        return world.tuple([pinned(thread, part) for part in value.ops])
    if isinstance(value, Pack):
        return world.pack(value.size, pinned(thread, value.body))
    return thread.result("%heap.pin", value)


def adopted(thread: Thread, value: Def) -> Def:
    may_be_unset = holds_closure(value.type) and not is_large(value.type)  # `%large.read` sees to those
    return thread.result("%heap.adopt", value) if may_be_unset else value


def content_of(world: World, effect: App) -> Def | None:
    """The type in the memory that an effect makes, accesses or frees."""
    meaning = meaning_of_effect(effect)
    if isinstance(meaning, mem.Slot | mem.Malloc | mem.Load | mem.Store | mem.Free):
        return world.part(effect.leading, 0)
    return effect.leading if is_op(effect, "%heap.cell") else None


def _concerns_references(world: World, effect: App) -> bool:
    if content := content_of(world, effect):
        return holds_reference(content)
    is_unknown = meaning_of_effect(effect).counting is Counting.UNKNOWN
    return is_unknown and (holds_reference(effect.type) or holds_reference(effect.arg.type))


class _CountMemory(BlockRewriter):
    """A slot that counts is made as its function starts, so that each way out can give up what is in it."""

    def __init__(self, flow: Flow) -> None:
        super().__init__(flow.world)
        self.flow = flow
        self.foreign = Foreign(flow)
        self.slots: dict[Lam, dict[App, Def]] = {}  # for each function, what stands for each old slot
        self.block_of = {effect: block for block, body in flow.bodies.items() for effect in body.effects}

    def visit(self, old: Def) -> Def:
        return super().visit(old) if old.marks else old

    def effect(self, old: App) -> Def | None:
        content = content_of(self.world, old)
        if not _concerns_references(self.world, old):
            return super().effect(old)
        operands = [self.rewrite(operand) for operand in operands_of(self.world, old)]
        self.world.here = old.span
        if content and self.foreign.counts(content):
            return self._counted(old, operands)
        if is_op(old, "%heap.cell"):
            return self.thread.result(self.world.call("%heap.cell", self.world.bool_type), *operands)
        kept = meaning_of_effect(old).keeps(operands)
        operands = [pinned(self.thread, operand) if operand in kept else operand for operand in operands]
        result = self.thread.perform(self.rewrite(old.callee), operands, at=old)
        return result and adopted(self.thread, result)

    def _counted(self, old: App, operands: list[Def]) -> Def | None:
        assert old.axiom
        where, meaning = self.rewrite(old.leading), old.axiom.meaning
        if isinstance(meaning, mem.Slot):
            return self._slot(old, self.rewrite(meaning.size(self.world, old)))
        if isinstance(meaning, mem.Store):
            self.thread.perform(self.world.app(self.world.annex("%heap.swap"), where), operands)
            return None
        operation = self.world.annex(old.axiom.name.replace("%mem.", "%heap."))
        return self.thread.perform(self.world.app(operation, where), operands, at=old)

    # Slots

    def begin(self, old: Lam) -> None:
        world, flow = self.world, self.flow
        for effect in [effect for block in flow.functions.get(old, ()) for effect in flow.bodies[block].effects]:
            content = content_of(world, effect) if mem.is_slot(effect) else None
            if content and self.foreign.counts(content):
                content = self.rewrite(content) if self._is_one_cell(effect) else world.annex("%heap.Owner")
                world.here, zero = effect.span, world.nat_lit(0)
                slot = self.thread.result(world.call("%heap.slot", world.tuple([content, zero])), zero)
                self.slots.setdefault(old, {})[effect] = slot

    def _slot(self, old: App, size: Def) -> Def:
        """One that is made again and again, or has no fixed size, is on the heap. The frame has its owner."""
        world, thread = self.world, self.thread
        slot = self.slots[self.flow.function_of[self.block_of[old]]][old]
        if self._is_one_cell(old):
            return slot
        pointer_type = self.rewrite(value_type(old))
        cell = owner = thread.result(world.call("%heap.cell", mem.pointee(world, pointer_type)), size)
        if self._piles_up(old):
            owner = thread.result("%heap.pair", world.tuple([cell, thread.result("%heap.load", slot)]))
        thread.perform("%heap.swap", [slot, owner])
        return world.call("%heap.address", pointer_type, cell)

    def _is_one_cell(self, slot: App) -> bool:
        return bool(layout(mem.pointee(self.world, value_type(slot)))) and not self._piles_up(slot)

    def _piles_up(self, slot: App) -> bool:
        return (
            self.block_of[slot] in self.flow.cyclic and result_of(self.world, slot) in self._escapes.outlive_iteration
        )

    def finish(self, old: Lam, body: Body) -> None:
        flow, after = self.flow, self.flow.return_of[old]
        slots = self.slots.get(flow.function_of[old], {}).values()
        if not slots or flow.successors(old):
            return super().finish(old, body)
        callee, args = self.rewrite(body.callee), [self.rewrite(arg) for arg in body.args]
        if body.callee is not flow.own_return(old) and self._escapes.keeps_frame(old):
            if after is None:
                return self.thread.jump(callee, args, at=old.body)
            callee, args = (
                self.rewrite(after),
                self.thread.call_and_return(callee, args, self.rewrite(after), at=old.body),
            )
        for slot in slots:
            self.thread.perform("%heap.clear", [slot], at=old.body)
        return self.thread.jump(callee, args, at=old.body)

    @cached_property
    def _escapes(self) -> Escapes:
        return Escapes(CallGraph(self.flow))
