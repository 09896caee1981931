"""The text in a picture: short, with the user's names, and with literals inline."""

from __future__ import annotations

import html
from collections import Counter
from collections.abc import Sequence

from thorin.analysis.calls import choices_of
from thorin.backends.dot.outline import Outline, ends_in_call
from thorin.dialects.mem import is_token
from thorin.ir.nodes import App, Axiom, Binder, Coerce, Def, Lam, Pack, Tuple, Var, is_type
from thorin.ir.walk import reachable
from thorin.syntax.printer.forms import Argument, Forms, Level, annex_name, own_name
from thorin.syntax.printer.text import Text, joined, layout

WIDTH = 56  # characters in one line of a label
TERMS = 24  # nodes in one


class Labels(Forms):
    def __init__(self, outline: Outline) -> None:
        super().__init__(outline.world)
        self.outline = outline
        self._names: dict[Def, str] = {}
        self._taken: Counter[tuple[Lam | None, str]] = Counter()
        self._room = 0
        annexes = reversed(self.world.annexes.items())
        self._aliases: dict[Def, str] = {op: name for name, op in annexes if name != op.name}  # as in `%core.icmp.ul`
        for symbol, lam in self.world.exports.items():
            self._claim(lam, symbol, None)
        for function in outline.functions:
            self.name(function)

    def name(self, node: Def) -> str:
        """Of a value or a lambda. Within a function, only tokens share a name."""
        if node not in self._names:
            outline, wish = self.outline, own_name(self.world, node)
            if is_token(node.type):
                return wish or "mem"
            home = None if node in outline.functions else outline.home.get(outline.origin.get(node, node))
            stem = "λ" if node in outline.functions else "k" if isinstance(node, Lam) else "v"
            self._claim(node, wish or stem, home and outline.function_of[home], numbered=wish is None)
        return self._names[node]

    def _claim(self, node: Def, wish: str, scope: Lam | None, numbered: bool = False) -> None:
        self._taken[scope, wish] += 1
        count = self._taken[scope, wish] + (self._taken[None, wish] if scope else 0)
        self._names[node] = f"{wish}{count}" if numbered else wish if count == 1 else f"{wish}·{count}"

    def bound(self, node: Def) -> str:
        """The parameters of a lambda, or the results of a step."""
        return ", ".join([self.name(value) for value in self.outline.values[node]])

    def header(self, lam: Lam) -> str:
        return f"{self.name(lam)}({self.bound(lam)})"

    def operation(self, node: Def) -> str:
        self._room = TERMS
        return layout(self.form(node).text)

    def inline(self, node: Def) -> str:
        self._room = TERMS
        return layout(self.term(node))

    def end(self, lam: Lam) -> str:
        if not lam.complete:
            return "no body"
        if not ends_in_call(lam):
            return f"= {self.inline(lam.body)}"
        callee, arg = lam.body.ops
        arms = choices_of(callee)
        if arms and all(isinstance(arm, Lam) and arm not in self.outline.functions for arm in arms):
            has_data = not (is_token(arg.type) or arg.type is self.world.unit_type)
            keyword = "if" if len(arms) == 2 else "switch"  # the edges name the arms
            return f"{keyword} {self.inline(callee.ops[1])}" + (f", with {self.inline(arg)}" if has_data else "")
        return self.operation(lam.body)

    def tooltip(self, node: Def) -> str:
        """The type, and the place in the source."""
        span = node.span
        return self.world.show(node.type) + (f"\n{span}" if span and not span.source.builtin else "")

    def term(self, node: Def, level: Level = Level.ARROW) -> Text:
        self._room -= 1
        if self._room < 0:
            return "…"
        if isinstance(node, Coerce):
            return self.term(node.value, level)
        if is_type(node):
            return self.world.show(node)
        if name := self._aliases.get(node, node.name) if isinstance(node, Axiom) else annex_name(self.world, node):
            return name
        if node in self.outline.origin or isinstance(node, Lam):
            return self.name(node)
        if parts := self.outline.parts_of(node):
            return ["(", self.terms(parts), ")"]
        if isinstance(node, Var):
            return "()" if node.type is self.world.unit_type else self.name(node)
        return "…" if isinstance(node, Binder) and not node.complete else self.form(node).at(level)

    def terms(self, nodes: Sequence[Def]) -> Text:
        shown = [self.term(node) for node in nodes if self._room > 0]
        return joined([*shown, "…"] if len(shown) < len(nodes) else shown)

    def bind(self, var: Var | None, name: str | None) -> tuple[Text, Text]:
        return f"{self.name(var)}: " if var else "", ""

    def spine(self, node: App) -> tuple[Def, list[Argument]]:
        """Types are left to the tooltips."""
        type = node.callee.type
        head, args = node.callee, [Argument(node.arg, getattr(type, "implicit", False))]
        if isinstance(head, App) and head.missing > 0:
            head, leading = self.spine(head)
            args[:0] = [arg for arg in leading if not (arg.implicit or _mentions_type(arg.node))]
        return head, args


def _mentions_type(node: Def) -> bool:
    return any(map(is_type, reachable([node], lambda part: part.ops if isinstance(part, Tuple | Pack) else ())))


def escape(text: str, width: int = WIDTH) -> str:
    """One line of plain text, for an HTML-like label."""
    text = text if len(text) <= width else text[: width - 1] + "…"
    return html.escape("".join([c if c.isprintable() else "?" for c in text])).replace("\\", "\\\\")
