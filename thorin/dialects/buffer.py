"""`%buffer`: counted memory that C can share.

A buffer is the address of its first element. If that is in a block of ours, the top bit is set. So whatever comes from
C is a buffer as it is, and has no count; and what goes there is pinned, which clears the bit.
"""

from __future__ import annotations

from math import prod
from typing import Any

from thorin.dialects.base import Builder, Effect, Machine, Op, PointerOp, built_in, meaning_of, value_type
from thorin.dialects.base.layout import MAX_SCALARS, runtime_layout, size_node
from thorin.dialects.heap import Borrowing, model
from thorin.dialects.heap.runtime import block_shape, runtime_of
from thorin.dialects.heap.visitors import Interior
from thorin.ir.nodes import App, Def, Lit, Top
from thorin.ir.world import World

dialect = built_in("buffer", __file__)


def is_buffer(type: Def) -> bool:
    return isinstance(meaning_of(type), Buffer)


def is_access(node: Def) -> bool:
    return isinstance(meaning_of(node), Access)


def _check_element(world: World, type: Def) -> None:
    if not isinstance(size_node(world, type, final=True), Lit):
        raise world.error(f"cannot make room for `{world.show(type)}`, whose size is not a constant")


@dialect.op("Buffer")
class Buffer(Interior, PointerOp):
    def pointee(self, world: World, type: Def) -> Def:
        return world.arr(world.top(world.nat), type.ops[1])


@dialect.op("new")
class New(Borrowing):
    uses_heap = True
    partials = ()

    def execute(self, machine: Machine, types: tuple[Def, int], arg: tuple[None, Any]) -> Any:
        (element, count), (_, extents) = types, arg
        machine.require(extents)
        size = prod([extents] if count == 1 else extents) * runtime_layout(element).size
        block = model.allocate_block(machine, element, size, zeroed=self.sub == "zeroed")
        return block.room.owned_by(block)

    def lower(self, world: World, call: App) -> None:
        (element, count), extents = world.parts(call.leading), world.part(call.arg, 1)
        if not (isinstance(count, Lit) and count.value <= MAX_SCALARS):
            raise world.error(f"the number of extents must be a literal, and at most {MAX_SCALARS}")
        _check_element(world, element)
        if any(isinstance(extent, Top) for extent in (extents, *extents.ops)):
            raise world.error("cannot make room for the elements, since an extent is `⊤`")

    def emit(self, b: Builder, call: App) -> str:
        runtime, element, length = runtime_of(b), value_type(call).ops[1], "1"
        for extent in b.values(b.world.part(call.arg, 1)):
            length = b.instr(f"call i64 {runtime.routine('thorin.times')}(i64 {length}, i64 {extent})")
        shape = block_shape(element)
        block = runtime.allocate_block(b, shape, length, zeroed=self.sub == "zeroed" or bool(shape.children))
        return b.instr(f"call ptr {runtime.routine('thorin.interior')}(ptr {block})")


@dialect.op("read", "write")
class Access(Effect):
    """A load or a store, and a `hold`. They are one until effects are in order, so that neither can be left out."""

    def lower(self, world: World, call: App) -> None:
        _check_element(world, call.leading)


@dialect.op("elements")
class Elements(Op):
    cheap = copies = True

    def evaluate(self, element: Def, buffer: Any) -> Any:
        return buffer.owned_by(None) if model.owner_of(buffer) else buffer

    def emit(self, b: Builder, call: App) -> str:
        return b.instr(f"call ptr {runtime_of(b).routine('thorin.elements')}({b.typed(call.arg)})")


@dialect.op("hold")
class Hold(Borrowing):
    partials = ()

    def execute(self, machine: Machine, element: Def, arg: tuple[None, Any]) -> None:
        return None

    def emit(self, b: Builder, call: App) -> None:
        return None
