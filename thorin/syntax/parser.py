"""Tokens to a syntax tree, with Lark."""

from __future__ import annotations

import contextlib
import os
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any
from zlib import crc32

from lark import Lark, UnexpectedToken
from lark.lexer import Lexer

from thorin.ir.source import Source, Span, ThorinError
from thorin.syntax import ast
from thorin.syntax.builder import Builder
from thorin.syntax.lexer import SPELLINGS, Token, check_delimiters


def parse(source: Source, tokens: list[Token]) -> ast.Module:
    end = tokens[-1].end if tokens else 0
    feed: Any = _lark().parse_interactive("").feed_token
    position = 0
    try:
        for position, token in enumerate([*tokens, Token("$END", "", end, end)]):  # noqa: B007
            module: ast.Module = feed(token)
    except UnexpectedToken as error:
        check_delimiters(source, tokens)
        raise _unexpected(source, token, error.expected) from None
    return module


def _unexpected(source: Source, token: Token, expected: set[str]) -> ThorinError:
    found = f"`{token.text}`" if token.text else "the end of the file"
    names = sorted(f"`{SPELLINGS[type].split()[0]}`" for type in expected if type in SPELLINGS)
    wanted = "an expression" if "CONSTANT" in expected else " or ".join(names[:4]) or "a name"
    return ThorinError(f"expected {wanted}, found {found}", Span(source, token.start, token.end))


class _Fed(Lexer):
    """Lark wants a lexer, but we feed it the tokens ourselves."""

    def __init__(self, _: object) -> None:
        pass

    def lex(self, *_: object) -> Iterator[Any]:  # type: ignore[override]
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
