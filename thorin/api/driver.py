"""Runs a user's passes among the built-in ones."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from thorin.api.handmade import defect, python_span
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.world import World
from thorin.passes import pipeline
from thorin.passes.manager import Form, Manager, Observer, Pass, step

FORMS = pipeline.RECLAIM.leaves  # all of them; each builds on those before it


class Driver(Manager):
    def __init__(self, world: World, verify: bool, observers: Sequence[Observer]) -> None:
        super().__init__(world, pipeline.PASSES, verify, observers)
        self._waiting: list[Pass] = []

    def compile(self, level: int, added: Sequence[Pass]) -> None:
        """The pipeline. The `added` passes run in their order, each as soon as the program has the forms it needs."""
        self._waiting = list(added)
        self._run_ready()
        pipeline.run(self, level)
        while self._waiting:
            self.run_chosen(self._waiting.pop(0))
        for form in FORMS if added else ():
            self.ensure(form)

    def run(self, pass_: Pass) -> None:
        super().run(pass_)
        self._run_ready()

    def run_chosen(self, pass_: Pass) -> None:
        """Run a pass that the user named. One of the user's own is always verified."""
        if pass_ in pipeline.PASSES:
            super().run(pass_)
            return
        super().run(pass_._replace(run=partial(_run_plugin, pass_), needs=_with_earlier(pass_.needs)))
        if not self.verify:
            with step(pass_.name, self.world):
                self._verify(pass_)

    def _run_ready(self) -> None:
        waiting, self._waiting = self._waiting, []  # the passes that these need must not start the next ones
        known = set(self._known)
        while waiting and known.issuperset(waiting[0].needs):
            self.run_chosen(waiting.pop(0))
        self._waiting = waiting


def _with_earlier(needs: tuple[Form, ...]) -> tuple[Form, ...]:
    """The check for one form takes the earlier ones for granted."""
    count = max([FORMS.index(form) + 1 for form in needs if form in FORMS], default=0)
    return tuple(dict.fromkeys([*FORMS[:count], *needs]))


def _run_plugin(pass_: Pass, world: World) -> None:
    try:
        pass_.run(world)
    except ThorinError as error:
        error.notes.append(Note(f"in the pass `{pass_.name}`", python_span(error)))
        raise
    if not defect(world):  # a broken graph stays as it is, for the dumps and then the verifier
        Rewriter(world).run()  # in a copy, each variable is younger than those around it, as the analyses assume
