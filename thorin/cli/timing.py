"""`--time-passes`, and the progress line."""

from __future__ import annotations

import sys
import threading
from time import perf_counter
from typing import TextIO

from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.manager import Observer


class Timer(Observer):
    """Prints a row as each step ends. `total` includes the checks between steps, but not the counting of nodes."""

    def __init__(self) -> None:
        self._origin: float | None = None
        self._start = 0.0
        self._built = 0

    def before(self, step: str, world: World) -> None:
        self._start, self._built = perf_counter(), world.gid

    def after(self, step: str, world: World) -> None:
        end = perf_counter()
        if self._origin is None:
            self._origin = self._start
            print(f"{'step':<20} {'seconds':>8} {'total':>8} {'nodes':>9} {'built':>9}", file=sys.stderr)
        counts = f"{len(nodes(world.exports.values())):>9} {world.gid - self._built:>9}"
        print(f"{step:<20} {end - self._start:>8.3f} {end - self._origin:>8.3f} {counts}", file=sys.stderr)
        self._origin += perf_counter() - end


class Progress(Observer):
    """Once a compilation has taken `delay` seconds, shows the step under way. The line is gone when the step ends."""

    def __init__(self, terminal: TextIO, delay: float = 2.0) -> None:
        self._terminal = terminal
        self._delay = delay
        self._origin = perf_counter()
        self._ended = threading.Event()
        self._thread: threading.Thread | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: object) -> None:
        """A step that fails gets no `after`."""
        self._stop()

    def before(self, step: str, world: World) -> None:
        self._stop()
        self._ended.clear()
        self._thread = threading.Thread(target=self._show, args=(step,), daemon=True)
        self._thread.start()

    def after(self, step: str, world: World) -> None:
        self._stop()

    def _stop(self) -> None:
        if self._thread:
            self._ended.set()
            self._thread.join()
            self._thread = None

    def _show(self, step: str) -> None:
        if not self._ended.wait(self._origin + self._delay - perf_counter()):
            while not self._ended.is_set():
                self._write(f"thorin-py: {step}, {perf_counter() - self._origin:.0f} s")
                self._ended.wait(0.5)
            self._write("")

    def _write(self, line: str) -> None:
        print(f"\x1b[K{line}\r", end="", file=self._terminal, flush=True)
