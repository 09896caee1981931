"""The order in which edits are tried. Tests take nearly all the time, so it spends as few as it can.

Each kind of edit gets a sweep over the program, in turns, until none of them gains anything. A sweep tries a run of
neighbouring edits at once, as delta debugging does (Zeller and Hildebrandt, 2002). The run doubles after a success and
halves after a failure. So what can go costs a logarithmic number of tests, and what must stay costs one for each edit.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from hashlib import sha256
from itertools import cycle
from typing import NamedTuple, Protocol

from thorin.api.module import Module
from thorin.ir.process import roomy
from thorin.reduce.edits import Edit, edited
from thorin.reduce.program import Program
from thorin.reduce.proposals import KINDS, Kind, Proposals


class Verdict(NamedTuple):
    """Two programs fail in the same way if their verdicts are equal."""

    fails: bool
    what: str
    step: str = ""  # of the compiler, if one is to blame

    def __str__(self) -> str:
        return f"{self.step}: {self.what}" if self.step else self.what


class Test(Protocol):
    def __call__(self, program: Program, wanted: Verdict | None) -> Verdict:
        """`wanted` is the verdict on the input. A test may give up as soon as it cannot come to that."""


class Reduction:
    """Tests the program as it prints. If its `verdict` is a failure, `run` makes `best` smaller."""

    def __init__(self, module: Module, test: Test) -> None:
        self._test = test
        self._tried: set[bytes] = set()
        self.tests = 1
        with roomy():
            self.best = Program(str(module), module)
        self.verdict = test(self.best, None)

    def run(self) -> Iterator[str]:
        """Yields what it is doing, after each test."""
        kinds, idle = cycle(KINDS.items()), 0
        while idle < len(KINDS):
            before, (doing, kind) = self.best, next(kinds)
            for _ in self._sweep(kind):
                yield doing
            idle = idle + 1 if self.best is before else 0

    def _sweep(self, kind: Kind) -> Iterator[None]:
        edits = self._propose(kind)
        start, length = 0, len(edits)
        while start < len(edits):
            length = min(length, len(edits) - start)
            candidate = self._candidate(edits[start : start + length])
            if candidate and self._fails(candidate):
                self.best = candidate
                edits, length = self._propose(kind), 2 * length  # those before `start` are much as they were
            elif length > 1:
                length //= 2
            else:
                start += 1
            if candidate:
                yield

    def _propose(self, kind: Kind) -> list[Edit]:
        with roomy():
            return Proposals(self.best).find(kind)

    def _candidate(self, edits: Sequence[Edit]) -> Program | None:
        """The result of the edits, if it is a program, a new one and a smaller one."""
        try:
            with roomy():
                text = edited(self.best, edits)
                if text is None or text == self.best.text or not self._is_new(text):
                    return None
                candidate = Program(text, self.best.module)
        except Exception:  # mostly a type error, but the compiler is known to have a bug
            return None
        return candidate if candidate.size < self.best.size else None

    def _is_new(self, text: str) -> bool:
        digest = sha256(text.encode()).digest()
        is_new = digest not in self._tried
        self._tried.add(digest)
        return is_new

    def _fails(self, candidate: Program) -> bool:
        self.tests += 1
        return self._test(candidate, self.verdict) == self.verdict
