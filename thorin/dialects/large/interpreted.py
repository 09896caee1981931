"""`%large` in the interpreter. A constant holds its members, and any other value is a block of memory."""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Machine, Undefined
from thorin.dialects.base.layout import member_at, runtime_layout, unboxed
from thorin.dialects.heap import model
from thorin.dialects.large.types import content_of, has_values, is_value
from thorin.ir.nodes import Arr, Def, Idx, Sigma
from thorin.ir.types import members


def new(machine: Machine, type: Def, content: Any) -> model.Record:
    record = model.allocate_block(machine, type, runtime_layout(type).size)
    machine.store(type, record.room, content)
    model.dup(machine, record.content)
    return record


def indices(type: Def, path: Any) -> list[Any]:
    return [path] if isinstance(type, Idx) else list(path)


def joined(machine: Machine, type: Def, parts: Any) -> Any:
    """The value that `parts` stand for."""
    if is_value(type):
        return read(machine, type, parts, [])
    if not has_values(type):
        return parts
    return tuple([joined(machine, members(type)[0 if isinstance(type, Arr) else i], x) for i, x in enumerate(parts)])


def read(machine: Machine, type: Def, source: Any, path: list[Any]) -> Any:
    if is_value(type) and not isinstance(source, model.Record):
        return source  # it is undefined
    if is_value(type) and source.room is None:
        member = source.content
        for index in _defined(path):
            member = member[index % len(member)] if isinstance(member, tuple) else member
        return member
    member, offset = _follow(content_of(type), path)
    return machine.load(member, (model.live(machine, source).room if is_value(type) else source) + offset)


def update(machine: Machine, type: Def, value: Any, path: list[Any], member: Any) -> Any:
    if not isinstance(value, model.Record):
        return value
    record = value
    if model.live(machine, value).count != 1:
        record = new(machine, type, value.content if value.room is None else machine.load(type, value.room))
        model.drop(machine, value)
    type, offset = _follow(type, path)
    replace(machine, type, record.room + offset, member)
    return record


def replace(machine: Machine, type: Def, place: Any, value: Any) -> None:
    """A store to memory that counts."""
    model.dup(machine, value)
    model.drop(machine, machine.load(type, place))
    machine.store(type, place, value)


def _defined(path: list[Any]) -> list[int]:
    return [index if isinstance(index, int) else 0 for index in path]


def _follow(type: Def, path: list[Any]) -> tuple[Def, int]:
    offset = 0
    for index in _defined(path):
        if not isinstance(unboxed(type), Arr | Sigma):
            raise Undefined("the path is longer than its type is deep")
        type, start = member_at(unboxed(type), index)
        offset += start
    return type, offset
