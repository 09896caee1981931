"""Records in the interpreter. They are counted as in native code, but a mistake stops the program."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator
from typing import Any, NamedTuple

from attrs import define

from thorin.dialects.base import Machine, Undefined, holds_reference
from thorin.dialects.base.layout import runtime_layout
from thorin.dialects.heap.record import UNCOUNTED, element_of
from thorin.ir.nodes import Def
from thorin.ir.walk import components, reachable


@define(eq=False)
class Record:
    """`room` is the memory that it stands for, if it has been allocated."""

    content: Any
    count: int = UNCOUNTED
    room: Any = None

    def children(self) -> list[Record]:
        return references(self.content)


@define
class Stored:
    """The content of a block that the program reaches through pointers."""

    machine: Machine
    element: Def
    start: Any
    length: int

    def __iter__(self) -> Iterator[Any]:
        stride = runtime_layout(self.element).size
        return (self.machine.load(self.element, self.start + i * stride) for i in range(self.length))


def allocate(machine: Machine, content: Any, size: int = 0) -> Record:
    return Record(content, 1, machine.allocate(size))


def allocate_block(machine: Machine, type: Def, size: int, zeroed: bool = False) -> Record:
    """A record of `size` bytes for the `type`, or for a row of its elements."""
    block, element = Record((), 1, machine.allocate(size, zeroed=zeroed)), element_of(type)
    if holds_reference(element):
        block.content = Stored(machine, element, block.room, size // runtime_layout(element).size)
    return block


def live(machine: Machine, record: Any) -> Record:
    if not isinstance(record, Record):
        machine.require(record)
        raise Undefined("use of an undefined reference")
    if record.room is not None and not machine.is_live(record.room):
        raise Undefined("use after free: the record has been freed, or its frame is gone")
    return record


def owner_of(value: Any) -> Record | None:
    """The record that a value is a reference to. A buffer is a pointer that knows it."""
    return value if isinstance(value, Record) else getattr(value, "owner", None)


def references(value: Any) -> list[Record]:
    """The records in a value, once for each time that it has them. An undefined value has none."""
    found, pending = [], [value]
    for part in pending:
        if record := owner_of(part):
            found.append(record)
        elif isinstance(part, Iterable):
            pending += part
    return found


def dup(machine: Machine, value: Any) -> None:
    for record in references(value):
        if live(machine, record).count != UNCOUNTED:
            record.count += 1


def drop(machine: Machine, value: Any) -> None:
    lost = references(value)
    for record in lost:
        if live(machine, record).count == 1:
            lost += record.children()
            machine.free(record.room)
        elif record.count != UNCOUNTED:
            record.count -= 1


def pin(machine: Machine, value: Any) -> None:
    for record in references(value):
        live(machine, record).count = UNCOUNTED


def mallocs(machine: Machine) -> dict[Any, Record]:
    """The blocks that the program has yet to free itself, by their addresses."""
    found: dict[Any, Record] = machine.state.setdefault(mallocs, {})
    return found


class Leaks(NamedTuple):
    lost: list[Record]  # through a wrong count
    in_cycles: list[Record]


def leaks(machine: Machine, made: Collection[Record]) -> Leaks:
    """What is left of the records, other than what is pinned, or held by memory that the program has not freed."""
    left = [record for record in made if machine.is_live(record.room)]
    roots = [*[record for record in left if record.count == UNCOUNTED], *mallocs(machine).values()]
    kept = reachable(roots, Record.children)
    left = [record for record in left if record not in kept]
    groups = components(left, Record.children)
    cyclic = {record for group in groups for record in group if group[1:] or record in record.children()}
    held = reachable(cyclic, Record.children)
    return Leaks([record for record in left if record not in held], [record for record in left if record in cyclic])
