"""How a sum looks in native code.

    Sum ([], Box T)              Nullable: a pointer, which is null for the empty case
    Sum ([], Box T, Ref U)       Word:     the case in the top 16 bits, and a pointer or 0 in the others
    Sum (.I64, [.I8, Box T])     Tagged:   the case, and room for the largest payload

Zero bits are a value without references in each. So is the payload of the wrong case, which may be counted or opened.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable

from thorin.dialects.base import Builder, Layout, holds_reference
from thorin.dialects.base.integers import bits, resize
from thorin.dialects.base.layout import WORD_LAYOUT, is_large, layout, runtime_layout, struct_layout, unboxed
from thorin.dialects.heap.record import SHAPE_SHIFT
from thorin.dialects.heap.routine import Code, Routine, at
from thorin.ir.nodes import Def, Lit, Pack, Tuple, is_lit, is_op
from thorin.ir.types import bottom_up

Member = Callable[[Def, str], None]  # takes the type and the address of a payload

MAX_CASES = 1 << 64 - SHAPE_SHIFT
_ADDRESS = (1 << SHAPE_SHIFT) - 1


def cases_of(sum: Def) -> tuple[Def, ...] | None:
    """None unless they are spelled out."""
    count, types = unboxed(sum).ops[0].ops[1], unboxed(sum).ops[1]
    if isinstance(types, Tuple) or is_lit(count, 1):
        return (types,) if is_lit(count, 1) else types.ops
    if isinstance(types, Pack) and isinstance(count, Lit) and not types.bound and count.value <= MAX_CASES:
        return (types.body,) * count.value
    return None


class Encoding(ABC):
    layout: Layout = WORD_LAYOUT
    llvm_type: str
    tag_bits: int

    def __init__(self, cases: tuple[Def, ...]) -> None:
        self.cases = cases
        self.has_large_case = any(map(is_large, cases))
        self.case_bits = max(bits(len(cases)), 1)

    @abstractmethod
    def inject(self, b: Builder, case: int, payload: str) -> str: ...

    @abstractmethod
    def tag(self, b: Builder, sum: str) -> str: ...

    @abstractmethod
    def payload(self, b: Builder, case: int, sum: str) -> str: ...

    def case(self, b: Builder, sum: str) -> str:
        return resize(b, self.tag(b, sum), self.tag_bits, self.case_bits)

    def is_case(self, b: Builder, sum: str, case: int) -> str:
        """It tests the very value that a match branches on, so LLVM knows the answer in an arm."""
        return b.instr(f"icmp eq i{self.case_bits} {self.case(b, sum)}, u0x{case:X}")

    def visit(self, routine: Routine, place: str, member: Member) -> None:
        """Call `member` for the payload of the sum at `place`."""
        raise NotImplementedError


class Nullable(Encoding):
    """It is a reference itself, so it needs no visitor."""

    llvm_type, tag_bits = "ptr", 1

    def inject(self, b: Builder, case: int, payload: str) -> str:
        return "null" if _is_empty(self.cases[case]) else payload

    def tag(self, b: Builder, sum: str) -> str:
        return b.instr(f"icmp {'ne' if _is_empty(self.cases[0]) else 'eq'} ptr {sum}, null")

    def payload(self, b: Builder, case: int, sum: str) -> str:
        return "undef" if _is_empty(self.cases[case]) else sum


class Word(Encoding):
    llvm_type, tag_bits = "i64", 64

    def inject(self, b: Builder, case: int, payload: str) -> str:
        tag = f"u0x{case << SHAPE_SHIFT:016X}"
        if _is_empty(self.cases[case]):
            return tag
        return b.instr(f"or disjoint i64 {b.instr(f'ptrtoint ptr {payload} to i64')}, {tag}")

    def tag(self, b: Builder, sum: str) -> str:
        return b.instr(f"lshr i64 {sum}, {SHAPE_SHIFT}")

    def payload(self, b: Builder, case: int, sum: str) -> str:
        if _is_empty(self.cases[case]):
            return "undef"
        return b.instr(f"select i1 {self.is_case(b, sum, case)}, ptr {self._pointer(b, sum)}, ptr null")

    def visit(self, routine: Routine, place: str, member: Member) -> None:
        """A record knows its own shape, so the case does not matter."""
        copy = routine.instr("alloca ptr")
        routine.do(f"store ptr {self._pointer(routine, routine.instr(f'load i64, ptr {place}'))}, ptr {copy}")
        member(next(case for case in self.cases if not _is_empty(case)), copy)

    def _pointer(self, code: Code, sum: str) -> str:
        return code.instr(f"inttoptr i64 {code.instr(f'and i64 {sum}, {_ADDRESS}')} to ptr")


class Tagged(Encoding):
    """A payload gets in and out through the frame, which LLVM optimizes away."""

    def __init__(self, cases: tuple[Def, ...]) -> None:
        super().__init__(cases)
        layouts = [WORD_LAYOUT if is_large(case) else runtime_layout(case) for case in cases] or [Layout(0, 1)]
        size, align = max(size for size, _ in layouts), max(align for _, align in layouts)
        tag_bytes, units = 1 if len(cases) <= 256 else 4, -(-size // align)
        self.layout, (_, self.offset) = struct_layout([Layout(tag_bytes, tag_bytes), Layout(units * align, align)])
        self.tag_bits = 8 * tag_bytes
        self.llvm_type = f"{{ i{self.tag_bits}, [{units} x i{8 * align}] }}"

    def inject(self, b: Builder, case: int, payload: str) -> str:
        place, type = self._in_frame(b, "zeroinitializer"), b.type(self.cases[case])
        b.do(f"store i{self.tag_bits} {case}, ptr {place}")
        # An undefined field must not spoil its neighbours in the same word.
        b.do(f"store {type} {b.instr(f'freeze {type} {payload}')}, ptr {at(b, place, self.offset)}")
        return b.instr(f"load {self.llvm_type}, ptr {place}")

    def tag(self, b: Builder, sum: str) -> str:
        return b.instr(f"extractvalue {self.llvm_type} {sum}, 0")

    def payload(self, b: Builder, case: int, sum: str) -> str:
        if holds_reference(self.cases[case]):
            right = self.is_case(b, sum, case)
            sum = b.instr(f"select i1 {right}, {self.llvm_type} {sum}, {self.llvm_type} zeroinitializer")
        return b.instr(f"load {b.type(self.cases[case])}, ptr {at(b, self._in_frame(b, sum), self.offset)}")

    def visit(self, routine: Routine, place: str, member: Member) -> None:
        tag = routine.instr(f"load i{self.tag_bits}, ptr {place}")
        for position, case in enumerate(self.cases):
            if holds_reference(case):
                with routine.when(routine.instr(f"icmp eq i{self.tag_bits} {tag}, {position}")):
                    member(case, at(routine, place, self.offset))

    def _in_frame(self, b: Builder, sum: str) -> str:
        place = b.alloca(self.llvm_type)
        b.do(f"store {self.llvm_type} {sum}, ptr {place}")
        return place


@bottom_up
def encoding_of(type: Def, inside: list[Encoding | None]) -> Encoding | None:
    """None for all but a sum whose cases have sizes."""
    if not is_op(type, "%data.Sum"):
        return inside[0] if unboxed(type) is not type else None
    cases = cases_of(type)
    if cases is None or not all(layout(case) for case in cases):
        return None
    full = [case for case in cases if not _is_empty(case)]
    if not full or len(cases) > MAX_CASES or not all(_is_record(case) for case in full):
        return Tagged(cases)
    return Nullable(cases) if len(cases) == 2 and len(full) == 1 else Word(cases)


def _is_empty(type: Def) -> bool:
    return runtime_layout(type).size == 0


def _is_record(type: Def) -> bool:
    """A large value will become one. A closure does not count, since its top bit may be in use."""
    names = "%data.Box", "%data.Ref", "%data.Array", "%large.Value"
    return is_large(type) or any(is_op(unboxed(type), name) for name in names)
