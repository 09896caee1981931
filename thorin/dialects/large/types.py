"""What the interpreter and the emitter both ask about the types of `%large`."""

from __future__ import annotations

from thorin.dialects.base.layout import unboxed
from thorin.dialects.mem import is_pointer
from thorin.ir.nodes import Def, is_op
from thorin.ir.types import leaves


def is_value(type: Def) -> bool:
    return is_op(type, "%large.Value")


def has_values(parts: Def) -> bool:
    return any(map(is_value, leaves(parts)))


def content_of(source: Def) -> Def:
    """The type in a `Value`, or behind a pointer. Any other stands for itself."""
    if is_pointer(source):
        return source.ops[1].ops[0]
    return source.ops[1] if is_value(source) else unboxed(source)
