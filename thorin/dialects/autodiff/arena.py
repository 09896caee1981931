"""The memory of a gradient, which must live exactly as long as its pullback.

An arena is a record whose one field starts a list of links. A link has the rest of the list, and one more value.
So what frees any record with its last reference frees an arena too.
"""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Builder, Counting, Machine, value_type
from thorin.dialects.base.layout import runtime_layout
from thorin.dialects.heap import BYTES, Borrowing, load_copy, model, new_record
from thorin.dialects.heap.record import ELEMENTS, HEADER, record_layout
from thorin.dialects.heap.routine import at
from thorin.dialects.heap.runtime import fixed_shape, runtime_of
from thorin.dialects.mem import cast
from thorin.ir.nodes import App, Def


def _link(b: Builder, arena: str, type: Def, value: str) -> str:
    """Hand a value over to the arena. Returns its address there."""
    fields = [b.world.annex("%heap.Owner"), type]
    link, first = runtime_of(b).allocate(b, fixed_shape(fields)), at(b, arena, HEADER.size)
    rest, place = [at(b, link, offset) for offset in record_layout(fields).offsets]
    b.do(f"store ptr {b.instr(f'load ptr, ptr {first}')}, ptr {rest}")
    b.do(f"store {b.type(type)} {value}, ptr {place}")
    b.do(f"store ptr {link}, ptr {first}")
    return place


def _link_copy(b: Builder, call: App) -> str:
    _, arena, value = b.world.parts(call.arg)
    return _link(b, b.value(arena), value.type, runtime_of(b).count(b, "dup", value.type, b.value(value)))


def _allocate(machine: Machine, arena: Any, size: int, value: Any = None, zeroed: bool = False) -> Any:
    link = model.Record((model.live(machine, arena).content, value), 1, machine.allocate(size, zeroed=zeroed))
    arena.content = link
    return link.room


class _OfArena(Borrowing):
    uses_heap = True
    partials = ()


class Arena(_OfArena):
    def execute(self, machine: Machine, type: Def, mem: None) -> model.Record:
        return model.allocate(machine, None)

    def emit(self, b: Builder, call: App) -> str:
        owner = b.world.annex("%heap.Owner")
        return new_record(b, [owner], [b.world.bot(owner)])


class Take(_OfArena):
    counting = Counting.UNKNOWN  # the memory does not count what is stored into it

    def execute(self, machine: Machine, types: tuple[Def, Def], arg: tuple[None, Any, int]) -> Any:
        machine.require(arg)
        return _allocate(machine, arg[1], arg[2] + -arg[2] % 8, zeroed=self.sub == "zeroed")

    def emit(self, b: Builder, call: App) -> str:
        _, arena, size = b.values(call.arg)
        runtime = runtime_of(b)
        block = runtime.allocate_block(b, BYTES, size, zeroed=True) if self.sub == "zeroed" else runtime.chunk(b, size)
        _link(b, arena, b.world.annex("%heap.Owner"), block)
        return cast(b, at(b, block, ELEMENTS), "ptr", b.type(value_type(call)))


class Keep(_OfArena):
    def keeps(self, operands: list[Def]) -> list[Def]:
        return operands

    def execute(self, machine: Machine, types: tuple[Def, Def], arg: tuple[None, Any, Any]) -> Any:
        model.dup(machine, arg[2])
        cell = _allocate(machine, arg[1], runtime_layout(types[1]).size, arg[2])
        machine.store(types[1], cell, arg[2])
        return cell

    def emit(self, b: Builder, call: App) -> str:
        return _link_copy(b, call)


class Retain(_OfArena):
    def keeps(self, operands: list[Def]) -> list[Def]:
        return operands

    def execute(self, machine: Machine, types: tuple[Def, Def], arg: tuple[None, Any, Any]) -> None:
        model.dup(machine, arg[2])
        _allocate(machine, arg[1], 0, arg[2])

    def emit(self, b: Builder, call: App) -> None:
        _link_copy(b, call)


class Recall(_OfArena):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> Any:
        value = machine.load(type, arg[1])
        model.dup(machine, value)
        return value

    def emit(self, b: Builder, call: App) -> str:
        return load_copy(b, value_type(call), b.values(call.arg)[1])


class Hold(_OfArena):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> None:
        model.live(machine, arg[1])

    def emit(self, b: Builder, call: App) -> None:
        return None


class Identify(Borrowing):
    """Unlike a cast, it does not let the pointer escape."""

    partials = ()

    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> int:
        return 0

    def emit(self, b: Builder, call: App) -> str:
        return b.instr(f"ptrtoint {b.typed(b.world.part(call.arg, 1))} to i64")
