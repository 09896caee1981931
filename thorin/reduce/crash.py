"""The built-in test for a crash of the compiler. Two are the same if the step is, and the line or the signal."""

from __future__ import annotations

import traceback
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from thorin.api.module import Module
from thorin.backends.llvm.targets import find_target
from thorin.backends.native.build import Build
from thorin.ir.world import World
from thorin.passes.manager import InternalError, Observer, Pass
from thorin.reduce.compilation import Compilation, gist, preload
from thorin.reduce.isolation import Allowance, Tell, isolated, signal_name
from thorin.reduce.program import Program
from thorin.reduce.search import Verdict


class Crash:
    """With `passes` it runs only those and prints the result, as `opt` does."""

    def __init__(self, compilation: Compilation, allowance: Allowance, passes: Sequence[Pass] = ()) -> None:
        preload()
        self.compilation = compilation
        self.allowance = allowance
        self.passes = passes

    def __call__(self, program: Program, wanted: Verdict | None) -> Verdict:
        needs_llvm = wanted is None or _is_llvm(wanted.step)
        verdict, status = isolated(partial(self._try, program.module, needs_llvm), self.allowance)
        return Verdict(True, name, verdict.step) if (name := signal_name(status)) else verdict

    def _try(self, module: Module, needs_llvm: bool, tell: Tell[Verdict]) -> None:
        compilation, steps = self.compilation, _Steps(tell)
        try:
            if self.passes:
                str(module.run(*self.passes, verify=compilation.verify, observers=[steps]))
            else:
                text, target = compilation.to_llvm(module, steps), find_target(compilation.target)
                if needs_llvm:
                    Build(module.world, text, target, compilation.level, observers=[steps]).object()
        except InternalError as error:
            tell(Verdict(True, _kind(error), error.step))
        else:
            tell(Verdict(False, "the compiler does not crash"))


class _Steps(Observer):
    def __init__(self, tell: Tell[Verdict]) -> None:
        self.tell = tell

    def before(self, step: str, world: World) -> None:
        self.tell(Verdict(False, "it ends the process", step))


def _kind(error: InternalError) -> str:
    """The line that raised it, unless that is the same for many faults: in the verifier, or in LLVM."""
    cause = error.__cause__
    if cause is None or _is_llvm(error.step):
        return gist(str(error).removeprefix(f"{error.step}: "))
    frame = traceback.extract_tb(cause.__traceback__)[-1]
    return f"{type(cause).__name__} at {Path(frame.filename).name}:{frame.lineno}"


def _is_llvm(step: str) -> bool:
    return step.startswith("llvm-")
