"""A diagnostic as text: the message, the source line with the span underlined, and the notes."""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence

from thorin.ir.source import Note, Span

WINDOW = 120  # characters shown of a longer line
MESSAGE = 600  # likewise of a message, which may quote a name of any length
_COLORS = {"warning": "1;33", "note": "1;36", "gutter": "1;34", "message": "1"}
_RED = "1;31"
_ASCII = dict(zip("→«»‹›Πλ⊤⊥…", "-> << >> < > |~| .lm .top .bot ...".split(), strict=True))


def render(severity: str, message: str, span: Span | None = None, notes: Sequence[Note] = (), *,
           color: bool = False, encoding: str = "utf-8") -> str:  # fmt: skip
    """The first line starts with `file:line:column`. The text holds only what `encoding` can write."""
    page = _Page(color, encoding)
    span, notes = _in_user_code(span), [Note(note.message, _in_user_code(note.span)) for note in notes]
    span = span or next((note.span for note in notes if note.span), None)
    page.margin = max([len(str(place.line)) for place in [span, *[note.span for note in notes]] if place], default=1)
    page.entry(severity, message, span)
    for note in notes:
        if note.span in (None, span):
            page.remark(note.message)
    for note in notes:
        if note.span not in (None, span):
            page.entry("note", note.message, note.span)
    return "\n".join(page.lines)


def _in_user_code(span: Span | None) -> Span | None:
    return None if span is None or span.source.builtin else span


class _Page:
    def __init__(self, color: bool, encoding: str) -> None:
        self.color = color
        self.encoding = encoding
        self.margin = 1
        self.lines: list[str] = []

    def entry(self, severity: str, message: str, span: Span | None) -> None:
        place = self._paint("message", self._visible(f"{span or 'thorin-py'}:"))
        label = self._paint(severity, f"{severity}:")
        self.lines.append(f"{place} {label} {self._paint('message', self._say(message))}")
        if span and span.source.text:
            before, marked, after = [self._visible(part) for part in _excerpt(span)]
            carets = self._paint(severity, "^" * max(_width(marked), 1))
            self.lines.append(f"{self._gutter(str(span.line), '|')} {before}{marked}{after}".rstrip())
            self.lines.append(f"{self._gutter('', '|')} {' ' * _width(before)}{carets}")

    def remark(self, message: str) -> None:
        self.lines.append(f"{self._gutter('', '=')} {self._paint('note', 'note:')} {self._say(message)}")

    def _gutter(self, number: str, bar: str) -> str:
        return self._paint("gutter", f" {number:>{self.margin}} {bar}")

    def _paint(self, role: str, text: str) -> str:
        return f"\x1b[{_COLORS.get(role, _RED)}m{text}\x1b[0m" if self.color else text

    def _say(self, message: str) -> str:
        """A message may have several lines, such as the output of a linker."""
        lines = [
            line if len(line) <= MESSAGE else f"{line[: MESSAGE // 2]}…{line[-MESSAGE // 2 :]}"
            for line in message.split("\n")
        ]
        return "\n".join([self._visible(line) for line in lines])

    def _visible(self, text: str) -> str:
        return "".join([self._glyph(character) for character in text])

    def _glyph(self, character: str) -> str:
        """What stands for `character`. A control character of the source must not reach the terminal."""
        if character == "\t":
            return "    "
        if unicodedata.category(character) == "Zs":
            return " "
        if not character.isprintable():
            return f"<U+{ord(character):04X}>"
        return character if character.encode(self.encoding, "ignore") else _ASCII.get(character, "?")


def _excerpt(span: Span) -> tuple[str, str, str]:
    """The first line of a span: what comes before it, the span itself, and the rest."""
    text = span.source.text
    start = text.rfind("\n", 0, span.start) + 1
    end = text.find("\n", span.start)
    end = len(text) if end < 0 else end
    left, right = start, end
    if end - start > WINDOW:
        left = max(start, min(span.start - WINDOW // 3, end - WINDOW))
        right = min(end, left + WINDOW)
    stop = min(span.end, right)
    return (
        "…" * (left > start) + text[left : span.start],
        text[span.start : stop],
        text[stop:right] + "…" * (right < end),
    )


def _width(text: str) -> int:
    """Columns on a terminal."""
    return sum(
        0 if unicodedata.category(character) in ("Mn", "Me") else 1 + (unicodedata.east_asian_width(character) in "WF")
        for character in text
    )
