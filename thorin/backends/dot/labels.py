"""The text in a picture: short, with the user's names, and with literals inline."""

from __future__ import annotations

import html
import re
from collections import Counter
from collections.abc import Sequence

from thorin.analysis.calls import choices_of
from thorin.backends.dot.outline import Outline, ends_in_call, is_global, matched
from thorin.dialects.mem import is_token
from thorin.ir.nodes import App, Axiom, Binder, Coerce, Def, Lam, Lit, Pack, Sigma, Tuple, Var, idx_size, is_op, is_type
from thorin.ir.walk import reachable
from thorin.syntax.printer.forms import Argument, Forms, Level, annex_name, own_name
from thorin.syntax.printer.text import Text, joined, layout

WIDTH = 64  # characters in one line of a label
TERMS = 24  # nodes in one
STRING = 20  # characters of a C string

_ARITHMETIC = "%core.wrap.", "%core.div.", "%core.shr.", "%core.bit", "%core.conv.", "%io.print.int", "%io.print.uint"


class Labels(Forms):
    def __init__(self, outline: Outline) -> None:
        super().__init__(outline.world)
        self.outline = outline
        self._names: dict[Def, str] = {}
        self._taken: set[tuple[Lam | None, str]] = set()  # by function, as `_look` sees them
        self._counts: Counter[tuple[Lam | None, str]] = Counter()
        self._written = {_look(node.name) for node in [*outline.lams, *outline.origin] if node.name}
        self._room = 0
        self._user: Lam | None = None  # the block whose text is being made
        self._in_arithmetic = False
        annexes = reversed(self.world.annexes.items())
        self._aliases: dict[Def, str] = {op: name for name, op in annexes if name != op.name}  # as in `%core.icmp.ul`
        for symbol, lam in self.world.exports.items():
            self._claim(lam, symbol, None)
        blocks = [block for blocks in outline.functions.values() for block in blocks]
        for node in [*outline.functions, *outline.constants, *blocks]:  # so that all views agree on them
            self.name(node)

    def name(self, node: Def) -> str:
        """Of a value or a lambda. Within a function, only tokens share a name."""
        if node not in self._names:
            outline, wish = self.outline, own_name(self.world, node)
            if is_token(node.type) or (isinstance(node, Lam) and node.foreign):
                return wish or "mem"
            if is_global(node):
                wish = wish or self._text(node.ops[0].ops[1])
            is_shared = node in outline.functions or node in outline.constants
            home = None if is_shared else outline.home.get(outline.origin.get(node, node))
            stem = "λ" if node in outline.functions else "k" if isinstance(node, Lam) else "v"
            self._claim(node, wish or stem, home and outline.function_of[home], numbered=wish is None)
        return self._names[node]

    def _claim(self, node: Def, wish: str, scope: Lam | None, numbered: bool = False) -> None:
        """A name that we make up looks like none of the user's."""
        while True:
            self._counts[scope, wish] += 1
            count = self._counts[scope, wish]
            name = f"{wish}{count}" if numbered else wish if count == 1 else f"{wish}·{count}"
            look = _look(name)
            if self._taken.isdisjoint([(scope, look), (None, look)]) and (name == wish or look not in self._written):
                break
        self._taken.add((scope, look))
        self._names[node] = name

    def seen_from(self, user: Lam, node: Def) -> str:
        """A captured value says whose it is, as in `main.return`."""
        owner = self.outline.owner(node)
        is_captured = owner and self.outline.is_captured(node, user) and not is_token(node.type)
        return f"{self.name(owner)}.{self.name(node)}" if owner and is_captured else self.name(node)

    def place(self, lam: Lam) -> str:
        """A block and its function."""
        function = self.outline.function_of[lam]
        return self.name(lam) if lam is function else f"{self.name(lam)} in {self.name(function)}"

    def bound(self, node: Def) -> str:
        """The parameters of a lambda, or the results of a step."""
        return ", ".join([self.name(value) for value in self.outline.values[node]])

    def header(self, lam: Lam) -> str:
        return f"{self.name(lam)}({self.bound(lam)})"

    def operation(self, node: Def, user: Lam | None = None) -> str:
        self._room, self._user = TERMS, user
        return layout(self.form(node).text)

    def inline(self, node: Def, user: Lam | None = None) -> str:
        self._room, self._user = TERMS, user
        return layout(self.term(node))

    def end(self, lam: Lam) -> str:
        if not lam.complete:
            return "no body"
        if not ends_in_call(lam):
            return f"= {self.inline(lam.body, lam)}"
        callee, arg = lam.body.ops
        arms = choices_of(callee)
        if not arms or any(self.outline.has_return(arm.type) for arm in arms):
            return self.operation(lam.body, lam)
        selector = callee.ops[1]  # the edges name the arms
        keyword = "match" if matched(selector) else "if" if len(arms) == 2 else "switch"
        has_data = not (is_token(arg.type) or arg.type is self.world.unit_type)
        data = f", with {self.inline(arg, lam)}" if has_data else ""
        return f"{keyword} {self.inline(matched(selector) or selector, lam)}{data}"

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
            shown = self.world.show(node)
            return f"({shown})" if level > Level.APP and " " in shown and shown[0] not in "[«" else shown
        if name := self._aliases.get(node, node.name) if isinstance(node, Axiom) else annex_name(self.world, node):
            return name
        if node in self.outline.origin or isinstance(node, Lam):
            return self.seen_from(self._user, node) if self._user else self.name(node)
        if is_op(node, "%static.string") and not node.marks:
            return f'"{_shortened(self._text(node.ops[1]), STRING)}"'
        if isinstance(node, Lit) and not self._in_arithmetic and (character := _character(node)):
            return character
        if parts := self.outline.parts_of(node):
            return ["(", self.terms(parts), ")"]
        if isinstance(node, Var):
            return "()" if node.type is self.world.unit_type else self.name(node)
        return "…" if isinstance(node, Binder) and not node.complete else self.form(node).at(level)

    def _text(self, string: Def) -> str:
        """Without quotes."""
        parts = self.world.parts(string) if self.world.count(string.type) is not None else [string]
        data = bytes([part.value if isinstance(part, Lit) else ord("?") for part in parts])
        return repr(data.decode(errors="replace"))[1:-1]

    def terms(self, nodes: Sequence[Def]) -> Text:
        shown = [self.term(node) for node in nodes if self._room > 0]
        return joined([*shown, "…"] if len(shown) < len(nodes) else shown)

    def bind(self, var: Var | None, name: str | None) -> tuple[Text, Text]:
        return f"{self.name(var)}: " if var else "", ""

    def call(self, node: App) -> Text:
        outer, self._in_arithmetic = self._in_arithmetic, bool(node.axiom and node.axiom.name.startswith(_ARITHMETIC))
        text = super().call(node)
        self._in_arithmetic = outer
        return text

    def spine(self, node: App) -> tuple[Def, list[Argument]]:
        """Types are left to the tooltips, but for what is allocated and what a cast gives."""
        head, args = node.callee, [Argument(node.arg, getattr(node.callee.type, "implicit", False))]
        while isinstance(head, App) and head.missing > 0:
            arg, is_implicit = head.arg, getattr(head.callee.type, "implicit", False)
            if _mentions_type(arg) and _is_allocated(node, arg):
                args.insert(0, Argument(arg if is_type(arg) else self.world.part(arg, 0), False))
            elif not is_implicit and (is_type(arg) or not _mentions_type(arg)):
                args.insert(0, Argument(arg, False))
            head = head.callee
        if is_op(node, "%data.inject") or is_op(node, "%data.payload"):  # a case is a number, and no `.tt`
            at = 0 if is_op(node, "%data.inject") else 1
            if isinstance(case := args[at].node, Lit):
                args[at] = Argument(self.world.nat_lit(case.value), False)
        return head, args


def _mentions_type(node: Def) -> bool:
    return any(map(is_type, reachable([node], lambda part: part.ops if isinstance(part, Tuple | Pack) else ())))


def _is_allocated(call: App, content: Def) -> bool:
    """Whether `call` gives a pointer to `content`, or a box, a cell or an array of it."""
    results = call.type.ops if isinstance(call.type, Sigma) else [call.type]
    return any(isinstance(type, App) and type.arg is content and not is_op(type, "%data.Sum") for type in results)


def _character(byte: Lit) -> str | None:
    is_text = idx_size(byte.type) == 256 and (32 <= byte.value < 127 or chr(byte.value) in "\n\r\t")
    return repr(chr(byte.value)) if is_text else None


def _look(name: str) -> str:
    """What `v1`, `v_1` and `v·1` have in common."""
    return re.sub(r"[_·.](?=\d+$)", "", name)


def _shortened(text: str, width: int) -> str:
    return text if len(text) <= width else text[: width - 1] + "…"


def escape(text: str, width: int = WIDTH) -> str:
    """One line of plain text, for an HTML-like label."""
    return html.escape("".join([c if c.isprintable() else "?" for c in _shortened(text, width)])).replace("\\", "\\\\")
