"""The types at the C boundary. Unlike LLVM's, they keep the user's names, what pointers point to, and array sizes."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple, TypeVar, cast

from attrs import Factory, define

from thorin.dialects.base import Layout
from thorin.dialects.base.layout import WORD_LAYOUT, struct_layout
from thorin.ir.nodes import Def, Var

A = TypeVar("A")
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
    answers: dict[object, Any] = Factory(dict)

    @cached_property
    def present(self) -> list[Member]:
        return [member for member in self.members if not is_empty(member.type)]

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


def _remembered(question: Callable[[Type], A]) -> Callable[[Type], A]:
    """Structs share members, so each keeps its answers. Unlike a property or `cache`, this takes no C stack."""

    def ask(type: Type) -> A:
        answers = type.answers if isinstance(type, Struct) else {}
        if ask not in answers:
            answers[ask] = question(type)
        return cast("A", answers[ask])

    return ask


def holds(is_wanted: Callable[[Type], bool]) -> Callable[[Type], bool]:
    """The question whether a value of a type has a wanted one in it, at any depth."""

    @_remembered
    def ask(type: Type) -> bool:
        if isinstance(type, Array):
            return is_wanted(type) or (type.length != 0 and ask(type.element))
        inside = [ask(member.type) for member in type.members] if isinstance(type, Struct) else []
        return is_wanted(type) or any(inside)

    return ask


_holds_data = holds(lambda type: not isinstance(type, Array | Struct))
_holds_unsized = holds(lambda type: isinstance(type, Array) and not isinstance(type.length, int))


def is_empty(type: Type) -> bool:
    return not _holds_data(type)


def is_sized(type: Type) -> bool:
    return not _holds_unsized(type)


@_remembered
def layout(type: Type) -> Layout:
    """The layout of a type that `is_sized`."""
    if isinstance(type, Int | Float):
        return Layout(type.size, type.size)
    if isinstance(type, Array):
        assert isinstance(type.length, int)
        element = layout(type.element)
        return Layout(element.size * type.length, element.align)
    if isinstance(type, Struct):
        return struct_layout([layout(member.type) for member in type.members])[0]
    return WORD_LAYOUT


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


def flatten(params: Struct, start: int = 0) -> list[tuple[int, Member]]:
    """The C parameters, each with its offset if `params` lay in memory."""
    found = []
    for offset, member in params.placed:
        if isinstance(member.type, Struct) and not member.type.name:
            found += flatten(member.type, start + offset)
        elif not is_empty(member.type):
            found.append((start + offset, member))
    return found
