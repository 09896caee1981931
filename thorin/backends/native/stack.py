"""LLVM recurses on types and on chains of instructions, and the caller's thread may have a small stack."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from functools import wraps
from typing import ParamSpec, TypeVar

A = TypeVar("A")
P = ParamSpec("P")

STACK_BYTES = 64 << 20
_starting = threading.Lock()  # the size of new stacks is a setting of the process


def on_large_stack(function: Callable[P, A]) -> Callable[P, A]:
    @wraps(function)
    def call(*args: P.args, **options: P.kwargs) -> A:
        outcome: Future[A] = Future()

        def work() -> None:
            try:
                outcome.set_result(function(*args, **options))
            except BaseException as error:
                outcome.set_exception(error)

        thread = threading.Thread(target=work, name="thorin-py LLVM")
        try:
            _start(thread)
        except RuntimeError:  # Python is shutting down, or may have no more threads
            work()
        else:
            thread.join()
        return outcome.result()

    return call


def _start(thread: threading.Thread) -> None:
    with _starting:
        before = threading.stack_size(STACK_BYTES)
        try:
            thread.start()
        finally:
            threading.stack_size(before)
