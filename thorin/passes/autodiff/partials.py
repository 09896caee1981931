"""The derivative of each built-in operation.

A rule has one function for each operand. It gets the tangent `s` of the result, the operands and the result `r`, and
gives that operand's share of `s`. An operation whose rule is empty is a step function, so its derivative is zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from attrs import frozen

from thorin.dialects.base import from_python
from thorin.dialects.math import is_float
from thorin.ir.nodes import Def, Lit, idx_size
from thorin.ir.world import World
from thorin.passes.autodiff.values import select


@frozen
class Number:
    """A float or an integer in the graph, with Python's operators."""

    world: World
    node: Def

    def __add__(self, other: Number | float) -> Number:
        return self._arithmetic("add", self, other)

    def __sub__(self, other: Number | float) -> Number:
        return self._arithmetic("sub", self, other)

    def __rsub__(self, other: float) -> Number:
        return self._arithmetic("sub", other, self)

    def __mul__(self, other: Number | float) -> Number:
        return self._arithmetic("mul", self, other)

    def __truediv__(self, other: Number | float) -> Number:
        return self._arithmetic("div", self, other)

    def __rtruediv__(self, other: float) -> Number:
        return self._arithmetic("div", other, self)

    def __neg__(self) -> Number:
        return 0 - self

    def times(self, factor: Number) -> Number:
        """A product in which zero wins. A value that has no effect on the result may well have an infinite slope."""
        product = self * factor
        if isinstance(factor.node, Lit) or not is_float(self.node.type):
            return product
        both = self.world.tuple([self.test("e", 0), product.test("u", product)])
        return self.choose(self.world.call("%core.bit2.and_", self.world.nat_lit(0), both), 0, product)

    def apply(self, name: str, *others: Number | float) -> Number:
        operands = self.world.tuple([self.node, *[self._lift(other) for other in others]])
        return Number(self.world, self.world.call(name, self.world.nat_lit(0), operands))

    def test(self, relation: str, other: Number | float) -> Def:
        if is_float(self.node.type):
            return self.apply(f"%math.cmp.{relation}", other).node
        signed = {"l": "sl"}.get(relation, relation)
        return self.world.call(f"%core.icmp.{signed}", self.world.tuple([self.node, self._lift(other)]))

    def choose(self, condition: Def, yes: Number | float, no: Number | float) -> Number:
        return Number(self.world, select(self.world, condition, self._lift(yes), self._lift(no)))

    def converted(self, name: str, like: Number) -> Number:
        return Number(self.world, self.world.call(name, like.node.type.ops[-1], self.node))

    def _arithmetic(self, name: str, x: Number | float, y: Number | float) -> Number:
        world, operands = self.world, self.world.tuple([self._lift(x), self._lift(y)])
        if self.node.type is world.nat:
            return Number(world, world.call(f"%core.nat.{name}", operands))
        family = "%math.arith" if is_float(self.node.type) else "%core.wrap"
        return Number(world, world.call(f"{family}.{name}", world.nat_lit(0), operands))

    def _lift(self, value: Number | float) -> Def:
        if isinstance(value, Number):
            return value.node
        literal = from_python(self.world, self.node.type, value if idx_size(self.node.type) else float(value))
        if literal is None:
            raise self.world.error(f"cannot differentiate in `{self.world.show(self.node.type)}`")
        return literal


class Certain(Number):
    """A tangent that is zero only by chance, so that its products need no guard."""

    def times(self, factor: Number) -> Number:
        return self * factor


def _sqrt(x: Number) -> Number:
    return x.apply("%math.rt.sq")


def _bell(x: Number) -> Number:
    return (-(x * x)).apply("%math.exp.exp") * (2 / math.sqrt(math.pi))


def _digamma(x: Number) -> Number:
    """Reflect into x ≥ 1/2, step up by 8, and sum the asymptotic series. Without a loop, it has a derivative itself."""
    reflects = x.test("l", 0.5)
    z = x.choose(reflects, 1 - x, x)
    far = z + 8
    series = 1 / (far * far) * (-691 / 32760)
    for bernoulli in (1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + bernoulli) / (far * far)
    total = far.apply("%math.exp.log") - 0.5 / far - series
    for step in range(8):
        total -= 1 / (z + step)
    return x.choose(reflects, total - math.pi / (x * math.pi).apply("%math.tri.tan"), total)


Share = Callable[..., Number]
Rule = tuple[Share, ...]

_SLOPES: dict[str, Callable[[Number, Number], Number]] = {
    "tri.sin": lambda x, r: x.apply("%math.tri.cos"),
    "tri.cos": lambda x, r: -x.apply("%math.tri.sin"),
    "tri.tan": lambda x, r: r * r + 1,
    "tri.sinh": lambda x, r: x.apply("%math.tri.cosh"),
    "tri.cosh": lambda x, r: x.apply("%math.tri.sinh"),
    "tri.tanh": lambda x, r: 1 - r * r,
    "tri.asin": lambda x, r: 1 / _sqrt((1 - x) * (x + 1)),
    "tri.acos": lambda x, r: -1 / _sqrt((1 - x) * (x + 1)),
    "tri.atan": lambda x, r: 1 / (x * x + 1),
    "tri.asinh": lambda x, r: 1 / _sqrt(x * x + 1),
    "tri.acosh": lambda x, r: 1 / _sqrt((x - 1) * (x + 1)),
    "tri.atanh": lambda x, r: 1 / ((1 - x) * (x + 1)),
    "exp.exp": lambda x, r: r,
    "exp.exp2": lambda x, r: r * math.log(2),
    "exp.exp10": lambda x, r: r * math.log(10),
    "exp.log": lambda x, r: 1 / x,
    "exp.log2": lambda x, r: (1 / math.log(2)) / x,
    "exp.log10": lambda x, r: (1 / math.log(10)) / x,
    "rt.sq": lambda x, r: 0.5 / r,
    "rt.cb": lambda x, r: (1 / 3) / (r * r),
    "er.f": lambda x, r: _bell(x),
    "er.fc": lambda x, r: -_bell(x),
    "gamma.t": lambda x, r: r * _digamma(x),
    "gamma.l": lambda x, r: _digamma(x),
}


def _chain(slope: Callable[[Number, Number], Number]) -> Rule:
    return (lambda s, x, r: s.times(slope(x, r)),)


_ADD: Rule = lambda s, x, y, r: s, lambda s, x, y, r: s
_SUB: Rule = lambda s, x, y, r: s, lambda s, x, y, r: -s
_MUL: Rule = lambda s, x, y, r: s.times(y), lambda s, x, y, r: s.times(x)
_ABS: Rule = (lambda s, x, r: s.choose(x.test("l", 0), -s, s.choose(x.test("e", 0), 0, s)),)
_EXTREMUM: Rule = lambda s, x, y, r: s.choose(r.test("e", x), s, 0), lambda s, x, y, r: s.choose(r.test("e", x), 0, s)

# By an operation's name, or by its name without the subtag.
_RULES: dict[str, Rule] = {
    "%math.arith.add": _ADD,
    "%math.arith.sub": _SUB,
    "%math.arith.mul": _MUL,
    "%math.arith.div": (lambda s, x, y, r: s.times(1 / y), lambda s, x, y, r: -s.times(r / y)),
    "%math.arith.rem": (lambda s, x, y, r: s, lambda s, x, y, r: s.times(((r - x) / y).apply("%math.round.r"))),
    "%math.pow": (
        lambda s, x, y, r: s.times(y.times(x.apply("%math.pow", y - 1))),
        lambda s, x, y, r: s.times(r.times(x.apply("%math.exp.log"))),
    ),
    "%math.extrema": _EXTREMUM,
    "%math.abs": _ABS,
    "%math.conv.f2f": (lambda s, x, r: s.converted("%math.conv.f2f", x),),
    "%core.wrap.add": _ADD,
    "%core.wrap.sub": _SUB,
    "%core.wrap.mul": _MUL,
    "%core.nat.add": _ADD,
    "%core.nat.mul": _MUL,
    "%core.extrema": _EXTREMUM,
    "%core.abs": _ABS,
    "%core.conv.s": (lambda s, x, r: s.converted("%core.conv.s", x),),
    "%core.conv.u": (lambda s, x, r: s.converted("%core.conv.u", x),),
    **dict.fromkeys(["%math.cmp", "%math.round", "%math.conv", "%core.icmp", "%core.ncmp", "%autodiff.stop"], ()),
}


class Partials:
    def __init__(self, world: World) -> None:
        self._rules = _RULES | {str(world.annex(f"%math.{alias}").name): _chain(f) for alias, f in _SLOPES.items()}

    def of(self, name: str) -> Rule | None:
        """None for an operation that has no derivative."""
        return self._rules.get(name, self._rules.get(name.rpartition(".")[0]))
