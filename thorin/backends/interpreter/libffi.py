"""A way around a fault that libffi 3.4 has on x86-64.

It copies a struct of an integer and a float into the integer registers with the size of the whole struct. In the last
of them, that overwrites the first float argument. So such a struct is passed as the two words that it travels in.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from typing import Any

from thorin.backends.llvm.abi.classify import LARGEST, Pieces, Shape, SystemV

_FLOATS = ctypes.c_float, ctypes.c_double


def with_words_apart(result: Any, params: Sequence[Any], args: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    """The ctypes and the arguments of a call that fills the registers in the same way."""
    convention, pairs = SystemV(), []
    if result and issubclass(result, ctypes.Structure):
        convention.result(_shape(result))
    for param, arg in zip(params, args, strict=True):
        if not issubclass(param, ctypes.Structure):
            convention.scalar(_kind(param))
        elif convention.struct(_shape(param)) == Pieces(["i64", "double"]):
            data = bytes(arg).ljust(16, b"\0")
            pairs.append((ctypes.c_uint64, ctypes.c_uint64.from_buffer_copy(data)))
            param, arg = ctypes.c_double, ctypes.c_double.from_buffer_copy(data, 8)
        pairs.append((param, arg))
    return [param for param, _ in pairs], [arg for _, arg in pairs]


def _shape(struct: Any) -> Shape:
    size = ctypes.sizeof(struct)
    return Shape(size, _scalars(struct, 0) if size <= LARGEST else [])


def _scalars(c_type: Any, start: int) -> list[tuple[int, str]]:
    if not issubclass(c_type, ctypes.Structure):
        return [(start, _kind(c_type))]
    members = [_scalars(member[1], start + getattr(c_type, member[0]).offset) for member in c_type._fields_]
    return [scalar for member in members for scalar in member]


def _kind(c_type: Any) -> str:
    return "double" if c_type in _FLOATS else "i64"
