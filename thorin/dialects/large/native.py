"""`%large` in native code. A value is a record with one field."""

from __future__ import annotations

from thorin.dialects import mem
from thorin.dialects.base import Builder, places
from thorin.dialects.base.layout import MAX_CONSTANT_DEPTH, is_large, member_at, runtime_layout, unboxed
from thorin.dialects.heap.routine import at
from thorin.dialects.heap.runtime import HEAP, fixed_shape, runtime_of
from thorin.dialects.large.types import content_of, has_values, is_value
from thorin.ir.nodes import Arr, Def, Idx, Lit, Pack, Sigma, Tuple, is_op
from thorin.ir.types import depth


def is_constant(value: Def) -> bool:
    if isinstance(value, Tuple):
        return depth(value.type) <= MAX_CONSTANT_DEPTH and all(map(is_constant, value.ops))
    if isinstance(value, Pack):  # a long one is quicker to fill than to read from a file
        return not is_large(value.type) and is_constant(value.body)
    return isinstance(value, Lit) or is_op(value, "%clos.static")


def follow(b: Builder, type: Def, path: Def, member: Def) -> tuple[Def, str]:
    """The type and the offset of the member that `path` leads to. `member` is what the operation takes it for."""
    offset = "0"
    for index in b.world.parts(path):
        type = unboxed(type)
        if isinstance(type, Sigma) and isinstance(index, Lit) and index.value < len(type.ops):
            type, step = member_at(type, index.value)
            offset = b.instr(f"add i64 {offset}, {step}")
        elif isinstance(type, Arr | Sigma) and isinstance(index.type, Idx) and len({*map(b.type, _fields(type))}) == 1:
            position = places.within(b, index, b.world.count(type) or 1)
            type = _fields(type)[0]
            offset = b.instr(f"add i64 {offset}, {b.instr(f'mul i64 {position}, {runtime_layout(type).size}')}")
        else:
            raise b.world.error(f"`{b.world.show(index)}` selects no member of `{b.world.show(type)}`")
    _require_fit(b, type, member)
    return type, offset


def write(b: Builder, type: Def, parts: Def, place: str) -> None:
    _require_fit(b, type, parts.type)
    places.write(b, type, parts, place, _store)


def replace(b: Builder, type: Def, parts: Def, place: str) -> None:
    """`write`, for memory that counts."""
    runtime_of(b).visitors.visit(b, "drop", HEAP, type, place)
    write(b, type, parts, place)
    runtime_of(b).visitors.visit(b, "dup", "null", type, place)


def copy_out(b: Builder, place: str, source: Def, offset: str, size: int) -> None:
    """Copy from a value, or from behind a pointer."""
    if is_value(source.type):
        routine = runtime_of(b).routine("thorin.copy.out")
        b.do(f"call void {routine}(ptr {place}, ptr {b.value(source)}, i64 {offset}, i64 {size})")
    else:
        places.copy(b, place, at(b, mem.address(b, source), offset), size)


def unshared(b: Builder, value: Def) -> str:
    """Trade a reference for one to an equal record that has no other."""
    return runtime_of(b).unshared(b, fixed_shape([content_of(value.type)]), b.value(value))


def _store(b: Builder, type: Def, part: Def, place: str) -> None:
    if is_value(part.type):
        copy_out(b, place, part, "0", runtime_layout(type).size)
    else:
        places.store(b, type, part, place)


def _fields(type: Arr | Sigma) -> tuple[Def, ...]:
    return (type.body,) if isinstance(type, Arr) else type.ops


def _require_fit(b: Builder, type: Def, parts: Def) -> None:
    if has_values(parts) and not is_value(parts):
        return
    if runtime_layout(content_of(parts) if is_value(parts) else parts) != runtime_layout(type):
        raise b.world.error(f"expected `{b.world.show(type)}`, found `{b.world.show(parts)}`")
