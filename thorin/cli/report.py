"""Diagnostics on standard error."""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from contextlib import suppress

from thorin.ir.source import Note, Span
from thorin.syntax.diagnostics import render


def report(severity: str, message: str, span: Span | None = None, notes: Sequence[Note] = ()) -> None:
    stream = sys.stderr
    if stream is None:  # it was closed, and `print` would fall back on standard output
        return
    color = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    with suppress(OSError):  # the exit status still tells
        print(render(severity, message, span, notes, color=color, encoding=stream.encoding or "utf-8"), file=stream)
