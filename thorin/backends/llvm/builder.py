"""Instructions for pure nodes. This is the `Builder` that a dialect's operations see."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import Any, Protocol

from thorin.analysis.calls import result_of
from thorin.backends.llvm.text import ModuleText, escape, symbol
from thorin.backends.llvm.types import Types, is_constant
from thorin.dialects.base import TypeOp, holds_reference, meaning_of, places, value_type
from thorin.dialects.base.integers import resize
from thorin.dialects.base.layout import MAX_CONSTANT_DEPTH, is_large, scalars, width
from thorin.ir.nodes import App, Bot, Coerce, Def, Extract, Idx, Insert, Lam, Lit, Pack, Top, Tuple, is_op
from thorin.ir.types import depth
from thorin.ir.world import World

MAX_SELECTS = 4  # a longer tuple is indexed in memory
MAX_WHOLE = (1 << 16) - 1  # scalars in one value; more make LLVM abort


class Program(Protocol):
    """What the code of one function needs to know about the others."""

    world: World
    types: Types
    text: ModuleText
    state: dict[object, Any]

    def address(self, function: Lam) -> str: ...

    def c_address(self, function: Lam) -> str: ...

    def outlives_iteration(self, block: Lam, slot: App) -> bool: ...


class Instructions(ABC):
    """A value is computed where it is first needed, and is known until the end of that block."""

    block: Lam

    def __init__(self, program: Program) -> None:
        self.program = program
        self.world = program.world
        self.type = program.types.of
        self.declare = program.text.declare
        self.constant = program.text.constant
        self.state = program.state
        self.allocas: list[str] = []
        self.lines: list[str] = []
        self.known: dict[Def, str] = {}  # in all later blocks
        self.local: dict[Def, str] = {}
        self.places: dict[Def, str] = {}  # of the large values that are in memory
        self.count = 0

    def value(self, node: Def) -> str:
        if node in self.places:
            return self.whole(node.type, self.places[node])
        text = self.local.get(node) or self.known.get(node)
        if text is None:
            here = self.world.here
            self.world.here = node.span if isinstance(node, App) else here
            text = self.local[node] = self._compute(node)
            self.world.here = here
        return text

    def whole(self, type: Def, place: str) -> str:
        """A large value as an LLVM value. Only a plugin needs that, or a program that came with its counts."""
        if scalars(type) > MAX_WHOLE:
            raise self.world.error(f"more than {MAX_WHOLE} elements cannot be used as one value here")
        return self.instr(f"load {self.type(type)}, ptr {place}")

    def place(self, node: Def) -> str | None:
        return self.places.get(node)

    def room_for(self, effect: App) -> str:
        room = self.places[result_of(self.world, effect)] = self.alloca(self.type(value_type(effect)))
        return room

    def operand(self, node: Def) -> str:
        """What a call passes for a node: its value, or the address of a large one."""
        return self.place(node) or self._in_frame(node) if is_large(node.type) else self.value(node)

    def values(self, node: Def) -> list[str]:
        return [self.value(part) for part in self.world.parts(node)]

    def typed(self, node: Def) -> str:
        return f"{self.type(node.type)} {self.value(node)}"

    def fresh(self, stem: str = "v") -> str:
        self.count += 1
        return f"%{stem}.{self.count}"

    def instr(self, text: str) -> str:
        self.count += 1
        self.lines.append(f"  %v{self.count} = {text}")
        return f"%v{self.count}"

    def do(self, text: str) -> None:
        self.lines.append(f"  {text}")

    def call(self, result: str, function: str, *args: str, attributes: str = "") -> str:
        types = ", ".join([arg.split(" ", 1)[0] for arg in args])
        callee = self.declare(function, f"declare {result} {symbol(function)}({types})")
        text = f"call{attributes} {result} {callee}({', '.join(args)})"
        if result != "void":
            return self.instr(text)
        self.do(text)
        return ""

    def string(self, data: bytes) -> str:
        return self.constant(f'[{len(data) + 1} x i8] c"{escape(data)}\\00"')

    def alloca(self, type: str) -> str:
        name = self.fresh("cell")
        self.allocas.append(f"  {name} = alloca {type}, align 8")
        return name

    def grow_stack(self, size: str, align: int) -> str:
        return self.instr(f"alloca i8, {size}, align {align}")

    def outlives_iteration(self, call: App) -> bool:
        return self.program.outlives_iteration(self.block, call)

    @abstractmethod
    def call_closure(self, closure: Def) -> None:
        """Left to the subclass that knows the calling conventions."""

    def _compute(self, node: Def) -> str:
        if isinstance(node, Top) and node.type is self.world.nat:
            return "0"  # as a size that is passed at run time, it stands for 64 bits
        if isinstance(node, Bot | Top) or self.type(node.type) == "{}":  # a token too, whose effect has been emitted
            return "zeroinitializer" if holds_reference(node.type) else "undef"  # a reference may still be counted
        if isinstance(node, App) and (meaning := meaning_of(node)):
            if isinstance(node.ops[1], Lam) and is_op(node, "%ffi.address"):
                return self.program.c_address(node.ops[1])
            return meaning.emit(self, node) or "undef"
        if isinstance(node, Lit):
            return self._literal(node)
        match node:
            case Extract(aggregate, index):
                return self._extract(aggregate, index, self.type(node.type))
            case Tuple(parts) if depth(node.type) > MAX_CONSTANT_DEPTH:
                return self._assemble(self.type(node.type), [self.typed(part) for part in parts])
            case Tuple(parts):
                return self.aggregate(self.type(node.type), [self.typed(part) for part in parts])
            case Pack(Lit(size), body):
                return self._pack(self.type(node.type), size, body)
            case Insert((aggregate, index, value)):
                return self._insert(aggregate, index, value)
            case Coerce(value) if isinstance(node.type, Idx):
                return resize(self, self.value(value), width(value.type), width(node.type))
            case Coerce(value) if self.type(value.type) == self.type(node.type):
                return self.value(value)
            case Lam():
                return self.program.address(node)
        raise self.world.error(f"`{self.world.show(node)}` cannot be compiled to code")

    def _literal(self, node: Lit) -> str:
        type, meaning = self.type(node.type), meaning_of(node.type)
        if isinstance(meaning, TypeOp):
            return meaning.llvm_literal(node.type, node.value)
        if type == "i1":
            return "true" if node.value else "false"
        bits = width(node.type)
        return str(node.value - (node.value >> bits - 1 << bits))

    # Aggregates

    def aggregate(self, type: str, elements: list[str]) -> str:
        if all(map(is_constant, elements)):
            return f"[{', '.join(elements)}]" if type[0] == "[" else f"{{ {', '.join(elements)} }}"
        return self._assemble(type, elements)

    def _assemble(self, type: str, elements: list[str]) -> str:
        value = "undef"
        for position, element in enumerate(elements):
            value = self.instr(f"insertvalue {type} {value}, {element}, {position}")
        return value

    def _pack(self, type: str, size: int, body: Def) -> str:
        element = self.value(body)
        if element in ("undef", "zeroinitializer") or (isinstance(body, Lit) and body.value == 0):
            return "undef" if element == "undef" else "zeroinitializer"
        return self.aggregate(type, [self.typed(body)] * size)

    def _extract(self, aggregate: Def, index: Def, element: str) -> str:
        if self.world.count(aggregate.type) == 1:
            return self.value(aggregate)
        if isinstance(index, Lit):
            return self.instr(f"extractvalue {self.typed(aggregate)}, {index.value}")
        if not (isinstance(aggregate, Tuple) and len(aggregate.ops) <= MAX_SELECTS):
            table = self.typed(aggregate)
            base = self.constant(table) if is_constant(table) else self._in_frame(aggregate)
            return self.instr(f"load {element}, ptr {self._element(aggregate, base, index)}")
        chosen, *others = self.values(aggregate)
        for position, other in enumerate(others, 1):
            test = self.value(index) if len(others) == 1 else self.instr(f"icmp eq {self.typed(index)}, {position}")
            chosen = self.instr(f"select i1 {test}, {element} {other}, {element} {chosen}")
        return chosen

    def _insert(self, aggregate: Def, index: Def, value: Def) -> str:
        if isinstance(index, Lit):
            return self.instr(f"insertvalue {self.typed(aggregate)}, {self.typed(value)}, {index.value}")
        base = self._in_frame(aggregate)
        self.do(f"store {self.typed(value)}, ptr {self._element(aggregate, base, index)}")
        return self.instr(f"load {self.type(aggregate.type)}, ptr {base}")

    def _in_frame(self, aggregate: Def) -> str:
        base = self.alloca(self.type(aggregate.type))
        places.write(self, aggregate.type, aggregate, base)
        return base

    def _element(self, aggregate: Def, base: str, index: Def) -> str:
        position = places.within(self, index, self.world.count(aggregate.type) or 1)
        return self.instr(f"getelementptr inbounds {self.type(aggregate.type)}, ptr {base}, i64 0, i64 {position}")
