"""Operations on the bits of an integer."""

from __future__ import annotations

from thorin.dialects.base import Builder, Op, Undefined, meaning_of
from thorin.dialects.base.integers import Pair, Ring, bits, pattern, signed
from thorin.dialects.core.arithmetic import gather_literals
from thorin.dialects.core.compare import Compare, CompareNats
from thorin.ir.nodes import App, Def, Lit, idx_size
from thorin.ir.world import World

_BIT2 = "f nor nciff nfst niff nsnd xor_ nand and_ nxor snd iff fst ciff or_ t".split()


class ShiftRight(Op):
    cheap = True

    def evaluate(self, size: int, operands: Pair) -> int:
        x, y = operands
        if y >= bits(size):
            raise Undefined(f"a shift by {y} of {bits(size)} bits")
        return pattern(size, (signed(size, x) if self.sub == "a" else x) >> y)

    def emit(self, b: Builder, call: App) -> str:
        ring, (x, y) = Ring(b, call.type), b.values(call.arg)
        return ring.pattern(ring.op("ashr", ring.signed(x), y)) if self.sub == "a" else ring.op("lshr", x, y)


class Bit1(Op):
    cheap = True

    def evaluate(self, size: int, mode: int, x: int) -> int:
        return pattern(size, {"f": 0, "neg": ~x, "id": x, "t": -1}[self.sub])

    def simplify(self, world: World, call: App) -> Def | None:
        return call.arg if self.sub == "id" else world.lit(call.type, 0) if self.sub == "f" else None

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, call.type)
        return ring.pattern(ring.op("xor", b.value(call.arg) if self.sub == "neg" else "0", "-1"))


class Bit2(Op):
    cheap = True

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.table = _BIT2.index(sub)
        self.commutative = self._bit(0, 1) == self._bit(1, 0)

    def _bit(self, x: int, y: int) -> int:
        return self.table >> (2 * x + y) & 1

    def evaluate(self, size: int, mode: int, operands: Pair) -> int:
        x, y = operands
        terms = [~x & ~y, ~x & y, x & ~y, x & y]
        return pattern(size, sum(term for position, term in enumerate(terms) if self.table >> position & 1))

    def simplify(self, world: World, call: App) -> Def | None:
        x, y = world.parts(call.arg)
        if self.sub in ("fst", "snd", "f"):
            return x if self.sub == "fst" else y if self.sub == "snd" else world.lit(call.type, 0)
        size = idx_size(call.type) or 0
        if isinstance(x, Lit) and (x.value == 0 or (x.value == size - 1 and size.bit_count() == 1)):
            results = self._bit(bool(x.value), 0), self._bit(bool(x.value), 1)
            if results in ((0, 1), (0, 0)):
                return y if results[1] else world.lit(call.type, 0)
        if self.sub in ("and_", "or_", "xor_") and size.bit_count() == 1:
            return self._merge_comparisons(world, x, y) or gather_literals(world, call)
        return self._merge_comparisons(world, x, y)

    def _merge_comparisons(self, world: World, x: Def, y: Def) -> Def | None:
        """Two comparisons of the same operands are one: apply the operation letter by letter."""
        first, second = meaning_of(x), meaning_of(y)
        if not (isinstance(first, CompareNats) and type(first) is type(second) and x.ops[1] is y.ops[1]):
            return None
        assert second is not None
        pairs = zip(first.sub, second.sub, strict=True)
        sub = "".join(a.upper() if self._bit(a.isupper(), b.isupper()) else a.lower() for a, b in pairs)
        return world.call(f"%core.{'icmp' if isinstance(first, Compare) else 'ncmp'}.{sub}", x.ops[1])

    def emit(self, b: Builder, call: App) -> str:
        ring, (x, y) = Ring(b, call.type), b.values(call.arg)
        if self.sub in ("and_", "or_", "xor_"):
            return ring.op(self.sub[:-1], x, y)
        result, xs, ys = "0", (ring.op("xor", x, "-1"), x), (ring.op("xor", y, "-1"), y)
        for position in range(4):
            if self.table >> position & 1:
                result = ring.op("or", result, ring.op("and", xs[position >> 1], ys[position & 1]))
        return ring.pattern(result)
