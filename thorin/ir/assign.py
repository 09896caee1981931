"""Assignability: passing a value where a type is expected.

A match that needs `⊤` leaves a `Coerce` node behind. So replacing a parameter by its argument never changes a type,
and no later step has to guess the width of an integer.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from thorin.ir.equality import Equality
from thorin.ir.nodes import Arr, Def, Lit, Pack, Pi, Sigma, Tuple
from thorin.ir.source import Note, ThorinError

if TYPE_CHECKING:
    from thorin.ir.world import World

SMALL = 32  # arrays below this size may be taken apart


class Mismatch(ThorinError):
    """A value of the wrong type. `path` leads from `value` to its offending element."""

    def __init__(self, world: World, expected: Def, found: Def, difference: tuple[Def, Def] | None = None) -> None:
        expected, found = world.resolve(expected), world.resolve(found)
        super().__init__(f"expected `{world.show(expected)}`, found `{world.show(found)}`", world.here)
        self.value: Def | None = None
        self.path: list[int] = []
        if difference and difference[0] is not expected and difference[1] is not found:
            self.notes.append(Note(f"`{world.show(difference[0])}` differs from `{world.show(difference[1])}`"))


def assign(world: World, type: Def, value: Def) -> Def:
    """`value`, made fit for a place of type `type`."""
    try:
        return _assign(world, type, value)
    except Mismatch as error:
        error.value = value
        raise


def _assign(world: World, type: Def, value: Def) -> Def:
    if world.equal(type, value.type):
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
    error = Mismatch(world, type, found, equality.difference)
    if isinstance(type, Sigma | Arr) and world.count(type) not in (None, world.count(found)):
        error.notes = [Note(f"expected {world.count(type)} values, found {world.show(world.arity(found))}")]
    raise error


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


def _convert(world: World, type: Def, value: Def) -> Def:
    if isinstance(type, Pi) and isinstance(value.type, Pi) and not (type.nominal or value.type.nominal):
        wrapper = world.lam(type, value.name)
        world.define(wrapper, world.app(value, wrapper.var))
        return wrapper
    return world.retype(type, value)
