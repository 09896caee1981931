"""The text of metadata."""

from __future__ import annotations

import os
from collections.abc import Iterable

from thorin.backends.llvm.text import escape

Field = str | int | None  # None leaves it out


def string(text: str | None) -> str | None:
    return None if text is None else f'"{escape(text.encode(errors="replace"))}"'


def path(name: str) -> str:
    return f'"{escape(os.fsencode(name))}"'


def group(members: Iterable[str]) -> str:
    return f"!{{{', '.join(members)}}}"


def spell(kind: str, /, **fields: Field) -> str:
    return f"!{kind}({', '.join([f'{key}: {value}' for key, value in fields.items() if value is not None])})"


class Metadata:
    """The numbered nodes of a module. Each method returns a reference, such as `!7`."""

    def __init__(self) -> None:
        self._nodes: list[str] = []
        self._known: dict[str, str] = {}

    def node(self, kind: str, /, **fields: Field) -> str:
        return self.shared(spell(kind, **fields))

    def distinct(self, kind: str, /, **fields: Field) -> str:
        return self.fill(self.reserve(), f"distinct {spell(kind, **fields)}")

    def shared(self, text: str) -> str:
        if text not in self._known:
            self._known[text] = self.fill(self.reserve(), text)
        return self._known[text]

    def reserve(self) -> str:
        """For a node on a cycle, which `fill` completes."""
        self._nodes.append("")
        return f"!{len(self._nodes) - 1}"

    def fill(self, reference: str, text: str) -> str:
        self._nodes[int(reference[1:])] = text
        return reference

    def lines(self) -> list[str]:
        return [f"!{number} = {text}" for number, text in enumerate(self._nodes)]
