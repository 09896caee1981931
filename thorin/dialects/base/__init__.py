"""What dialects are made of."""

from thorin.dialects.base.dialect import Dialect, built_in
from thorin.dialects.base.number import Number
from thorin.dialects.base.op import (
    Counting,
    Effect,
    Layout,
    Op,
    Partials,
    PointerOp,
    TypeOp,
    Undefined,
    from_python,
    holds_reference,
    is_address,
    is_effect,
    is_reference,
    meaning_of,
    meaning_of_effect,
    pointee_of,
    to_python,
    value_type,
)
from thorin.dialects.base.protocols import Builder, Machine, Transfer

__all__ = [  # noqa: RUF022 (by file)
    "Dialect", "built_in",
    "Number",
    "Counting", "Effect", "Layout", "Op", "Partials", "PointerOp", "TypeOp", "Undefined",
    "from_python", "holds_reference", "is_address", "is_effect", "is_reference", "meaning_of", "meaning_of_effect",
    "pointee_of", "to_python", "value_type",
    "Builder", "Machine", "Transfer",
]  # fmt: skip
