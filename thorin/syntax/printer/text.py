"""Text whose names are chosen last, when it is known where each one is used."""

from __future__ import annotations

import re
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

MAX_INDENT = 16  # levels; deeper ones would make the output quadratic


class Symbol:
    """A name to be. It becomes `wish` unless that would capture another; an `exact` one renames the other instead."""

    def __init__(self, wish: str | None, stem: str = "v", exact: bool = False) -> None:
        self.wish = wish
        self.name = wish or stem
        self.exact = exact
        self.uses = 0


class Declare(NamedTuple):
    """From here to the end of the scope, the parser sees `symbol`."""

    symbol: Symbol


class Alias(NamedTuple):
    """A line that gives an `exact` symbol its new name, if it had to take one."""

    symbol: Symbol


class Mark(Enum):
    OPEN = auto()  # a scope
    CLOSE = auto()
    INDENT = auto()
    DEDENT = auto()
    NEWLINE = auto()


# A function stands for text that is decided once all the rest has been built.
Text: TypeAlias = "str | Symbol | Declare | Alias | Mark | Sequence[Text] | Callable[[], Text]"
_Piece: TypeAlias = "str | Symbol | Declare | Alias | Mark | Callable[[], Text]"


def joined(items: Sequence[Text], separator: Text = ", ") -> Text:
    return [piece for item in items for piece in (separator, item)][1:]


def identifier(name: str) -> str:
    """`name` as the lexer takes it. Only a program built by hand has others."""
    name = re.sub(r"(?!^%)[^\w.]|\.$|^\.", "_", name, flags=re.ASCII)
    return name if re.match("%?[A-Za-z_]", name) and name != "_" else f"_{name.lstrip('%')}"


def layout(text: Text) -> str:
    pieces: list[_Piece] = []
    _flatten([text], pieces)
    _Namer(pieces).run()
    output, depth = [], 0
    for piece in pieces:
        if isinstance(piece, str):
            output.append(piece)
        elif isinstance(piece, Symbol):
            output.append(piece.name)
        elif piece is Mark.NEWLINE:
            output.append(_newline(depth))
        elif isinstance(piece, Alias) and piece.symbol.name != piece.symbol.wish:
            output.append(f"{_newline(depth)}.let {piece.symbol.name} = {piece.symbol.wish};")
        else:
            depth += (piece is Mark.INDENT) - (piece is Mark.DEDENT)
    return "".join(output)


def _newline(depth: int) -> str:
    return "\n" + "    " * min(depth, MAX_INDENT)


def _flatten(texts: list[Text], pieces: list[_Piece]) -> None:
    for text in texts:
        if isinstance(text, list):
            _flatten(text, pieces)
        elif callable(text):
            _flatten([text()], pieces)
        else:
            pieces.append(text)  # type: ignore[arg-type]


class _Scope(NamedTuple):
    end: int
    hidden: dict[str, Symbol | None]  # for each name that it declares, what that stood for outside
    counts: dict[str, int]  # for each stem that it numbers, how far the outer scopes had counted


class _Namer:
    def __init__(self, pieces: list[_Piece]) -> None:
        self.pieces = pieces
        self.uses: dict[Symbol, list[int]] = defaultdict(list)
        self.ends: dict[int, int] = {}
        opened = []
        for position, piece in enumerate(pieces):
            if isinstance(piece, Symbol):
                self.uses[piece].append(position)
            elif piece is Mark.OPEN:
                opened.append(position)
            elif piece is Mark.CLOSE:
                self.ends[opened.pop()] = position
        self.taken = {symbol.wish for symbol in self.uses}
        self.numbered: dict[str, list[int]] = defaultdict(list)  # for each stem, the numbers that nobody wishes for
        self.counts: dict[str, int] = defaultdict(int)
        self.visible: dict[str, Symbol | None] = {}
        self.scopes = [_Scope(len(pieces), {}, {})]

    def run(self) -> None:
        displaced = []
        for position, piece in enumerate(self.pieces):
            if isinstance(piece, Declare):
                symbol = piece.symbol
                holder = self._obstacle(symbol.name, position)
                if holder and symbol.exact:
                    displaced.append(holder)
                elif holder or not symbol.wish:
                    symbol.name = self._next(_stem(symbol.name))
                self.scopes[-1].hidden.setdefault(symbol.name, self.visible.get(symbol.name))
                self.visible[symbol.name] = symbol
            elif piece is Mark.OPEN:
                self.scopes.append(_Scope(self.ends[position], {}, {}))
            elif piece is Mark.CLOSE:
                scope = self.scopes.pop()
                self.visible.update(scope.hidden)
                self.counts.update(scope.counts)
        for symbol in dict.fromkeys(displaced):
            stem = _stem(symbol.name)
            symbol.name = self._numbered(stem, len(self.numbered[stem]))

    def _obstacle(self, name: str, position: int) -> Symbol | None:
        """The symbol that has `name`, if this scope declared it or has yet to use it."""
        holder, scope = self.visible.get(name), self.scopes[-1]
        if holder is None or name in scope.hidden:
            return holder
        uses = self.uses[holder]
        return holder if bisect(uses, position) < bisect(uses, scope.end) else None

    def _next(self, stem: str) -> str:
        self.scopes[-1].counts.setdefault(stem, self.counts[stem])
        self.counts[stem] += 1
        return self._numbered(stem, self.counts[stem] - 1)

    def _numbered(self, stem: str, count: int) -> str:
        numbers = self.numbered[stem]
        if count == len(numbers):
            number = numbers[-1] + 1 if numbers else 1
            while f"{stem}_{number}" in self.taken:
                number += 1
            numbers.append(number)
        return f"{stem}_{numbers[count]}"


def _stem(name: str) -> str:
    return re.sub(r"(?<=\w)(?:_\d+)+$", "", name)
