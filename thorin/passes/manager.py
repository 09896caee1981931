"""The pass manager. It checks what each pass needs, and first runs what is missing."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from thorin.ir.nodes import Lam
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World


class Form(NamedTuple):
    """A property of a whole program. `violation` looks at the graph, so it also judges text from another run."""

    name: str
    violation: Callable[[World], Note | None]


class Pass(NamedTuple):
    """`run` replaces the exports of a world. Afterwards only the forms in `leaves` are taken for granted."""

    name: str
    run: Callable[[World], None]
    needs: tuple[Form, ...] = ()
    leaves: tuple[Form, ...] = ()

    @property
    def summary(self) -> str:
        return (self.run.__doc__ or "").strip().partition("\n")[0]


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
    """`providers` are the passes that it may run unasked: for each form, the first one that leaves it."""

    def __init__(
        self, world: World, providers: Iterable[Pass], verify: bool = False, observers: Sequence[Observer] = ()
    ) -> None:
        self.world = world
        self.verify = verify
        self.observers = observers
        self._providers = {form: pass_ for pass_ in reversed(list(providers)) for form in pass_.leaves}
        self._known: set[Form] = set()

    def run(self, pass_: Pass) -> None:
        for form in pass_.needs:
            self.ensure(form)
        with step(pass_.name, self.world, self.observers):
            pass_.run(self.world)
        self._known = set(pass_.leaves)
        if self.verify:
            with step(pass_.name, self.world):
                self._verify(pass_)

    def ensure(self, form: Form) -> None:
        if form in self._known:
            return
        with step(f"the check for `{form.name}`", self.world):
            violation = form.violation(self.world)
        if violation is None:
            self._known.add(form)
        elif form in self._providers:
            self.run(self._providers[form])
        else:
            raise ThorinError(f"the program must be {form.name}, but {violation.message}", violation.span)

    def _verify(self, pass_: Pass) -> None:
        world = self.world
        for node in nodes(world.exports.values()):
            if isinstance(node, Lam) and not node.complete:
                raise InternalError(pass_.name, f"it left `{node.name or 'λ'}` without a body")
        for name, lam in world.exports.items():
            if free := world.free.of(lam).to_list():
                raise InternalError(pass_.name, f"it left `{world.show(free[0])}` free in `{name}`")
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
