"""The record of a closure, in native code and in the interpreter.

It is `{code, count, children, captures…}`. The `children` captured closures come first, so one routine can release any
record; the other captures follow by falling alignment.
"""

from __future__ import annotations

import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from attrs import define

from thorin.dialects.base import Builder, Layout, Machine, Undefined
from thorin.dialects.base.layout import runtime_layout, struct_layout
from thorin.ir.nodes import Def, is_op
from thorin.ir.walk import reachable

HEADER = Layout(16, 8)
COUNT, CHILDREN = 8, 12  # offsets, which `runtime.ll` shares
UNCOUNTED = 0  # the count of a record that is never freed


def is_closure(type: Def) -> bool:
    return is_op(type, "%clos.Closure")


class Record(NamedTuple):
    size: int
    offsets: list[int]  # for each capture
    children: int


def record_layout(types: list[Def]) -> Record:
    layouts = [runtime_layout(type) for type in types]
    order = sorted(range(len(types)), key=lambda i: (not is_closure(types[i]), -layouts[i].align))
    whole, offsets = struct_layout([HEADER, *(layouts[i] for i in order)])
    placed = dict(zip(order, offsets[1:], strict=True))
    return Record(whole.size, [placed[i] for i in range(len(types))], sum(is_closure(type) for type in types))


@define(eq=False)
class Closure:
    """A record in the interpreter. `room` is the memory that it stands for, if it is not constant data."""

    code: Any
    captures: tuple[Any, ...] = ()
    children: tuple[Any, ...] = ()
    count: int = UNCOUNTED
    room: Any = None

    def retain(self) -> None:
        if self.count != UNCOUNTED:
            self.count += 1


def live(machine: Machine, closure: Any) -> Closure:
    if not isinstance(closure, Closure):
        raise Undefined("use of an undefined closure")
    if closure.room is not None and not machine.is_live(closure.room):
        raise Undefined("use after free: the closure has been freed, or its frame is gone")
    return closure


def leaked(machine: Machine, closures: Collection[Closure]) -> list[Closure]:
    """Those of all heap closures that are left over, though neither pinned nor held by a pinned one."""
    left = [closure for closure in closures if machine.is_live(closure.room)]
    kept = reachable([closure for closure in left if closure.count == UNCOUNTED], lambda closure: closure.children)
    return [closure for closure in left if closure not in kept]


def field(b: Builder, base: str, offset: int) -> str:
    return b.instr(f"getelementptr inbounds i8, ptr {base}, i64 {offset}")


def write_header(b: Builder, base: str, count: int, children: int) -> None:
    b.do(f"store i32 {count}, ptr {field(b, base, COUNT)}")
    b.do(f"store i32 {children}, ptr {field(b, base, CHILDREN)}")


def constant(name: str, code: str) -> str:
    """The definition of a record that is constant data."""
    return f'@"{name}" = private constant {{ ptr, i32, i32 }} {{ ptr {code}, i32 {UNCOUNTED}, i32 0 }}'


def routine(b: Builder, name: str) -> str:
    """Add a routine of `runtime.ll` to the module, with all that it calls."""
    text = _runtime()[name]
    for callee in re.findall(r"call \w+ @([\w.]+)", text):
        routine(b, callee)
    return b.declare(name, text)


@cache
def _runtime() -> dict[str, str]:
    paragraphs = Path(__file__).with_name("runtime.ll").read_text(encoding="utf-8").strip().split("\n\n")
    return {match[1]: text for text in paragraphs if (match := re.search(r"@([\w.]+)", text))}
