"""Values as C sees them: an integer fills 1, 2, 4 or 8 bytes, and its spare bits are zero.

In place of a large value, each function here takes or gives its address.
"""

from __future__ import annotations

from typing import Protocol

from thorin.dialects.base import places
from thorin.dialects.base.layout import is_large, runtime_layout, struct_layout, width
from thorin.ir.nodes import Arr, Def, Idx, Lit, Sigma
from thorin.ir.types import leaves


class Block(Protocol):
    """The part of a `Builder` that a C call needs."""

    def type(self, type: Def) -> str: ...

    def instr(self, text: str) -> str: ...

    def do(self, text: str) -> None: ...

    def alloca(self, type: str) -> str: ...

    def declare(self, symbol: str, text: str) -> str: ...


def placed(fields: list[Def]) -> tuple[int, list[tuple[int, Def]]]:
    """The size of a struct, and each field with its offset."""
    whole, offsets = struct_layout(runtime_layout(field) for field in fields)
    return whole.size, list(zip(offsets, fields, strict=True))


def members(type: Def) -> list[tuple[int, Def]] | None:
    """Each member of a struct or an array with its offset. None for a scalar."""
    if isinstance(type, Arr) and isinstance(type.size, Lit):
        return placed([type.body] * type.size.value)[1]
    return placed(list(type.ops))[1] if isinstance(type, Sigma) else None


def scalars(type: Def, start: int) -> list[tuple[int, Def]]:
    """Each scalar within `type` with its offset."""
    parts = members(type) if runtime_layout(type).size else []
    if parts is None:
        return [(start, type)]
    return [scalar for offset, part in parts for scalar in scalars(part, start + offset)]


def has_spare_bits(type: Def) -> bool:
    """A sum is moved as a whole, so the integers in its cases do not count."""
    return any(isinstance(leaf, Idx) and width(leaf) < 8 * runtime_layout(leaf).size for leaf in leaves(type))


def whole_bytes(type: Def) -> str:
    return f"i{8 * runtime_layout(type).size}"


def widen(b: Block, type: Def, value: str) -> str:
    """A scalar on its way to C."""
    return b.instr(f"zext {b.type(type)} {value} to {whole_bytes(type)}") if has_spare_bits(type) else value


def narrow(b: Block, type: Def, value: str) -> str:
    """A scalar that comes from C."""
    return b.instr(f"trunc {whole_bytes(type)} {value} to {b.type(type)}") if has_spare_bits(type) else value


def at(b: Block, pointer: str, offset: int) -> str:
    return b.instr(f"getelementptr inbounds i8, ptr {pointer}, i64 {offset}") if offset else pointer


def store(b: Block, type: Def, value: str, pointer: str) -> None:
    if is_large(type):
        places.copy(b, pointer, value, runtime_layout(type).size)
    elif not has_spare_bits(type):
        b.do(f"store {b.type(type)} {value}, ptr {pointer}")
    elif (parts := members(type)) is None:
        b.do(f"store {whole_bytes(type)} {widen(b, type, value)}, ptr {pointer}")
    else:
        for index, (offset, part) in enumerate(parts):
            member = b.instr(f"extractvalue {b.type(type)} {value}, {index}") if len(parts) > 1 else value
            store(b, part, member, at(b, pointer, offset))


def load(b: Block, type: Def, pointer: str) -> str:
    if is_large(type):
        return pointer
    if not has_spare_bits(type):
        return b.instr(f"load {b.type(type)}, ptr {pointer}")
    if (parts := members(type)) is None:
        return narrow(b, type, b.instr(f"load {whole_bytes(type)}, ptr {pointer}"))
    values = [load(b, part, at(b, pointer, offset)) for offset, part in parts]
    return aggregate(b, b.type(type), [b.type(part) for _, part in parts], values)


def aggregate(b: Block, type: str, types: list[str], values: list[str]) -> str:
    """The value of `type` that has these members. A single member stands for itself."""
    if len(values) == 1:
        return values[0]
    whole = "undef"
    for index, (member, value) in enumerate(zip(types, values, strict=True)):
        whole = b.instr(f"insertvalue {type} {whole}, {member} {value}, {index}")
    return whole
