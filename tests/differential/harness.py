"""Runs one program in every way there is, and compares.

Each program gets a child process. So a crash or a hang is only a failure, and the dialects are loaded once for all.
"""

import ctypes
import mmap
import os
import re
import signal
import tempfile
from functools import cache

from differential import leaks, native
from differential.generator import notes_of
from differential.memory import CYCLES

import thorin
from thorin.backends.interpreter import Outcome, run_main
from thorin.backends.interpreter.isolation import Child
from thorin.backends.llvm.emit import emit
from thorin.backends.llvm.targets import find_target
from thorin.ir.process import roomy
from thorin.ir.source import Source, ThorinError
from thorin.passes import pipeline
from thorin.passes.closure_convert import convert
from thorin.passes.manager import Manager

ARGS = ["a", "b"]
REFERENCE = "the source"
REFERENCE_SECONDS = 2  # of processor time; nested recursions can take longer, and such a program is skipped
SECONDS = 10  # after which any other stage counts as hanging


class Disagreement(AssertionError):
    def __init__(self, stage, problem):
        super().__init__(f"{stage}: {problem}")
        without_values = re.sub(r"`.*`|\(.*", "_", problem, flags=re.DOTALL)
        self.kind = stage + ": " + re.sub(r"\S*\d+", "_", without_values)


def compare(text):
    """Raise `Disagreement` unless all runs agree. Returns the closure forms at -O0, or None for a skipped program."""
    stage = mmap.mmap(-1, 100)  # shared with the child, so it outlives a crash
    module = prepared()
    try:
        return Child([]).run(lambda _: _Trial(module, stage).run(text), None)
    except Exception as error:
        name, crash = stage[:].rstrip(b"\0").decode(), re.search(r"SIG\w+", str(error))
        hung = crash and crash[0] == "SIGPROF"
        if hung and name == REFERENCE:
            return None
        raise Disagreement(name, "no end" if hung else crash[0] if crash else str(error)) from None


@cache
def prepared():
    """An empty module with the dialects loaded, in a process where LLVM is ready."""
    module = thorin.Module()
    with roomy():
        for name in "%core.idx %math.F %io.newline %affine.For %direct.cps2ds %clos.Closure %data.Box".split():
            module.world.annex(name)
    native.load(module.world, "define void @f() { ret void }", 2, ["f"])
    return module


class _Trial:
    def __init__(self, module, stage):
        self.module = module
        self.world = module.world
        self.stage = stage
        self.results = {}  # the exports after each sequence of passes
        self.forms = set()

    def run(self, text):
        signal.signal(signal.SIGPROF, signal.SIG_DFL)
        self.enter(REFERENCE, REFERENCE_SECONDS)
        self.may_have_cycles = CYCLES in notes_of(text)
        self.module._read(Source("<generated>", text), None, None)
        self.expected = run_main(self.world, ARGS, capture=True)
        source = self.world.exports
        with roomy():
            for level in (0, 2):
                self.world.exports = source
                _Checking(self, level).compile(pipeline.stages(level))
                self.enter(f"emit at -O{level}")
                code = emit(self.world, find_target(None), plain_malloc=level == 0)
                self.enter(f"native code at -O{level}")
                self.run_native(code, level)
        return self.forms

    def run_counted(self):
        """Interpret with the leak check."""
        with leaks.interpreted_blocks() as live:
            try:
                self.expect(run_main(self.world, ARGS, capture=True, check_leaks=True))
            except ThorinError as error:
                if not (self.may_have_cycles and "on a cycle" in str(error)):  # a leak would be reported first
                    raise
                self.forms.add("cycle")
        self.live_blocks = live()

    def run_native(self, code, level):
        """At -O0 each record is a block of its own, so as many must be left as in the interpreter."""
        library = native.load(self.world, leaks.counting(code), level, ["main", leaks.COUNTER])
        self.expect(_outcome(library.addresses["main"]))
        left = ctypes.CFUNCTYPE(ctypes.c_int)(library.addresses[leaks.COUNTER])()
        pooled = "@thorin.pool.acquire" in code  # such a program keeps its heap for the next call
        if level == 0 and left - pooled != self.live_blocks:
            raise AssertionError(f"other blocks are left ({left - pooled} instead of {self.live_blocks})")
        self.forms |= {"pinned reference"} if pooled else set()

    def enter(self, stage, seconds=SECONDS):
        self.stage[:] = stage.encode().ljust(len(self.stage), b"\0")
        signal.setitimer(signal.ITIMER_PROF, seconds)

    def expect(self, found):
        if found != self.expected:
            raise AssertionError(f"another result ({found} instead of {self.expected})")


class _Checking(Manager):
    """Verifies and interprets after each pass. The passes that both levels start with run only once."""

    def __init__(self, trial, level):
        super().__init__(trial.world, pipeline.PASSES, verify=True)
        self.trial = trial
        self.level = level
        self.done = ()

    def _apply(self, pass_):
        trial, world = self.trial, self.world
        self.done += (pass_.name,)
        if self.done in trial.results:
            world.exports, self._known = trial.results[self.done], set(pass_.leaves)
            return
        trial.enter(f"{pass_.name} at -O{self.level}")
        if pass_ is pipeline.CLOSURE_CONVERT and self.level == 0:
            restore, decisions = world.checkpoint(), convert(world)
            restore()
            trial.forms = {decision.form for lam, decision in decisions.items() if lam.name != "main"}
            trial.forms |= {"kept in CPS" for decision in decisions.values() if decision.in_cps}
        super()._apply(pass_)
        trial.results[self.done] = world.exports
        trial.enter(f"the interpreter after {pass_.name} at -O{self.level}")
        if pass_ is pipeline.RECLAIM:
            trial.run_counted()
        else:
            trial.expect(run_main(world, ARGS, capture=True))


def _outcome(main):
    with tempfile.TemporaryFile() as output:
        os.dup2(output.fileno(), 1)
        status = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int)(main)(1 + len(ARGS))
        ctypes.CDLL(None).fflush(None)
        output.seek(0)
        return Outcome(status & 255, output.read().decode(errors="replace"))
