"""Writes values into memory. A large one is never put together first: LLVM takes time for each of its elements."""

from __future__ import annotations

from collections.abc import Callable
from typing import Protocol

from thorin.dialects.base.integers import resize
from thorin.dialects.base.layout import is_large, layout, member_at, runtime_layout, unboxed, width
from thorin.dialects.base.protocols import Builder
from thorin.ir.nodes import Arr, Def, Idx, Pack, Sigma, Tuple, is_lit
from thorin.ir.types import holds

Store = Callable[[Builder, Def, Def, str], None]  # puts a value of a type at an address


class Copier(Protocol):
    def do(self, text: str) -> None: ...

    def declare(self, symbol: str, text: str) -> str: ...


_REPEAT = """\
define internal void @thorin.repeat(ptr %place, i64 %stride, i64 %size) {
entry:
  br label %loop
loop:
  %filled = phi i64 [ %stride, %entry ], [ %next, %loop ]
  %left = sub i64 %size, %filled
  %is_last = icmp ule i64 %left, %filled
  %step = select i1 %is_last, i64 %left, i64 %filled
  %end = getelementptr i8, ptr %place, i64 %filled
  call void @llvm.memmove.p0.p0.i64(ptr %end, ptr %place, i64 %step, i1 false)
  %next = add i64 %filled, %step
  br i1 %is_last, label %done, label %loop
done:
  ret void
}"""


def stored_width(type: Def) -> int | None:
    """For an integer of 3, 5, 6 or 7 bytes, the bits of its C type. LLVM alone would not write them all."""
    known = layout(type) if isinstance(type, Idx) else None
    return 8 * known.size if known and width(type) <= 8 * known.size - 8 else None


def store(b: Builder, type: Def, value: Def, place: str, pointer_type: str = "ptr") -> None:
    if source := b.place(value):
        copy(b, place, source, runtime_layout(type).size)
    else:
        _store_whole_bytes(b, type, b.value(value), place, pointer_type)


_holds_odd_width = holds(lambda type: stored_width(type) is not None)


def _store_whole_bytes(b: Builder, type: Def, value: str, place: str, pointer_type: str) -> None:
    type = unboxed(type)
    if stored := stored_width(type):
        b.do(f"store i{stored} {resize(b, value, width(type), stored)}, {pointer_type} {place}")
    elif isinstance(type, Sigma | Arr) and _holds_odd_width(type):
        for position in range(b.world.count(type) or 0):
            member, offset = member_at(type, position)
            part = b.instr(f"extractvalue {b.type(type)} {value}, {position}")
            address = b.instr(f"getelementptr inbounds i8, {pointer_type} {place}, i64 {offset}")
            _store_whole_bytes(b, member, part, address, pointer_type)
    else:
        b.do(f"store {b.type(type)} {value}, {pointer_type} {place}")


def write(b: Builder, type: Def, value: Def, place: str, store: Store = store) -> None:
    """Fill the room for a `type`. Each part of `value` that is no large tuple or pack is left to `store`."""
    type, size = unboxed(type), runtime_layout(type).size
    if not (is_large(type) and isinstance(value, Tuple | Pack)):
        store(b, type, value, place)
    elif isinstance(value, Pack) and is_lit(value.body, 0):
        clear(b, place, size)
    elif isinstance(value, Pack) and isinstance(type, Arr):
        write(b, type.body, value.body, place, store)
        b.declare(*_MEMMOVE)
        repeat, stride = b.declare("thorin.repeat", _REPEAT), runtime_layout(type.body).size
        b.do(f"call void {repeat}(ptr {place}, i64 {stride}, i64 {size})")
    else:
        for position, part in enumerate(b.world.parts(value)):
            member, offset = member_at(type, position)
            write(b, member, part, b.instr(f"getelementptr inbounds i8, ptr {place}, i64 {offset}"), store)


def within(b: Builder, index: Def, count: int) -> str:
    """An index as a word. A pure node may be computed ahead of its guard, so even an undefined one stays in bounds."""
    position = resize(b, b.instr(f"freeze {b.typed(index)}"), width(index.type), 64)
    return b.call("i64", "llvm.umin.i64", f"i64 {position}", f"i64 {count - 1}")


def copy(b: Copier, target: str, source: str, size: int | str) -> None:
    b.do(f"call void {b.declare(*_MEMMOVE)}(ptr {target}, ptr {source}, i64 {size}, i1 false)")


def clear(b: Builder, place: str, size: int | str) -> None:
    b.call("void", "llvm.memset.p0.i64", f"ptr {place}", "i8 0", f"i64 {size}", "i1 false")


_MEMMOVE = "llvm.memmove.p0.p0.i64", "declare void @llvm.memmove.p0.p0.i64(ptr, ptr, i64, i1)"
