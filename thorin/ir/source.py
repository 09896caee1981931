"""Source positions, and the errors that carry them."""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

from attrs import define


class Source:
    """The text of one file. `builtin` marks the compiler's own files, which no diagnostic should point into."""

    def __init__(self, name: str, text: str, builtin: bool = False) -> None:
        self.name = name
        self.text = text
        self.builtin = builtin

    @cached_property
    def line_starts(self) -> Sequence[int]:
        return [0, *[match.end() for match in re.finditer("\n", self.text)]]

    def span(self, line: int, column: int, length: int) -> Span:
        """A position as a front end gives it. The text need not have it."""
        line, column, starts = max(line, 1), max(column, 1), self.line_starts
        if self.text and line <= len(starts):
            start = starts[line - 1] + column - 1
            if start < (starts[line] if line < len(starts) else len(self.text) + 1):
                return Span(self, start, start + length)
        start = (line - 1) * _Unseen.WIDTH + min(column, _Unseen.WIDTH) - 1
        return Span(self._unseen, start, start + length)

    @cached_property
    def _unseen(self) -> Source:
        return _Unseen(self.name, "")


class _Unseen(Source):
    """A file without its text, in which all lines are equally long."""

    WIDTH = 1 << 24
    line_starts = range(0, 1 << 62, WIDTH)


class Span(NamedTuple):
    """A range of characters in a source file. Lines and columns count from 1."""

    source: Source
    start: int
    end: int

    @property
    def file(self) -> str:
        return self.source.name

    @property
    def line(self) -> int:
        return bisect_right(self.source.line_starts, self.start)

    @property
    def column(self) -> int:
        return self.start - self.source.line_starts[self.line - 1] + 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@define(eq=False)
class Call:
    """One copy of a function, in place of the call at `site`. That may be inlined in turn."""

    name: str | None
    definition: Span
    site: Span | None
    caller: str | None  # the function that `site` is written in


class _Inlined(Span):
    call: Call


def inlined(span: Span, call: Call) -> Span:
    """A position within inlined code. It equals the plain one, and the passes hand it on alike."""
    position = _Inlined(*span)
    position.call = call
    return position


def call_of(span: Span | None) -> Call | None:
    return span.call if isinstance(span, _Inlined) else None


class Note(NamedTuple):
    message: str
    span: Span | None = None


class ThorinError(Exception):
    """A fault in the user's program or input."""

    def __init__(self, message: str, span: Span | None = None, *notes: Note) -> None:
        super().__init__(message)
        self.message = message
        self.span = span
        self.notes = list(notes)

    def __str__(self) -> str:
        return f"{self.span}: {self.message}" if self.span else self.message


class LimitError(ThorinError):
    """The program is past one of the `Limits`."""

    def __init__(self, message: str, limit: str, value: int, span: Span | None = None) -> None:
        super().__init__(message, span, Note(f"the limit is {value}; raise it with --max-{limit}"))


class Limits(NamedTuple):
    """Bounds that turn a compilation without end into a diagnostic."""

    file_size: int = 64 << 20  # bytes in one source file
    nesting: int = 250_000  # expressions within expressions
    unfolding: int = 200_000  # nodes built while one call unfolds recursively
    specialization: int = 200  # copies of a polymorphic function, each made for the one before
