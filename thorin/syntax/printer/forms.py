"""How each kind of node is spelled. A subclass decides which nodes go by a name."""

from __future__ import annotations

from collections.abc import Sequence as Seq
from enum import IntEnum
from typing import NamedTuple

from thorin.ir.bits import WORD
from thorin.ir.equality import Equality
from thorin.ir.nodes import (
    App,
    Arr,
    Binder,
    Bot,
    Coerce,
    Def,
    Extract,
    Hole,
    Idx,
    Insert,
    Lit,
    Pack,
    Pi,
    Sequence,
    Sigma,
    Sort,
    Top,
    Tuple,
    Var,
    idx_size,
    is_cn,
    is_lit,
    is_type,
)
from thorin.ir.world import World
from thorin.syntax.literals import ESCAPES, float_syntax
from thorin.syntax.printer.text import Mark, Text, joined

_WIDTHS = {1 << width: width for width in (8, 16, 32, 64)}
_CHARACTERS = {code: chr(code) for code in range(32, 127)} | {
    code: f"\\{letter}" for letter, code in ESCAPES.items() if letter in '"\\0nrt'
}


class Level(IntEnum):
    """How tightly a form binds."""

    ARROW = 0
    APP = 1
    EXTRACT = 2
    PRIMARY = 3


class Form(NamedTuple):
    level: Level
    text: Text

    def at(self, level: Level) -> Text:
        return self.text if self.level >= level else ["(", self.text, ")"]


class Argument(NamedTuple):
    node: Def
    implicit: bool


class Forms:
    def __init__(self, world: World) -> None:
        self.world = world

    def term(self, node: Def, level: Level = Level.ARROW) -> Text:
        """`node` as an operand: its name, or its form."""
        raise NotImplementedError

    def bind(self, var: Var | None, name: str | None) -> tuple[Text, Text]:
        """What stands before and after the type of a field or an index, to give it a name."""
        raise NotImplementedError

    def under(self, binder: Binder, node: Def, level: Level = Level.ARROW) -> Text:
        """An operand of `binder` that sees its variables."""
        return self.term(node, level)

    def terms(self, nodes: Seq[Def]) -> Text:
        return joined([self.term(node) for node in nodes])

    def form(self, node: Def) -> Form:
        match node:
            case App():
                return Form(Level.APP, self.call(node))
            case Lit():
                return self._literal(node)
            case Tuple(ops):
                return Form(Level.PRIMARY, _string(ops) or ["(", self.terms(ops), ")"])
            case Pack(size, body) if is_lit(size, 2) and not node.bound:
                return Form(Level.PRIMARY, _string([body, body]) or ["(", self.terms([body, body]), ")"])
            case Extract(aggregate, index):
                return Form(Level.EXTRACT, [self.term(aggregate, Level.EXTRACT), "#", self._index(aggregate, index)])
            case Insert(ops):
                return Form(Level.PRIMARY, [".ins (", self.terms(ops), ")"])
            case Coerce(value) if not Equality(self.world, lenient=True).equal(node.type, value.type):
                anything = self._coercion(self.world.top(self.world.star), self.term(value, Level.EXTRACT))
                return self._coercion(node.type, ["(", anything.text, ")"])
            case Coerce(value):
                return self._coercion(node.type, self.term(value, Level.EXTRACT))
            case Top() | Bot():
                sign = "⊤" if isinstance(node, Top) else "⊥"
                return Form(Level.PRIMARY, sign) if node.type is self.world.star else self._ascribed(sign, node.type)
            case Pi():
                return Form(Level.ARROW, [Mark.OPEN, self.pi(node), Mark.CLOSE])
            case Sigma():
                return Form(Level.PRIMARY, [Mark.OPEN, "[", self.fields(node), "]", Mark.CLOSE])
            case Sequence():
                return Form(Level.PRIMARY, [Mark.OPEN, self._sequence(node), Mark.CLOSE])
            case Idx(size):
                return self._idx(size)
            case Sort(level):
                return Form(Level.PRIMARY, "*□"[level]) if level < 2 else Form(Level.ARROW, f".Type ({level}:.Univ)")
            case Hole() if node.ops:
                return self.form(node.ops[0])
        return Form(Level.PRIMARY, "?" if isinstance(node, Hole) else node.name or "_")

    # Terms

    def call(self, node: App) -> Text:
        head, args = self.spine(node)
        return [self.term(head, Level.APP), [self.argument(arg) for arg in args]]

    def spine(self, node: App) -> tuple[Def, list[Argument]]:
        """The callee, and the curried arguments to print."""
        args, head = [], node
        while True:
            type = head.callee.type
            args.append(Argument(head.arg, isinstance(type, Pi) and type.complete and type.implicit))
            if not isinstance(head.callee, App) or (head.callee.name and head.callee.missing < 0):
                return head.callee, args[::-1]
            head = head.callee

    def argument(self, arg: Argument) -> Text:
        return [" @" if arg.implicit else " ", self.term(arg.node, Level.EXTRACT)]

    def _index(self, aggregate: Def, index: Def) -> Text:
        if isinstance(index, Lit) and isinstance(index.type, Idx) and isinstance(index.type.size, Lit):
            return f"{index.value}_{index.type.size.value}"
        if isinstance(aggregate.type, Sigma) and aggregate.type.complete and aggregate.type.fields:
            return ["(", self.term(index), ")"]  # a bare name would select a field
        return self.term(index, Level.PRIMARY)

    def _coercion(self, type: Def, value: Text) -> Form:
        return Form(Level.APP, ["(λ (x: ", self.term(type), ") = x) ", value])

    def _literal(self, node: Lit) -> Form:
        value, type = node.value, node.type
        if type is self.world.nat:
            return Form(Level.PRIMARY, ".i32" if value == 1 << 32 else str(value))
        if isinstance(type, Idx) and isinstance(type.size, Lit):
            return Form(Level.PRIMARY, _integer(value, type.size.value or WORD))
        if isinstance(type, Idx) and value:
            return self._coercion(type, _integer(value, WORD))
        if isinstance(type, App) and (syntax := float_syntax(type)):
            return self._ascribed(syntax.show_literal(type, value) or hex(value), type)
        return self._ascribed(str(value), type)

    def _ascribed(self, text: str, type: Def) -> Form:
        return Form(Level.PRIMARY, [text, ":", self.term(type, Level.PRIMARY)])

    # Types

    def _idx(self, size: Def) -> Form:
        count = size.value or WORD if isinstance(size, Lit) else None
        if count == 2 or count in _WIDTHS:
            return Form(Level.PRIMARY, ".Bool" if count == 2 else f".I{_WIDTHS[count or 0]}")
        return Form(Level.APP, [".Idx ", self.term(size, Level.EXTRACT)])

    def pi(self, pi: Pi) -> Text:
        if pi.bound or pi.implicit or pi.nominal:
            dom = ["." * pi.implicit, self.domain(pi)]
            return [".Cn ", dom] if is_cn(pi) else ["Π ", dom, " → ", self.under(pi, pi.codom)]
        if not is_cn(pi):
            return [self.term(pi.dom, Level.APP), " → ", self.term(pi.codom)]
        if result := result_of(pi):
            return [".Fn ", self.term(pi.dom.ops[0], Level.PRIMARY), " → ", self.term(result)]
        return [".Cn ", self.term(pi.dom, Level.PRIMARY)]

    def domain(self, pi: Pi, brackets: str = "[]") -> Text:
        type = self.term(pi.dom)
        before, after = self.bind(pi.bound[0], pi.bound[0].name) if pi.bound else ("", "")
        return [brackets[0], before, type, after, brackets[1]]

    def fields(self, sigma: Sigma) -> Text:
        if not (sigma.bound or sigma.fields):
            return self.terms(sigma.ops)
        fields = []
        for position, op in enumerate(sigma.ops):
            type = self.under(sigma, op)
            name = sigma.fields[position] if sigma.fields else sigma.bound[position].name
            before, after = self.bind(sigma.bound[position] if sigma.bound else None, name)
            fields.append([before, type, after])
        return joined(fields)

    def _sequence(self, node: Sequence) -> Text:
        left, right = "«»" if isinstance(node, Arr) else "‹›"
        size = self.term(node.size)
        before, after = self.bind(node.bound[0], node.bound[0].name) if node.bound else ("", "")
        return [left, before, size, after, "; ", self.under(node, node.body), right]


def result_of(pi: Pi) -> Def | None:
    """The `B` of `.Fn A → B`."""
    dom = pi.dom
    if is_cn(pi) and isinstance(dom, Sigma) and len(dom.ops) == 2 and not (dom.bound or dom.nominal):
        last = dom.ops[1]
        if isinstance(last, Pi) and not last.nominal and is_cn(last) and not last.implicit:
            return last.dom
    return None


def annex_name(world: World, node: Def) -> str | None:
    """The name under which every file sees `node`. A constant such as `(10, 5)` is not taken for a dialect's."""
    name = node.name
    if name == ".Idx" or (name and world.annexes.get(name) is node):
        return name if is_type(node) or not isinstance(node, Tuple | Top | App) else None
    return None


def own_name(world: World, node: Def) -> str | None:
    """What the user called `node`."""
    name = node.name
    return None if name is None or name == "_" or world.annexes.get(name) is node else name


def _integer(value: int, size: int) -> str:
    if size == 2:
        return ".tt" if value else ".ff"
    if size not in _WIDTHS:
        return f"{value}_{size}"
    return f"{value - size if size >= 1 << 32 and size - value <= size >> 8 else value}I{_WIDTHS[size]}"


def _string(parts: Seq[Def]) -> str | None:
    characters = []
    for part in parts:
        if not (isinstance(part, Lit) and idx_size(part.type) == 256 and part.value in _CHARACTERS):
            return None
        characters.append(_CHARACTERS[part.value])
    return f'"{"".join(characters)}"' if any(len(character) == 1 for character in characters) else None


def quoted(symbol: str) -> str:
    return '"' + "".join(_CHARACTERS.get(byte, f"\\x{byte:02X}") for byte in symbol.encode()) + '"'
