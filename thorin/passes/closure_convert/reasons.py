"""Why a decision was taken. Only `explain` puts that into words, so a compilation pays for no text."""

from __future__ import annotations

from typing import NamedTuple

from thorin.ir.nodes import Def
from thorin.ir.source import Span


class Reason(NamedTuple):
    """`Reason("{} jumps to {}", (visit, leave), span)`: the message has a gap for each subject."""

    message: str
    subjects: tuple[Def, ...] = ()
    span: Span | None = None
    because: Reason | None = None  # why the continuation in it is no exit
