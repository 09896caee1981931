"""Explains a syntax error. The token at which the parser stops is often far from the cause."""

from __future__ import annotations

from collections.abc import Callable

from thorin.ir.source import Note, Source, Span, ThorinError
from thorin.syntax import ast
from thorin.syntax.hints import did_you_mean
from thorin.syntax.lexer import CLOSERS, Lexer, Token
from thorin.syntax.parser import Parser, Refusal

_OPERANDS = frozenset("ID ANNEX INT FLOAT SIZED INDEX CHAR STRING CONSTANT EXTREMUM".split())
_ENDS = _OPERANDS | {*CLOSERS.values()}
_DECLARATIONS = frozenset("LET AX REC LAM CON CON22 LAM22 CCON CFUN RET".split())
_STARTS = _OPERANDS | _DECLARATIONS | {*CLOSERS, "INSERT", "LAMBDA", "CN"}
_REPAIRS = 3  # each costs a parse

Reach = Callable[[list[Token]], int]  # `Parser.reach`


def parse(source: Source, tokens: list[Token], lexer: Lexer, parser: Parser) -> ast.Module:
    """The syntax tree, or else the likeliest cause of the error."""
    result = parser.run(tokens)
    if not isinstance(result, Refusal):
        return result
    position, expected, _ = result
    raise (
        _unknown_keyword(source, tokens, position, lexer)
        or _unpaired_delimiter(source, tokens)
        or _missing_semicolon(source, tokens, position, expected, parser.reach)
        or _unexpected(source, tokens, result, lexer)
    )


def _span(source: Source, token: Token) -> Span:
    return Span(source, token.start, token.end)


def _unknown_keyword(source: Source, tokens: list[Token], position: int, lexer: Lexer) -> ThorinError | None:
    near = tokens[max(position - 1, 0) : position + 2]
    for dot, word in zip(near, near[1:], strict=False):  # noqa: RUF007
        if dot.type == "DOT" and word.type in ("ID", "GROUP_ID") and dot.end == word.start:
            hints = did_you_mean(f".{word.text}", lexer.fixed)
            return ThorinError(f"unknown keyword `.{word.text}`", Span(source, dot.start, word.end), *hints)
    return None


def _unpaired_delimiter(source: Source, tokens: list[Token]) -> ThorinError | None:
    closers = CLOSERS | {"_WHERE": "END"}
    opened: list[Token] = []
    notes = []
    for token in tokens:
        if token.type in closers:
            opened.append(token)
        elif token.type in closers.values():
            if not any(closers[opener.type] == token.type for opener in reversed(opened)):
                notes = [Note("this is still open", _span(source, opener)) for opener in opened[-1:]]
                notes += [Note("two packs close with `> >`")] * (token.text == ">>" and bool(opened))
                return ThorinError(f"`{token.text}` closes nothing", _span(source, token), *notes)
            if closers[opened[-1].type] != token.type:
                notes = [Note(f"`{token.text}` comes first", _span(source, token))]
                break
            opened.pop()
    return (
        ThorinError(f"this `{opened[-1].text}` is never closed", _span(source, opened[-1]), *notes) if opened else None
    )


def _missing_semicolon(source: Source, tokens: list[Token], position: int, expected: set[str],
                       reach: Reach) -> ThorinError | None:  # fmt: skip
    """Without its `;`, a declaration takes the next line for arguments. A guess must get the parser further."""
    gaps = _unindented_arguments(source, tokens[: position + 1])
    guesses = [gaps] * (len(gaps) > 1) + [[gap] for gap in gaps[-_REPAIRS:]]
    if "_SEMI" in expected and position and ("CONSTANT" not in expected or tokens[position - 1].type in _ENDS):
        guesses.append([position])
    for guess in guesses:
        repaired = list(tokens)
        for gap in reversed(guess):
            repaired.insert(gap, Token("_SEMI", ";", 0, 0))
        if reach(repaired) > position + len(guess):
            last = tokens[guess[0] - 1]
            return ThorinError(f"expected `;` after `{last.text}`", Span(source, last.end, last.end))
    return None


def _unindented_arguments(source: Source, tokens: list[Token]) -> list[int]:
    """The positions of arguments that start a line, no further right than the line of the last declaration."""
    found, indent = [], 0
    margins = [-1]  # for each open delimiter, the indentation of the last declaration inside
    for position, token in enumerate(tokens):
        previous = tokens[position - 1] if position else None
        newline = source.text.rfind("\n", previous.end if previous else 0, token.start)
        if newline >= 0:
            indent = token.start - newline - 1
            if previous and previous.type in _ENDS and token.type in _STARTS and indent <= margins[-1]:
                found.append(position)
        if token.type in _DECLARATIONS:
            margins[-1] = indent
        elif token.type in CLOSERS:
            margins.append(-1)
        elif token.type in CLOSERS.values():
            margins.pop()
    return found


def _is_named_cn(tokens: list[Token], position: int) -> bool:
    """Whether the parser stopped at the start of `.cn name …` or `.cn .extern`."""
    near = " ".join([token.type for token in tokens[max(position - 1, 0) : position + 2]])
    return "CN EXTERN" in near or near.endswith("CN ID")


def _unexpected(source: Source, tokens: list[Token], refusal: Refusal, lexer: Lexer) -> ThorinError:
    position, expected, accepted = refusal
    previous = tokens[position - 1] if position else Token("", "", 0, 0)
    token = tokens[position] if position < len(tokens) else Token("$END", "", previous.end, previous.end)
    found = f"`{token.text}`" if token.text else "the end of the file"
    notes = []
    if token.type == "IMPORT":
        return ThorinError(f"{found} must come before all declarations", _span(source, token))
    if token.type == "MATCH" and previous.type in _ENDS:
        return ThorinError("as an argument, a `match` needs parentheses", _span(source, token))
    if "BANG" in (previous.type, token.type) or (".cn" in lexer.fixed and _is_named_cn(tokens, position)):
        advice = "write `.con` and `@.tt`; the 2024 edition was asked for, or the file uses some of its words"
        return ThorinError("this is syntax of the 2022 edition", _span(source, token), Note(advice))
    if "$END" in expected and "CONSTANT" not in expected and "_HASH" not in expected:
        wanted = "a declaration"
        notes = did_you_mean(f".{token.text}", lexer.fixed) if token.type == "ID" else []
    elif previous.type in _ENDS and "CONSTANT" in expected:
        message = f"unexpected {found} after this expression" if token.text else "the file ends within a declaration"
        return ThorinError(message, _span(source, token))
    elif "CONSTANT" in expected:
        wanted = "an expression"
        if previous.type == "_SEMI":
            notes = [Note("declarations within an expression are followed by its result; a `;` may be missing above")]
    else:
        wanted = _alternatives(accepted - {"BACKTICK"}, lexer.spellings)
    return ThorinError(f"expected {wanted}, found {found}", _span(source, token), *notes)


def _alternatives(expected: set[str], spellings: dict[str, str]) -> str:
    names = sorted({f"`{spellings[type].split()[0]}`" for type in expected if type in spellings})
    if "ID" in expected:
        names.insert(0, "a name")
    *others, last = names or ["a number" if "INT" in expected else "a name such as `%my.op`"]
    return f"{', '.join(others)} or {last}" if others else last
