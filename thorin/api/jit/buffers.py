"""Python buffers, such as NumPy arrays, as the memory behind a pointer."""

from __future__ import annotations

import ctypes
import math
import re
import struct
from collections.abc import Iterator, Sequence

from thorin.backends.c.types import Array, Float, Int, Struct, Type, layout

# One step of a buffer's format (PEP 3118): a shape, a byte order, a count, a code, and a field name.
_STEP = re.compile(r"(?:\(([\d, ]+)\))?([@=<>!^]?)(\d*)(T\{|\}|Z?[^:])(?::[^:]*:)?")
_KINDS = {"?": "bool"} | dict.fromkeys("cbBhHiIlLqQnN", "int") | dict.fromkeys("efd", "float")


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
    wanted, found = list(_scalars(element)), _parse(view.format)
    size, align = layout(element)
    if found != wanted or view.itemsize != size:
        if found is None or len(found) != 1 or set(wanted) != set(found):
            has = _describe(found) if found else f"the format '{view.format}'"
            padding = f" in {size} bytes" if found == wanted else ""
            raise TypeError(f"{where} must hold {_describe(wanted)}{padding}, not {has}")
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
        fits = False
    else:
        fits = count % known == 0 if None in lengths and known else count == known
    if not fits:
        wanted = ", ".join("any" if length is None else str(length) for length in lengths)
        raise ValueError(f"{where} must have the shape ({wanted or 1}), not ({', '.join(map(str, shape))})")


def _scalars(type: Type) -> Iterator[str]:
    match type:
        case Int(size, bound):
            yield "bool8" if bound == 2 else f"int{8 * size}"
        case Float(size):
            yield f"float{8 * size}"
        case Array(element, int(length)):
            yield from list(_scalars(element)) * length
        case Struct():
            for member in type.members:
                yield from _scalars(member.type)


def _parse(format: str) -> list[str] | None:
    """The scalars in one item of a buffer. None if one of them has no Thorin type."""
    levels: list[tuple[int, list[str]]] = [(1, [])]  # for each open struct, how often it repeats and its scalars
    order = "@"
    for shape, new_order, count, code in _STEP.findall(format):
        order = new_order or order
        repeats = math.prod(map(int, re.findall(r"\d+", f"{shape} {count}")))
        if code == "T{":
            levels.append((repeats, []))
        elif code == "}":
            repeats, scalars = levels.pop()
            levels[-1][1].extend(scalars * repeats)
        elif code in _KINDS and order not in ">!":
            size = struct.calcsize(code if order in "@^" else order + code)
            levels[-1][1].extend([f"{_KINDS[code]}{8 * size}"] * repeats)
        elif code != "x":
            return None
    return levels[0][1]


def _describe(scalars: list[str]) -> str:
    return scalars[0] if len(scalars) == 1 else f"records of ({', '.join(scalars)})"
