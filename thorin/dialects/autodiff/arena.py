"""The memory of a gradient, which must live exactly as long as its pullback.

An arena and its blocks are `%clos` records, each the child of the one before. So the routine that frees a closure with
its last reference frees them too.
"""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Builder, Effect, Machine
from thorin.dialects.clos.record import HEADER, Closure, constant, field, live, routine, write_header
from thorin.ir.nodes import App, Def

_NEXT, _KEPT = HEADER.size, HEADER.size + 8  # the two children of a block
_PAYLOAD = _KEPT + 8  # as aligned as `malloc` is


def _link(b: Builder, record: str, children: int, next: str) -> None:
    write_header(b, record, 1, children)
    b.do(f"store ptr {next}, ptr {field(b, record, _NEXT)}")


def _adopt(b: Builder, arena: str, record: str, children: int) -> None:
    first = field(b, arena, _NEXT)
    _link(b, record, children, b.instr(f"load ptr, ptr {first}"))
    b.do(f"store ptr {record}, ptr {first}")


def _retain(b: Builder, closure: str) -> None:
    b.do(f"call void {routine(b, 'thorin.dup')}(ptr {closure})")


def _allocate(machine: Machine, arena: Any, size: int, *children: Closure) -> Any:
    room = machine.allocate(size)
    live(machine, arena).children = (Closure(None, (), (*arena.children, *children), 1, room),)
    return room


def _retained(closure: Any) -> list[Closure]:
    """Before closure conversion, a function is no record and has no count."""
    if not isinstance(closure, Closure):
        return []
    closure.retain()
    return [closure]


class _Counted(Effect):
    counts = True
    partials = ()


class Arena(_Counted):
    def execute(self, machine: Machine, type: Def, mem: None) -> Closure:
        return Closure(None, count=1, room=machine.allocate(0))

    def emit(self, b: Builder, call: App) -> str:
        arena = b.call("ptr", "malloc", f"i64 {_PAYLOAD}", attributes=" noalias")
        _link(b, arena, 1, b.declare("thorin.arena.end", constant("thorin.arena.end", "null")))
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
        room, type = field(b, block, _PAYLOAD), b.type(b.world.fields(call.type)[1])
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
        cell = field(b, block, _KEPT)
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
