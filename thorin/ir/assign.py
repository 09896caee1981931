"""Assignability: passing a value where a type is expected.

A match that needs `⊤` leaves a `Coerce` node behind. So replacing a parameter by its argument never changes a type,
and no later step has to guess the width of an integer.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from thorin.ir.equality import Equality
from thorin.ir.nodes import HOLE, Arr, Def, Idx, Lit, Pack, Pi, Sigma, Tuple, idx_size
from thorin.ir.source import Note, ThorinError
from thorin.ir.types import leaves
from thorin.ir.walk import nodes

if TYPE_CHECKING:
    from thorin.ir.world import World

SMALL = 32  # arrays below this size may be taken apart
MAX_WRITTEN_OUT = 1 << 16  # elements of an array that have to be made one by one


class Mismatch(ThorinError):
    """A value of the wrong type. `path` leads from `value` to its offending element."""

    def __init__(self, world: World, expected: Def, found: Def, differences: list[tuple[Def, Def]]) -> None:
        expected, found = world.resolve(expected), world.resolve(found)
        super().__init__(f"expected `{world.show(expected)}`, found `{world.show(found)}`", world.position)
        self.value: Def | None = None
        self.path: list[int] = []
        self.unfolded = False  # it arose within a function that a call unfolded, and not in that call's argument
        if isinstance(expected, Sigma | Arr) and world.count(expected) not in (None, world.count(found)):
            self.notes.append(Note(f"expected {world.count(expected)} values, found {world.show(world.arity(found))}"))
        elif differences:
            self.notes += _single_out(world, differences[::-1])


def _single_out(world: World, differences: list[tuple[Def, Def]]) -> list[Note]:
    """The smallest differing parts that mean something to the user: `.I32` and `.I64`, rather than their sizes."""
    for pair in differences:
        left, right = [world.resolve(node) for node in pair]
        if isinstance(left, Idx) or (left.name in world.annexes and right.name in world.annexes):
            break
    if world.show(left) == world.show(right):
        message = f"two different things are called `{world.show(left)}`; this is the one that was"
        return [Note(f"{message} expected", left.span), Note(f"{message} found", right.span)]
    if pair is not differences[0]:
        return [Note(f"they differ where `{world.show(left)}` is expected and `{world.show(right)}` is found")]
    return []


def assign(world: World, type: Def, value: Def) -> Def:
    """`value`, made fit for a place of type `type`."""
    try:
        return _assign(world, type, value)
    except Mismatch as error:
        error.value = value
        raise


def _assign(world: World, type: Def, value: Def) -> Def:
    # Compared as a whole, a dependent sigma would solve a hole with one of its own variables.
    is_dependent = isinstance(type, Sigma) and type.bound and value.marks & HOLE
    if not is_dependent and world.equal(type, value.type):
        return value
    type, found = world.resolve(type), world.resolve(value.type)
    if isinstance(type, Sigma) or (isinstance(type, Arr) and isinstance(type.size, Lit)):
        count = world.count(type)
        assert count is not None
        if isinstance(type, Arr) and isinstance(value, Pack) and not (type.bound or value.bound):
            if value.size is type.size:
                return world.pack(type.size, _assign_part(world, type.body, value.body, 0))
        elif world.count(found) == count and (count < SMALL or isinstance(type, Sigma) or isinstance(value, Tuple)):
            return _assign_parts(world, type, value, count)
    equality = Equality(world, lenient=True)
    if equality.equal(type, found):
        return _convert(world, world.resolve(type), value)
    raise Mismatch(world, type, found, equality.differences)


def _assign_parts(world: World, type: Def, value: Def, count: int) -> Def:
    parts, fitted = world.parts(value), list[Def]()
    for position, part in enumerate(parts):
        fitted.append(_assign_part(world, world.field(type, position, count, fitted), part, position))
    return value if fitted == parts else world.tuple(fitted)


def _assign_part(world: World, type: Def, part: Def, position: int) -> Def:
    try:
        return _assign(world, type, part)
    except Mismatch as error:
        error.path.insert(0, position)
        raise


def _recurs(type: Def) -> bool:
    """Whether a wrapper for `type` could need another of its own kind."""
    return bool(type.marks) and type in nodes(type.ops)


def _resizes(type: Def, found: Def) -> bool:
    """Whether an integer of a known size is in just one of two types that match."""
    return any(map(idx_size, set(leaves(type)) ^ set(leaves(found))))


def _convert(world: World, type: Def, value: Def) -> Def:
    if isinstance(type, Pi) and isinstance(value.type, Pi) and not (_recurs(type) or _recurs(value.type)):
        wrapper = world.lam(type, value.name)
        world.define(wrapper, world.app(value, wrapper.var))
        return wrapper
    if (
        isinstance(type, Arr)
        and 1 < (count := world.count(type) or 0) <= MAX_WRITTEN_OUT
        and _resizes(type, value.type)
    ):
        return _assign_parts(world, type, value, count)
    return world.retype(type, value)
