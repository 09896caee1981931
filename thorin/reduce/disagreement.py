"""The built-in test for a wrong result: native code does something other than the interpreter, which finds no fault.

The interpreter also runs the program after each pass. Two disagreements are the same if the first step that changes
the behaviour is, and the way in which it does. That keeps a reduction from slipping to another bug, and many candidates
never reach LLVM.
"""

from __future__ import annotations

import os
import signal
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import partial
from typing import IO, NamedTuple, NoReturn

from thorin.api.module import Module
from thorin.backends.interpreter import Outcome
from thorin.backends.native import process
from thorin.ir.nodes import Lam
from thorin.ir.source import ThorinError
from thorin.ir.world import World
from thorin.passes.manager import Observer
from thorin.reduce.compilation import Compilation, gist, preload
from thorin.reduce.isolation import Allowance, Tell, isolated, signal_name
from thorin.reduce.program import Program
from thorin.reduce.search import Verdict

NATIVE, ANOTHER_RESULT, NO_END = "native code", "another result", "no end"
AGREEMENT = Verdict(False, "the interpreter and native code agree")

# Many an edit makes a loop endless. A run counts as such after so many seconds, plus a multiple of the reference's.
MIN_PATIENCE, SLOWDOWN = 0.25, 4


class Disagreement:
    def __init__(
        self, compilation: Compilation, allowance: Allowance, args: Sequence[str] = (), link: Sequence[str] = ()
    ) -> None:
        preload()
        self.compilation = compilation
        self.allowance = allowance
        self.args = args
        self.link = link
        self.patience = 0.0  # processor time for one run; no limit until the input has shown what it needs

    def __call__(self, program: Program, wanted: Verdict | None) -> Verdict:
        with tempfile.TemporaryFile() as output:
            told, status = isolated(partial(self._try, program.module, wanted, output), self.allowance)
            output.seek(0)
            found = Outcome(status, output.read().decode(errors="replace"))
        if isinstance(told, Verdict):
            return told
        self.patience = self.patience or told.patience
        if found == told.expected:
            return AGREEMENT
        how = NO_END if status == -signal.SIGPROF else signal_name(status) or ANOTHER_RESULT
        return told.blame or Verdict(True, how, NATIVE)

    def _try(self, module: Module, wanted: Verdict | None, output: IO[bytes], tell: Tell[_Prospect]) -> int | None:
        tell(Verdict(False, "the compiler or the interpreter crashes"))
        start = _processor_time()
        expected = self._interpret(module, self.patience)
        patience = MIN_PATIENCE + SLOWDOWN * (_processor_time() - start)
        source, stages = module.world.exports, _Stages()
        text = self.compilation.to_llvm(module, stages)
        blame = self._blame(module, stages.around(wanted.step) if wanted else stages.results, expected, patience)
        if wanted and blame != (None if wanted.step == NATIVE else wanted):
            tell(Verdict(False, "it is another failure, if any"))
            return None

        module.world.exports = source
        sys.stdout.flush()
        os.dup2(output.fileno(), 1)
        start_clock = _BeforeRun(partial(tell, _Prospect(expected, blame, patience)), patience)
        return process.run(module.world, text, self.compilation.level, self.link, ["main", *self.args], [start_clock])

    def _blame(self, module: Module, stages: list[_Stage], expected: Outcome, patience: float) -> Verdict | None:
        """The first pass after which the interpreter sees a change."""
        for step, exports in stages:
            module.world.exports = exports
            try:
                if self._interpret(module, patience) != expected:
                    return Verdict(True, ANOTHER_RESULT, step)
            except ThorinError as error:
                return Verdict(True, gist(error.message), step)
            except TimeoutError:
                return Verdict(True, NO_END, step)
        return None

    def _interpret(self, module: Module, patience: float) -> Outcome:
        def give_up(*_: object) -> NoReturn:
            raise TimeoutError(NO_END)

        signal.signal(signal.SIGPROF, give_up)
        os.register_at_fork(after_in_child=partial(signal.setitimer, signal.ITIMER_PROF, patience))  # if it calls C
        signal.setitimer(signal.ITIMER_PROF, patience)
        try:
            return module.interpret(self.args, link=self.link)
        finally:
            signal.setitimer(signal.ITIMER_PROF, 0)


class _Prospect(NamedTuple):
    """What is known when native code starts."""

    expected: Outcome
    blame: Verdict | None
    patience: float


class _Stage(NamedTuple):
    step: str
    exports: dict[str, Lam]


class _Stages(Observer):
    """The program after each pass. Passes leave the old graph alone, so it can be run later."""

    def __init__(self) -> None:
        self.results: list[_Stage] = []

    def after(self, step: str, world: World) -> None:
        if not self.results or world.exports != self.results[-1].exports:
            self.results.append(_Stage(step, dict(world.exports)))

    def around(self, step: str) -> list[_Stage]:
        """What a step got and what it left, which is enough to blame it."""
        next_steps = [*[stage.step for stage in self.results[1:]], NATIVE]
        return [stage for stage, next in zip(self.results, next_steps, strict=True) if step in (stage.step, next)]


class _BeforeRun(Observer):
    """Only what happens after LLVM is done counts as the program's doing."""

    def __init__(self, announce: Callable[[], None], patience: float) -> None:
        self.announce = announce
        self.patience = patience

    def after(self, step: str, world: World) -> None:
        if step == "llvm-codegen":
            self.announce()
            signal.signal(signal.SIGPROF, signal.SIG_DFL)
            signal.setitimer(signal.ITIMER_PROF, self.patience)


def _processor_time() -> float:
    """With that of children: the interpreter calls C in one."""
    return sum(os.times()[:4])
