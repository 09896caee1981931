"""The arithmetic that derivatives are written in, and the rules that floats and integers share."""

from __future__ import annotations

from thorin.dialects.base.op import Partials, from_python
from thorin.ir.nodes import Def, Lit, idx_size, is_op
from thorin.ir.world import World


class Number:
    """A float or an integer in the graph, with Python's operators."""

    def __init__(self, world: World, node: Def) -> None:
        self.world, self.node = world, node
        self._is_float = is_op(node.type, "%math.F")

    def __add__(self, other: Number | float) -> Number:
        return self._arithmetic("add", self, other)

    def __sub__(self, other: Number | float) -> Number:
        return self._arithmetic("sub", self, other)

    def __rsub__(self, other: float) -> Number:
        return self._arithmetic("sub", other, self)

    def __mul__(self, other: Number | float) -> Number:
        return self._arithmetic("mul", self, other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Number | float) -> Number:
        return self._arithmetic("div", self, other)

    def __rtruediv__(self, other: float) -> Number:
        return self._arithmetic("div", other, self)

    def __neg__(self) -> Number:
        return 0 - self

    def times(self, factor: Number | float) -> Number:
        """A product in which zero wins. A value that has no effect on the result may well have an infinite slope."""
        product = self * factor
        if isinstance(self._lift(factor), Lit) or not self._is_float:
            return product
        both = self.world.tuple([self.test("e", 0), product.test("u", product)])
        return self.choose(self.world.call("%core.bit2.and_", self.world.nat_lit(0), both), 0, product)

    def apply(self, name: str, *others: Number | float) -> Number:
        operands = self.world.tuple([self.node, *[self._lift(other) for other in others]])
        return Number(self.world, self.world.call(name, self.world.nat_lit(0), operands))

    def test(self, relation: str, other: Number | float) -> Def:
        if self._is_float:
            return self.apply(f"%math.cmp.{relation}", other).node
        signed = f"s{relation}" if relation in ("l", "le", "g", "ge") else relation
        return self.world.call(f"%core.icmp.{signed}", self.world.tuple([self.node, self._lift(other)]))

    def choose(self, condition: Def, yes: Number | float, no: Number | float) -> Number:
        return Number(self.world, select(self.world, condition, self._lift(yes), self._lift(no)))

    def _arithmetic(self, name: str, x: Number | float, y: Number | float) -> Number:
        world, operands = self.world, self.world.tuple([self._lift(x), self._lift(y)])
        if self.node.type is world.nat:
            return Number(world, world.call(f"%core.nat.{name}", operands))
        family = "%math.arith" if self._is_float else "%core.wrap"
        return Number(world, world.call(f"{family}.{name}", world.nat_lit(0), operands))

    def _lift(self, value: Number | float) -> Def:
        if isinstance(value, Number):
            return value.node
        literal = from_python(self.world, self.node.type, value if idx_size(self.node.type) else float(value))
        if literal is None:
            raise self.world.error(f"cannot differentiate in `{self.world.show(self.node.type)}`")
        return literal


def select(world: World, condition: Def, yes: Def, no: Def) -> Def:
    return world.extract(world.tuple([no, yes]), condition)


def conversion(name: str) -> Partials:
    """The tangent is converted back. `name` takes the size or the format of its result."""
    return (lambda s, x, r: Number(s.world, s.world.call(name, x.node.type.ops[-1], s.node)),)


RING: dict[str, Partials] = {
    "add": (lambda s, x, y, r: s, lambda s, x, y, r: s),
    "sub": (lambda s, x, y, r: s, lambda s, x, y, r: -s),
    "mul": (lambda s, x, y, r: s.times(y), lambda s, x, y, r: s.times(x)),
}
ABS: Partials = (lambda s, x, r: s.choose(x.test("l", 0), -s, s.choose(x.test("e", 0), 0, s)),)
EXTREMUM: Partials = (
    lambda s, x, y, r: s.choose(r.test("e", x), s, 0),
    lambda s, x, y, r: s.choose(r.test("e", x), 0, s),
)
