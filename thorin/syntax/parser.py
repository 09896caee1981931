"""Tokens to a syntax tree, with Lark."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple
from zlib import crc32

from lark import Lark, UnexpectedToken
from lark.lexer import Lexer

from thorin.ir.source import Source
from thorin.syntax import ast
from thorin.syntax.builder import Builder
from thorin.syntax.lexer import Token
from thorin.syntax.mistakes import explain


def parse(source: Source, tokens: list[Token]) -> ast.Module:
    result = _feed(tokens)
    if isinstance(result, _Refusal):
        raise explain(source, tokens, result.position, result.expected, _reach)
    return result


class _Refusal(NamedTuple):
    position: int
    expected: set[str]


def _feed(tokens: list[Token]) -> ast.Module | _Refusal:
    feed: Any = _lark().parse_interactive("").feed_token
    position = 0
    try:
        for position, token in enumerate([*tokens, Token("$END", "", 0, 0)]):  # noqa: B007
            module: ast.Module = feed(token)
    except UnexpectedToken as error:
        return _Refusal(position, error.expected)
    return module


def _reach(tokens: list[Token]) -> int:
    result = _feed(tokens)
    return result.position if isinstance(result, _Refusal) else len(tokens) + 1


class _Fed(Lexer):
    """Lark wants a lexer, but we feed it the tokens ourselves."""

    def __init__(self, _: object) -> None:
        pass

    def lex(self, *_: object) -> Iterator[Any]:
        return iter(())


@cache
def _lark() -> Lark:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    options: dict[str, Any] = {"parser": "lalr", "lexer": _Fed, "start": "module", "transformer": Builder()}
    # Building the tables takes seconds. They are a pickle, so they stay out of the shared temporary folder.
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "thorin-py"
        folder.mkdir(parents=True, exist_ok=True)
        options["cache"] = str(folder / f"grammar-{crc32(grammar.encode()):08x}-{sys.implementation.cache_tag}")
    return Lark(grammar, **options)
