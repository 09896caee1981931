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


BRACKETS = {
    "LPAREN": "(", "RPAREN": ")", "LBRACKET": "[", "RBRACKET": "]", "LBRACE": "{", "RBRACE": "}",
    "LARR": "« << ⟪", "RARR": "» >> ⟫", "LPACK": "‹ < ⟨", "RPACK": "› > ⟩",
}  # fmt: skip
PUNCTUATION = {
    "_COMMA": ",", "_SEMI": ";", "_COLON": ":", "_EQUALS": "=", "_HASH": "#", "_AT": "@", "_DOLLAR": "$",
    "_ARROW": "→ ->", "DOT": ".",
}  # fmt: skip
CLOSERS = {"LPAREN": "RPAREN", "LBRACKET": "RBRACKET", "LBRACE": "RBRACE", "LARR": "RARR", "LPACK": "RPACK"}
_DEPTHS = dict.fromkeys(CLOSERS, 1) | dict.fromkeys(CLOSERS.values(), -1)

# Spaces of any script, as in text copied from a page, and the byte order mark of a file that was appended.
_SPACE = r"[ \t\r\n\f\v\x85\xa0\u1680\u2000-\u200b\u2028\u2029\u202f\u205f\u3000\ufeff]"
_INT = r"(?:0[xX][\da-fA-F]+|0[bB][01]+|0[oO][0-7]+|\d+)"
_HEX_FLOAT = r"0[xX](?:[\da-fA-F]+\.?[\da-fA-F]*|\.[\da-fA-F]+)[pP][+-]?\d+"
# Before Python 3.11.5, `(?:...)*+` keeps what a failed attempt has matched; `(?>(?:...)*)` does not.
_TOKEN = rf"""(?>(?:{_SPACE}+|//[^\n]*|/\*.*?\*/)*)(?:
        (?P<ID>$word)
      | (?P<sign>$signs)
      | (?P<ANNEX>%$word)
      | (?P<dotted>\.$word)
      | (?P<FLOAT>[+-]?(?:{_HEX_FLOAT}|(?:\d+\.\d*|\.\d+)(?:[eE][+-]?\d+)?|\d+[eE][+-]?\d+))
      | (?P<SIZED>[+-]?{_INT}[iI]\d+)
      | (?P<INDEX>\d+(?:_\d+|[₀-₉]+))
      | (?P<INT>[+-]?{_INT})
      | (?P<STRING>"(?>(?:[^"\\\n]++|\\.)*)")
      | (?P<CHAR>'(?:[^'\\\n]|\\.)')
      | (?P<DOT>\.)
      | (?P<stray>.)
      | \Z)"""


class Lexer:
    """The tokens of one edition. All have the same literals, brackets and comments."""

    def __init__(self, spellings: dict[str, str], word: str, group_openers: tuple[str, ...]) -> None:
        self.spellings = BRACKETS | PUNCTUATION | spellings
        self.fixed = {text: type for type, texts in self.spellings.items() for text in texts.split()}
        self._group_openers = group_openers
        signs = sorted([text for text in self.fixed if not re.match(r"[.\w]", text, re.ASCII)], key=len, reverse=True)
        pattern = _TOKEN.replace("$word", word).replace("$signs", "|".join(map(re.escape, signs)))
        self._pattern = re.compile(pattern, re.VERBOSE | re.ASCII | re.DOTALL)

    def tokenize(self, source: Source, limits: Limits | None = None) -> list[Token]:
        tokens: list[Token] = []
        for token in self.scan(source, limits or Limits()):
            if token.type == "_COLON":
                self._mark_group(tokens)
            tokens.append(token)
        return tokens

    def scan(self, source: Source, limits: Limits) -> Iterator[Token]:
        depth, deepest, fixed = 0, limits.nesting, self.fixed
        for match in self._pattern.finditer(source.text):
            kind = match.lastgroup
            if kind is None:
                break
            text, end = match[kind], match.end()
            start = end - len(text)
            if text in fixed:
                kind = fixed[text]
                depth += _DEPTHS.get(kind, 0)
                if depth > deepest:  # refused here, before the parser spends its time
                    raise LimitError("expressions are nested too deeply", "nesting", deepest, Span(source, start, end))
            elif kind == "dotted":
                yield Token("DOT", ".", start, start + 1)
                kind, text, start = "ID", text[1:], start + 1
            elif kind == "stray":
                raise ThorinError(_stray(source.text, start), Span(source, start, end))
            yield Token(kind, text, start, end)

    def _mark_group(self, tokens: list[Token]) -> None:
        """In `(a b: T)`, retag all names but the last; LALR(1) could not tell them from the application `(f x)`."""
        first = len(tokens)
        while first and tokens[first - 1].type == "ID":
            first -= 1
        if first and tokens[first - 1].type in self._group_openers:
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
