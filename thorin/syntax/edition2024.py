"""The 2024 edition, which is the native one: the compiler prints it, and the dialects are declared in it."""

from __future__ import annotations

from pathlib import Path

from thorin.ir.assign import Mismatch
from thorin.ir.nodes import Def
from thorin.ir.source import Limits, Note, Source, Span
from thorin.syntax import ast, mistakes, spellings
from thorin.syntax.builder import Builder
from thorin.syntax.declarations import Declarations
from thorin.syntax.edition import Edition
from thorin.syntax.lexer import Lexer, Token
from thorin.syntax.parser import Parser
from thorin.syntax.printer.program import LATER_DIALECTS

_SPELLINGS = {
    "_ALIAS": "::", "BACKTICK": "`", "BANG": "!",
    "PI": "Π |~|", "LAMBDA": "λ .lm .fn", "CN": ".cn", "CN_TYPE": ".Cn", "FN_TYPE": ".Fn", "TYPE": ".Type",
    "EXTREMUM": "⊤ .top ⊥ .bot", "INSERT": ".ins .insert", "IMPORT": ".import .plugin", "LET": ".let", "AX": ".ax",
    "REC": ".rec", "_AND": ".and", "LAM": ".lam .fun", "CON": ".con", "CCON": ".ccon", "CFUN": ".cfun",
    "EXTERN": ".extern", "_WHERE": ".where", "END": ".end", "RET": ".ret", "MODULE": ".module",
    "CONSTANT": "* ★ □ .Univ .Nat .Idx .Bool .ff .tt .I1 .I8 .I16 .I32 .I64 .i1 .i8 .i16 .i32 .i64",
}  # fmt: skip
LEXER = Lexer(_SPELLINGS, word=r"[A-Za-z_](?:[\w.]*\w)?", group_openers=("LPAREN", "LBRACKET", "_COMMA"))
_PARSER = Parser(Path(__file__).with_name("grammar.lark"), Builder())
_NEW_WORDS = frozenset(
    ".plugin .con .fun .ccon .cfun .rec .and .where .end .ret .lm λ .fn .Fn ` $ "
    ".I1 .I8 .I16 .I32 .I64 .i1 .i8 .i16 .i32 .i64".split()
)


class Elaborator(Declarations):
    """Recognizes the spellings of earlier years, once they have failed."""

    is_2022 = False

    def guess_name(self, name: str, span: Span) -> list[Note]:
        return ([] if self.is_2022 else spellings.outdated_name(name)) or super().guess_name(name, span)

    def call(self, written: ast.Node, callee: Def, args: list[Def]) -> Def:
        try:
            return self.world.call(callee, *args)
        except Mismatch as error:
            name = written.text if isinstance(written, ast.Name) else ""
            raise spellings.outdated_call(self.world, name, args, self.is_2022) or error from None


def parse(source: Source, limits: Limits) -> ast.Module:
    return parse_tokens(source, LEXER.tokenize(source, limits))


def parse_tokens(source: Source, tokens: list[Token]) -> ast.Module:
    return mistakes.parse(source, tokens, LEXER, _PARSER)


def claims(source: Source, limits: Limits) -> bool:
    return any(is_new(token) for token in LEXER.scan(source, limits))


def is_new(token: Token) -> bool:
    return token.text in _NEW_WORDS or token.type in ("STRING", "CHAR", "SIZED") or token.text.startswith("%math.")


EDITION = Edition(parse, Elaborator, spellings.of_2023, files_first=LATER_DIALECTS, claims=claims)
