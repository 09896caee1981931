"""Counting goes by type. A *visitor* does one action to each reference in a value, and is made once for its type.

The actions are routines of `runtime.ll`. Each takes a context, which is the heap or the list of the dead.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import ClassVar

from thorin.dialects.base import TypeOp, holds_reference, is_reference, meaning_of
from thorin.dialects.base.layout import runtime_layout, struct_layout
from thorin.dialects.heap.routine import Code, Routine, at
from thorin.ir.nodes import Arr, Def, Lit, Sigma
from thorin.ir.types import holds

CHANGING = "pin", "adopt"  # these actions yield what replaces the reference
MAX_INLINED = 64  # bytes of a value whose visitor is always inlined


class Reference(TypeOp):
    """A type whose values point to records."""

    is_callable: ClassVar[bool] = False

    def is_counted(self, type: Def) -> bool:
        return True


class Interior(TypeOp):
    """A type whose values point to the elements of a block, or to memory that is not ours."""

    def has_references(self, type: Def) -> bool:
        return True


class Choice(TypeOp):
    """A type whose values hold one of its members."""

    def visit(self, routine: Routine, type: Def, place: str, member: Callable[[Def, str], None]) -> None:
        """Call `member` with the type and the address of what the value at `place` holds."""
        raise NotImplementedError


holds_closure = holds(lambda type: isinstance(meaning := meaning_of(type), Reference) and meaning.is_callable)


class Visitors:
    def __init__(self, declare: Callable[[str, str], str], action: Callable[[str], str]) -> None:
        self._declare = declare
        self._action = action  # gives the symbol of a routine
        self._symbols: dict[tuple[str, Def], str] = {}

    def apply(self, code: Code, action: str, context: str, reference: str) -> str:
        """Do an action to one reference."""
        call = f"{self._action(action)}(ptr {context}, ptr {reference})"
        if action in CHANGING:
            return code.instr(f"call ptr {call}")
        code.do(f"call void {call}")
        return reference

    def visit(self, code: Code, action: str, context: str, type: Def, place: str) -> None:
        """Do an action to the value at `place`."""
        if not concerns(action, type):
            return
        if is_reference(type):
            changed = self.apply(code, action, context, code.instr(f"load ptr, ptr {place}"))
        elif isinstance(meaning_of(type), Interior):
            interior = code.instr(f"load ptr, ptr {place}")
            self.apply(code, action, context, code.instr(f"call ptr {self._action('owner')}(ptr {interior})"))
            changed = code.instr(f"call ptr {self._action('elements')}(ptr {interior})")
        else:
            code.do(f"call void {self._visitor(action, type)}(ptr {context}, ptr {place})")
            return
        if action in CHANGING:
            code.do(f"store ptr {changed}, ptr {place}")

    def _visitor(self, action: str, type: Def) -> str:
        if (action, type) not in self._symbols:
            name = f"thorin.{action}.{len(self._symbols)}"
            self._symbols[action, type] = f"@{name}"
            inline = " alwaysinline" if runtime_layout(type).size <= MAX_INLINED else ""
            routine = Routine(f"void @{name}(ptr %context, ptr %place){inline}")
            _members(routine, type, lambda member, place: self.visit(routine, action, "%context", member, place))
            self._declare(name, routine.text())
        return self._symbols[action, type]


def concerns(action: str, type: Def) -> bool:
    """Only a closure may be unset, so only closures are adopted."""
    return holds_closure(type) if action == "adopt" else holds_reference(type)


def _members(routine: Routine, type: Def, member: Callable[[Def, str], None]) -> None:
    if isinstance(type, Sigma):
        _, offsets = struct_layout([runtime_layout(field) for field in type.ops])
        for field, offset in zip(type.ops, offsets, strict=True):
            member(field, at(routine, "%place", offset))
    elif isinstance(type, Arr) and isinstance(type.size, Lit):
        with routine.each("%place", str(type.size.value), runtime_layout(type.body).size) as place:
            member(type.body, place)
    else:
        meaning = meaning_of(type)
        assert isinstance(meaning, Choice)
        meaning.visit(routine, type, "%place", member)
