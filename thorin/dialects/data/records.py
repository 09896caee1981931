"""Boxes, cells and arrays. The first two are records of one field, and an array is a block."""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Builder, Counting, Machine, Op, Undefined, value_type
from thorin.dialects.base.layout import runtime_layout
from thorin.dialects.data.sums import undefined
from thorin.dialects.heap import Borrowing, Consuming, load_copy, model, new_record, swap
from thorin.dialects.heap.record import ELEMENTS, HEADER, UNCOUNTED, record_layout
from thorin.dialects.heap.routine import at
from thorin.dialects.heap.runtime import block_length, block_shape, runtime_of
from thorin.ir.nodes import App, Def, Lit, Tuple, argument_of
from thorin.ir.world import World

MAX_INTERPRETED = 1 << 28  # elements of an array
_RARELY = '!prof !{!"branch_weights", i32 1, i32 4000}'  # so that a selection becomes a branch, which no load waits for


def is_constant_box(node: Def) -> bool:
    """Whether `node` is a box of a literal, or of a tuple of them. It needs no allocation."""
    content = argument_of(node, "%data.box")
    parts = content.ops if isinstance(content, Tuple) else [content]
    return all(isinstance(part, Lit) for part in parts)


class Box(Op):
    copies = True

    def evaluate(self, type: Def, x: Any) -> model.Record:
        return model.Record(x)

    def fold(self, world: World, call: App) -> Def | None:
        same = argument_of(call.arg, "%data.unbox")
        return same if same and same.type is call.type else None

    def emit(self, b: Builder, call: App) -> str:
        """`reclaim` leaves only the boxes of literals."""
        if not is_constant_box(call):
            raise b.world.error("a program that has its counts must make boxes with `%data.new`")
        return b.constant(f"{{ i64, {b.type(call.arg.type)} }} {{ i64 {UNCOUNTED}, {b.typed(call.arg)} }}")


class Unbox(Op):
    copies = True

    def evaluate(self, type: Def, box: Any) -> Any:
        return box.content if isinstance(box, model.Record) else undefined(box)

    def fold(self, world: World, call: App) -> Def | None:
        content = argument_of(call.arg, "%data.box")
        return content and world.coerce(call.type, content)


class New(Consuming):
    uses_heap = True

    def execute(self, machine: Machine, type: Def, arg: tuple[Any, ...]) -> model.Record:
        _, *room, x = arg
        model.drop(machine, room)
        return model.allocate(machine, x)

    def emit(self, b: Builder, call: App) -> str:
        _, *room, x = b.world.parts(call.arg)
        return new_record(b, [x.type], [x], b.value(room[0]) if room else None)


class Open(Borrowing):
    """Like any pure node, an `unbox` may be computed ahead of its guard. So it must bear an undefined box."""

    counting = Counting.VIEWS

    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> Any:
        return model.live(machine, arg[1]).content if isinstance(arg[1], model.Record) else arg[1]

    def emit(self, b: Builder, call: App) -> str:
        type, box = value_type(call), b.values(call.arg)[1]
        zeros = b.constant(f"[{record_layout([type]).size // 8} x i64] zeroinitializer")
        record = b.instr(f"select i1 {b.instr(f'icmp eq ptr {box}, null')}, ptr {zeros}, ptr {box}, {_RARELY}")
        return b.instr(f"load {b.type(type)}, ptr {at(b, record, HEADER.size)}")


class Get(Borrowing):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> Any:
        value = model.live(machine, arg[1]).content
        model.dup(machine, value)
        return value

    def emit(self, b: Builder, call: App) -> str:
        return load_copy(b, value_type(call), at(b, b.values(call.arg)[1], HEADER.size))


class Swap(Consuming):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any, Any]) -> Any:
        cell = model.live(machine, arg[1])
        old, cell.content = cell.content, arg[2]
        return old

    def emit(self, b: Builder, call: App) -> str:
        _, cell, x = b.world.parts(call.arg)
        return swap(b, at(b, b.value(cell), HEADER.size), x)


class Array(Borrowing):
    uses_heap = True

    def keeps(self, operands: list[Def]) -> list[Def]:
        return operands

    def execute(self, machine: Machine, type: Def, arg: tuple[None, int, Any]) -> model.Record:
        _, length, x = arg
        machine.require(length)
        if length > MAX_INTERPRETED:
            raise Undefined(f"there is no room for {length} elements")
        elements = [x] * length
        model.dup(machine, elements if model.references(x) else ())
        return model.allocate(machine, elements)

    def emit(self, b: Builder, call: App) -> str:
        _, length, x = b.world.parts(call.arg)
        block = runtime_of(b).allocate_block(b, block_shape(x.type), b.value(length), zeroed=False)
        runtime_of(b).fill(b, block, b.value(length), x)
        return block


class Length(Borrowing):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> int:
        return len(model.live(machine, arg[1]).content)

    def emit(self, b: Builder, call: App) -> str:
        return block_length(b, b.values(call.arg)[1])


class Read(Borrowing):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any, int]) -> Any:
        value = _elements(machine, arg[1], arg[2])[arg[2]]
        model.dup(machine, value)
        return value

    def emit(self, b: Builder, call: App) -> str:
        return load_copy(b, value_type(call), _element(b, call))


class Exchange(Consuming):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any, int, Any]) -> Any:
        _, array, index, x = arg
        elements = _elements(machine, array, index)
        old, elements[index] = elements[index], x
        return old

    def emit(self, b: Builder, call: App) -> str:
        return swap(b, _element(b, call), b.world.part(call.arg, 3))


class Same(Borrowing):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any, Any]) -> int:
        return int(model.live(machine, arg[1]) is model.live(machine, arg[2]))

    def emit(self, b: Builder, call: App) -> str:
        _, first, second = b.values(call.arg)
        return b.instr(f"icmp eq ptr {first}, {second}")


def _elements(machine: Machine, array: Any, index: int) -> list[Any]:
    machine.require(index)
    elements: list[Any] = model.live(machine, array).content
    if index >= len(elements):
        raise Undefined(f"the index {index} is out of bounds for {len(elements)} elements")
    return elements


def _element(b: Builder, call: App) -> str:
    array, index = [b.value(b.world.part(call.arg, position)) for position in (1, 2)]
    offset = b.instr(f"mul nuw i64 {index}, {runtime_layout(value_type(call)).size}")
    return at(b, at(b, array, ELEMENTS), offset)
