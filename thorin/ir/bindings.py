"""What a debugger needs to know of the source's variables. No pass depends on it.

    .con k(x: .I32) = .let y = x; .let n = 5I32; ...

A node has one name, a literal has none, and unfolding hands names on to nodes that the user never named. So each lambda
lists its `Binding`s, here three. A binding keeps a literal itself. Any other value is rebuilt by each pass, so it is
found by its `Name`, which the passes hand on like any other.
"""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from attrs import Factory, define

from thorin.ir.nodes import Def, Lam, Lit, Sort
from thorin.ir.source import Span


@define(eq=False)
class Variable:
    name: str
    parameter_of: Span | None = None  # the position of that lambda
    changes: bool = False


@define(eq=False)
class Binding:
    """A variable gets a value."""

    variable: Variable
    span: Span | None
    value: Def | None = None  # as it was before any pass
    literals: dict[Piece, Def] = Factory(dict)


class Piece(NamedTuple):
    """What a node is to a binding: all of the value, or the member at `offset` in a tuple of the type `whole`."""

    binding: Binding
    offset: int = 0
    whole: Def | None = None


class Name(str):
    __slots__ = ("pieces",)
    pieces: tuple[Piece, ...]


def bind(variable: Variable, value: Def, span: Span | None) -> Binding:
    """It changes the text of no name, so a value without one stays unmarked."""
    binding = Binding(variable, span, value)
    if value.name or not value.marks:
        mark(value, Piece(binding))
    return binding


def mark(node: Def, piece: Piece) -> None:
    if isinstance(node, Lit):
        piece.binding.literals[piece] = node
    elif node.marks and not isinstance(node, Lam) and not isinstance(node.type, Sort):
        name = Name(node.name or piece.binding.variable.name)
        name.pieces = *pieces_of(node), piece
        node.name = name


def pieces_of(node: Def) -> tuple[Piece, ...]:
    return node.name.pieces if isinstance(node.name, Name) and not isinstance(node, Lam) else ()


def find_values(nodes: Iterable[Def]) -> dict[Binding, dict[Piece, list[Def]]]:
    """The nodes for each piece of each binding. There are several if its lambda has been copied."""
    found: dict[Binding, dict[Piece, list[Def]]] = {}
    for node in nodes:
        for piece in pieces_of(node):
            found.setdefault(piece.binding, {}).setdefault(piece, []).append(node)
    return found
