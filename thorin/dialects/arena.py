"""The memory of a gradient, which must live exactly as long as its pullback.

An arena and its blocks are `%clos` records, each the child of the one before. So the routine that frees a closure with
its last reference frees them too.
"""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Builder, Effect, Machine
from thorin.dialects.clos import Closure, live
from thorin.ir.nodes import App, Def

_PAYLOAD = 32  # after the header and two children, and as aligned as `malloc` is

# The first child of a record is the next block. The chain ends in a constant record, whose count is 0.
_NOTHING = '@"thorin.arena.end" = private constant { ptr, i32, i32 } zeroinitializer'
_LINK = """\
define internal void @thorin.arena.link(ptr %record, i32 %children, ptr %next) {
entry:
  %counter = getelementptr inbounds i8, ptr %record, i64 8
  store i32 1, ptr %counter
  %header = getelementptr inbounds i8, ptr %record, i64 12
  store i32 %children, ptr %header
  %first = getelementptr inbounds i8, ptr %record, i64 16
  store ptr %next, ptr %first
  ret void
}"""


def _link(b: Builder, record: str, children: int, next: str) -> None:
    b.do(f"call void {b.declare('thorin.arena.link', _LINK)}(ptr {record}, i32 {children}, ptr {next})")


def _field(b: Builder, record: str, offset: int) -> str:
    return b.instr(f"getelementptr inbounds i8, ptr {record}, i64 {offset}")


def _adopt(b: Builder, arena: str, record: str, children: int) -> None:
    first = _field(b, arena, 16)
    _link(b, record, children, b.instr(f"load ptr, ptr {first}"))
    b.do(f"store ptr {record}, ptr {first}")


def _retain(b: Builder, closure: str) -> None:
    counter = _field(b, closure, 8)
    count = b.instr(f"load i32, ptr {counter}")
    counted = b.instr(f"icmp ne i32 {count}, 0")
    # A record that is not counted may be constant data, so its new count goes elsewhere.
    target = b.instr(f"select i1 {counted}, ptr {counter}, ptr {b.alloca('i32')}")
    b.do(f"store i32 {b.instr(f'add i32 {count}, 1')}, ptr {target}")


def _allocate(machine: Machine, arena: Any, size: int, *children: Closure) -> Any:
    room = machine.allocate(size)
    live(machine, arena).children = (Closure(None, (), (*arena.children, *children), 1, room),)
    return room


def _retained(closure: Any) -> list[Closure]:
    """Before closure conversion, a function is no record and has no count."""
    if not isinstance(closure, Closure):
        return []
    closure.count += closure.count > 0
    return [closure]


class _Counted(Effect):
    counts = True


class Arena(_Counted):
    def execute(self, machine: Machine, type: Def, mem: None) -> Closure:
        return Closure(None, count=1, room=machine.allocate(0))

    def emit(self, b: Builder, call: App) -> str:
        arena = b.call("ptr", "malloc", f"i64 {_PAYLOAD}", attributes=" noalias")
        _link(b, arena, 1, b.declare("thorin.arena.end", _NOTHING))
        return arena


class Take(_Counted):
    def execute(self, machine: Machine, types: tuple[Def, Def], arg: tuple[None, Any, int]) -> Any:
        room = _allocate(machine, arg[1], arg[2] + -arg[2] % 8)
        for offset in range(0, arg[2], 8) if self.sub == "zeroed" else ():
            machine.store(types[1], room + offset, 0)
        return room

    def emit(self, b: Builder, call: App) -> str:
        _, arena, size = b.values(call.arg)
        total = "i64 " + b.instr(f"add i64 {size}, {_PAYLOAD}")
        args = ("calloc", total, "i64 1") if self.sub == "zeroed" else ("malloc", total)
        block = b.call("ptr", *args, attributes=" noalias")
        _adopt(b, arena, block, 1)
        room, type = _field(b, block, _PAYLOAD), b.type(b.world.fields(call.type)[1])
        return room if type == "ptr" else b.instr(f"addrspacecast ptr {room} to {type}")


class Keep(_Counted):
    def execute(self, machine: Machine, types: tuple[Def, Def], arg: tuple[None, Any, Any]) -> Any:
        cell = _allocate(machine, arg[1], 8, *_retained(arg[2]))
        machine.store(types[1], cell, arg[2])
        return cell

    def emit(self, b: Builder, call: App) -> str:
        _, arena, closure = b.values(call.arg)
        block = b.call("ptr", "malloc", f"i64 {_PAYLOAD}", attributes=" noalias")
        _adopt(b, arena, block, 2)
        _retain(b, closure)
        cell = _field(b, block, 24)
        b.do(f"store ptr {closure}, ptr {cell}")
        return cell


class Recall(_Counted):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> Any:
        closure = machine.load(type, arg[1])
        _retained(closure)
        return closure

    def emit(self, b: Builder, call: App) -> str:
        closure = b.instr(f"load ptr, ptr {b.values(call.arg)[1]}")
        _retain(b, closure)
        return closure


class Hold(_Counted):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> None:
        live(machine, arg[1])

    def emit(self, b: Builder, call: App) -> None:
        return None
