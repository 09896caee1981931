"""What the builder writes down. Expressions are nodes already, over a `Var` for each result that a statement gives."""

from __future__ import annotations

from typing import NamedTuple, TypeAlias

from attrs import Factory, define

from thorin.ir.nodes import Def, Var
from thorin.ir.source import Span


@define(eq=False)
class Local:
    """A mutable variable."""

    name: str | None
    type: Def | None = None  # until it is first set
    is_shared: bool = False  # with another function
    is_set: bool = False  # after its declaration

    @property
    def is_cell(self) -> bool:
        return self.is_shared and self.is_set


@define(eq=False)
class Label:
    """Where a jump goes: the end of a statement, the start of a loop, a handler, or the caller."""

    name: str
    payload: Def  # stands for what a jump brings
    changed: dict[Local, None] = Factory(dict)  # the variables that the ways to here may have set
    is_far: bool = False  # another function jumps to it


class Declare(NamedTuple):
    span: Span | None
    local: Local
    value: Def | None


class Get(NamedTuple):
    span: Span | None
    local: Local
    result: Def


class Set(NamedTuple):
    span: Span | None
    local: Local
    value: Def


class Perform(NamedTuple):
    span: Span | None
    token: Var
    effect: Def
    result: Def


@define(eq=False)
class Call:
    span: Span | None
    callee: Def
    args: list[Def]
    handler: Label | None
    result: Def


class Jump(NamedTuple):
    span: Span | None
    label: Label
    value: Def


@define(eq=False)
class Arm:
    span: Span | None
    name: str
    body: Body = Factory(list)


class Switch(NamedTuple):
    span: Span | None
    selector: Def
    arms: list[Arm]  # one for each value of the selector; an arm may serve several
    end: Label


class Repeat(NamedTuple):
    span: Span | None
    body: Body
    again: Label
    end: Label


class Try(NamedTuple):
    span: Span | None
    body: Body
    caught: Label
    handlers: list[Arm]  # one, once it has been written
    end: Label


Statement: TypeAlias = Declare | Get | Set | Perform | Call | Jump | Switch | Repeat | Try
Body: TypeAlias = "list[Statement]"


@define(eq=False)
class Procedure:
    """A function. `node` stands for it as a value."""

    node: Var
    params: list[Def]
    raises: Label | None
    returns: Label
    body: Body | None = None
