"""The gradient of an exported function, as a Python callable on floats and NumPy arrays."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from thorin.api.gradient_export import GradientExport
from thorin.backends.c.exports import signature
from thorin.backends.c.types import Array, Float, Pointer, Struct, Type, bare, dimensions, is_empty
from thorin.ir.source import ThorinError
from thorin.passes.lower import is_compiled

if TYPE_CHECKING:
    from thorin.api.module import Module, PathLike


class Gradient:
    """Takes the arguments of the function, and returns its result and a tuple with the gradient by each argument."""

    def __init__(self, module: Module, name: str, level: int, link: Iterable[PathLike]) -> None:
        world = module.world
        function = world.exports.get(name)
        if function is None or not is_compiled(name, function):
            raise ThorinError(f"the module exports no function `{name}`")
        self.__name__, self._type = name, signature(world, function)
        if not self._type.returns:
            raise ThorinError(f"`{name}` has no gradient: it does not return", function.span)
        export = GradientExport(world, function)
        self._floats = export.floats
        rules = {key: lam for key, lam in world.exports.items() if not is_compiled(key, lam)}
        world.set_exports(rules | {name: export.lam})
        self._native = module.jit(level, link=link)[name]

    def __repr__(self) -> str:
        return f"<gradient of the Thorin function {self.__name__}>"

    def __call__(self, *args: Any, seed: Any = None, shadows: Mapping[str, Any] | None = None) -> tuple[Any, Any]:
        """`seed` is the tangent of the result. `shadows` are buffers to add the gradient to, by parameter name."""
        members, given = self._type.params.present, shadows or {}
        if len(args) != len(members):
            count = len(members)
            raise TypeError(f"{self.__name__}() takes {count} argument{'s' * (count != 1)}, not {len(args)}")
        for name in given:
            if not any(member.name == name and isinstance(member.type, Pointer) for member in members):
                raise TypeError(f"{self.__name__}() has no pointer parameter `{name}`")
        buffers = _Buffers()
        primals = [buffers.collect(m.type, arg, m.name not in given) for m, arg in zip(members, args, strict=True)]
        buffers.allocate()
        duals = [given.get(m.name or "", buffers.shadow(arg)) for m, arg in zip(members, primals, strict=True)]
        by_value = np.zeros(self._floats)
        result = self._native(*primals, *duals, *self._seeds(seed), by_value)
        floats = iter(by_value.tolist())
        return result, tuple(_gradient(m.type, dual, floats) for m, dual in zip(members, duals, strict=True))

    def _seeds(self, seed: Any) -> list[Any]:
        if seed is not None and is_empty(self._type.result):
            raise TypeError(f"{self.__name__}() has no result, so it takes no seed")
        if seed is None and not (is_empty(self._type.result) or isinstance(bare(self._type.result), Float)):
            raise TypeError(f"the result of {self.__name__}() is not one float, so its gradient needs a seed")
        return [] if is_empty(self._type.result) else [1.0 if seed is None else seed]


class _Buffers:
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


def _holds_pointer(type: Type) -> bool:
    element = dimensions(type)[1]
    if isinstance(element, Struct):
        return any(_holds_pointer(member.type) for member in element.members)
    return isinstance(element, Pointer)


def _gradient(type: Type, shadow: Any, floats: Iterator[float]) -> Any:
    """The gradient by one argument, in its shape. What holds no float has None."""
    match type:
        case Float():
            return next(floats)
        case Struct() if bare(type) is not type:
            return _gradient(bare(type), shadow, floats)
        case Struct():
            return tuple(_gradient(m.type, item, floats) for m, item in zip(type.present, shadow, strict=True))
        case Array(element):
            return tuple(_gradient(element, item, floats) for item in shadow)
    return _in_memory(shadow) if isinstance(type, Pointer) else None


def _in_memory(shadow: Any) -> Any:
    if isinstance(shadow, list | tuple):
        return [_in_memory(item) for item in shadow]
    return shadow if isinstance(shadow, np.ndarray) and shadow.dtype.kind in "fV" else None
