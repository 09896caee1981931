"""A built-in test runs in a child of the reducer, which needs no time to start, and may crash, hang or eat memory."""

from __future__ import annotations

import faulthandler
import os
import pickle
import resource
import signal
import tempfile
import warnings
from collections.abc import Callable
from contextlib import suppress
from typing import IO, NamedTuple, NoReturn, TypeVar

from thorin.reduce.search import Verdict

T = TypeVar("T")
Tell = Callable[[T | Verdict], None]


class Allowance(NamedTuple):
    """For one test."""

    seconds: float = 10
    megabytes: int = 4096

    @property
    def out_of_time(self) -> Verdict:
        return Verdict(False, f"the test takes more than {self.seconds:g} s; raise the limit with --timeout")


def isolated(work: Callable[[Tell[T]], int | None], allowance: Allowance) -> tuple[T | Verdict, int]:
    """The last thing that `work` has told, which outlives a crash, and its exit status: below 0 for a signal."""
    with tempfile.TemporaryFile() as told:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", DeprecationWarning)  # the child needs none of the other threads
            pid = os.fork()
        if pid == 0:
            _child(work, allowance, told)
        try:
            status = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        except BaseException:
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
            raise
        finally:
            kill_group(pid)
        if status == -signal.SIGALRM:
            return allowance.out_of_time, 0
        told.seek(0)
        return pickle.loads(last) if (last := told.read()) else Verdict(False, "the test did not start"), status


def signal_name(status: int) -> str | None:
    return signal.strsignal(-status) if status < 0 else None


def kill_group(leader: int) -> None:
    with suppress(ProcessLookupError, PermissionError):  # none of it is left
        os.killpg(leader, signal.SIGKILL)


def _child(work: Callable[[Tell[T]], int | None], allowance: Allowance, told: IO[bytes]) -> NoReturn:
    def tell(news: object) -> None:
        os.pwrite(told.fileno(), pickle.dumps(news), 0)  # `loads` ignores the rest of a longer one

    status = 0
    try:
        _confine(allowance)
        status = work(tell) or 0
    except MemoryError:
        tell(Verdict(False, f"the test needs more than {allowance.megabytes} MB; raise the limit with --memory"))
    except BaseException as error:
        tell(Verdict(False, str(error) or type(error).__name__))
    finally:
        os._exit(status)


def _confine(allowance: Allowance) -> None:
    os.setsid()
    faulthandler.disable()
    for stream in range(3):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    for limit, value in (resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, allowance.megabytes << 20):
        with suppress(ValueError, OverflowError):  # a lower limit holds already
            resource.setrlimit(limit, (value, value))
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    signal.setitimer(signal.ITIMER_REAL, allowance.seconds)
