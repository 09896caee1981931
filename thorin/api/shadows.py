"""The NumPy arrays that receive a gradient: one shadow for each array among the active arguments."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from thorin.api.jit.shortcut import Extension
from thorin.backends.c.types import Array, Float, Int, Member, Pointer, Struct, Type, bare, dimensions, holds

_SEQUENCES = list, tuple
_holds_pointer = holds(lambda type: isinstance(type, Pointer))


class Shadowing:
    """What the calls of one `GradientExport` share. Parameters are known by their positions in `members`."""

    def __init__(self, members: Sequence[Member], active: Sequence[int], shadowed: Sequence[int], floats: int) -> None:
        self._members, self._active, self._shadowed, self._floats = members, active, shadowed, floats
        self._pointers = [position for position, member in enumerate(members) if _holds_pointer(member.type)]

    def prepare(self, args: Sequence[Any], given: Mapping[int, Any]) -> tuple[list[Any], dict[int, Any]]:
        """The arguments with their buffers as writable arrays, and the shadows: those `given`, and else zeros."""
        args = list(args)
        arrays: list[np.ndarray] = []
        for position in self._pointers:
            needs_zeros = position in self._shadowed and position not in given
            args[position] = _as_arrays(args[position], arrays if needs_zeros else [])
        zeros, shadows = _zeros_for(arrays), {}
        for position in self._shadowed:
            if position in given:
                _check_room(args[position], given[position], self._where(position))
            shadows[position] = given[position] if position in given else _replaced(args[position], zeros)
        return args, shadows

    def room_for_floats(self) -> list[np.ndarray]:
        return [np.zeros(self._floats)] if self._floats else []

    def gradients(self, shadows: Mapping[int, Any], room: list[np.ndarray]) -> dict[int, Any]:
        """By each active argument."""
        floats, members = iter(room[0].tolist() if room else ()), self._members
        return {p: _gradient_by(members[p].type, shadows.get(p), floats) for p in self._active}

    def extension(self, wrt: Sequence[int], is_single: bool) -> Extension | None:
        """The three steps above as a shortcut, for the seed 1, if all is numbers and arrays of them that lie apart."""
        slopes, floats = {}, 0
        for position in self._active:
            match self._members[position].type:
                case Float():
                    slopes[position], floats = f"floats[{floats}]", floats + 1
                case Int():
                    slopes[position] = "None"
                case Pointer(target) if target is not None and isinstance(
                    element := dimensions(target)[1], Float | Int
                ):
                    slopes[position] = f"x{position}_shadow" if isinstance(element, Float) else "None"
                case _:
                    return None
        arrays = [f"x{position}" for position in self._shadowed]
        apart = "({0}_address + {0}.nbytes <= {1}_address or {1}_address + {1}.nbytes <= {0}_address)"
        shadows = [f"addressof(start_of({x}_shadow := zeros({x}.shape, {x}.dtype)))" for x in arrays]
        gradient = slopes[wrt[0]] if is_single else f"({''.join(f'{slopes[position]}, ' for position in wrt)})"
        return Extension(
            conditions=[apart.format(x, y) for x, y in combinations(arrays, 2)],
            arguments=[*shadows, "1.0", *(["floats := Floats()"] if floats else [])],
            answer=f"{{result}}, {gradient}",
            scope={"zeros": np.zeros, "Floats": ctypes.c_double * floats},
        )

    def holds_tangent(self, shadows: Mapping[int, Any]) -> bool:
        return any(np.count_nonzero(array) for array in _arrays_in(shadows))

    def fill(self, own: Mapping[int, Any], given: Mapping[int, Any]) -> None:
        """A kept pullback is tied to shadows of its `own`. Make them hold what is `given`, and else zeros."""
        for array in _arrays_in(own):
            array[...] = np.zeros((), array.dtype)
        for array, shadow in self._pairs(own, given):
            array[...] = shadow

    def hand_over(self, own: Mapping[int, Any], given: Mapping[int, Any]) -> dict[int, Any]:
        """The shadows as a call with those `given` would leave them."""
        for array, shadow in self._pairs(own, given):
            shadow[...] = array
        others = {position: shadow for position, shadow in own.items() if position not in given}
        copies = {id(array): array.copy() for array in _arrays_in(others)}
        return {position: _replaced(shadow, copies) for position, shadow in others.items()} | dict(given)

    def _pairs(self, own: Mapping[int, Any], given: Mapping[int, Any]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for position in self._shadowed:
            if position in given:
                yield from _pairs(own[position], given[position], self._where(position))

    def _where(self, position: int) -> str:
        return f"shadows[{self._members[position].name!r}]"


def _arrays_in(shadows: Mapping[int, Any]) -> list[np.ndarray]:
    arrays: list[np.ndarray] = []
    _as_arrays(list(shadows.values()), arrays)
    return arrays


def _as_arrays(value: Any, found: list[np.ndarray]) -> Any:
    """`value`, with its buffers as writable arrays, which join `found`. A misfit is left for the call to refuse."""
    if type(value) is not np.ndarray or not value.flags.carray:
        if isinstance(value, _SEQUENCES):
            return [_as_arrays(item, found) for item in value]
        if (array := _view(value)) is None:
            return value
        value = array if array.flags.writeable else array.copy()
    found.append(value)
    return value


def _view(value: Any) -> np.ndarray | None:
    """A contiguous buffer as an array. Scalars and ctypes' pointers are buffers too, but of no dimension."""
    try:
        view = memoryview(value)
        return np.asarray(view) if view.c_contiguous and (view.ndim or isinstance(value, np.ndarray)) else None
    except (TypeError, ValueError):
        return None


def _zeros_for(arrays: list[np.ndarray]) -> dict[int, np.ndarray]:
    """A shadow for each array, by its identity. Where two arrays overlap, so do their shadows."""
    spans = sorted([(array.ctypes.data, array) for array in arrays], key=lambda span: span[0])
    groups: list[list[tuple[int, np.ndarray]]] = []
    zeros, end = {}, 0
    for start, array in spans:
        if start >= end:
            groups.append([])
        groups[-1].append((start, array))
        end = max(end, start + array.nbytes)
    for group in groups:
        origin = group[0][0] // 8 * 8  # so that each shadow is as aligned as its array
        room = np.zeros(max(start + array.nbytes for start, array in group) - origin, np.uint8)
        for start, array in group:
            zeros[id(array)] = np.ndarray(array.shape, array.dtype, room, start - origin)
    return zeros


def _replaced(value: Any, arrays: Mapping[int, np.ndarray]) -> Any:
    return [_replaced(item, arrays) for item in value] if type(value) is list else arrays.get(id(value), value)


def _check_room(primal: Any, shadow: Any, where: str) -> None:
    """A type such as `«⊤; T»` does not say how much of a shadow is written, but its array does."""
    if isinstance(primal, list) and isinstance(shadow, _SEQUENCES):
        if len(shadow) < len(primal):
            raise ValueError(f"{where} must have {len(primal)} elements, not {len(shadow)}")
        for i, item in enumerate(primal):
            _check_room(item, shadow[i], f"{where}[{i}]")
    elif isinstance(primal, np.ndarray) and (array := _view(shadow)) is not None and array.nbytes < primal.nbytes:
        raise _misfit(primal, array, where)


def _pairs(own: Any, shadow: Any, where: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Each array of `own`, with the one in its place in `shadow`, in the same shape."""
    if isinstance(own, list):
        if not isinstance(shadow, _SEQUENCES) or len(shadow) != len(own):
            raise ValueError(f"{where} must be a list of {len(own)} elements")
        for i, item in enumerate(own):
            yield from _pairs(item, shadow[i], f"{where}[{i}]")
    elif (array := _view(shadow)) is not None and array.flags.writeable and isinstance(own, np.ndarray):
        if (array.dtype, array.size) != (own.dtype, own.size):
            raise _misfit(own, array, where)
        yield own, array.reshape(own.shape)
    elif not np.isscalar(own):
        raise TypeError(f"{where} must be a writable, contiguous array, and be the shadow of one")


def _misfit(array: np.ndarray, shadow: np.ndarray, where: str) -> Exception:
    if array.dtype != shadow.dtype:
        return TypeError(f"{where} must hold {array.size} {array.dtype}, not {shadow.size} {shadow.dtype}")
    return ValueError(f"{where} must have the shape of its array, {array.shape}, not {shadow.shape}")


def _gradient_by(type: Type, shadow: Any, floats: Iterator[float]) -> Any:
    """The gradient by one argument, in its shape. It is None without a float. So is `shadow` without a pointer."""
    if isinstance(type, Pointer):
        return _in_memory(shadow)
    if isinstance(type, Float):
        return next(floats)
    if isinstance(type, Struct):
        if bare(type) is not type:
            return _gradient_by(bare(type), shadow, floats)
        parts = [member.type for member in type.present]
    elif isinstance(type, Array) and isinstance(type.length, int):
        parts = [type.element] * type.length
    else:
        return None
    return tuple([_gradient_by(part, None if shadow is None else shadow[i], floats) for i, part in enumerate(parts)])


def _in_memory(shadow: Any) -> Any:
    if isinstance(shadow, np.ndarray):
        return shadow if shadow.dtype.kind in "fV" else None
    return [_in_memory(item) for item in shadow] if isinstance(shadow, _SEQUENCES) else None
