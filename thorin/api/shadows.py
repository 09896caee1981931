"""The NumPy arrays that receive a gradient: one shadow for each array among the arguments."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from thorin.backends.c.types import Array, Float, Pointer, Struct, Type, bare, holds


class Buffers:
    """The arrays of one call. Where two overlap, so must their shadows."""

    def __init__(self) -> None:
        self._arrays: list[np.ndarray] = []
        self._shadows: dict[int, np.ndarray] = {}  # by the identity of the array

    def collect(self, type: Type, value: Any, needs_shadow: bool) -> Any:
        """`value`, with its buffers as NumPy arrays. What does not fit the type is left for the call to refuse."""
        if isinstance(value, list | tuple):
            return [self.collect(type, item, needs_shadow) for item in value]
        if not _holds_pointer(type):
            return value
        try:
            array = np.asarray(memoryview(value)) if np.ndim(value) else value
        except (TypeError, ValueError):
            return value
        if not (isinstance(array, np.ndarray) and array.flags.c_contiguous):
            return value
        array = array if array.flags.writeable else array.copy()
        self._arrays += [array] * needs_shadow
        return array

    def allocate(self) -> None:
        groups: list[list[np.ndarray]] = []
        for array in sorted(self._arrays, key=_start):
            if not groups or _start(array) >= _end(groups[-1]):
                groups.append([])
            groups[-1].append(array)
        for group in groups:
            origin = _start(group[0]) // 8 * 8  # so that each shadow is as aligned as its array
            room = np.zeros(_end(group) - origin, np.uint8)
            for array in group:
                self._shadows[id(array)] = np.ndarray(array.shape, array.dtype, room, _start(array) - origin)

    def shadow(self, value: Any) -> Any:
        return [self.shadow(item) for item in value] if isinstance(value, list) else self._shadows.get(id(value), value)


def _start(array: np.ndarray) -> int:
    return array.ctypes.data


def _end(arrays: list[np.ndarray]) -> int:
    return max(_start(array) + array.nbytes for array in arrays)


_holds_pointer = holds(lambda type: isinstance(type, Pointer))


def gradient_by(type: Type, shadow: Any, floats: Iterator[float]) -> Any:
    """The gradient by one argument, in its shape. What holds no float has None."""
    match type:
        case Float():
            return next(floats)
        case Struct() if bare(type) is not type:
            return gradient_by(bare(type), shadow, floats)
        case Struct():
            return tuple([gradient_by(m.type, item, floats) for m, item in zip(type.present, shadow, strict=True)])
        case Array(element):
            return tuple([gradient_by(element, item, floats) for item in shadow])
    return _in_memory(shadow) if isinstance(type, Pointer) else None


def _in_memory(shadow: Any) -> Any:
    if isinstance(shadow, list | tuple):
        return [_in_memory(item) for item in shadow]
    return shadow if isinstance(shadow, np.ndarray) and shadow.dtype.kind in "fV" else None
