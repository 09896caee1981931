"""A program that calls C runs in a child process, where C may print, exit or crash without harm to the caller."""

from __future__ import annotations

import ctypes
import faulthandler
import mmap
import os
import pickle
import shutil
import signal
import tempfile
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any, NoReturn

from thorin.backends.interpreter.values import Exited
from thorin.ir.source import Span, ThorinError

PR_SET_PDEATHSIG = 1


class Child:
    """`spans` are the positions at which the work may call C."""

    def __init__(self, spans: Iterable[Span | None]) -> None:
        self._numbers = {span: number for number, span in enumerate(dict.fromkeys([None, *spans]))}
        self._latest = mmap.mmap(-1, 8)  # shared with the parent, so it outlives a crash
        self._answer: IO[bytes]

    def run(self, work: Callable[[IO[bytes]], Any], output: IO[bytes] | None) -> Any:
        """The result of `work`, which gets the standard output. That goes to `output` if there is one."""
        with tempfile.TemporaryFile() as self._answer, tempfile.TemporaryFile() as printed:
            status = self._wait(self._start(work, printed if output else None))
            if output:
                printed.seek(0)
                shutil.copyfileobj(printed, output)
            self._answer.seek(0)
            answer = self._answer.read()
        if status < 0:
            span = list(self._numbers)[int.from_bytes(self._latest[:], "little")]
            raise ThorinError(f"the program ended with {signal.Signals(-status).name} in or after this call of C", span)
        if not answer:
            raise Exited(status)
        failed, result = pickle.loads(answer)
        if failed:
            raise ThorinError(*result) if isinstance(result, tuple) else result
        return result

    def mark(self, span: Span | None) -> None:
        self._latest[:] = self._numbers.get(span, 0).to_bytes(8, "little")

    @contextmanager
    def reporting(self) -> Iterator[None]:
        """In the child: an exception ends it, and is raised in the parent."""
        try:
            yield
        except ThorinError as error:
            self._end(True, (error.message, error.span, *error.notes))
        except BaseException as error:
            picklable = type(error).__module__ == "builtins"
            self._end(True, error if picklable else RuntimeError(f"{type(error).__name__}: {error}"))

    def _start(self, work: Callable[[IO[bytes]], Any], printed: IO[bytes] | None) -> int:
        libc = ctypes.CDLL(None)
        libc.fflush(None)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # the child needs none of the other threads
            pid = os.fork()
        if pid == 0:
            with self.reporting():
                faulthandler.disable()
                if hasattr(libc, "prctl"):
                    libc.prctl(PR_SET_PDEATHSIG, signal.SIGKILL)
                if printed:
                    os.dup2(printed.fileno(), 1)
                self._output = open(1, "wb", closefd=False)  # noqa: SIM115
                self._end(False, work(self._output))
        return pid

    def _wait(self, pid: int) -> int:
        try:
            return os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            raise

    def _end(self, failed: bool, result: Any) -> NoReturn:
        try:
            pickle.dump((failed, result), self._answer)
            self._answer.flush()
            self._output.flush()
        finally:
            os._exit(1)
