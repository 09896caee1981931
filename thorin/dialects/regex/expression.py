"""Expressions: the five forms that the operators come down to, and how a node of type `RE` is read as one."""

from __future__ import annotations

from functools import reduce
from operator import or_
from string import ascii_letters, digits

from attrs import frozen

from thorin.dialects.regex import byte_sets
from thorin.dialects.regex.byte_sets import ANY, ByteSet
from thorin.dialects.regex.limits import OPERANDS, Allowance
from thorin.ir.nodes import App, Axiom, Def, Lit, Pack
from thorin.ir.source import ThorinError
from thorin.ir.world import World


# The forms compare by identity, since they share their parts as the graph does.
@frozen(eq=False)
class Class:
    members: ByteSet


@frozen(eq=False)
class Sequence:
    parts: list[Expression]


@frozen(eq=False)
class Choice:
    parts: list[Expression]


@frozen(eq=False)
class Repetition:
    body: Expression  # once or more


@frozen(eq=False)
class Departure:
    body: Expression


Expression = Class | Sequence | Choice | Repetition | Departure

EMPTY = Sequence([])

_NAMED = {"d": digits, "w": digits + ascii_letters + "_", "s": "\t\n\r "}


class Reader:
    def __init__(self, world: World) -> None:
        self.world = world
        self._known: dict[Def, Expression] = {}
        self._operands = Allowance(OPERANDS)

    def read(self, node: Def, user: Def | None = None) -> Expression:
        """`user` is the operator that has `node` as an operand."""
        self._operands.spend()
        if node not in self._known:
            self._known[node] = self._form(node, user or node)
        return self._known[node]

    def _form(self, node: Def, user: Def) -> Expression:
        match node:
            case Axiom("%regex.empty"):
                return EMPTY
            case Axiom("%regex.any"):
                return Class(ANY)
            case Axiom(name) if name.startswith("%regex.cls."):
                members = byte_sets.of(_NAMED[name[-1].lower()].encode())
                return Class(members if name[-1].islower() else ANY & ~members)
            case App(Axiom("%regex.lit"), byte):
                return self._range([byte], node)
            case App(Axiom("%regex.range"), bounds):
                return self._range(self.world.parts(bounds), node)
            case App(App(Axiom("%regex.conj"), count), operands):
                return Sequence(self._parts(self._literal(count, node), operands, node))
            case App(App(Axiom("%regex.disj"), count), operands):
                return self._choice(self._literal(count, node), operands, node)
            case App(Axiom("%regex.quant.optional"), body):
                return Choice([self.read(body, node), EMPTY])
            case App(Axiom("%regex.quant.star"), body):
                return Choice([Repetition(self.read(body, node)), EMPTY])
            case App(Axiom("%regex.quant.plus"), body):
                return Repetition(self.read(body, node))
            case App(Axiom("%regex.neg_lookahead"), body):
                return Choice([Departure(self.read(body, node)), EMPTY])
            case App(Axiom("%regex.not_" | "%regex.complement" as name), body):
                negated = self.read(body, node)
                if isinstance(negated, Class):
                    return Class(ANY & ~negated.members)
                if name == "%regex.not_":
                    return Departure(negated)
                classes = "a byte, a range, `any`, a `cls`, or a `disj` or negation of classes"
                raise ThorinError(f"only a class can be negated here: {classes}", node.span)
        raise self._unknown(node, "built from the operators of `%regex`", user)

    def _range(self, bounds: list[Def], user: Def) -> Class:
        values = [self._literal(bound, user) for bound in bounds]
        return Class(byte_sets.between(min(values), max(values)))

    def _choice(self, count: int, operands: Def, user: Def) -> Expression:
        are_alike = isinstance(operands, Pack) and self.world.part(operands, 0) is operands.body
        parts = self._parts(1 if are_alike else count, operands, user)
        sets = [part.members for part in parts if isinstance(part, Class)]
        return Class(reduce(or_, sets, 0)) if len(sets) == len(parts) else Choice(parts)

    def _parts(self, count: int, operands: Def, user: Def) -> list[Expression]:
        self._operands.require(count)  # a pack may have any size
        return [self.read(self.world.part(operands, position), user) for position in range(count)]

    def _literal(self, node: Def, user: Def) -> int:
        if not isinstance(node, Lit):
            raise self._unknown(node, "a literal", user)
        return node.value

    def _unknown(self, node: Def, expected: str, user: Def) -> ThorinError:
        reason = f"`{self.world.show(node)}` is not {expected}"
        return ThorinError(f"a regular expression must be known at compile time, but {reason}", user.span)
