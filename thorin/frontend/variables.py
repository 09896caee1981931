"""Mutable variables. `translate` decides which are registers."""

from __future__ import annotations

from typing import NoReturn

from thorin.frontend.recorder import Recorder
from thorin.frontend.statements import Declare, Get, Local, Set
from thorin.frontend.values import Convertible, Operand, Value, convert, fresh
from thorin.ir.nodes import Def
from thorin.ir.source import Note


class Variable(Convertible):
    def __init__(self, recorder: Recorder, initial: Operand | None, type: Def | None, name: str | None) -> None:
        self._recorder, self._local = recorder, Local(name, type)
        self._what = f"the variable `{name}`" if name else "this variable"
        value = None if initial is None else self._checked(initial)
        self._origin = recorder.origin()
        recorder.add(Declare(recorder.span, self._local, value))

    def get(self) -> Value:
        recorder, local = self._recorder, self._local
        local.is_shared |= recorder.use(self._origin, self._what)
        if local.type is None:
            raise recorder.error(f"{self._what} has not been set, so it has no type", Note("give `var` a `type`"))
        result = fresh(recorder, local.type, local.name)
        if result.node is not recorder.world.unit:
            recorder.add(Get(recorder.span, local, result.node))
        return result

    def set(self, value: Operand) -> None:
        recorder, local = self._recorder, self._local
        local.is_shared |= recorder.use(self._origin, self._what)
        node = self._checked(value)
        if node.type is not recorder.world.unit_type:
            local.is_set = True
            recorder.scope.changed[local] = self._origin
            recorder.add(Set(recorder.span, local, node))

    @property
    def type(self) -> Def | None:
        """None until it is first set, unless it was declared with one."""
        return self._local.type

    def _as_value(self) -> NoReturn:
        raise self._recorder.error(f"{self._what} is no value; write `.get()`")

    def __eq__(self, other: object) -> NoReturn:
        """Python's own answer would pass for a constant condition."""
        self._as_value()

    __hash__ = object.__hash__

    def __bool__(self) -> NoReturn:
        raise TypeError("a Variable is known only when the program runs; write `with b.if_(x.get()):`")

    def _checked(self, value: Operand) -> Def:
        node = convert(self._recorder, value, self._local.type).node
        self._local.type = self._local.type or node.type
        return node
