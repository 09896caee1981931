"""Questions about a type and all that it holds by value. One traversal answers them, and remembers."""

from __future__ import annotations

from collections.abc import Callable
from typing import TypeVar, cast

from thorin.ir.nodes import HOLE, App, Arr, Binder, Def, Pi, Sigma
from thorin.ir.walk import post_order

A = TypeVar("A")


def members(type: Def) -> tuple[Def, ...]:
    """The types that a value of `type` is made of. What is behind a pointer is not among them."""
    if isinstance(type, Arr):
        return (type.body,)
    if isinstance(type, App) and type.axiom and type.axiom.meaning:
        return type.axiom.meaning.members(type)
    return type.ops if isinstance(type, Sigma) else ()


def bottom_up(answer: Callable[[Def, list[A]], A]) -> Callable[[Def], A]:
    """A question about types. `answer` gets one type, and the answers for its `members`."""

    def ask(type: Def) -> A:
        if type.answers and ask in type.answers:
            return cast("A", type.answers[ask])
        order = post_order([type], lambda part: () if ask in (part.answers or ()) else members(part))
        is_final = not any([_may_change(part) for part in order])  # noqa: C419 (the list is quicker)
        found: dict[Def, A] = {}
        for part in order:
            known = part.answers = part.answers or {}
            found[part] = known[ask] if ask in known else answer(part, [found[inner] for inner in members(part)])
            if is_final:
                known[ask] = found[part]
        return found[type]

    return ask


def holds(is_wanted: Callable[[Def], bool]) -> Callable[[Def], bool]:
    """The question whether a type is a wanted one, or has one among its members, at any depth."""
    return bottom_up(lambda type, inside: is_wanted(type) or any(inside))


holds_function = holds(lambda type: isinstance(type, Pi))


@bottom_up
def leaves(type: Def, inside: list[list[Def]]) -> list[Def]:
    """The types that a tuple type is made of, at any depth."""
    if not isinstance(type, Sigma | Arr):
        return [type]
    return list({leaf: None for found in inside for leaf in found})


@bottom_up
def depth(type: Def, inside: list[int]) -> int:
    return 1 + max(inside, default=-1)


def _may_change(type: Def) -> bool:
    return bool(type.marks & HOLE) or (isinstance(type, Binder) and not type.complete)
