"""The pass manager. It checks what each pass needs, and first runs what is missing."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from thorin.ir.handmade import defect, python_span
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.world import World


class Form(NamedTuple):
    """A property of a whole program. `violation` looks at the graph, so it also judges text from another run."""

    name: str
    violation: Callable[[World], Note | None]
    builds_on: Form | None = None  # what `violation` takes for granted

    @property
    def chain(self) -> tuple[Form, ...]:
        """The forms that this one builds on, and then itself."""
        return (*self.builds_on.chain, self) if self.builds_on else (self,)


class Pass(NamedTuple):
    """`run` replaces the exports of a world. Afterwards only the forms in `leaves` are taken for granted."""

    name: str
    run: Callable[[World], None]
    needs: tuple[Form, ...] = ()
    leaves: tuple[Form, ...] = ()

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").strip().partition("\n")[0]


class Stage(NamedTuple):
    """One entry of a pipeline. `when` is asked as its turn comes."""

    pass_: Pass
    when: Callable[[World], bool] = lambda world: True


class InternalError(Exception):
    """A bug in the compiler or in a plugin, during the step that `step` names."""

    def __init__(self, step: str, message: str) -> None:
        super().__init__(f"{step}: {message}")
        self.step = step


class Observer:
    """Told about each step, for dumps, timings and progress."""

    def before(self, step: str, world: World) -> None:
        pass

    def after(self, step: str, world: World) -> None:
        """Also called for a result that is about to fail verification."""


@contextmanager
def step(name: str, world: World, observers: Sequence[Observer] = ()) -> Iterator[None]:
    """Tell the observers, and blame `name` for whatever goes wrong that is not the user's fault."""
    for observer in observers:
        observer.before(name, world)
    try:
        yield
    except (ThorinError, InternalError, OSError, MemoryError):
        raise
    except Exception as error:
        raise InternalError(name, f"{type(error).__name__}: {error}") from error
    for observer in observers:
        observer.after(name, world)


class Manager:
    """A missing form comes from the first of the `built_in` passes that leaves it. Any other pass is a plugin."""

    def __init__(
        self, world: World, built_in: Sequence[Pass], verify: bool = False, observers: Sequence[Observer] = ()
    ) -> None:
        self.world = world
        self.verify = verify
        self.observers = observers
        self._built_in = built_in
        self._providers = {form: pass_ for pass_ in reversed(built_in) for form in pass_.leaves}
        self._known: set[Form] = set()
        self._waiting: list[Pass] = []

    def compile(self, stages: Sequence[Stage], added: Sequence[Pass] = ()) -> None:
        """Run a pipeline. The `added` passes run in their order, each as soon as a pass has left what it needs."""
        self._waiting = list(added)
        self._run_ready()
        for stage in stages:
            if stage.when(self.world):
                self.run(stage.pass_)
        never_ready, self._waiting = self._waiting, []
        for pass_ in never_ready:
            self.run(pass_)
        self._ensure(stages[-1].pass_.leaves)  # an added pass may have come last

    def run(self, pass_: Pass) -> None:
        self._ensure(pass_.needs)
        self._apply(pass_)
        self._run_ready()

    def _run_ready(self) -> None:
        waiting, self._waiting = self._waiting, []  # the passes that these need must not start the next ones
        known = set(self._known)
        while waiting and known.issuperset(waiting[0].needs):
            self.run(waiting.pop(0))
        self._waiting = waiting

    def _ensure(self, needs: Sequence[Form]) -> None:
        """The pass that provides one form may undo another, so look at all of them again after each."""
        forms = [form for need in needs for form in need.chain]
        while missing := [form for form in forms if form not in self._known]:
            self._establish(missing[0])

    def _establish(self, form: Form) -> None:
        with step(f"the check for `{form.name}`", self.world):
            violation = form.violation(self.world)
        if violation is None:
            self._known.add(form)
        elif form in self._providers:
            self.run(self._providers[form])
        else:
            raise ThorinError(f"the program must be {form.name}, but {violation.message}", violation.span)

    def _apply(self, pass_: Pass) -> None:
        is_plugin = pass_ not in self._built_in
        with step(pass_.name, self.world, self.observers):
            if is_plugin:
                self._run_plugin(pass_)
            else:
                pass_.run(self.world)
        self._known = set(pass_.leaves)
        if self.verify or is_plugin:
            with step(pass_.name, self.world):
                self._verify(pass_)

    def _run_plugin(self, pass_: Pass) -> None:
        try:
            pass_.run(self.world)
        except ThorinError as error:
            error.notes.append(Note(f"in the pass `{pass_.name}`", python_span(error)))
            raise
        if not defect(self.world):  # a broken graph stays as it is, for the dumps and then the verifier
            Rewriter(self.world).run()  # a copy's variables are younger than those around them, as analyses assume

    def _verify(self, pass_: Pass) -> None:
        world = self.world
        if found := defect(world):
            raise InternalError(pass_.name, f"it left a broken graph: {found.message}")
        try:  # Nodes are checked as they are built, so a copy checks them all.
            copier = Rewriter(world)
            for lam in world.exports.values():
                copier.rewrite(lam)
            copier.drain()
        except ThorinError as error:
            raise InternalError(pass_.name, f"it left an ill-typed graph: {error}") from error
        for form in pass_.leaves:
            if violation := form.violation(world):
                raise InternalError(pass_.name, f"it promised `{form.name}`, but {violation.message}")
