"""The 2024 edition, which is the native one: the compiler prints it, and the dialects are declared in it."""

from __future__ import annotations

from pathlib import Path

from thorin.ir.source import Limits, Source
from thorin.syntax import ast
from thorin.syntax.builder import Builder
from thorin.syntax.lexer import Token, scan, tokenize
from thorin.syntax.mistakes import explain
from thorin.syntax.parser import Parser, Refusal

_PARSER = Parser(Path(__file__).with_name("grammar.lark"), Builder())
_NEW_WORDS = frozenset(
    ".plugin .con .fun .ccon .cfun .rec .and .where .end .ret .lm λ .fn .Fn ` $ "
    ".I1 .I8 .I16 .I32 .I64 .i1 .i8 .i16 .i32 .i64".split()
)


def parse(source: Source, limits: Limits) -> ast.Module:
    return parse_tokens(source, tokenize(source, limits))


def parse_tokens(source: Source, tokens: list[Token]) -> ast.Module:
    result = _PARSER.run(tokens)
    if isinstance(result, Refusal):
        raise explain(source, tokens, result.position, result.expected, _PARSER.reach)
    return result


def claims(source: Source, limits: Limits) -> bool:
    return any(is_new(token) for token in scan(source, limits))


def is_new(token: Token) -> bool:
    return token.text in _NEW_WORDS or token.type in ("STRING", "CHAR", "SIZED") or token.text.startswith("%math.")
