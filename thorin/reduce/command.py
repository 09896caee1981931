"""The user's own test: a command that exits with 0 for a program that is worth keeping."""

from __future__ import annotations

import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path
from subprocess import DEVNULL
from typing import NamedTuple

from thorin.ir.source import ThorinError
from thorin.reduce.isolation import Allowance, kill_group
from thorin.reduce.program import NAME, Program
from thorin.reduce.search import Verdict


class Command(NamedTuple):
    words: Sequence[str]
    allowance: Allowance  # only its time, since sanitizers reserve more addresses than any limit

    def __call__(self, program: Program, wanted: Verdict | None) -> Verdict:
        with tempfile.TemporaryDirectory(prefix="thorin-py-", ignore_cleanup_errors=True) as folder:
            path = Path(folder, NAME)
            path.write_text(program.text, encoding="utf-8")
            with self._start(path) as process:
                try:
                    status = process.wait(self.allowance.seconds)
                except subprocess.TimeoutExpired:
                    return self.allowance.out_of_time
                finally:
                    kill_group(process.pid)
        return Verdict(status == 0, f"the command exits with {status}")

    def _start(self, path: Path) -> subprocess.Popen[bytes]:
        words = [*self.words, str(path)]
        try:
            return subprocess.Popen(words, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL, start_new_session=True)
        except OSError as error:
            raise ThorinError(f"cannot run {words[0]}: {error.strerror}") from None
