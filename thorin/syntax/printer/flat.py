"""Printing that asks no analysis, so it works on any graph."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence as Seq
from operator import attrgetter

from thorin.ir.nodes import App, Axiom, Binder, Def, Extract, Hole, Idx, Lam, Lit, Pi, Var, is_cn, is_type
from thorin.ir.walk import post_order
from thorin.ir.world import World
from thorin.syntax.printer.forms import Argument, Forms, Level, annex_name, own_name
from thorin.syntax.printer.text import Text, identifier, joined, layout

SHOWN_NODES = 40
SHOWN_CHARACTERS = 160


def show(world: World, node: Def) -> str:
    """One short line for a diagnostic, with the user's names."""
    return shortened(layout(Brief(world).term(node)))


def shortened(text: str) -> str:
    return text if len(text) <= SHOWN_CHARACTERS else text[: SHOWN_CHARACTERS - 1] + "…"


def print_flat(world: World) -> str:
    """One line for each lambda and operation, operands first. Names end in node numbers. It does not parse."""
    order = post_order([*world.reading.declared, *world.exports.values()], attrgetter("ops"))
    listing = _Listing(world, order)
    lines = [listing.line(node) for node in order if node in listing.listed]
    lines += [[".extern ", symbol, " = ", listing.term(lam)] for symbol, lam in world.exports.items()]
    return layout([[line, ";\n"] for line in lines])


class Brief(Forms):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.room = SHOWN_NODES

    def term(self, node: Def, level: Level = Level.ARROW) -> Text:
        self.room -= 1
        if self.room < 0:
            return "…"
        if isinstance(node, Hole) and node.ops:
            return self.term(node.ops[0], level)
        own = own_name(self.world, node) if node.ops else None
        if name := self.world.reading.aliases.get(node) or annex_name(self.world, node) or own:
            return name
        if parts := self._named_parts(node):
            return ["(", self.terms(parts), ")"]
        if isinstance(node, Extract) and node in self._named_parts(node.tuple):
            return "_"
        if isinstance(node, Lam) or (isinstance(node, Binder) and not node.complete):
            return node.name or "λ…"
        return self.form(node).at(level)

    def terms(self, nodes: Seq[Def]) -> Text:
        shown = [self.term(node) for node in nodes if self.room > 0]
        return joined([*shown, "…"] if len(shown) < len(nodes) else shown)

    def bind(self, var: Var | None, name: str | None) -> tuple[Text, Text]:
        return f"{name}: " if name else "", ""

    def domain(self, pi: Pi, brackets: str = "[]") -> Text:
        if parts := pi.bound and self._named_parts(pi.bound[0]):
            fields = [[self.term(part), ": ", self.term(part.type)] for part in parts]
            return [brackets[0], joined(fields), brackets[1]]
        return super().domain(pi, brackets)

    def _named_parts(self, node: Def) -> list[Def]:
        """The elements of a parameter that has no name but theirs."""
        if isinstance(node, Var) and not node.name and 1 < (self.world.count(node.type) or 0) < SHOWN_NODES:
            parts = self.world.parts(node)
            return parts if any(part.name for part in parts) else []
        return []

    def argument(self, arg: Argument) -> Text:
        return "" if arg.implicit else super().argument(arg)


class _Listing(Forms):
    def __init__(self, world: World, order: list[Def]) -> None:
        super().__init__(world)
        uses = Counter([op for node in order for op in node.ops])
        self.listed = {node for node in order if self._has_line(node, uses[node])}

    def _has_line(self, node: Def, uses: int) -> bool:
        if annex_name(self.world, node) or isinstance(node, Var | Lit | Idx):
            return False
        if isinstance(node, App):
            return node.missing <= 0 and (uses > 1 or not (is_type(node) or node.type is self.world.never))
        if isinstance(node, Binder) and node.nominal:
            return True
        return bool(node.ops) and (uses > 1 or (isinstance(node, Extract) and node.name is not None))

    def line(self, node: Def) -> Text:
        name, unfinished = self.term(node), isinstance(node, Binder) and not node.complete
        if not isinstance(node, Lam):
            return [".let ", name, " = ", "<unfinished>" if unfinished else self.form(node).text]
        header = [name, "(", self.term(node.var), ": ", self.term(node.var.type), ")"]
        if node.foreign:
            return [".ccon ", header]
        filter = ["@(", self.term(node.filter), ")"] if node.unfolds else ""
        result = "" if is_cn(node.type) else [": ", self.term(node.type.codom)]
        body = "<unfinished>" if unfinished else self.term(node.body)
        return [".lam " if result else ".con ", header, filter, result, " = ", body]

    def term(self, node: Def, level: Level = Level.ARROW) -> Text:
        if node in self.listed or isinstance(node, Var):
            return f"{identifier(own_name(self.world, node) or 'v')}_{node.gid}"
        return node.name if isinstance(node, Axiom) else annex_name(self.world, node) or self.form(node).at(level)

    def bind(self, var: Var | None, name: str | None) -> tuple[Text, Text]:
        return [self.term(var), ": "] if var else f"{name}: " if name else "", ""
