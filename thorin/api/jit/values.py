"""Python values to and from C's memory. Whatever goes to C is checked against its type first."""

from __future__ import annotations

import ctypes
import numbers
import operator
import struct
from collections.abc import Callable, Sequence
from typing import Any, Protocol

from thorin.api.jit.buffers import address_of, checked_address
from thorin.backends.c.types import (
    Array,
    Count,
    Float,
    Function,
    Int,
    Pointer,
    Struct,
    Type,
    bare,
    dimensions,
    holds,
    is_empty,
    is_sized,
    layout,
)
from thorin.dialects.base import Op, Undefined, meaning_of, to_python
from thorin.ir.nodes import App, Coerce, Def, Extract, Pack, Tuple

_FLOAT_CODES = {2: "e", 4: "f", 8: "d"}
_C_INTS = {1: ctypes.c_uint8, 2: ctypes.c_uint16, 4: ctypes.c_int32, 8: ctypes.c_int64}
_C_FLOATS = {4: ctypes.c_float, 8: ctypes.c_double}
holds_pointer = holds(lambda type: isinstance(type, Pointer | Function))


class Call(Protocol):
    """What the values of one call need from it."""

    def callback(self, type: Function, function: Callable[..., Any], where: str) -> int:
        """A C function pointer that is valid until the call ends."""

    def native(self, type: Function, address: int) -> Callable[..., Any]: ...

    def only_reads(self, place: memoryview, offset: int) -> bool:
        """Whether nothing is written through the pointer that is stored there."""


def room(type: Type) -> memoryview:
    return memoryview(bytearray(layout(type).size))


class Converter:
    """Converts the values of one call, and keeps alive what they point to. `where` names a value in exceptions."""

    def __init__(self, call: Call) -> None:
        self._call = call
        self._known: dict[Def, Any] = {}  # the members that the types of later ones may mention
        self._views: list[memoryview] = []
        self.packed: list[memoryview] = []  # the memory that is made of lists

    def write_arguments(self, params: Struct, args: Sequence[Any], place: memoryview, function: str) -> None:
        names = [f"{function}(): argument {f'`{m.name}`' if m.name else i}" for i, m in enumerate(params.present, 1)]
        self._write_members(params, args, place, 0, names)

    def write(self, type: Type, value: Any, place: memoryview, offset: int, where: str) -> Any:
        """Returns the value as `Op.evaluate` would take it."""
        match type:
            case Int(size):
                bits = self._integer(type, value, where)
                place[offset : offset + size] = bits.to_bytes(size, "little")
                return bits
            case Float(size):
                if not isinstance(value, numbers.Real):
                    raise _mismatch(where, "a float", value)
                struct.pack_into(_FLOAT_CODES[size], place, offset, value)
                return struct.unpack_from(_FLOAT_CODES[size], place, offset)[0]
            case Array(element, int(length)):
                return self._write_elements(element, _items(value, length, where), place, offset, where)
            case Struct() if bare(type) is not type:
                return self._write_members(type, [value], place, offset, [where])
            case Struct():
                items = _items(value, len(type.present), where)
                return self._write_members(type, items, place, offset, [f"{where}[{i}]" for i in range(len(items))])
            case Function():
                if not callable(value):
                    raise _mismatch(where, "a function", value)
                struct.pack_into("Q", place, offset, self._call.callback(type, value, where))
            case Pointer():
                struct.pack_into("Q", place, offset, self._address(type, value, place, offset, where))
        return None

    def read(self, type: Type, place: memoryview, offset: int = 0) -> Any:
        match type:
            case Int(size, bound, signed):
                number = int.from_bytes(place[offset : offset + size], "little", signed=signed)
                return bool(number) if bound == 2 else number
            case Float(size):
                return struct.unpack_from(_FLOAT_CODES[size], place, offset)[0]
            case Array(element, int(length)):
                stride = layout(element).size
                return tuple([self.read(element, place, offset + i * stride) for i in range(length)])
            case Struct():
                values = self.read_members(type, place, offset)
                return values[0] if bare(type) is not type else tuple(values) or None
        address = struct.unpack_from("Q", place, offset)[0]
        if isinstance(type, Function):
            return self._call.native(type, address) if address else None
        assert isinstance(type, Pointer)
        return ctypes.cast(address, _ctypes_pointer(type))

    def read_members(self, type: Struct, place: memoryview, offset: int = 0) -> list[Any]:
        return [self.read(m.type, place, offset + start) for start, m in type.placed if not is_empty(m.type)]

    def _write_members(
        self, type: Struct, items: Sequence[Any], place: memoryview, offset: int, names: list[str]
    ) -> Any:
        given, values = zip(items, names, strict=True), []
        for start, member in type.placed:
            value = None
            if not is_empty(member.type):
                item, where = next(given)
                value = self.write(member.type, item, place, offset + start, where)
            if member.var:
                self._known[member.var] = value
            values.append(value)
        return tuple(values)

    def _write_elements(self, type: Type, items: Sequence[Any], place: memoryview, offset: int, where: str) -> Any:
        stride = layout(type).size
        return tuple(
            [self.write(type, item, place, offset + i * stride, f"{where}[{i}]") for i, item in enumerate(items)]
        )

    def _integer(self, type: Int, value: Any, where: str) -> int:
        """Thorin's integers have no sign, so one that fills its bytes may be given with or without."""
        try:
            number = operator.index(value.item() if getattr(value, "shape", None) == () else value)
        except TypeError:
            raise _mismatch(where, "an integer", value) from None
        patterns, bound = 1 << 8 * type.size, self._count(type.bound, where)
        low, high = (-patterns // 2, patterns) if bound is None else (0, bound)
        if not low <= number < high:
            raise OverflowError(f"{where} must be between {low} and {high - 1}, not {number}")
        return number % patterns

    def _address(self, type: Pointer, value: Any, place: memoryview, offset: int, where: str) -> int:
        if isinstance(value, (ctypes.c_void_p, _ctypes_pointer(type))):
            return ctypes.cast(value, ctypes.c_void_p).value or 0
        if type.target is None or not is_sized(element := dimensions(type.target)[1]) or is_empty(element):
            raise _mismatch(where, "a ctypes.c_void_p", value)
        if holds_pointer(element):
            view = self._pack(type.target, value, where)
            self.packed.append(view)
            return address_of(view)
        try:
            view = memoryview(value)
        except (TypeError, ValueError):
            raise _mismatch(where, "an array or another buffer", value) from None
        lengths = [self._count(length, where) for length in dimensions(type.target)[0]]
        address = checked_address(view, lengths, element, where)
        if view.readonly and not self._call.only_reads(place, offset):
            raise ValueError(f"{where} is read-only, but the function may write to it")
        self._views.append(view)
        return address

    def _pack(self, type: Type, value: Any, where: str) -> memoryview:
        """Memory that holds pointers is built here, from a sequence: addresses in a buffer could not be checked."""
        if isinstance(type, Array | Pointer):
            element, length = (
                (type.element, self._count(type.length, where)) if isinstance(type, Array) else (type, None)
            )
            if not isinstance(value, list | tuple):
                raise _mismatch(where, "a list or a tuple", value)
            type = Array(element, max(len(value), isinstance(type, Pointer)) if length is None else length)
            _items(value, type.length, where)
        if not is_sized(type):
            raise _mismatch(where, "a ctypes.c_void_p", value)
        view = room(type)
        self.write(type, value, view, 0, where)
        return view

    def _count(self, count: Count, where: str) -> int | None:
        if not isinstance(count, Def):
            return count
        try:
            return int(self._evaluate(count))
        except Undefined as error:
            raise ValueError(f"{where} has no size for these arguments: {error}") from None
        except NotImplementedError:
            raise TypeError(f"{where} has a size that cannot be worked out from the arguments") from None

    def _evaluate(self, node: Def) -> Any:
        known = self._known[node] if node in self._known else to_python(node)
        if known is not None:
            return known
        if isinstance(node, Tuple):
            return tuple([self._evaluate(op) for op in node.ops])
        if isinstance(node, Pack) and not node.bound:
            return (self._evaluate(node.body),) * self._evaluate(node.size)
        if isinstance(node, Extract):
            return self._evaluate(node.tuple)[self._evaluate(node.index)]
        if isinstance(node, Coerce):
            return self._evaluate(node.value)
        if isinstance(node, App) and isinstance(meaning := meaning_of(node), Op):
            return meaning.evaluate(*[self._evaluate(arg) for arg in node.args])
        raise NotImplementedError


def _items(value: Any, count: object, where: str) -> Sequence[Any]:
    if not isinstance(value, list | tuple) and not getattr(value, "ndim", 0):
        raise _mismatch(where, "a tuple", value)
    if len(value) != count:
        raise ValueError(f"{where} must have {count} elements, not {len(value)}")
    return list(value)


def _ctypes_pointer(type: Pointer) -> Any:
    """The class of the pointers that come from C: typed if they point to numbers."""
    match None if type.target is None else dimensions(type.target)[1]:
        case Int(size):
            return ctypes.POINTER(_C_INTS[size])
        case Float(size) if size in _C_FLOATS:
            return ctypes.POINTER(_C_FLOATS[size])
    return ctypes.c_void_p


def _mismatch(where: str, wanted: str, value: Any) -> TypeError:
    return TypeError(f"{where} must be {wanted}, not {type(value).__name__}")
