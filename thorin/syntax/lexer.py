"""Tokens. The grammar declares its terminals and leaves them to this lexer."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Iterator

from thorin.ir.source import LimitError, Limits, Source, Span, ThorinError


class Token:
    __slots__ = ("end", "start", "text", "type")

    def __init__(self, type: str, text: str, start: int, end: int) -> None:
        self.type = type
        self.text = text
        self.start = start
        self.end = end


SPELLINGS = {
    "LPAREN": "(", "RPAREN": ")", "LBRACKET": "[", "RBRACKET": "]", "LBRACE": "{", "RBRACE": "}",
    "LARR": "« << ⟪", "RARR": "» >> ⟫", "LPACK": "‹ < ⟨", "RPACK": "› > ⟩",
    "_COMMA": ",", "_SEMI": ";", "_COLON": ":", "_ALIAS": "::", "_EQUALS": "=", "_HASH": "#", "_AT": "@",
    "_DOLLAR": "$", "_ARROW": "→ ->", "DOT": ".", "BACKTICK": "`", "BANG": "!",
    "PI": "Π |~|", "LAMBDA": "λ .lm .fn", "CN": ".cn", "CN_TYPE": ".Cn", "FN_TYPE": ".Fn", "TYPE": ".Type",
    "EXTREMUM": "⊤ .top ⊥ .bot", "INSERT": ".ins .insert", "IMPORT": ".import .plugin", "LET": ".let", "AX": ".ax",
    "REC": ".rec", "_AND": ".and", "LAM": ".lam .fun", "CON": ".con", "CCON": ".ccon", "CFUN": ".cfun",
    "EXTERN": ".extern", "_WHERE": ".where", "END": ".end", "RET": ".ret", "MODULE": ".module",
    "CONSTANT": "* ★ □ .Univ .Nat .Idx .Bool .ff .tt .I1 .I8 .I16 .I32 .I64 .i1 .i8 .i16 .i32 .i64",
}  # fmt: skip
FIXED = {text: type for type, texts in SPELLINGS.items() for text in texts.split()}
CLOSERS = {"LPAREN": "RPAREN", "LBRACKET": "RBRACKET", "LBRACE": "RBRACE", "LARR": "RARR", "LPACK": "RPACK"}
_DEPTHS = dict.fromkeys(CLOSERS, 1) | dict.fromkeys(CLOSERS.values(), -1)

# Spaces of any script, as in text copied from a page, and the byte order mark of a file that was appended.
_SPACE = r"[ \t\r\n\f\v\x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]"
_WORD = r"[A-Za-z_](?:[\w.]*\w)?"
_INT = r"(?:0[xX][\da-fA-F]+|0[bB][01]+|0[oO][0-7]+|\d+)"
_HEX_FLOAT = r"0[xX](?:[\da-fA-F]+\.?[\da-fA-F]*|\.[\da-fA-F]+)[pP][+-]?\d+"
# Before Python 3.11.5, `(?:...)*+` keeps what a failed attempt has matched; `(?>(?:...)*)` does not.
_TOKEN = re.compile(
    rf"""(?>(?:{_SPACE}+|//[^\n]*|/\*.*?\*/)*)(?:
        (?P<ID>{_WORD})
      | (?P<fixed>[()\[\]{{}},;=#@$`!«»‹›⟪⟫⟨⟩→Πλ*★□⊤⊥]|::?|<<?|>>?|->|\|~\|)
      | (?P<ANNEX>%{_WORD})
      | (?P<keyword>\.{_WORD})
      | (?P<FLOAT>[+-]?(?:{_HEX_FLOAT}|(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+))
      | (?P<SIZED>[+-]?{_INT}[iI]\d+)
      | (?P<INDEX>\d+(?:_\d+|[₀-₉]+))
      | (?P<INT>[+-]?{_INT})
      | (?P<STRING>"(?>(?:[^"\\\n]++|\\.)*)")
      | (?P<CHAR>'(?:[^'\\\n]|\\.)')
      | (?P<DOT>\.)
      | (?P<stray>.)
      | \Z)""",
    re.VERBOSE | re.ASCII | re.DOTALL,
)


def tokenize(source: Source, limits: Limits | None = None) -> list[Token]:
    tokens: list[Token] = []
    for token in scan(source, limits or Limits()):
        if token.type == "_COLON":
            _mark_group(tokens)
        tokens.append(token)
    return tokens


def scan(source: Source, limits: Limits) -> Iterator[Token]:
    depth, deepest = 0, limits.nesting
    for match in _TOKEN.finditer(source.text):
        kind = match.lastgroup
        if kind is None:
            break
        text, end = match[kind], match.end()
        start = end - len(text)
        if kind == "fixed" or (kind == "keyword" and text in FIXED):
            kind = FIXED[text]
            if kind in _DEPTHS:
                depth += _DEPTHS[kind]
                if depth > deepest:  # refused here, before the parser spends its time
                    raise LimitError("expressions are nested too deeply", "nesting", deepest, Span(source, start, end))
        elif kind == "keyword":
            yield Token("DOT", ".", start, start + 1)
            kind, text, start = "ID", text[1:], start + 1
        elif kind == "stray":
            raise ThorinError(_stray(source.text, start), Span(source, start, end))
        yield Token(kind, text, start, end)


def _mark_group(tokens: list[Token]) -> None:
    """In `(a b: T)`, retag all names but the last; LALR(1) could not tell them from the application in `(f x)`."""
    first = len(tokens)
    while first and tokens[first - 1].type == "ID":
        first -= 1
    if first and tokens[first - 1].type in ("LPAREN", "LBRACKET", "_COMMA"):
        for token in tokens[first:-1]:
            token.type = "GROUP_ID"


def _stray(text: str, position: int) -> str:
    character = text[position]
    if text.startswith("/*", position):
        return "this comment is never closed"
    if character == '"':
        return "this string is never closed"
    if character == "'":
        return "a character literal holds one character, as in `'a'`"
    if character == "\0":
        return "unexpected NUL character; the file is binary, or UTF-16 without a byte order mark"
    if character == "%":
        return "`%` starts a name such as `%mem.M`"
    if character in "+-/":
        return f"unexpected `{character}`; arithmetic is written with operations such as `%core.wrap.add`"
    if character.isalpha():
        return f"`{character}` is not ASCII, which names must be"
    if character.isascii() and character.isprintable():
        return f"unexpected character `{character}`"
    return f"unexpected character U+{ord(character):04X} ({unicodedata.name(character, 'a control character').lower()})"
