"""Sums. `encodings.py` says how they look in native code."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from thorin.dialects.base import Builder, Layout, Machine, Op, Transfer, Undefined
from thorin.dialects.base.layout import is_large
from thorin.dialects.data.encodings import Encoding, Nullable, cases_of, encoding_of
from thorin.dialects.heap.routine import Routine
from thorin.dialects.heap.visitors import Choice
from thorin.ir.nodes import App, Def, Lit, Pack, is_op
from thorin.ir.world import World


class Injected(NamedTuple):
    """A sum in the interpreter."""

    case: int
    payload: Any


class Sum(Choice):
    def members(self, type: Def) -> tuple[Def, ...]:
        types = type.ops[1]
        return (types.body,) if isinstance(types, Pack) else cases_of(type) or ()

    def is_counted(self, type: Def) -> bool:
        return isinstance(encoding_of(type), Nullable)

    def has_references(self, type: Def) -> bool:
        return any(map(is_large, self.members(type)))

    def layout(self, type: Def) -> Layout | None:
        encoding = encoding_of(type)
        return encoding.layout if encoding else None

    def llvm_type(self, type: Def) -> str:
        return _known_encoding(type).llvm_type

    def llvm_literal(self, type: Def, bits: int) -> str:
        return "zeroinitializer"

    def visit(self, routine: Routine, type: Def, place: str, member: Callable[[Def, str], None]) -> None:
        _known_encoding(type).visit(routine, place, member)


class Inject(Op):
    copies = True

    def evaluate(self, count: int, types: Any, case: int, x: Any) -> Injected:
        return Injected(case, x)

    def fold(self, world: World, call: App) -> None:
        return None

    def lower(self, world: World, call: App) -> None:
        _literal(world, call.leading)

    def emit(self, b: Builder, call: App) -> str:
        return _encoding(b, call.type).inject(b, _literal(b.world, call.leading), b.value(call.arg))


class Case(Op):
    cheap = copies = True

    def evaluate(self, shape: Any, x: Any) -> Any:
        return x.case if isinstance(x, Injected) else undefined(x)

    def fold(self, world: World, call: App) -> Def | None:
        return call.arg.ops[0].ops[1] if is_op(call.arg, "%data.inject") else None

    def emit(self, b: Builder, call: App) -> str:
        return _encoding(b, call.arg.type).case(b, b.value(call.arg))


class Payload(Op):
    cheap = copies = True

    def evaluate(self, shape: Any, x: Any, case: int) -> Any:
        if not isinstance(x, Injected):
            return undefined(x)
        if x.case != case:
            raise Undefined(f"the payload of case {case} is taken from a sum of case {x.case}")
        return x.payload

    def fold(self, world: World, call: App) -> Def | None:
        x, wanted = call.leading, call.arg
        if not (isinstance(x, App) and is_op(x, "%data.inject")):
            return None
        if x.leading is wanted:
            return world.coerce(call.type, x.arg)
        return world.bot(call.type) if isinstance(x.leading, Lit) and isinstance(wanted, Lit) else None

    def lower(self, world: World, call: App) -> None:
        _literal(world, call.arg)

    def emit(self, b: Builder, call: App) -> str:
        return _encoding(b, call.leading.type).payload(b, _literal(b.world, call.arg), b.value(call.leading))


class Match(Op):
    """As an ordinary branch, a match keeps the effects of each arm in that arm, and no pass has to know it."""

    def transfer(self, machine: Machine, then: None, shape: Any, x: Any, arms: Any) -> Transfer:
        """For a match that is passed around without its arms."""
        if not isinstance(x, Injected):
            machine.require(undefined(x))
        return arms[x.case] if shape[0] > 1 else arms, x.payload

    def fold(self, world: World, call: App) -> Def | None:
        x, cases = call.leading, cases_of(call.leading.type)
        if not cases:
            return None if cases is None else world.bot(call.type)  # a sum of no cases has no value
        case, targets = world.call("%data.case", x), world.parts(call.arg) if cases[1:] else [call.arg]

        def enter(position: int) -> Def:
            return world.app(targets[position], world.call("%data.payload", x, world.index(position, len(cases))))

        if isinstance(case, Lit) or not cases[1:]:
            return enter(case.value if isinstance(case, Lit) else 0)
        arms = [world.define(world.lam(world.cn(world.unit_type), "arm"), enter(i)) for i in range(len(cases))]
        return world.app(world.extract(world.tuple(arms), case), world.unit)


def undefined(x: Any) -> Any:
    """What is taken from an undefined value is undefined for the same reason."""
    if isinstance(x, int):
        raise Undefined("these bits are no value of their type")
    return x


def _literal(world: World, case: Def) -> int:
    if not isinstance(case, Lit):
        raise world.error("the case of a sum must be a literal")
    return case.value


def _encoding(b: Builder, type: Def) -> Encoding:
    b.type(type)  # which reports a sum that cannot exist at run time
    if _known_encoding(type).has_large_case:
        raise b.world.error("a program that has its counts must keep a large payload in a `%large.Value`")
    return _known_encoding(type)


def _known_encoding(type: Def) -> Encoding:
    encoding = encoding_of(type)
    assert encoding
    return encoding
