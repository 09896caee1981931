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

from lark import Lark
from lark.lexer import Lexer

from thorin.ir.source import Source
from thorin.syntax import ast
from thorin.syntax.builder import Builder
from thorin.syntax.driver import Driver, Refusal
from thorin.syntax.lexer import Token
from thorin.syntax.mistakes import explain


def parse(source: Source, tokens: list[Token]) -> ast.Module:
    result: ast.Module | Refusal = _driver().run(tokens)
    if isinstance(result, Refusal):
        raise explain(source, tokens, result.position, result.expected, _reach)
    return result


def _reach(tokens: list[Token]) -> int:
    result: ast.Module | Refusal = _driver().run(tokens)
    return result.position if isinstance(result, Refusal) else len(tokens) + 1


class _Fed(Lexer):
    """Lark wants a lexer, but we feed it the tokens ourselves."""

    def __init__(self, _: object) -> None:
        pass

    def lex(self, *_: object) -> Iterator[Any]:
        return iter(())


@cache
def _driver() -> Driver:
    grammar = Path(__file__).with_name("grammar.lark").read_text(encoding="utf-8")
    options: dict[str, Any] = {"parser": "lalr", "lexer": _Fed, "start": "module", "transformer": Builder()}
    # Building the tables takes seconds. They are a pickle, so they stay out of the shared temporary folder.
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "thorin-py"
        folder.mkdir(parents=True, exist_ok=True)
        options["cache"] = str(folder / f"grammar-{crc32(grammar.encode()):08x}-{sys.implementation.cache_tag}")
    return Driver(Lark(grammar, **options))
