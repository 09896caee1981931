"""Where declarations go: each into the scope of its innermost variable, after those that it needs."""

from __future__ import annotations

from thorin.ir.nodes import Binder, Def, Lam
from thorin.ir.walk import components, reachable
from thorin.syntax.printer.forms import Form, Level
from thorin.syntax.printer.text import Declare, Mark, Symbol, Text, joined


class Item(Symbol):
    """A node that may get a declaration. Whether it does is known only when all its uses have been seen."""

    def __init__(self, node: Def, wish: str | None, stem: str, exact: bool = False) -> None:
        super().__init__(wish, stem, exact)
        self.node = node
        self.form = Form(Level.PRIMARY, "")  # the value of a `.let`, or else the whole declaration
        self.needs: list[Item] = []  # of the same scope
        self.callers: list[Item] = []  # those whose calls of it would unfold if it were read before them
        self.weight = 1  # what it adds to an expression
        self.wanted = True  # it is declared even if it is used only once
        self.inline = False
        self.whole: Item | None = None  # the value whose pattern binds it
        self.parts: dict[int, Item] = {}

    @property
    def is_let(self) -> bool:
        return bool(self.node.ops) and not (isinstance(self.node, Binder) and self.node.nominal)

    def at(self, level: Level) -> Text:
        self.uses += 1
        return lambda: self.form.at(level) if (self.whole or self).inline else self


class Scope:
    def __init__(self, tidy: bool = False) -> None:
        self.tidy = tidy  # within a type or a header, where only what is large and shared gets a name
        self.items: dict[Def, Item] = {}
        self.needs: list[Item] = []  # what the text under way refers to
        self.declaring: list[Def] = []  # the declarations under way, innermost last

    def hold(self, callee: Def) -> None:
        """Keep a call of `callee` a call, as it is only within one recursive group."""
        if callee in self.items and self.declaring and self.declaring[-1] is not callee:
            self.items[callee].callers.append(self.items[self.declaring[-1]])

    def groups(self) -> list[list[Item]]:
        """All that the text so far needs, as recursive groups, each after those that it needs."""
        rank = {item: position for position, item in enumerate(reachable(self.needs, _successors))}
        return [sorted(group, key=rank.__getitem__) for group in components(self.needs, _successors)]

    def close(self) -> list[list[Item]]:
        """The groups that get a declaration. They are out of sight afterwards."""
        groups = self.groups() if self.needs else []
        self.needs, self.items = [], {}
        for group in groups:
            for item in group:
                # A `.let` cannot be part of a cycle.
                item.inline = item.is_let and (len(group) > 1 or not (item.wanted or item.parts or item.uses > 1))
        return [sorted(kept, key=_reading_order) for group in groups if (kept := [i for i in group if not i.inline])]


def declaration(group: list[Item], arity: int | None) -> Text:
    """`arity` is that of the value of a `.let`."""
    first = group[0]
    if not first.is_let:
        keyword = ".rec " if isinstance(first.node, Binder) and not isinstance(first.node, Lam) else ""
        members = joined([item.form.text for item in group], [Mark.NEWLINE, ".and "])
        return [[Declare(item) for item in group], keyword, members, ";"]
    names = [first] if first.uses or first.wish or not first.parts else []
    pattern: list[Text] = [*names]
    if first.parts and arity:
        names += [first.parts[position] for position in sorted(first.parts)]
        pattern.append(["(", joined([first.parts.get(position, "_") for position in range(arity)]), ")"])
    return [".let ", joined(pattern, "::"), " = ", first.form.text, ";", [Declare(name) for name in names]]


def _successors(item: Item) -> list[Item]:
    return item.needs + item.callers


def _reading_order(item: Item) -> tuple[bool, bool, bool]:
    """Headers need the types. A function that unfolds comes last, so that the calls of it stay calls."""
    return isinstance(item.node, Lam), isinstance(item.node, Lam) and item.node.unfolds, bool(item.callers)
