"""The 2022 edition is a way in: it retags a few tokens of the 2024 edition, and respells some operations."""

from __future__ import annotations

from itertools import chain, pairwise

from thorin.ir.nodes import Def, Sort
from thorin.ir.source import Limits, Source, Span, ThorinError
from thorin.syntax import ast, edition2024, spellings
from thorin.syntax.edition2024 import LEXER
from thorin.syntax.lexer import Token

_OLD_NAMES = ("%core.Real", "%core.rop.", "%core.rcmp.", "%core.nop.")
_UNSUPPORTED = frozenset(["def", "Sigma", "Arr", "pack", "Pi"])
_TAGS = {"CN": "CON22", "LAM": "LAM22", "PI": "PI22", "CN_TYPE": "CN_TYPE22", "_AT": "AT22"}
_EDGE = Token("", "", 0, 0)  # before the first token, and after the last
_ONCE_EXPLICIT = "%mem.free", "%autodiff.ad"


class Elaborator(edition2024.Elaborator):
    is_2022 = True

    def call(self, written: ast.Node, callee: Def, args: list[Def]) -> Def:
        """Two operations came late in 2022, and are read with their types or without."""
        sort = args[0].type.type
        if callee.name in _ONCE_EXPLICIT and isinstance(sort, Sort) and sort.level > 0:
            callee, args = self.world.app(callee, args[0]), args[1:]
        return super().call(written, callee, args) if args else callee


def parse(source: Source, limits: Limits) -> ast.Module:
    tokens = LEXER.tokenize(source, limits)
    for before, token in pairwise([_EDGE, *tokens]):
        if _is_unsupported(before, token):
            span = Span(source, before.start, token.end)
            raise ThorinError(f"`.{token.text}` of the 2022 edition is not supported; use `.rec`", span)
        if edition2024.is_new(token):
            raise ThorinError(f"`{token.text}` is not part of the 2022 edition", Span(source, token.start, token.end))
        token.type = _TAGS.get(token.type, token.type)
    return edition2024.parse_tokens(source, tokens)


def claims(source: Source, limits: Limits) -> bool:
    pairs = pairwise(chain([_EDGE], LEXER.scan(source, limits), [_EDGE]))
    return any(_is_old(before, token, after) for (before, token), (_, after) in pairwise(pairs))


def _is_old(before: Token, token: Token, after: Token) -> bool:
    if before.type == "CN" and token.type == "EXTERN":
        return True
    if before.type == "CN" and token.type == "ID":  # a name, if a parameter follows
        return after.type in ("LBRACKET", "LPAREN", "BANG", "ID")
    return token.type == "BANG" or token.text.startswith(_OLD_NAMES) or _is_unsupported(before, token)


def _is_unsupported(before: Token, token: Token) -> bool:
    return before.type == "DOT" and token.text in _UNSUPPORTED


EDITION = edition2024.EDITION._replace(
    parse=parse, elaborator=Elaborator, respell=spellings.of_2022, claims=claims, ignored_imports=frozenset(["tool"])
)
