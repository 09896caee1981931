"""`%large`: arrays and structs that are values, but too large for registers.

Like any pure node, a selection or an insertion may be computed ahead of its guard. So each operation must bear an index
that is out of bounds, and an undefined value, which is null. What is copied into a record, or out of one, gets
references of its own.
"""

from __future__ import annotations

from typing import Any

from thorin.dialects import mem
from thorin.dialects.base import Builder, Machine, Op, built_in, value_type
from thorin.dialects.base.layout import is_large, runtime_layout
from thorin.dialects.heap import Borrowing, Consuming, model
from thorin.dialects.heap.record import HEADER, UNCOUNTED
from thorin.dialects.heap.routine import at
from thorin.dialects.heap.runtime import fixed_shape, runtime_of
from thorin.dialects.heap.visitors import Reference
from thorin.dialects.large import interpreted, native
from thorin.dialects.large.types import content_of
from thorin.ir.nodes import App, Def
from thorin.ir.world import World

dialect = built_in("large", __file__)
dialect.op("Value")(Reference)


@dialect.op("constant")
class Constant(Op):
    copies = True

    def evaluate(self, type: Def, x: Any) -> model.Record:
        return model.Record(x)

    def fold(self, world: World, call: App) -> None:
        return None

    def emit(self, b: Builder, call: App) -> str:
        if call not in b.state:  # many blocks may use one table
            if not native.is_constant(call.arg):
                raise b.world.error("this value is not constant")
            record = f"{{ i64, {b.type(call.arg.type)} }} {{ i64 {UNCOUNTED}, {b.typed(call.arg)} }}"
            b.state[call] = b.constant(record)
        return str(b.state[call])


@dialect.op("new")
class New(Borrowing):
    uses_heap = True

    def keeps(self, operands: list[Def]) -> list[Def]:
        return operands

    def execute(self, machine: Machine, types: tuple[Def, Def], arg: tuple[None, Any]) -> model.Record:
        return interpreted.new(machine, types[0], interpreted.joined(machine, types[1], arg[1]))

    def emit(self, b: Builder, call: App) -> str:
        type = content_of(value_type(call))
        record = runtime_of(b).allocate(b, fixed_shape([type]))
        native.write(b, type, b.world.part(call.arg, 1), at(b, record, HEADER.size))
        runtime_of(b).visitors.visit(b, "dup", "null", type, at(b, record, HEADER.size))
        return record


@dialect.op("read")
class Read(Borrowing):
    def execute(self, machine: Machine, types: tuple[Def, Def, Def], arg: tuple[None, Any, Any]) -> Any:
        (type, source_type, path_type), (_, source, path) = types, arg
        member = interpreted.read(machine, source_type, source, interpreted.indices(path_type, path))
        if self.uses_heap:
            return interpreted.new(machine, type, member)
        model.dup(machine, member)
        return member

    def emit(self, b: Builder, call: App) -> str | None:
        (_, source, path), wanted, runtime = b.world.parts(call.arg), value_type(call), runtime_of(b)
        type, offset = native.follow(b, content_of(source.type), path, wanted)
        record = runtime.allocate(b, fixed_shape([type])) if self.uses_heap else None
        place = at(b, record, HEADER.size) if record else b.room_for(call) if is_large(type) else b.alloca(b.type(type))
        native.copy_out(b, place, source, offset, runtime_layout(type).size)
        for action in ("adopt", "dup") if self.sub == "foreign" else ("dup",):
            runtime.visitors.visit(b, action, "null", type, place)
        return record if record or is_large(type) else b.instr(f"load {b.type(type)}, ptr {place}")


@dialect.op("copy")
class Copy(Read):
    uses_heap = True


@dialect.op("update")
class Update(Consuming):
    uses_heap = True

    def keeps(self, operands: list[Def]) -> list[Def]:
        _path, parts, _value = operands
        return [parts]

    def execute(self, machine: Machine, types: tuple[Def, Def, Def], arg: tuple[None, Any, Any, Any]) -> Any:
        (path_type, parts_type, type), (_, path, parts, value) = types, arg
        member = interpreted.joined(machine, parts_type, parts)
        return interpreted.update(machine, type, value, interpreted.indices(path_type, path), member)

    def emit(self, b: Builder, call: App) -> str:
        _, path, parts, value = b.world.parts(call.arg)
        type, offset = native.follow(b, content_of(value.type), path, parts.type)
        record = native.unshared(b, value)
        native.replace(b, type, parts, at(b, at(b, record, HEADER.size), offset))
        return record


@dialect.op("store")
class Store(Borrowing):
    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.uses_heap = sub == "counted"

    def keeps(self, operands: list[Def]) -> list[Def]:
        _pointer, parts = operands
        return [parts]

    def execute(self, machine: Machine, types: tuple[Def, int, Def], arg: tuple[None, Any, Any]) -> None:
        value = interpreted.joined(machine, types[2], arg[2])
        if self.sub == "counted":
            return interpreted.replace(machine, types[0], arg[1], value)
        return machine.store(types[0], arg[1], value)

    def emit(self, b: Builder, call: App) -> None:
        _, pointer, parts = b.world.parts(call.arg)
        write = native.replace if self.sub == "counted" else native.write
        write(b, content_of(pointer.type), parts, mem.address(b, pointer))
