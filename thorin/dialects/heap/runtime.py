"""The heap of one LLVM module: the routines of `runtime.ll` that it uses, and those that depend on its records.

Each function gets the free lists as its parameter `%heap`, since a global would not do for threads.
"""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from string import Template
from typing import NamedTuple

from thorin.dialects.base import Builder, holds_reference, is_reference
from thorin.dialects.base.layout import runtime_layout
from thorin.dialects.heap.record import ELEMENTS, LENGTH, SHAPE_SHIFT, record_layout
from thorin.dialects.heap.routine import Code, Routine, at
from thorin.dialects.heap.visitors import CHANGING, Visitors, concerns
from thorin.ir.nodes import Def

HEAP = "%heap"
UNLOAD = "thorin.unload"  # the destructor of a module, if it has one
SMALL = 256  # bytes of the largest record that has a free list
HEAP_BYTES = SMALL + 40  # see `runtime.ll`
MAX_SHAPES = 1 << 64 - SHAPE_SHIFT


class Shape(NamedTuple):
    """For a block, it describes one element."""

    size: int
    children: tuple[tuple[int, Def], ...]  # the offsets and types of the fields that hold references
    is_block: bool = False
    is_chunk: bool = False  # of a tape; once dead, it is kept for the next


def fixed_shape(fields: Sequence[Def]) -> Shape:
    size, offsets = record_layout(fields)
    return Shape(size, tuple(child for child in zip(offsets, fields, strict=True) if holds_reference(child[1])))


def block_shape(element: Def) -> Shape:
    return Shape(runtime_layout(element).size, ((0, element),) if holds_reference(element) else (), is_block=True)


class Traits(NamedTuple):
    """What the routines may assume about the whole program."""

    plain_malloc: bool
    outlives: bool  # records may outlive the call from C that made them: they are pinned, or in a global
    adopts: bool  # so references may have their top bit set
    exports: Collection[str]  # so the C functions with these names are out of reach


def runtime_of(b: Builder) -> Runtime:
    runtime: Runtime = b.state[Runtime]
    return runtime


class Runtime:
    def __init__(self, declare: Callable[[str, str], str], traits: Traits) -> None:
        self.traits = traits
        self.visitors = Visitors(declare, lambda action: self.routine(f"thorin.{action}"))
        self._declare = declare
        self._used: set[str] = set()
        self._shapes: dict[object, tuple[int, Shape]] = {}
        self._types: dict[Def, int] = {}

    def routine(self, name: str) -> str:
        """Add a routine to the module, with all that it mentions."""
        text = _library().get(name) if name not in self._used else None
        self._used.add(name)
        if text:
            text = re.sub(r"@(\w+)\(", lambda call: f"@{self._within_reach(call[1])}(", text)
            small = 0 if self.traits.plain_malloc else SMALL
            ours = "sgt" if self.traits.adopts else "ne"
            self._declare(name, Template(text).substitute(SMALL=small, HEAP_BYTES=HEAP_BYTES, IS_OURS=ours))
            for mentioned in re.findall(r"@([\w.]+)", text):
                self.routine(mentioned)
        return f"@{name}"

    def _within_reach(self, function: str) -> str:
        stand_in = f"thorin.without.{function}"
        return stand_in if function in self.traits.exports and stand_in in _library() else function

    # Records

    def allocate(self, b: Builder, shape: Shape, room: str | None = None) -> str:
        """A record with a count of 1."""
        args = f"ptr {HEAP}, i64 {shape.size}"
        if room:
            record = b.instr(f"call ptr {self.routine('thorin.reuse')}({args}, ptr {room})")
        else:
            record = b.instr(f"call ptr {self.routine('thorin.allocate')}({args})")
        self.write_header(b, record, shape, 1)
        return record

    def allocate_block(self, b: Builder, shape: Shape, length: str, zeroed: bool) -> str:
        args = f"ptr {HEAP}, i64 {length}, i64 {shape.size}, i1 {int(zeroed)}"
        block = b.instr(f"call ptr {self.routine('thorin.allocate.block')}({args})")
        self.write_header(b, block, shape, 1)
        return block

    def chunk(self, b: Builder, size: str) -> str:
        """A block of at least `size` bytes."""
        chunk = b.instr(f"call ptr {self.routine('thorin.chunk')}(i64 {size})")
        self.routine("llvm.global_dtors")
        self.write_header(b, chunk, Shape(1, (), is_block=True, is_chunk=True), 1)
        return chunk

    def write_header(self, b: Builder, record: str, shape: Shape, count: int) -> None:
        b.do(f"store i64 {self._header(b, shape, count)}, ptr {record}")

    def _header(self, b: Builder, shape: Shape, count: int) -> str:
        # All plain references are alike, so few shapes remain.
        children = tuple((offset, is_reference(type) or type) for offset, type in shape.children)
        number, _ = self._shapes.setdefault(
            (shape.size, children, shape.is_block, shape.is_chunk), (len(self._shapes) + 1, shape)
        )
        if number >= MAX_SHAPES:
            raise b.world.error(f"a program can have only {MAX_SHAPES - 1} layouts of records")
        return f"u0x{number << SHAPE_SHIFT | count:016X}"

    def count(self, b: Builder, action: str, type: Def, value: str) -> str:
        """Do an action to each reference in a value. Returns the value, which the action may have changed."""
        if not concerns(action, type):
            return value
        context = HEAP if action == "drop" else "null"
        if is_reference(type):
            return self.visitors.apply(b, action, context, value)
        place = b.alloca(b.type(type))
        b.do(f"store {b.type(type)} {value}, ptr {place}")
        self.visitors.visit(b, action, context, type, place)
        return b.instr(f"load {b.type(type)}, ptr {place}") if action in CHANGING else value

    def take(self, b: Builder, shape: Shape, record: str) -> str:
        """The room of `record`, or null if others still refer to it."""
        name = "thorin.take." + ".".join(f"{offset}.{self._type_number(type)}" for offset, type in shape.children)
        routine = Routine(f"ptr @{name}(ptr %record) alwaysinline")
        with routine.when(routine.instr("icmp ne ptr %record, null")):
            last = routine.instr(f"call i1 {self.routine('thorin.leave')}(ptr %record)")
            routine.do(f"br i1 {last}, label %last, label %shared")
            routine.start("last")
            routine.do("ret ptr %record")
            routine.start("shared")
            self._children(routine, "dup", "null", shape, "%record")
        return b.instr(f"call ptr {b.declare(name, routine.text('ptr null'))}(ptr {record})")

    def unshared(self, b: Builder, shape: Shape, record: str) -> str:
        """Trade a reference to `record` for one to an equal record that has no other."""
        header = self._header(b, shape, 1)
        return b.instr(
            f"call ptr {self.routine('thorin.unshared')}(ptr {HEAP}, ptr {record}, i64 {header}, i64 {shape.size})"
        )

    def fill(self, b: Builder, block: str, length: str, value: Def) -> None:
        """Make each element of a new block a copy of `value`."""
        type, name = value.type, f"thorin.copies.{self._type_number(value.type)}"
        routine = Routine(f"void @{name}(ptr %block, i64 %length, {b.type(type)} %value)")
        with routine.each(at(routine, "%block", ELEMENTS), "%length", runtime_layout(type).size) as place:
            routine.do(f"store {b.type(type)} %value, ptr {place}")
            self.visitors.visit(routine, "dup", "null", type, place)
        b.do(f"call void {b.declare(name, routine.text())}(ptr {block}, i64 {length}, {b.typed(value)})")

    def stripped(self, b: Builder, closure: str) -> str:
        """The address of a closure that may have been adopted."""
        if not self.traits.adopts:
            return closure
        return b.instr(f"call ptr {self.routine('thorin.strip')}(ptr {closure})")

    # The program as a whole

    @contextmanager
    def entered(self, b: Builder) -> Iterator[None]:
        """Around a call from C. A heap that nothing can outlive is in the frame; any other comes from a pool."""
        if self.traits.outlives:
            b.do(f"{HEAP} = call ptr {self.routine('thorin.pool.acquire')}()")
        else:
            b.do(f"{HEAP} = alloca [{HEAP_BYTES} x i8], align 8")
            b.do(f"call void {self.routine('thorin.heap.open')}(ptr {HEAP})")
        yield
        ending = "thorin.pool.release" if self.traits.outlives else "thorin.heap.close"
        b.do(f"call void {self.routine(ending)}(ptr {HEAP})")

    def finish(self) -> None:
        """Define the routines that need to know all shapes."""
        if "thorin.dismantle" in self._used:
            routine = Routine(f"void @thorin.dismantle(ptr {HEAP}, ptr %dead, ptr %record, i16 %shape) alwaysinline")
            for shape in self._switch(routine):
                self._free(routine, shape, self._children(routine, "bury", "%dead", shape, "%record"))
            self._declare("thorin.dismantle", routine.text())
        if "thorin.dup.children" in self._used:
            routine = Routine("void @thorin.dup.children(ptr %record, i16 %shape)")
            for shape in self._switch(routine):
                self._children(routine, "dup", "null", shape, "%record")
            self._declare("thorin.dup.children", routine.text())

    def _switch(self, routine: Routine) -> Iterator[Shape]:
        cases = " ".join(f"i16 u0x{number:04X}, label %shape{number}" for number, _ in self._shapes.values())
        routine.do(f"switch i16 %shape, label %done [ {cases} ]")
        for number, shape in self._shapes.values():
            routine.start(f"shape{number}")
            yield shape
            routine.do("br label %done")
        routine.start("done")

    def _children(self, routine: Routine, action: str, context: str, shape: Shape, record: str) -> str | None:
        """Do an action to the references in a record. Returns the length of a block."""
        if not shape.is_block:
            for offset, type in shape.children:
                self.visitors.visit(routine, action, context, type, at(routine, record, offset))
            return None
        length = block_length(routine, record)
        for _, type in shape.children:
            with routine.each(at(routine, record, ELEMENTS), length, shape.size) as place:
                self.visitors.visit(routine, action, context, type, place)
        return length

    def _free(self, routine: Routine, shape: Shape, length: str | None) -> None:
        if shape.is_chunk:
            return routine.do(f"call void {self.routine('thorin.chunk.keep')}(ptr %record)")
        size: int | str = shape.size
        if length:
            size = routine.instr(f"call i64 {self.routine('thorin.block.size')}(i64 {length}, i64 {shape.size})")
        return routine.do(f"call void {self.routine('thorin.free')}(ptr {HEAP}, ptr %record, i64 {size})")

    def _type_number(self, type: Def) -> int:
        return 0 if is_reference(type) else self._types.setdefault(type, len(self._types) + 1)


def block_length(code: Code, block: str) -> str:
    return code.instr(f"load i64, ptr {at(code, block, LENGTH)}")


@cache
def _library() -> dict[str, str]:
    """Each paragraph of `runtime.ll`, by the symbol that it defines."""
    paragraphs = Path(__file__).with_name("runtime.ll").read_text(encoding="utf-8").strip().split("\n\n")
    return {match[1]: text for text in paragraphs if (match := re.search(r"@([\w.]+)", text))}
