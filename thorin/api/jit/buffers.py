"""Python buffers, such as NumPy arrays, as the memory behind a pointer."""

from __future__ import annotations

import ctypes
import math
import re
import struct
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from thorin.backends.c.types import Array, Float, Int, Struct, Type, layout

# One step of a buffer's format (PEP 3118): a shape, a byte order, a count, a code, and a field name.
_STEP = re.compile(r"(?:\(([\d, ]+)\))?([@=<>!^]?)(\d*)(T\{|\}|Z?[^:])(?::[^:]*:)?")
_KINDS = {"?": "bool"} | dict.fromkeys("cbBhHiIlLqQnN", "int") | dict.fromkeys("efd", "float")
_ORDERS = {"@": "@", "^": "@", "=": "=", "<": "<"}  # the little-endian ones, as `struct` spells them


class _Scalar(NamedTuple):
    kind: str
    size: int
    offset: int = 0

    @property
    def name(self) -> str:
        return self.kind if self.kind == "bool" else f"{self.kind}{8 * self.size}"


class _PyBuffer(ctypes.Structure):
    """`Py_buffer`, which is part of Python's stable ABI."""

    _fields_ = (("buf", ctypes.c_void_p), ("rest", ctypes.c_void_p * 9))


_get_buffer = ctypes.PYFUNCTYPE(ctypes.c_int, ctypes.py_object, ctypes.POINTER(_PyBuffer), ctypes.c_int)(
    ("PyObject_GetBuffer", ctypes.pythonapi)
)
_release_buffer = ctypes.PYFUNCTYPE(None, ctypes.POINTER(_PyBuffer))(("PyBuffer_Release", ctypes.pythonapi))


def address_of(view: memoryview) -> int:
    """The start of a contiguous buffer, which is valid as long as `view` is."""
    buffer = _PyBuffer()
    _get_buffer(view, buffer, 0)
    address: int = buffer.buf or 0
    _release_buffer(buffer)
    return address


def checked_address(view: memoryview, lengths: Sequence[int | None], element: Type, where: str) -> int:
    """The address of a buffer that holds arrays of `element` with these lengths, of which None is unknown."""
    wanted, found = _scalars(element), _parse(view.format)
    size, align = layout(element)
    if found != wanted or view.itemsize != size:
        if len(found) != 1 or view.itemsize * len(wanted) != size or any(s.name != found[0].name for s in wanted):
            has = _describe(found, view.itemsize) if found else f"the format '{view.format}'"
            raise TypeError(f"{where} must hold {_describe(wanted, size)}, not {has}")
        lengths = [*(lengths or [None]), len(wanted)]  # a struct of equal scalars is one more dimension
    if not view.c_contiguous:
        raise ValueError(f"{where} must be contiguous, in row-major order")
    _check_shape(view.shape or (), lengths, where)
    address = address_of(view)
    if address % align and view.nbytes:
        raise ValueError(f"{where} must be aligned to {align} bytes")
    return address


def _check_shape(shape: tuple[int, ...], lengths: Sequence[int | None], where: str) -> None:
    """Either every dimension agrees, or one side is flat and the number of elements does."""
    count, known = math.prod(shape), math.prod(length for length in lengths if length is not None)
    if not lengths:  # a pointer to one element, which may be the first of many
        fits = count > 0
    elif len(shape) == len(lengths):
        fits = all(length in (None, actual) for actual, length in zip(shape, lengths, strict=True))
    elif len(shape) > 1 and len(lengths) > 1:
        fits = [n for n in shape if n != 1] == [n for n in lengths if n != 1]  # `«1; T»` is `T`
    else:
        fits = count % known == 0 if None in lengths and known else count == known
    if not fits:
        wanted = ", ".join("any" if length is None else str(length) for length in lengths)
        raise ValueError(f"{where} must have the shape ({wanted or 1}), not ({', '.join(map(str, shape))})")


def _scalars(type: Type) -> list[_Scalar]:
    match type:
        case Int(size, bound):
            return [_Scalar("bool" if bound == 2 else "int", size)]
        case Float(size):
            return [_Scalar("float", size)]
        case Array(element, int(length)):
            return _repeat(_scalars(element), 0, layout(element).size, length)
        case Struct():
            return [scalar for offset, member in type.placed for scalar in _repeat(_scalars(member.type), offset)]
    return []


def _repeat(scalars: list[_Scalar], start: int, stride: int = 0, count: int = 1) -> list[_Scalar]:
    return [s._replace(offset=start + i * stride + s.offset) for i in range(count) for s in scalars]


@lru_cache
def _parse(format: str) -> list[_Scalar]:
    """The scalars in one item of a buffer. There are none if one of them has no Thorin type."""
    try:
        return _parse_struct(iter(_STEP.findall(format)), "@")[0]
    except KeyError:
        return []


def _parse_struct(steps: Iterator[tuple[str, str, str, str]], order: str) -> tuple[list[_Scalar], int, str]:
    """The scalars up to the closing brace, where they end, and the byte order by then."""
    scalars, end = [], 0
    for shape, new_order, digits, code in steps:
        order, count = new_order or order, math.prod(map(int, re.findall(r"\d+", f"{shape} {digits}")))
        if code == "}":
            break
        if code == "x":
            inner, size = list[_Scalar](), 1
        elif code == "T{":
            inner, size, order = _parse_struct(steps, order)
        else:
            kind = _KINDS[code]
            size = struct.calcsize(_ORDERS[order] + code)
            inner = [_Scalar(kind, size)]
        align = max([scalar.size for scalar in inner], default=1) if order == "@" else 1
        start, stride = end + -end % align, size + -size % align
        scalars += _repeat(inner, start, stride, count)
        end = start + count * size  # NumPy spells the padding at the end of a nested struct after it
    return scalars, end, order


def _describe(scalars: list[_Scalar], size: int) -> str:
    if len(scalars) == 1 and scalars[0].size == size:
        return scalars[0].name
    return f"records of {size} bytes ({', '.join(f'{scalar.name} at {scalar.offset}' for scalar in scalars)})"
