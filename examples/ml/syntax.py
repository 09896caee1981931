"""The syntax tree. A pattern is made of `Literal`, `Name`, `Tuple`, `Construct`, `Wildcard` and `Either`."""

from __future__ import annotations

from dataclasses import KW_ONLY, dataclass, field
from typing import NamedTuple

from .types import Type


class Position(NamedTuple):
    line: int
    column: int
    length: int


class Mistake(Exception):
    def __init__(self, message: str, at: Position) -> None:
        self.message, self.at = message, at


@dataclass
class Node:
    _: KW_ONLY
    at: Position
    type: Type = field(default_factory=Type)  # from an annotation, or else from the checker


@dataclass
class Literal(Node):
    value: bool | int | float | str


@dataclass
class Name(Node):
    name: str


@dataclass
class Tuple(Node):
    parts: list[Node]  # none for `()`


@dataclass
class Construct(Node):
    case: str
    payload: Node  # `()` if none is written


@dataclass
class Wildcard(Node):
    pass


@dataclass
class Either(Node):
    alternatives: list[Node]
    names: list[str] = field(default_factory=list)  # that each of them binds, as the checker finds


@dataclass
class Lambda(Node):
    params: list[Node]
    body: Node
    name: str = "fun"


@dataclass
class Apply(Node):
    """An operator is a function too."""

    callee: Node
    args: list[Node]


@dataclass
class Let(Node):
    pattern: Node
    value: Node
    body: Node


@dataclass
class LetRec(Node):
    functions: list[Lambda]
    body: Node


@dataclass
class If(Node):
    condition: Node
    then: Node
    otherwise: Node


@dataclass
class While(Node):
    condition: Node
    body: Node


@dataclass
class For(Node):
    name: str
    first: Node
    last: Node
    body: Node


class Arm(NamedTuple):
    pattern: Node
    guard: Node | None
    body: Node


@dataclass
class Match(Node):
    subject: Node
    arms: list[Arm]
    is_exhaustive: bool = False  # as the checker finds


@dataclass
class Raise(Node):
    exception: Node


@dataclass
class Try(Node):
    body: Node
    arms: list[Arm]


Variants = dict[str, dict[str, Type]]  # the payload of each case of each variant; the exceptions are those of `exn`


class Program(NamedTuple):
    variants: Variants
    body: Node
