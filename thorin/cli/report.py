"""Diagnostics on standard error."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from thorin.ir.source import Note, Span


def report(severity: str, message: str, span: Span | None = None, notes: Sequence[Note] = ()) -> None:
    print(f"{span or 'thorin-py'}: {severity}: {message}", file=sys.stderr)
    for note in notes:
        print(f"{note.span or ''} note: {note.message}", file=sys.stderr)
