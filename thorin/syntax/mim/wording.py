"""Diagnostics in the words of Mim."""

from __future__ import annotations

import re

from thorin.ir.equality import set_members
from thorin.ir.nodes import Def, Pi, is_cn, is_op
from thorin.ir.source import Note, Source, Span, ThorinError
from thorin.ir.world import World
from thorin.syntax.mim.tokens import LEXER
from thorin.syntax.printer.flat import Brief, shortened
from thorin.syntax.printer.forms import Form, Level
from thorin.syntax.printer.text import Text, joined, layout

_DOTTED = re.compile(r"(?<![\w.%\"])\.([A-Za-z]\w*)")
_NO_CODE = re.compile(r"//[^\n]*|/\*.*?(?:\*/|\Z)|(?<=\")(?:[^\"\\\n]|\\.)*\"|'(?:[^'\\\n]|\\.)'", re.DOTALL)
_PLUGINS = "affine|autodiff|buffer|compile|core|math|mem|option|refly|regex|tuple|vec"

# What no file of April has, and what April has in its place.
_LATER = {
    r"^[ \t]*(?:pub|priv|anx)\s+(?:let|lam|con|fun|axm|rec|mod|use|extern)\b": "there is no `pub`, `priv` or `anx`",
    r"^[ \t]*(?:mod\s+\w+\s*\{|use\s+[\w.]+(?:\s+as\s+\w+)?\s*;)": "there is no `mod` or `use`",
    r"\b(?:import|plugin)\s+(?:\"|\w+\s+as\b)": "an import is `import name;`",
    r"\bextern\s+(?:con|fun|lam)\b": "`extern` comes after `con`, `fun` or `lam`, and C functions are `ccon` or `cfun`",
    r"←": "an element is replaced with `ins (t, i, v)`",
    r"`[-+*/%<>=!]": "there are no infix operators",
    r"\b(?:import|plugin)\s+(?:btensor|cps)\s*;": "the plugins are called `matrix` and `direct`",
    rf"(?<![\w.%])(?:{_PLUGINS})\.(?!mim\b|thorin\b)[A-Za-z]\w*": "a name from a plugin starts with `%`",
}
_EARLIER = r"(?<![\w.])\.(?:plugin|import|let|con|cn|lam|fun|ax)\b|Π"


def show(world: World, node: Def) -> str:
    return shortened(_without_dots(layout(_Brief(world).term(node))))


def reword(error: ThorinError, source: Source) -> ThorinError:
    """A file that fails may be in the syntax of another year."""
    if not (error.span and error.span.source is source):
        return error
    code = _NO_CODE.sub(lambda match: re.sub(".", " ", match[0]), source.text)
    has_annexes = re.search(r"%[a-z]+\.", code)  # then only a sign at the fault itself counts
    for sign, instead in _LATER.items():
        spans = [Span(source, *found.span()) for found in re.finditer(sign, code, re.MULTILINE)]
        for span in [span for span in spans if span.line == error.span.line or not has_annexes][:1]:
            message = "this is syntax from after April 2026, which is not supported"
            return ThorinError(message, span, Note(f"in Mim of April 2026, {instead}"))
    if re.search(_EARLIER, code):
        error.notes.append(Note("the file looks like Thorin; give it the suffix .thorin, or pass --edition 2024"))
    else:
        error.message = _without_dots(error.message)
        error.notes = [note._replace(message=_without_dots(note.message)) for note in error.notes]
    return error


def _without_dots(text: str) -> str:
    text = text.replace("a `Π`", "a function type").replace("@(%core.pe.known", "@(%core.pe.is_closed")
    return _DOTTED.sub(lambda word: word[1] if word[1] in LEXER.fixed else word[0], text)


class _Brief(Brief):
    def term(self, node: Def, level: Level = Level.ARROW) -> Text:
        if node is self.world.annexes.get("%mem.M"):
            return Form(Level.APP, "%mem.M 0").at(level)
        return super().term(node, level)

    def form(self, node: Def) -> Form:
        if members := set_members(self.world, node):
            return Form(Level.APP, joined([self.term(member, Level.EXTRACT) for member in members], " ∪ "))
        if is_op(node, "%union.inject"):
            return Form(Level.ARROW, [self.term(node.ops[1], Level.APP), " inj ", self.term(node.type, Level.APP)])
        return super().form(node)

    def pi(self, pi: Pi) -> Text:
        if not (pi.bound or pi.implicit or pi.nominal):
            return super().pi(pi)
        domain = self.domain(pi, "{}" if pi.implicit else "[]")
        return ["Cn ", domain] if is_cn(pi) else [domain, " → ", self.under(pi, pi.codom)]
