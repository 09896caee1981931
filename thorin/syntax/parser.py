"""Tokens to a syntax tree, with Lark."""

from __future__ import annotations

import contextlib
import sys
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from lark import Lark, UnexpectedToken
from platformdirs import user_cache_path

from thorin.syntax import ast
from thorin.syntax.lexer import Token


class Refusal(NamedTuple):
    position: int  # that of the refused token, or the number of tokens at the end of the file
    expected: set[str]  # what may follow the last rule anywhere, which tells what kind of place this is
    accepted: set[str]  # those of them that may follow here


class Parser:
    """A grammar, loaded on first use. `builder` has a method for each of its rules."""

    def __init__(self, grammar: Path, builder: object) -> None:
        self._grammar = grammar
        self._builder = builder

    def run(self, tokens: list[Token]) -> ast.Module | Refusal:
        parser: Any = self._lark.parse_interactive("")
        feed = parser.feed_token  # it needs only the `type` of a token
        for position, token in enumerate([*tokens, Token("$END", "", 0, 0)]):
            try:
                module: ast.Module = feed(token)
            except UnexpectedToken as error:
                return Refusal(position, error.expected, parser.accepts())
        return module

    def reach(self, tokens: list[Token]) -> int:
        """How many tokens it accepts; more than all if they are a whole file."""
        result = self.run(tokens)
        return result.position if isinstance(result, Refusal) else len(tokens) + 1

    @cached_property
    def _lark(self) -> Lark:
        grammar = self._grammar.read_text(encoding="utf-8")
        options: dict[str, Any] = {"parser": "lalr", "lexer": "basic", "start": "module", "transformer": self._builder}
        # Building the tables takes seconds. They are a pickle, so they stay out of the shared temporary folder.
        with contextlib.suppress(OSError, RuntimeError):
            folder = user_cache_path("thorin-py", ensure_exists=True)
            options["cache"] = str(folder / f"tables-{crc32(grammar.encode()):08x}-{sys.implementation.cache_tag}")
        return Lark(grammar, **options)
