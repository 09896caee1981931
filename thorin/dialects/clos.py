"""`%clos`: explicit closures.

A record is `{code, count, children, captures…}`. The `children` captured closures come first, so one routine can
release any record; the other captures follow by falling alignment. A count of 0 marks a record that is never freed.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from attrs import define

from thorin.dialects.base import Builder, Dialect, Effect, Layout, Machine, Op, TypeOp, Undefined
from thorin.dialects.layout import layout, struct_layout
from thorin.ir.nodes import App, Def, Lit, Sigma, is_op
from thorin.ir.walk import reachable
from thorin.ir.world import World

dialect = Dialect("clos")

HEADER = Layout(16, 8)


def is_closure(type: Def) -> bool:
    return is_op(type, "%clos.Closure")


def is_pack(node: Def) -> bool:
    return isinstance(node, App) and node.axiom is not None and isinstance(node.axiom.meaning, Pack)


def captured_types(world: World, call: App) -> list[Def]:
    """The types of all the captures, for a `pack` or a `read`."""
    return world.parts(world.part(call.ops[0].ops[1], 2 if is_pack(call) else 1))


def captures(world: World, pack: App) -> list[Def]:
    env = world.part(pack.arg, 2)
    return [env] if len(captured_types(world, pack)) == 1 else world.parts(env)


def read_position(world: World, read: App) -> int:
    index = world.part(read.ops[0].ops[1], 2)
    if not isinstance(index, Lit):
        raise world.error("a capture must be selected by a literal")
    return index.value


class Record(NamedTuple):
    size: int
    offsets: list[int]  # for each capture
    children: int


def record(types: list[Def]) -> Record:
    layouts = [layout(type) or Layout(8, 8) for type in types]
    order = sorted(range(len(types)), key=lambda i: (not is_closure(types[i]), -layouts[i].align))
    whole, offsets = struct_layout([HEADER, *(layouts[i] for i in order)])
    placed = dict(zip(order, offsets[1:], strict=True))
    return Record(whole.size, [placed[i] for i in range(len(types))], sum(is_closure(type) for type in types))


@define(eq=False)
class Closure:
    """A record in the interpreter. `room` is the memory that it stands for, if it is not constant data."""

    code: Any
    captures: tuple[Any, ...] = ()
    children: tuple[Any, ...] = ()
    count: int = 0
    room: Any = None


def live(machine: Machine, closure: Any) -> Closure:
    if not isinstance(closure, Closure):
        raise Undefined("use of an undefined closure")
    if closure.room is not None and not machine.is_live(closure.room):
        raise Undefined("use after free: the closure has been freed, or its frame is gone")
    return closure


def leaked(machine: Machine, closures: Collection[Closure]) -> list[Closure]:
    """Those of all heap closures that are left over, though neither pinned nor held by a pinned one."""
    left = [closure for closure in closures if machine.is_live(closure.room)]
    kept = reachable([closure for closure in left if closure.count == 0], lambda closure: closure.children)
    return [closure for closure in left if closure not in kept]


def _field(b: Builder, base: str, offset: int) -> str:
    return b.instr(f"getelementptr inbounds i8, ptr {base}, i64 {offset}")


dialect.op("Closure")(TypeOp)
dialect.op("call", "halt")(Op)  # control flow, which the back ends know by name


@dialect.op("Code")
class Code(Op):
    def fold(self, world: World, call: App) -> Def | None:
        domain = call.arg
        if not ((isinstance(domain, Sigma) and domain.ops) or domain is world.annex("%mem.M")):
            return None
        mem, *params = world.fields(domain)
        return world.cn(world.sigma([mem, world.call("%clos.Closure", domain), *params]))


@dialect.op("static")
class Static(Op):
    def evaluate(self, domain: Def, code: Any) -> Closure:
        return Closure(code)

    def fold(self, world: World, call: App) -> None:
        return None

    def emit(self, b: Builder, call: App) -> str:
        code = b.value(call.arg)
        name = code[1:].strip('"') + ".closure"
        return b.declare(name, f'@"{name}" = private constant {{ ptr, i32, i32 }} {{ ptr {code}, i32 0, i32 0 }}')


@dialect.op("pack")
class Pack(Effect):
    copies = True

    def execute(self, machine: Machine, shape: tuple[Def, int, Any], arg: tuple[None, Any, Any]) -> Closure:
        (_, count, types), (_, code, env) = shape, arg
        types, values = ((types,), (env,)) if count == 1 else (types, tuple(env))
        children = tuple(value for type, value in zip(types, values, strict=True) if is_closure(type))
        heap = self.sub == "heap"
        return Closure(code, values, children, int(heap), machine.allocate(0, on_stack=not heap))

    def emit(self, b: Builder, call: App) -> str:
        size, offsets, children = record(captured_types(b.world, call))
        if self.sub == "heap":
            base = b.call("ptr", "malloc", f"i64 {size}", attributes=" noalias")
        else:
            base = b.alloca(f"[{size // 8} x i64]")
        b.do(f"store {b.typed(b.world.part(call.arg, 1))}, ptr {base}")
        b.do(f"store i32 {int(self.sub == 'heap')}, ptr {_field(b, base, 8)}")
        b.do(f"store i32 {children}, ptr {_field(b, base, 12)}")
        for value, offset in zip(captures(b.world, call), offsets, strict=True):
            b.do(f"store {b.typed(value)}, ptr {_field(b, base, offset)}")
        return base


@dialect.op("read")
class Read(Effect):
    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self._records: dict[Def, Record] = {}  # a large group of functions reads one record many times

    def execute(self, machine: Machine, domain: Def, shape: tuple[int, Any, int], arg: tuple[None, Any]) -> Any:
        values = live(machine, arg[1]).captures
        if len(values) != shape[0]:
            raise Undefined(f"the closure has {len(values)} captures, not {shape[0]}")
        return values[shape[2]]

    def emit(self, b: Builder, call: App) -> str:
        types = b.world.part(call.ops[0].ops[1], 1)
        if types not in self._records:
            self._records[types] = record(captured_types(b.world, call))
        address = _field(b, b.values(call.arg)[1], self._records[types].offsets[read_position(b.world, call)])
        return b.instr(f"load {b.type(b.world.fields(call.type)[1])}, ptr {address}")


@dialect.op("count")
class Count(Effect):
    def execute(self, machine: Machine, domain: Def, arg: tuple[None, Any]) -> None:
        closure = live(machine, arg[1])
        if self.sub == "pin":
            closure.count = 0
            return
        gained = {"dup": (closure,), "take": closure.children, "drop": ()}[self.sub]
        for other in gained:
            other.count += live(machine, other).count > 0
        lost = [] if self.sub == "dup" else [closure]
        while lost:
            closure = live(machine, lost.pop())
            if closure.count == 1:
                machine.free(closure.room)
                lost += closure.children
            closure.count -= closure.count > 0

    def emit(self, b: Builder, call: App) -> None:
        b.do(f"call void {_routine(b, f'thorin.{self.sub}')}(ptr {b.values(call.arg)[1]})")


@dialect.op("run")
class Run(Effect):
    def emit(self, b: Builder, call: App) -> None:
        flag = b.values(call.arg)[2]
        b.do(f"store i1 false, ptr {flag}")
        b.call_closure(b.world.part(call.arg, 1))
        message = b"thorin: a continuation jumped across a C frame\n"
        check = _routine(b, "thorin.halted")
        b.do(f"call void {check}(ptr {flag}, ptr {b.string(message)}, i64 {len(message)})")


def _routine(b: Builder, name: str) -> str:
    """Add a routine of `clos.ll` to the module, with all that it calls."""
    text = _runtime()[name]
    for callee in re.findall(r"call \w+ @([\w.]+)", text):
        _routine(b, callee)
    return b.declare(name, text)


@cache
def _runtime() -> dict[str, str]:
    paragraphs = Path(__file__).with_name("clos.ll").read_text(encoding="utf-8").strip().split("\n\n")
    return {match[1]: text for text in paragraphs if (match := re.search(r"@([\w.]+)", text))}
