"""Mim of April 2026. It has its own tokens and grammar, and shares the syntax tree and the graph."""

from __future__ import annotations

from pathlib import Path

from thorin.ir.source import Limits, Source
from thorin.syntax import ast, mistakes
from thorin.syntax.edition import Edition
from thorin.syntax.mim import spellings, wording
from thorin.syntax.mim.builder import Builder
from thorin.syntax.mim.elaborate import Elaborator
from thorin.syntax.mim.tokens import LEXER
from thorin.syntax.parser import Parser
from thorin.syntax.printer.program import MIM_FOLDS

_PARSER = Parser(Path(__file__).with_name("grammar.lark"), Builder())


def parse(source: Source, limits: Limits) -> ast.Module:
    return mistakes.parse(source, LEXER.tokenize(source, limits), LEXER, _PARSER)


EDITION = Edition(
    parse,
    Elaborator,
    spellings.respell,
    files_first=frozenset("buffer data ffi heap io large mim static union".split()),
    always_imported=("regex", MIM_FOLDS),
    show=wording.show,
    reword=wording.reword,
)
