"""Branches, loops, matches and handlers."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from thorin.dialects.base.layout import unboxed
from thorin.frontend.recorder import Recorder
from thorin.frontend.statements import Arm, Jump, Label, Repeat, Switch, Try
from thorin.frontend.types import Type, as_type
from thorin.frontend.values import Operand, Value, compute, convert
from thorin.frontend.variables import Variable
from thorin.frontend.variants import Case, Variant
from thorin.ir.nodes import is_op

_Self = TypeVar("_Self", bound="Control | Match")
_Params = ParamSpec("_Params")
_Given = TypeVar("_Given")


def _needs_with(
    method: Callable[Concatenate[_Self, _Params], Iterator[_Given]],
) -> Callable[Concatenate[_Self, _Params], AbstractContextManager[_Given]]:
    """Like `contextmanager`, but a call without `with` is an error, where it would silently do nothing."""

    @wraps(method)
    def call(self: _Self, /, *args: _Params.args, **kwargs: _Params.kwargs) -> AbstractContextManager[_Given]:
        def enter() -> Iterator[_Given]:
            del recorder.unopened[enter]
            yield from method(self, *args, **kwargs)

        recorder = self._recorder
        recorder.require_recording()
        recorder.unopened[enter] = recorder.error(f"`{method.__name__}` does nothing without `with`")
        return contextmanager(enter)()

    return call


def _require_lambda(operand: object, usage: str) -> None:
    if not callable(operand) or isinstance(operand, Value):
        raise TypeError(f"this operand is built where it is evaluated, so write `{usage}`")


class Loop:
    index: Value  # of a `for_`

    def __init__(self, recorder: Recorder, statement: Repeat) -> None:
        self._recorder, self._statement, self._origin = recorder, statement, recorder.origin()

    def break_(self) -> None:
        self._jump(self._statement.end)

    def continue_(self) -> None:
        self._jump(self._statement.again)

    def _jump(self, label: Label) -> None:
        label.is_far |= self._recorder.use(self._origin, "this loop")
        self._recorder.add(Jump(self._recorder.span, label, label.payload))


class Match:
    def __init__(self, recorder: Recorder, subject: Value) -> None:
        if not is_op(unboxed(subject.type), "%data.Sum"):
            raise recorder.error(f"expected a variant, found `{recorder.world.show(subject.type)}`")
        self._recorder, self._subject, self._span, self._scope = recorder, subject, recorder.span, recorder.scope
        self._variant: Variant | None = None
        self._arms: dict[int | None, Arm] = {}  # by the position of the case; None is for the default
        self._end = recorder.label("matched")
        self._place = len(self._scope.statements)  # where the switch will stand

    @_needs_with
    def case(self, case: Case) -> Iterator[Value]:
        if not isinstance(case, Case):
            raise self._recorder.error(f'expected a case such as `V["name"]`, found {case!r}')
        payload, self._variant = case.payload(self._subject), case._variant
        with self._arm(case._position, case.name):
            yield Value(self._recorder, payload.node, self._recorder.origin())

    @_needs_with
    def default(self) -> Iterator[None]:
        with self._arm(None, "default"):
            yield

    @contextmanager
    def _arm(self, position: int | None, name: str) -> Iterator[None]:
        recorder = self._recorder
        if recorder.scope is not self._scope or len(self._scope.statements) > self._place:
            raise recorder.error("an arm must come directly inside its `match`, which holds nothing else")
        if position in self._arms:
            raise recorder.error(f"this match has an arm for `{name}` already")
        self._arms[position] = Arm(recorder.span, name)
        with recorder.block(self._arms[position].body, self._end):
            yield

    def _statement(self) -> Switch:
        world = self._recorder.world
        world.here, here = self._span, world.here
        if len(self._scope.statements) > self._place:
            raise world.error("a `match` holds nothing but its arms")
        selector = compute(self._recorder, "%data.case", [], [self._subject]).node
        count = world.count(unboxed(self._subject.type).ops[1].type) or 0
        arms = [self._arms.get(position) or self._arms.get(None) for position in range(count)]
        if None in arms:
            name = f"`{[*self._variant.cases][arms.index(None)]}`" if self._variant else "any case"
            raise world.error(f"this match has no arm for {name}, and no default")
        world.here = here
        return Switch(self._span, selector, [arm for arm in arms if arm], self._end)


class Control:
    """The statements of `ProgramBuilder` that have blocks, and those that leave them."""

    _recorder: Recorder

    @_needs_with
    def if_(self, condition: Operand) -> Iterator[None]:
        recorder = self._recorder
        selector = convert(recorder, condition, recorder.world.bool_type).node
        statement = Switch(
            recorder.span, selector, [Arm(None, "else"), Arm(recorder.span, "then")], recorder.label("endif")
        )
        recorder.add(statement)
        with recorder.block(statement.arms[True].body, statement.end):
            yield

    @_needs_with
    def else_(self) -> Iterator[None]:
        recorder = self._recorder
        match recorder.scope.statements[-1:]:
            case [Switch(arms=[Arm(span=None) as arm, _], end=end)]:
                arm.span = recorder.span
            case _:
                raise recorder.error("`else_` must come right after an `if_`")
        with recorder.block(arm.body, end):
            yield

    def cond(self, condition: Operand, then: Callable[[], Operand], otherwise: Callable[[], Operand]) -> Value:
        """The value of one of two expressions. The other is not evaluated."""
        for operand in then, otherwise:
            _require_lambda(operand, "lambda: ...")
        result = Variable(self._recorder, None, None, None)
        with self.if_(condition):
            result.set(then())
        with self.else_():
            result.set(otherwise())
        return result.get()

    def and_(self, first: Operand, second: Callable[[], Operand]) -> Value:
        return self.cond(first, second, lambda: False)

    def or_(self, first: Operand, second: Callable[[], Operand]) -> Value:
        return self.cond(first, lambda: True, second)

    @_needs_with
    def loop(self) -> Iterator[Loop]:
        """A loop that only a jump ends."""
        recorder = self._recorder
        statement = Repeat(recorder.span, [], recorder.label("loop"), recorder.label("endloop"))
        recorder.add(statement)
        with recorder.block(statement.body, statement.again, statement.end):
            yield Loop(recorder, statement)

    @_needs_with
    def block(self) -> Iterator[Loop]:
        """A loop that ends after its first round, so `break_` skips the rest."""
        with self.loop() as loop:
            yield loop
            loop.break_()

    @_needs_with
    def while_(self, condition: Callable[[], Operand]) -> Iterator[Loop]:
        _require_lambda(condition, "b.while_(lambda: ...)")
        with self.loop() as loop:
            with self.if_(condition()):
                pass
            with self.else_():
                loop.break_()
            yield loop

    @_needs_with
    def for_(self, start: Operand, stop: Operand) -> Iterator[Loop]:
        """`loop.index` goes up from `start` while it is below `stop`, as signed integers."""
        first = convert(self._recorder, start, stop.type if isinstance(stop, Value) else None)
        counter = Variable(self._recorder, first, None, "index")
        with self.while_(lambda: counter.get().slt(stop)) as loop:
            loop.index = counter.get()
            counter.set(loop.index + 1)
            yield loop

    @_needs_with
    def match(self, subject: Operand) -> Iterator[Match]:
        match = Match(self._recorder, convert(self._recorder, subject))
        yield match
        self._recorder.add(match._statement())

    @_needs_with
    def try_(self, type: Type) -> Iterator[None]:
        """What is raised inside with this type goes to the `catch` that follows."""
        recorder = self._recorder
        caught = recorder.label("catch", as_type(recorder.world, type))
        statement, handlers = Try(recorder.span, [], caught, [], recorder.label("endtry")), recorder.frame.handlers
        recorder.add(statement)
        handlers.append(caught)
        try:
            with recorder.block(statement.body, caught, statement.end):
                yield
        finally:
            handlers.pop()

    @_needs_with
    def catch(self) -> Iterator[Value]:
        recorder = self._recorder
        match recorder.scope.statements[-1:]:
            case [Try(handlers=[]) as statement]:
                statement.handlers.append(Arm(recorder.span, "catch"))
            case _:
                raise recorder.error("`catch` must come right after a `try_`")
        with recorder.block(statement.handlers[0].body, statement.end):
            yield Value(recorder, statement.caught.payload, recorder.origin())

    def raise_(self, value: Operand = ()) -> None:
        recorder, handlers = self._recorder, self._recorder.frame.handlers
        is_number = handlers and isinstance(value, int | float)
        node = convert(recorder, value, handlers[-1].payload.type if is_number else None).node
        recorder.add(Jump(recorder.span, recorder.handler_for(node.type), node))

    def return_(self, value: Operand = ()) -> None:
        recorder, label = self._recorder, self._recorder.frame.procedure.returns
        recorder.add(Jump(recorder.span, label, convert(recorder, value, label.payload.type).node))
