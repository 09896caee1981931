"""`%heap`: counted references, and memory that holds them."""

from __future__ import annotations

from typing import Any

from thorin.dialects import mem
from thorin.dialects.base import (
    Builder,
    Counting,
    Effect,
    Machine,
    Op,
    TypeOp,
    built_in,
    places,
    to_python,
    value_type,
)
from thorin.dialects.heap import model
from thorin.dialects.heap.record import ELEMENTS, element_of, record_layout
from thorin.dialects.heap.routine import at
from thorin.dialects.heap.runtime import HEAP, Shape, block_shape, fixed_shape, runtime_of
from thorin.dialects.heap.visitors import Reference
from thorin.ir.nodes import App, Def

dialect = built_in("heap", __file__)
dialect.op("Room")(TypeOp)
dialect.op("Owner")(Reference)

BYTES = Shape(1, (), is_block=True)


def new_record(b: Builder, fields: list[Def], values: list[Def], room: str | None = None) -> str:
    """A record that takes over the references in `values`."""
    record = runtime_of(b).allocate(b, fixed_shape(fields), room)
    write_fields(b, record, fields, values)
    return record


def write_fields(b: Builder, record: str, fields: list[Def], values: list[Def]) -> None:
    for value, offset in zip(values, record_layout(fields).offsets, strict=True):
        b.do(f"store {b.typed(value)}, ptr {at(b, record, offset)}")


def load_copy(b: Builder, type: Def, place: str) -> str:
    """The value at `place`, with references of its own."""
    return runtime_of(b).count(b, "dup", type, b.instr(f"load {b.type(type)}, ptr {place}"))


def swap(b: Builder, place: str, value: Def) -> str:
    old = b.instr(f"load {b.type(value.type)}, ptr {place}")
    b.do(f"store {b.typed(value)}, ptr {place}")
    return old


class Borrowing(Effect):
    counting = Counting.BORROWS
    copies = True

    def keeps(self, operands: list[Def]) -> list[Def]:
        return []


class Consuming(Effect):
    counting = Counting.CONSUMES
    copies = True

    def keeps(self, operands: list[Def]) -> list[Def]:
        return operands[-1:]


# Counts

dialect.op("counted")(mem.Remem)


@dialect.op("count")
class Count(Borrowing):
    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.uses_heap = sub == "drop"

    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> None:
        if self.sub != "drop":
            model.dup(machine, arg[1])
        if self.sub != "dup":  # so `hold` only checks that the value is alive
            model.drop(machine, arg[1])

    def emit(self, b: Builder, call: App) -> None:
        value = b.world.part(call.arg, 1)
        if self.sub != "hold":
            runtime_of(b).count(b, self.sub, value.type, b.value(value))


@dialect.op("pin")
class Pin(Effect):
    copies = True

    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> Any:
        model.pin(machine, arg[1])
        return arg[1]

    def emit(self, b: Builder, call: App) -> str:
        return runtime_of(b).count(b, "pin", value_type(call), b.values(call.arg)[1])


@dialect.op("adopt")
class Adopt(Effect):
    copies = True

    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> Any:
        return arg[1]

    def emit(self, b: Builder, call: App) -> str:
        return runtime_of(b).count(b, "adopt", value_type(call), b.values(call.arg)[1])


@dialect.op("take")
class Take(Borrowing):
    def execute(self, machine: Machine, type: Def, fields: Any, arg: tuple[None, Any]) -> model.Record | None:
        record = arg[1]
        if not isinstance(record, model.Record):
            return None
        room = model.allocate(machine, ()) if record.count == 1 else None
        model.dup(machine, model.live(machine, record).content)
        model.drop(machine, record)
        return room

    def emit(self, b: Builder, call: App) -> str:
        fields = b.world.parts(b.world.part(call.leading, 1))
        return runtime_of(b).take(b, fixed_shape(fields), b.values(call.arg)[1])


@dialect.op("discard")
class Discard(Borrowing):
    uses_heap = True

    def execute(self, machine: Machine, size: int, arg: tuple[None, Any]) -> None:
        model.drop(machine, arg[1])

    def emit(self, b: Builder, call: App) -> None:
        room, size = b.values(call.arg)[1], to_python(call.leading)
        if size is None:
            raise b.world.error("the size of the room must be a literal")
        b.do(f"call void {runtime_of(b).routine('thorin.discard')}(ptr {HEAP}, ptr {room}, i64 {size})")


# Owners


def _new_block(b: Builder, type: Def, size: str) -> str:
    shape = block_shape(element_of(type))
    if not shape.children:
        return runtime_of(b).allocate_block(b, BYTES, size, zeroed=False)
    padded = b.call("i64", "llvm.uadd.sat.i64", f"i64 {size}", f"i64 {shape.size - 1}")
    return runtime_of(b).allocate_block(b, shape, b.instr(f"udiv i64 {padded}, {shape.size}"), zeroed=True)


@dialect.op("cell")
class Cell(Borrowing):
    uses_heap = True

    def execute(self, machine: Machine, type: Def, arg: tuple[None, int]) -> model.Record:
        machine.require(arg[1])
        return model.allocate_block(machine, type, arg[1])

    def emit(self, b: Builder, call: App) -> str:
        return _new_block(b, call.leading, b.values(call.arg)[1])


@dialect.op("address")
class Address(Op):
    cheap = copies = True

    def evaluate(self, type: Def, owner: Any) -> Any:
        return owner.room if isinstance(owner, model.Record) else owner

    def emit(self, b: Builder, call: App) -> str:
        return mem.cast(b, at(b, b.value(call.arg), ELEMENTS), "ptr", b.type(call.type))


@dialect.op("pair")
class Pair(Consuming):
    uses_heap = True

    def execute(self, machine: Machine, arg: tuple[None, Any]) -> model.Record:
        return model.allocate(machine, arg[1])

    def emit(self, b: Builder, call: App) -> str:
        owners = b.world.part(call.arg, 1)
        return new_record(b, [owners.type], [owners])


# Memory that counts


@dialect.op("malloc")
class Malloc(Borrowing):
    uses_heap = True

    def execute(self, machine: Machine, where: mem.Where, arg: tuple[None, int]) -> Any:
        machine.require(arg[1])
        block = model.allocate_block(machine, where[0], arg[1])
        model.mallocs(machine)[block.room] = block
        return block.room

    def emit(self, b: Builder, call: App) -> str:
        return at(b, _new_block(b, mem.pointee(b.world, value_type(call)), b.values(call.arg)[1]), ELEMENTS)


@dialect.op("free")
class Free(Borrowing):
    uses_heap = True

    def execute(self, machine: Machine, where: mem.Where, arg: tuple[None, Any]) -> None:
        if block := model.mallocs(machine).pop(arg[1], None):
            model.drop(machine, block)
        else:
            machine.free(arg[1])  # null, or a mistake that it reports

    def emit(self, b: Builder, call: App) -> None:
        pointer = b.values(call.arg)[1]
        start = b.instr(f"getelementptr i8, ptr {pointer}, i64 -{ELEMENTS}")
        is_null = b.instr(f"icmp eq ptr {pointer}, null")
        runtime_of(b).visitors.apply(b, "drop", HEAP, b.instr(f"select i1 {is_null}, ptr null, ptr {start}"))


@dialect.op("slot")
class Slot(mem.Slot):
    def emit(self, b: Builder, call: App) -> str:
        slot, size = super().emit(b, call), b.value(self.size(b.world, call))
        places.clear(b, slot, size)
        return slot


@dialect.op("clear")
class Clear(Borrowing):
    uses_heap = True

    def execute(self, machine: Machine, where: mem.Where, arg: tuple[None, Any]) -> None:
        model.drop(machine, machine.load(where[0], arg[1]))

    def emit(self, b: Builder, call: App) -> None:
        pointer = b.world.part(call.arg, 1)
        runtime_of(b).visitors.visit(b, "drop", HEAP, mem.pointee(b.world, pointer.type), b.value(pointer))


@dialect.op("load")
class Load(Borrowing):
    def execute(self, machine: Machine, where: mem.Where, arg: tuple[None, Any]) -> Any:
        value = machine.load(where[0], arg[1])
        model.dup(machine, value)
        return value

    def emit(self, b: Builder, call: App) -> str:
        return load_copy(b, value_type(call), b.values(call.arg)[1])


@dialect.op("swap")
class Swap(Consuming):
    def execute(self, machine: Machine, where: mem.Where, arg: tuple[None, Any, Any]) -> Any:
        old = machine.load(where[0], arg[1])
        machine.store(where[0], arg[1], arg[2])
        return old

    def emit(self, b: Builder, call: App) -> str:
        return swap(b, b.value(b.world.part(call.arg, 1)), b.world.part(call.arg, 2))
