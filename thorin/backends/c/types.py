"""The types at the C boundary. Unlike LLVM's, they keep the user's names, what pointers point to, and array sizes."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

from attrs import Factory, define

from thorin.dialects.base import Layout
from thorin.dialects.base.layout import struct_layout
from thorin.ir.nodes import Def, Var

Count = int | Def | None  # a constant, an expression in earlier members, or unknown


class Int(NamedTuple):
    size: int
    bound: Count  # None if every bit pattern is a value
    signed: bool


class Float(NamedTuple):
    size: int


class Pointer(NamedTuple):
    target: Type | None  # None if C cannot describe it
    space: int = 0


class Array(NamedTuple):
    element: Type
    length: Count


class Member(NamedTuple):
    name: str | None
    type: Type
    var: Var | None = None  # how later members refer to this one


@define(eq=False, slots=False)
class Struct:
    """A `.rec` sigma if it has a name, and otherwise a tuple. A token is an empty tuple."""

    name: str | None = None
    members: list[Member] = Factory(list)

    @cached_property
    def present(self) -> list[Member]:
        return [member for member in self.members if not is_empty(member.type)]

    @cached_property
    def layout(self) -> Layout:
        return struct_layout(layout(member.type) for member in self.members)[0]

    @cached_property
    def placed(self) -> list[tuple[int, Member]]:
        """Each member with its offset."""
        offsets = struct_layout(layout(member.type) for member in self.members)[1]
        return list(zip(offsets, self.members, strict=True))


@define(eq=False)
class Function:
    """A C function, or a pointer to one."""

    params: Struct  # as written, not yet flattened
    result: Type
    returns: bool


Type = Int | Float | Pointer | Array | Struct | Function


def is_empty(type: Type) -> bool:
    if isinstance(type, Array):
        return type.length == 0 or is_empty(type.element)
    return isinstance(type, Struct) and not type.present


def is_sized(type: Type) -> bool:
    if isinstance(type, Array):
        return isinstance(type.length, int) and is_sized(type.element)
    return not isinstance(type, Struct) or all(is_sized(member.type) for member in type.members)


def layout(type: Type) -> Layout:
    """The layout of a type that `is_sized`."""
    if isinstance(type, Int | Float):
        return Layout(type.size, type.size)
    if isinstance(type, Array):
        assert isinstance(type.length, int)
        element = layout(type.element)
        return Layout(element.size * type.length, element.align)
    if isinstance(type, Struct):
        return type.layout
    return Layout(8, 8)


def bare(type: Type) -> Type:
    """A tuple that is left with one member, once tokens are dropped, is that member."""
    if isinstance(type, Struct) and not type.name and len(present := type.present) == 1:
        return bare(present[0].type)
    return type


def dimensions(type: Type) -> tuple[list[Count], Type]:
    """The lengths of nested arrays from the outside in, and their element."""
    lengths = []
    while isinstance(type := bare(type), Array):
        lengths.append(type.length)
        type = type.element
    return lengths, type


def flatten(params: Struct, start: int = 0) -> Iterator[tuple[int, Member]]:
    """The C parameters, each with its offset if `params` lay in memory."""
    for offset, member in params.placed:
        if isinstance(member.type, Struct) and not member.type.name:
            yield from flatten(member.type, start + offset)
        elif not is_empty(member.type):
            yield start + offset, member
