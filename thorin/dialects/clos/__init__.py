"""`%clos`: explicit closures."""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Builder, Effect, Machine, Op, Transfer, TypeOp, Undefined, built_in
from thorin.dialects.clos.record import (
    UNCOUNTED,
    Closure,
    Record,
    constant,
    field,
    is_closure,
    live,
    record_layout,
    routine,
    write_header,
)
from thorin.ir.nodes import App, Def, Lit, Sigma
from thorin.ir.world import World

dialect = built_in("clos", __file__)

ACROSS_C = "a continuation jumped across a C frame"


def is_pack(node: Def) -> bool:
    return isinstance(node, App) and node.axiom is not None and isinstance(node.axiom.meaning, Pack)


def captured_types(world: World, call: App) -> list[Def]:
    """The types of all the captures, for a `pack` or a `read`."""
    return world.parts(world.part(call.leading, 2 if is_pack(call) else 1))


def captures(world: World, pack: App) -> list[Def]:
    env = world.part(pack.arg, 2)
    return [env] if len(captured_types(world, pack)) == 1 else world.parts(env)


def read_position(world: World, read: App) -> int:
    index = world.part(read.leading, 2)
    if not isinstance(index, Lit):
        raise world.error("a capture must be selected by a literal")
    return index.value


dialect.op("Closure")(TypeOp)


@dialect.op("call")
class Call(Op):
    def transfer(self, machine: Machine, then: None, domain: Def, closure: Any, arg: Any) -> Transfer:
        return _enter(machine, closure, arg[1:] if isinstance(arg, tuple) else ())


def _enter(machine: Machine, closure: Any, params: tuple[Any, ...]) -> Transfer:
    machine.require(closure)
    return live(machine, closure).code, (None, closure, *params)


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
        return b.declare(name, constant(name, code))


@dialect.op("pack")
class Pack(Effect):
    copies = True

    def execute(self, machine: Machine, shape: tuple[Def, int, Any], arg: tuple[None, Any, Any]) -> Closure:
        (_, count, types), (_, code, env) = shape, arg
        types, values = ((types,), (env,)) if count == 1 else (types, tuple(env))
        children = tuple(value for type, value in zip(types, values, strict=True) if is_closure(type))
        heap = self.sub == "heap"
        return Closure(code, values, children, 1 if heap else UNCOUNTED, machine.allocate(0, on_stack=not heap))

    def emit(self, b: Builder, call: App) -> str:
        size, offsets, children = record_layout(captured_types(b.world, call))
        if self.sub == "heap":
            base = b.call("ptr", "malloc", f"i64 {size}", attributes=" noalias")
        else:
            base = b.alloca(f"[{size // 8} x i64]")
        b.do(f"store {b.typed(b.world.part(call.arg, 1))}, ptr {base}")
        write_header(b, base, 1 if self.sub == "heap" else UNCOUNTED, children)
        for value, offset in zip(captures(b.world, call), offsets, strict=True):
            b.do(f"store {b.typed(value)}, ptr {field(b, base, offset)}")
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
        types = b.world.part(call.leading, 1)
        if types not in self._records:
            self._records[types] = record_layout(captured_types(b.world, call))
        address = field(b, b.values(call.arg)[1], self._records[types].offsets[read_position(b.world, call)])
        return b.instr(f"load {b.type(b.world.fields(call.type)[1])}, ptr {address}")


@dialect.op("count")
class Count(Effect):
    def keeps(self, operands: list[Def]) -> list[Def]:
        return []

    def execute(self, machine: Machine, domain: Def, arg: tuple[None, Any]) -> None:
        closure = live(machine, arg[1])
        if self.sub == "pin":
            closure.count = UNCOUNTED
            return
        gained = {"dup": (closure,), "take": closure.children, "drop": ()}[self.sub]
        for other in gained:
            live(machine, other).retain()
        lost = [] if self.sub == "dup" else [closure]
        while lost:
            closure = live(machine, lost.pop())
            if closure.count == 1:
                machine.free(closure.room)
                lost += closure.children
            if closure.count != UNCOUNTED:
                closure.count -= 1

    def emit(self, b: Builder, call: App) -> None:
        b.do(f"call void {routine(b, f'thorin.{self.sub}')}(ptr {b.values(call.arg)[1]})")


@dialect.op("run")
class Run(Effect):
    def keeps(self, operands: list[Def]) -> list[Def]:
        return []

    def transfer(self, machine: Machine, then: Any, type: Def, arg: tuple[None, Any, Any]) -> Transfer:
        _, start, flag = arg
        machine.state.setdefault(Run, []).append((flag, then))
        return _enter(machine, start, ())

    def emit(self, b: Builder, call: App) -> None:
        flag = b.values(call.arg)[2]
        b.do(f"store i1 false, ptr {flag}")
        b.call_closure(b.world.part(call.arg, 1))
        message = f"thorin: {ACROSS_C}\n".encode()
        check = routine(b, "thorin.halted")
        b.do(f"call void {check}(ptr {flag}, ptr {b.string(message)}, i64 {len(message)})")


@dialect.op("halt")
class Halt(Op):
    def transfer(self, machine: Machine, then: None, arg: tuple[None, Any]) -> Transfer:
        runs = machine.state.get(Run)
        flag, after_run = runs.pop() if runs else (None, None)
        if flag != arg[1]:
            raise Undefined(ACROSS_C)
        return after_run, None
