"""The process state that a compilation needs."""

from __future__ import annotations

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_lock = threading.Lock()
_saved: list[tuple[int, bool]] = []  # one entry for each compilation under way; the first holds the user's state


@contextmanager
def roomy() -> Iterator[None]:
    """Allow deep recursion, and pause the cyclic collector, which would find nothing in a growing graph."""
    with _lock:
        _saved.append((sys.getrecursionlimit(), gc.isenabled()))
        sys.setrecursionlimit(max(3_000_000, sys.getrecursionlimit()))
        gc.disable()
    try:
        yield
    finally:
        with _lock:
            limit, collects = _saved.pop()
            sys.setrecursionlimit(limit)
            if collects:
                gc.enable()
