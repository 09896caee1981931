"""Sums whose cases have names."""

from __future__ import annotations

from collections.abc import Mapping

from thorin.dialects.base.layout import unboxed
from thorin.frontend.recorder import Recorder
from thorin.frontend.types import NamedType, Type, as_type
from thorin.frontend.values import Operand, Value, compute, convert
from thorin.ir.nodes import Def, Sigma, argument_of
from thorin.ir.source import Note
from thorin.ir.types import members
from thorin.ir.walk import reachable


class Variant(NamedType):
    """It is a type from the start, so its cases can mention it."""

    def __init__(self, recorder: Recorder, name: str) -> None:
        self.name = name
        self.cases: dict[str, Case] = {}
        self._recorder = recorder
        self._type = recorder.world.nominal(Sigma, recorder.world.star, name)

    @property
    def type(self) -> Def:
        return self._type

    def define(self, cases: Mapping[str, Type]) -> Variant:
        recorder, world = self._recorder, self._recorder.world
        if self._type.complete:
            raise recorder.error(f"`{self.name}` has its cases already")
        if not cases:
            raise recorder.error(f"`{self.name}` needs at least one case")
        types = [as_type(world, type) for type in cases.values()]
        if self._type in reachable(types, members):
            hint = Note("put the case into a `Box`, as in `b.Box((b.i64, List))`")
            raise recorder.error(f"`{self.name}` contains itself, so it has no size", hint)
        world.sigma([world.call("%data.Sum", world.tuple(types))], (), (None,), self._type)
        self.cases = {name: Case(recorder, self, name, i, types[i]) for i, name in enumerate(cases)}
        return self

    def __getitem__(self, name: str) -> Case:
        if name not in self.cases:
            raise self._recorder.error(f"`{self.name}` has no case `{name}`")
        return self.cases[name]


class Case:
    """Calling it makes a value. If its type is a `Box`, it takes and gives what is in the box."""

    def __init__(self, recorder: Recorder, variant: Variant, name: str, position: int, type: Def) -> None:
        self.name, self._variant, self._position = name, variant, position
        self._recorder, self._type, self._boxed = recorder, type, argument_of(type, "%data.Box")

    def __call__(self, *parts: Operand) -> Value:
        recorder = self._recorder
        payload = convert(recorder, parts[0] if len(parts) == 1 else parts, self._boxed or self._type)
        if self._boxed:
            payload = compute(recorder, "%data.box", [], [payload])
        return compute(recorder, "%data.inject", [unboxed(self._variant.type).ops[1], self._index()], [payload])

    def test(self, value: Operand) -> Value:
        """Whether a value of the variant is of this case."""
        return compute(self._recorder, "%data.case", [], [self._checked(value)]) == self._index()

    def payload(self, value: Operand) -> Value:
        """What a value holds. It is undefined if the value is of another case."""
        whole = self._checked(value)
        payload = Value(self._recorder, whole._world.call("%data.payload", whole.node, self._index()), whole._origin)
        return payload.unbox() if self._boxed else payload

    def _checked(self, value: Operand) -> Value:
        return convert(self._recorder, value, self._variant.type)

    def _index(self) -> Def:
        return self._recorder.world.index(self._position, len(self._variant.cases))
