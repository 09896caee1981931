"""Run-time values, beyond those of the dialects: ints, floats, tuples, `Def`s for types, and None for a token."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from attrs import define, field

from thorin.dialects.base import Transfer
from thorin.ir.nodes import Axiom, Def, Lam
from thorin.ir.source import Note, Span, ThorinError


@define(eq=False)
class Poison:
    """An undefined value. It may be computed with and copied, since the compiler does that speculatively."""

    reason: str
    span: Span | None

    def error(self, use: Span | None) -> ThorinError:
        notes = [Note("it is used here", use)] if use and self.span and use != self.span else []
        return ThorinError(f"use of an undefined value: {self.reason}", self.span or use, *notes)


class Exited(ThorinError):
    """C's `exit` was called."""

    def __init__(self, status: int) -> None:
        super().__init__(f"the program exited with status {status}")
        self.status = status


class Unknown(int):
    """`⊤:.Nat`, which computes like the size 0."""


@define(eq=False)
class Repeated:
    """A long array: one element, and the places that differ from it."""

    size: int
    element: Any
    changes: dict[int, Any] = field(factory=dict)

    def __getitem__(self, index: int) -> Any:
        return self.changes.get(index, self.element)

    def __iter__(self) -> Iterator[Any]:
        return (self[index] for index in range(self.size))


def poison_in(value: Any) -> Poison | None:
    if value.__class__ is tuple:
        for part in value:
            if part.__class__ is not int and (poison := poison_in(part)):
                return poison
    elif value.__class__ is Repeated:
        return poison_in((value.element, *value.changes.values()))
    return value if value.__class__ is Poison else None


@define(eq=False)
class Lifetime:
    ended: bool = False
    within: Lifetime | None = None

    @property
    def over(self) -> bool:
        return self.ended or (self.within is not None and self.within.ended)


class Frame:
    """One activation of a lambda. Its parent binds the lambda's innermost free variable."""

    __slots__ = ("age", "depth", "effects", "lam", "parent", "records", "result", "skip", "values")

    def __init__(self, lam: Lam | None, parent: Frame | None, values: dict[Def, Any], result: Any = None) -> None:
        self.lam = lam
        self.age = lam.var.gid if lam else -1
        self.values = values
        self.effects: dict[Def, int] = {}  # when each of its effects happened
        self.records: dict[Def, Lifetime] | None = None  # of a function: the latest closure of each `pack.stack`
        self.result = result  # of a direct-style function: what waits for its value
        self.parent: Frame = parent or self
        self.depth: int = parent.depth + 1 if parent else 0
        self.skip: Frame = self.parent
        # Myers's jump pointers (1983), which find any ancestor in logarithmic time.
        if parent and parent.depth - parent.skip.depth == parent.skip.depth - parent.skip.skip.depth:
            self.skip = parent.skip.skip

    def find(self, age: int) -> Frame:
        """The frame of the variable with this number."""
        frame = self
        while frame.age > age:
            frame = frame.skip if frame.skip.age >= age else frame.parent
        return frame

    def rewound(self, time: int) -> Frame:
        """A copy of this frame and its ancestors, without the effects from `time` on."""
        chain, frame = [], self
        while frame.lam:
            chain.append((frame.lam, frame))
            frame = frame.parent
        for lam, old in reversed(chain):
            effects = {effect: when for effect, when in old.effects.items() if when < time}
            frame = Frame(lam, frame, {node: old.values[node] for node in (lam.var, *effects)}, old.result)
            frame.effects = effects
        return frame


@define(eq=False)
class Function:
    """What can be called. `lifetime` is that of the slots whose function returns to it."""

    lifetime: Lifetime | None = field(default=None, init=False)


@define(eq=False)
class Closure(Function):
    lam: Lam
    frame: Frame


@define(eq=False)
class Suspension(Function):
    """A frame that waits for the value of a direct-style call."""

    frame: Frame
    call: Def
    todo: list[Def]
    time: int
    resumed: bool = False


@define(eq=False)
class Partial(Function):
    """An operation that lacks some of its arguments."""

    axiom: Axiom
    args: tuple[Any, ...]


@define(eq=False)
class Builtin(Function):
    """A continuation in Python, which says where to go on."""

    step: Callable[[Any], Transfer]


@define(eq=False)
class Exit(Function):
    """The return continuation of a call from outside."""
