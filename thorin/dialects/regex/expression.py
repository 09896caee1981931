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
    bytes: ByteSet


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
_CONSTANTS: dict[str, Expression] = {"%regex.empty": EMPTY, "%regex.any": Class(ANY)}
for letter, members in _NAMED.items():
    _CONSTANTS[f"%regex.cls.{letter}"] = Class(byte_sets.of(members.encode()))
    _CONSTANTS[f"%regex.cls.{letter.upper()}"] = Class(ANY & ~byte_sets.of(members.encode()))


class Reader:
    def __init__(self, world: World) -> None:
        self.world = world
        self._known: dict[Def, Expression] = {}
        self._operands = Allowance(OPERANDS)

    def read(self, node: Def, user: Def | None = None) -> Expression:
        """`user` is the operator that has `node` as an operand."""
        if node not in self._known:
            self._operands.spend()
            self._known[node] = self._form(node, user or node)
        return self._known[node]

    def _form(self, node: Def, user: Def) -> Expression:
        match node:
            case Axiom(name) if name in _CONSTANTS:
                return _CONSTANTS[name]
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
                    return Class(ANY & ~negated.bytes)
                if name == "%regex.not_":
                    return Departure(negated)
                classes = "a byte, a range, `any`, a `cls`, or a `disj` or negation of classes"
                raise ThorinError(f"only a class can be negated here: {classes}", node.span)
        raise self._unknown(node, "built from the operators of `%regex`", user)

    def _range(self, bounds: list[Def], user: Def) -> Class:
        values = [self._literal(bound, user) for bound in bounds]
        return Class(byte_sets.between(min(values), max(values)))

    def _choice(self, count: int, operands: Def, user: Def) -> Expression:
        if self._are_alike(operands):
            parts = [self.read(self.world.part(operands, 0), user)]
        else:
            parts = self._parts(count, operands, user)
        sets = [part.bytes for part in parts if isinstance(part, Class)]
        return Class(reduce(or_, sets, 0)) if len(sets) == len(parts) else Choice(parts)

    def _parts(self, count: int, operands: Def, user: Def) -> list[Expression]:
        self._operands.spend(count)  # first, since a pack may have any size
        if self._are_alike(operands):
            return [self.read(self.world.part(operands, 0), user)] * count
        return [self.read(operand, user) for operand in self.world.parts(operands)]

    def _are_alike(self, operands: Def) -> bool:
        """Whether they are a pack that does not use its index."""
        return isinstance(operands, Pack) and self.world.part(operands, 0) is operands.body

    def _literal(self, node: Def, user: Def) -> int:
        if not isinstance(node, Lit):
            raise self._unknown(node, "a literal", user)
        return node.value

    def _unknown(self, node: Def, expected: str, user: Def) -> ThorinError:
        reason = f"`{self.world.show(node)}` is not {expected}"
        return ThorinError(f"a regular expression must be known at compile time, but {reason}", user.span)
