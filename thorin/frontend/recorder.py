"""Where the builder is: the open blocks and functions, and which values may be used there."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from operator import attrgetter

from attrs import Factory, define

from thorin.frontend.statements import Body, Label, Local, Procedure, Statement
from thorin.ir.nodes import Def
from thorin.ir.source import Note, Span, ThorinError
from thorin.ir.world import World


@define(eq=False)
class Scope:
    statements: Body
    start: int
    changed: dict[Local, Origin] = Factory(dict)
    is_open: bool = True


@define(eq=False)
class Origin:
    """Where something was made. Among those in scope, the later of two is never further out."""

    scope: Scope
    time: int
    span: Span | None


@define(eq=False)
class Frame:
    """A function whose body is under way. What was made between its declaration and its body is hidden from it."""

    procedure: Procedure
    declared: int
    entered: int
    handlers: list[Label]
    captured: dict[Origin, None] = Factory(dict)


def latest(origins: Iterable[Origin | None]) -> Origin | None:
    """That of a value made from others. None is for what any function may use, such as a constant."""
    return max(filter(None, origins), key=attrgetter("time"), default=None)


class Recorder:
    def __init__(self, world: World) -> None:
        self.world = world
        self.token_type = world.annex("%mem.M")
        self.procedures: dict[Def, Procedure] = {}
        self.exports: dict[str, Def] = {}
        self.time = 0
        self.scopes: list[Scope] = []
        self.frames: list[Frame] = []
        self.unopened: dict[object, ThorinError] = {}  # for each statement that still waits for its `with`
        self._hiding: list[Frame] = []
        self._abandoned: ThorinError | None = None
        self._has_ended = False

    @contextmanager
    def recording(self) -> Iterator[None]:
        """Surrounds the whole program, and checks that none of its blocks is missing or half-built."""
        try:
            yield
        finally:
            self._has_ended = True
        if error := self._abandoned or next(iter(self.unopened.values()), None):
            raise error

    def require_recording(self) -> None:
        if self._has_ended:
            raise self.error("this builder is used after the end of its `with`")

    @property
    def span(self) -> Span | None:
        return self.world.position

    def error(self, message: str, *notes: Note) -> ThorinError:
        return self.world.error(message, *notes)

    @property
    def scope(self) -> Scope:
        if not self.scopes:
            self.require_recording()
            raise self.error("this can only be done inside a function", Note("outside, there are only constants"))
        return self.scopes[-1]

    @property
    def frame(self) -> Frame:
        assert self.scope
        return self.frames[-1]

    def add(self, statement: Statement) -> None:
        self.scope.statements.append(statement)

    def unknown(self, type: Def, name: str | None = None) -> Def:
        """A node that stands for a value until `translate` knows it."""
        return self.world.unit if type is self.world.unit_type else self.world.var(type, name)

    def label(self, name: str, type: Def | None = None) -> Label:
        return Label(name, self.unknown(type or self.world.unit_type))

    def origin(self) -> Origin:
        self.time += 1
        return Origin(self.scope, self.time, self.span)

    def use(self, origin: Origin | None, what: str = "this value") -> bool:
        """Check that something is in scope. Returns whether it comes from a function further out."""
        if origin is None:
            return False
        if not origin.scope.is_open:
            self.require_recording()
            raise self._out_of_scope(f"{what} is used after the end of its block", origin, "keep it in a `var`")
        for frame in self._hiding:
            if frame.declared < origin.time <= frame.entered:
                name = frame.procedure.node.name
                hint = f"declare `{name}` later; a function sees what was there before"
                raise self._out_of_scope(f"{what} is younger than `{name}`, which uses it", origin, hint)
        for frame in reversed(self.frames):
            if origin.time > frame.entered or origin in frame.captured:
                break
            frame.captured[origin] = None
        return origin.time <= self.frames[-1].entered

    def _out_of_scope(self, message: str, origin: Origin, hint: str) -> ThorinError:
        return self.error(f"{message}; it was made at {origin.span}", Note("made here", origin.span), Note(hint))

    @contextmanager
    def block(self, statements: Body, *labels: Label) -> Iterator[None]:
        """Record into `statements`. The `labels` learn which of the variables from outside are set there."""
        scope, span = Scope(statements, self.time), self.span
        self.scopes.append(scope)
        try:
            yield
        except BaseException as cause:  # a front end may go on to find more mistakes, but gets no program
            message = "this block is incomplete, since an exception left it"
            self._abandoned = self._abandoned or ThorinError(message, span, Note(f"{type(cause).__name__}: {cause}"))
            raise
        finally:
            self.scopes.pop().is_open = False
        changed = {local: origin for local, origin in scope.changed.items() if origin.time <= scope.start}
        if self.scopes:
            self.scopes[-1].changed |= changed
        for label in labels:
            label.changed |= dict.fromkeys(changed)
            for local in changed if label.is_far else ():  # the function that jumps cannot pass them along
                local.is_shared = True

    @contextmanager
    def function(self, procedure: Procedure, declared: int) -> Iterator[Frame]:
        frame = Frame(procedure, declared, self.time, [procedure.raises] if procedure.raises else [])
        procedure.body = []
        stacks = [self.frames, self._hiding] if declared < self.time else [self.frames]
        for stack in stacks:
            stack.append(frame)
        try:
            with self.block(procedure.body):
                yield frame
        finally:
            for stack in stacks:
                stack.pop()

    def handler_for(self, type: Def) -> Label:
        """The innermost one in this function."""
        for label in reversed(self.frame.handlers):
            if self.world.equal(label.payload.type, type):
                return label
        shown, name = self.world.show(type), self.frame.procedure.node.name
        raise self.error(f"nothing handles `{shown}` here", Note(f"use `try_`, or give `{name}` that type as `raises`"))
