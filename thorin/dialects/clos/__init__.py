"""`%clos`: explicit closures. A closure is a record of `%heap` whose first field is its code."""

from __future__ import annotations

from typing import Any, NamedTuple

from thorin.dialects.base import (
    Builder,
    Counting,
    Machine,
    Op,
    Transfer,
    TypeOp,
    Undefined,
    built_in,
    value_type,
)
from thorin.dialects.base.layout import runtime_layout
from thorin.dialects.heap import Borrowing, Consuming, model, new_record, write_fields
from thorin.dialects.heap.record import HEADER, UNCOUNTED, record_layout
from thorin.dialects.heap.routine import at
from thorin.dialects.heap.runtime import HEAP, fixed_shape, runtime_of
from thorin.dialects.heap.visitors import Reference
from thorin.ir.nodes import App, Def, Lit, Sigma, is_op
from thorin.ir.world import World

dialect = built_in("clos", __file__)

ACROSS_C = "a continuation jumped across a C frame"


class Contents(NamedTuple):
    """Of a closure in the interpreter."""

    code: Any
    captures: tuple[Any, ...] = ()


def is_closure(type: Def) -> bool:
    return is_op(type, "%clos.Closure")


def is_pack(node: Def) -> bool:
    return isinstance(node, App) and node.axiom is not None and isinstance(node.axiom.meaning, Pack)


def captured_types(world: World, call: App) -> list[Def]:
    """The types of all the captures, for a `pack` or a `read`."""
    return world.parts(world.part(call.leading, 2 if is_pack(call) else 1))


def fields(world: World, call: App) -> list[Def]:
    """The fields of the record: a word for the code, then the captures."""
    return [world.nat, *captured_types(world, call)]


def record_size(world: World, call: App) -> int:
    return record_layout(fields(world, call)).size


def code_and_record(b: Builder, closure: str) -> tuple[str, str]:
    """What a call of a closure jumps to, and what it passes first."""
    record = runtime_of(b).stripped(b, closure)
    return b.instr(f"load ptr, ptr {at(b, record, HEADER.size)}"), record


def captures(world: World, pack: App) -> list[Def]:
    env = world.part(pack.arg, 2)
    return [env] if len(captured_types(world, pack)) == 1 else world.parts(env)


def read_position(world: World, read: App) -> int:
    index = world.part(read.leading, 2)
    if not isinstance(index, Lit):
        raise world.error("a capture must be selected by a literal")
    return index.value


@dialect.op("Closure")
class Closure(Reference):
    is_callable = True


@dialect.op("call")
class Call(Op):
    def transfer(self, machine: Machine, then: None, domain: Def, closure: Any, arg: Any) -> Transfer:
        return _enter(machine, closure, arg[1:] if isinstance(arg, tuple) else ())


def _enter(machine: Machine, closure: Any, params: tuple[Any, ...]) -> Transfer:
    return _contents(machine, closure).code, (None, closure, *params)


def _contents(machine: Machine, closure: Any) -> Contents:
    contents = model.live(machine, closure).content
    if not isinstance(contents, Contents):
        raise Undefined("use of an undefined closure")
    return contents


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
    copies = True

    def evaluate(self, domain: Def, code: Any) -> model.Record:
        return model.Record(Contents(code))

    def fold(self, world: World, call: App) -> None:
        return None

    def emit(self, b: Builder, call: App) -> str:
        code = b.value(call.arg)
        name = code[1:].strip('"') + ".closure"
        return b.declare(name, f'@"{name}" = private constant {{ i64, ptr }} {{ i64 {UNCOUNTED}, ptr {code} }}')


@dialect.op("pack")
class Pack(Consuming):
    """One on the stack only borrows its captures, which is for `Ownership` to mind."""

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.uses_heap = sub == "heap"

    def execute(self, machine: Machine, shape: tuple[Def, int, Any], arg: tuple[None, Any, Any]) -> model.Record:
        (_, count, _), (_, code, env) = shape, arg
        contents = Contents(code, (env,) if count == 1 else tuple(env))
        if self.uses_heap:
            return model.allocate(machine, contents)
        return model.Record(contents, UNCOUNTED, machine.allocate(0, on_stack=True))

    def emit(self, b: Builder, call: App) -> str:
        types, values = fields(b.world, call), [b.world.part(call.arg, 1), *captures(b.world, call)]
        if self.uses_heap:
            return new_record(b, types, values)
        record = b.alloca(f"[{record_size(b.world, call) // 8} x i64]")
        runtime_of(b).write_header(b, record, fixed_shape(types), UNCOUNTED)
        write_fields(b, record, types, values)
        return record


@dialect.op("read")
class Read(Borrowing):
    counting = Counting.VIEWS

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self._offsets: dict[Def, list[int]] = {}  # a large group of functions reads one record many times

    def execute(self, machine: Machine, domain: Def, shape: tuple[int, Any, int], arg: tuple[None, Any]) -> Any:
        values = _contents(machine, arg[1]).captures
        if len(values) != shape[0]:
            raise Undefined(f"the closure has {len(values)} captures, not {shape[0]}")
        return values[shape[2]]

    def emit(self, b: Builder, call: App) -> str:
        types = b.world.part(call.leading, 1)
        if types not in self._offsets:
            self._offsets[types] = record_layout(fields(b.world, call)).offsets[1:]
        address = at(b, b.values(call.arg)[1], self._offsets[types][read_position(b.world, call)])
        return b.instr(f"load {b.type(value_type(call))}, ptr {address}")


@dialect.op("count")
class Count(Borrowing):
    uses_heap = True

    def execute(self, machine: Machine, domain: Def, arg: tuple[None, Any]) -> None:
        closure = model.live(machine, arg[1])
        if self.sub == "take":
            model.dup(machine, closure.content)
        {"dup": model.dup, "pin": model.pin}.get(self.sub, model.drop)(machine, closure)

    def emit(self, b: Builder, call: App) -> None:
        runtime_of(b).visitors.apply(b, self.sub, HEAP, b.values(call.arg)[1])


@dialect.op("run")
class Run(Borrowing):
    """Whether it takes over `start` is up to the convention of that closure, as in any call."""

    uses_heap = True

    def transfer(self, machine: Machine, then: Any, type: Def, arg: tuple[None, Any, Any]) -> Transfer:
        _, start, flag = arg
        machine.state.setdefault(Run, []).append((flag, then))
        return _enter(machine, start, ())

    def emit(self, b: Builder, call: App) -> None:
        flag = b.values(call.arg)[2]
        b.do(f"store i1 false, ptr {flag}")
        b.call_closure(b.world.part(call.arg, 1))
        message = f"thorin: {ACROSS_C}\n".encode()
        check = runtime_of(b).routine("thorin.halted")
        b.do(f"call void {check}(ptr {flag}, ptr {b.string(message)}, i64 {len(message)})")


@dialect.op("halt")
class Halt(Op):
    def transfer(self, machine: Machine, then: None, arg: tuple[None, Any]) -> Transfer:
        runs = machine.state.get(Run)
        flag, after_run = runs.pop() if runs else (None, None)
        if flag != arg[1]:
            raise Undefined(ACROSS_C)
        return after_run, None


# Exits. Natively, an exit is the address of a cell for its argument, and that address is also what is thrown.

dialect.op("Exit", "Thrown")(TypeOp)


@dialect.op("exit")
class MakeExit(Borrowing):
    def execute(self, machine: Machine, type: Def, mem: None) -> Any:
        return machine.allocate(runtime_layout(type).size, on_stack=True)

    def emit(self, b: Builder, call: App) -> str:
        return b.alloca(f"{{ {b.type(call.leading)}, i8 }}")  # never empty, so that its address is its own


@dialect.op("throw")
class Throw(Consuming):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any, Any]) -> Any:
        machine.store(type, arg[1], arg[2])
        return arg[1]

    def emit(self, b: Builder, call: App) -> str:
        _, exit, value = b.world.parts(call.arg)
        b.do(f"store {b.typed(value)}, ptr {b.value(exit)}")
        return b.value(exit)


@dialect.op("catch")
class Catch(Borrowing):
    def execute(self, machine: Machine, type: Def, arg: tuple[None, Any]) -> Any:
        return machine.load(type, arg[1])

    def emit(self, b: Builder, call: App) -> str:
        return b.instr(f"load {b.type(value_type(call))}, ptr {b.values(call.arg)[1]}")


@dialect.op("is")
class Is(Op):
    def evaluate(self, type: Def, arg: tuple[Any, Any]) -> int:
        return int(arg[0] == arg[1])

    def emit(self, b: Builder, call: App) -> str:
        return b.instr(f"icmp eq ptr {', '.join(b.values(call.arg))}")
