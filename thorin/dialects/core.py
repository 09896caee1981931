"""`%core`: integers."""

from __future__ import annotations

import operator
from typing import Any

from thorin.dialects import layout
from thorin.dialects.base import Builder, Dialect, Effect, Machine, Op, TypeOp, Undefined, meaning_of, to_python
from thorin.dialects.integers import WORD, Ring, bits, fits_signed, modulus, pattern, resize, signed
from thorin.ir.nodes import App, Def, Idx, Lit, Top, idx_size, is_lit, is_op
from thorin.ir.world import World

dialect = Dialect("core")

Pair = tuple[int, int]
NSW, NUW = 1, 2
_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "shl": operator.lshift}
_BIT2 = "f nor nciff nfst niff nsnd xor_ nand and_ nxor snd iff fst ciff or_ t".split()


def mode_of(call: App) -> int:
    """The argument before the operands. One that is not constant counts as 0."""
    mode = call.ops[0].ops[1]
    return mode.value if isinstance(mode, Lit) else 0


def _neutral(world: World, name: str, call: App) -> Def | None:
    """The rules for 0 and 1, which hold in every ring."""
    x, y = world.parts(call.arg)
    if name == "mul":
        return x if is_lit(x, 0) else y if is_lit(x, 1) else None
    return (y if is_lit(x, 0) else None) if name == "add" else x if is_lit(y, 0) else None


def _gather_literals(world: World, call: App) -> Def | None:
    """`c1 ∘ (c2 ∘ x)` is `(c1 ∘ c2) ∘ x`."""
    outer, inner = world.parts(call.arg)
    if isinstance(outer, Lit) and isinstance(inner, App) and inner.callee is call.callee:
        literal, x = world.parts(inner.arg)
        both = world.app(call.callee, world.tuple([outer, literal])) if isinstance(literal, Lit) else None
        if isinstance(both, Lit):
            return world.app(call.callee, world.tuple([both, x]))
    return None


class _Arithmetic(Op):
    cheap = True

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.commutative = sub in ("add", "mul")


@dialect.op("nat")
class Nat(_Arithmetic):
    def evaluate(self, operands: Pair) -> int:
        result: int = max(_ARITHMETIC[self.sub](*operands), 0)
        if result >= WORD:
            raise Undefined("a `.Nat` overflows")
        return result

    def simplify(self, world: World, call: App) -> Def | None:
        return _neutral(world, self.sub, call)

    def emit(self, b: Builder, call: App) -> str:
        x, y = b.values(call.arg)
        if self.sub == "sub":
            return b.call("i64", "llvm.usub.sat.i64", f"i64 {x}", f"i64 {y}")
        return b.instr(f"{self.sub} nuw i64 {x}, {y}")


@dialect.op("wrap")
class Wrap(_Arithmetic):
    def evaluate(self, size: int, mode: int, operands: Pair) -> int:
        (x, y), compute = operands, _ARITHMETIC[self.sub]
        if self.sub == "shl" and y >= bits(size):
            raise Undefined(f"a shift by {y} of {bits(size)} bits")
        exact: int = compute(x, y)
        if mode & NUW and not 0 <= exact < modulus(size):
            raise Undefined("unsigned overflow")
        if mode & NSW and not fits_signed(size, compute(signed(size, x), y if self.sub == "shl" else signed(size, y))):
            raise Undefined("signed overflow")
        return exact % modulus(size)

    def simplify(self, world: World, call: App) -> Def | None:
        simpler = _neutral(world, self.sub, call)
        if simpler or self.sub == "shl" or not is_lit(call.ops[0].ops[1], 0):
            return simpler
        x, y = world.parts(call.arg)
        size = idx_size(call.type)
        if self.sub == "sub" and isinstance(y, Lit) and size:
            negated = world.lit(call.type, -y.value % size)
            return world.call("%core.wrap.add", world.nat_lit(0), world.tuple([negated, x]))
        return _gather_literals(world, call) if self.commutative else None

    def emit(self, b: Builder, call: App) -> str:
        ring, (x, y), mode = Ring(b, call.type), b.values(call.arg), mode_of(call)
        if not ring.native:
            return ring.wrap(self.sub, x, y)
        return ring.op(self.sub + " nuw" * bool(mode & NUW) + " nsw" * bool(mode & NSW), x, y)


@dialect.op("shr")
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


class _Ordered(Effect):
    """Arithmetic that takes a token only so that it stays behind its guard."""

    def execute(self, machine: Machine, size: int, arg: tuple[None, Any]) -> Any:
        return self.evaluate(size, arg[1])

    def simplify(self, world: World, call: App) -> Def | None:
        mem, operands = world.parts(call.arg)
        result = None if operands.marks else self.constant(world, call, call.type.ops[1], operands)
        return result and world.tuple([mem, result])


@dialect.op("div")
class Divide(_Ordered):
    def evaluate(self, size: int, operands: Pair) -> int:
        x, y = (signed(size, value) for value in operands) if self.sub[0] == "s" else operands
        if y == 0:
            raise Undefined("division by zero")
        quotient = abs(x) // abs(y) * (-1 if (x < 0) != (y < 0) else 1)
        if self.sub[0] == "s" and not fits_signed(size, quotient):
            raise Undefined("signed overflow in a division")
        return pattern(size, quotient if self.sub.endswith("div") else x - quotient * y)

    def emit(self, b: Builder, call: App) -> str:
        ring, (x, y) = Ring(b, call.type.ops[1]), b.values(b.world.part(call.arg, 1))
        if self.sub[0] == "u":
            return ring.op(self.sub, x, y)
        return ring.pattern(ring.op(self.sub, ring.signed(x), ring.signed(y)))


@dialect.op("abs")
class Abs(_Ordered):
    def evaluate(self, size: int, x: int) -> int:
        if not fits_signed(size, abs(signed(size, x))):
            raise Undefined("the absolute value of the minimum")
        return abs(signed(size, x))

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, call.type.ops[1])
        x = ring.signed(b.values(call.arg)[1])
        return b.call(ring.type, f"llvm.abs.{ring.type}", f"{ring.type} {x}", "i1 true")


@dialect.op("extrema")
class Extrema(Op):
    commutative = True

    def evaluate(self, size: int, operands: Pair) -> int:
        choose = min if self.sub[1] == "m" else max
        return choose(operands, key=lambda value: signed(size, value) if self.sub[0] == "S" else value)

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, call.type)
        name = ("s" if self.sub[0] == "S" else "u") + ("min" if self.sub[1] == "m" else "max")
        operands = [f"{ring.type} {ring.signed(value)}" for value in b.values(call.arg)]
        return ring.pattern(b.call(ring.type, f"llvm.{name}.{ring.type}", *operands))


@dialect.op("ncmp")
class CompareNats(Op):
    cheap = True
    predicates = {"E": "eq", "L": "ult", "LE": "ule", "G": "ugt", "GE": "uge", "GL": "ne"}  # noqa: RUF012

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.holds = "".join(letter for letter in sub if letter.isupper())

    def evaluate(self, *args: Any) -> int:
        x, y = args[-1]
        return int(("E" if x == y else "G" if x > y else "L") in self.holds)

    def simplify(self, world: World, call: App) -> Def | None:
        x, y = world.parts(call.arg)
        if (x is y and not isinstance(x, Top)) or self.holds in ("", self.sub):
            return world.true if "E" in self.holds else world.false
        return None

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, call.arg.type.ops[1])
        x, y = (ring.signed(value) for value in b.values(call.arg))
        if self.holds in self.predicates:
            return ring.op(f"icmp {self.predicates[self.holds]}", x, y)
        result = "false"
        for letter in self.holds:
            first, second = (ring.op(f"icmp {predicate}", x, y) for predicate in _RELATIONS[letter])
            result = b.instr(f"or i1 {result}, {b.instr(f'and i1 {first}, {second}')}")
        return result


_RELATIONS = {"X": ("ult", "sgt"), "Y": ("ugt", "slt"), "G": ("ugt", "sgt"), "L": ("ult", "slt"), "E": ("eq", "eq")}


@dialect.op("icmp")
class Compare(CompareNats):
    predicates = {  # noqa: RUF012
        "E": "eq", "XYGL": "ne", "YL": "slt", "YLE": "sle", "XG": "sgt", "XGE": "sge",
        "XL": "ult", "XLE": "ule", "YG": "ugt", "YGE": "uge",
    }  # fmt: skip

    def evaluate(self, *args: Any) -> int:
        size, (x, y) = args
        if (signed(size, x) < 0) != (signed(size, y) < 0):
            return int(("X" if x < y else "Y") in self.holds)
        return super().evaluate(*args)


@dialect.op("bit1")
class Bit1(Op):
    cheap = True

    def evaluate(self, size: int, mode: int, x: int) -> int:
        return pattern(size, {"f": 0, "neg": ~x, "id": x, "t": -1}[self.sub])

    def simplify(self, world: World, call: App) -> Def | None:
        return call.arg if self.sub == "id" else world.lit(call.type, 0) if self.sub == "f" else None

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, call.type)
        return ring.pattern(ring.op("xor", b.value(call.arg) if self.sub == "neg" else "0", "-1"))


@dialect.op("bit2")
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
            return self._merge_comparisons(world, x, y) or _gather_literals(world, call)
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


@dialect.op("idx")
class Index(Op):
    cheap = True

    def evaluate(self, size: int, mode: int, n: int) -> int:
        if mode and n >= modulus(size):
            raise Undefined(f"{n} does not fit `.Idx {size}`")
        return n % modulus(size)

    def emit(self, b: Builder, call: App) -> str:
        ring, n = Ring(b, call.type), b.value(call.arg)
        return resize(b, n, 64, ring.width) if mode_of(call) else ring.reduce(n, 64, is_signed=False)


@dialect.op("conv")
class Convert(Op):
    cheap = True

    def evaluate(self, source: int, target: int, x: int) -> int:
        return (signed(source, x) if self.sub == "s" else x) % modulus(target)

    def simplify(self, world: World, call: App) -> Def | None:
        size = idx_size(call.type)
        # A negative value is another residue where the size is not a power of two.
        same = self.sub == "u" or (size is not None and size.bit_count() == 1)
        return call.arg if call.arg.type is call.type and same else None

    def emit(self, b: Builder, call: App) -> str:
        source, target, x = Ring(b, call.arg.type), Ring(b, call.type), b.value(call.arg)
        if self.sub == "u" and (source.size or WORD) <= (target.size or 0):
            return resize(b, x, source.width, target.width)
        return target.reduce(source.signed(x) if self.sub == "s" else x, source.width, self.sub == "s")


@dialect.op("bitcast")
class Bitcast(Op):
    cheap = True

    def evaluate(self, source: Def, target: Def, x: Any) -> Any:
        if source is target or (_is_pointer(source) and _is_pointer(target)):
            return x
        if not _castable(source, target):
            raise Undefined("the bits of one type are no value of the other")
        before, after = meaning_of(source), meaning_of(target)
        raw = before.encode(source, x) or 0 if isinstance(before, TypeOp) and _is_float(source) else int(x)
        if isinstance(after, TypeOp) and _is_float(target):
            return after.decode(target, raw)
        return pattern((idx_size(target) or 0) % WORD, raw)

    def fold(self, world: World, call: App) -> Def | None:
        x, target = call.arg, call.type
        if x.type is target:
            return x
        if isinstance(x, Lit) and _castable(x.type, target) and layout.layout(target) and not _is_pointer(target):
            value = x.value % (1 << _bits_of(target))
            return world.lit(target, value) if value < (idx_size(target) or WORD) else None
        if is_op(x, "%core.bitcast") and layout.layout(x.type) and layout.layout(x.ops[1].type):
            origin = x.ops[1]
            if _bits_of(x.type) >= _bits_of(origin.type) and _castable(origin.type, target):
                return world.call("%core.bitcast", target, origin)
        return None

    def emit(self, b: Builder, call: App) -> str:
        x, source, target = b.value(call.arg), call.arg.type, call.type
        before, after = b.type(source), b.type(target)
        if before == after:
            return x
        if not _castable(source, target):
            raise b.world.error(f"cannot reinterpret `{b.world.show(source)}` as `{b.world.show(target)}`")
        if _is_pointer(source) and _is_pointer(target):
            return b.instr(f"addrspacecast {before} {x} to {after}")
        if not before.startswith("i"):
            x = b.instr(f"{'ptrtoint' if _is_pointer(source) else 'bitcast'} {before} {x} to i{_bits_of(source)}")
        x = resize(b, x, _bits_of(source), _bits_of(target))
        if after.startswith("i"):
            return x
        return b.instr(f"{'inttoptr' if _is_pointer(target) else 'bitcast'} i{_bits_of(target)} {x} to {after}")


def _is_float(type: Def) -> bool:
    return is_op(type, "%math.F")


def _is_integer(type: Def) -> bool:
    return isinstance(type, Idx) or idx_size(type) is not None


def _is_pointer(type: Def) -> bool:
    meaning = meaning_of(type)
    return isinstance(meaning, TypeOp) and not _is_float(type) and meaning.layout(type) == (8, 8)


def _bits_of(type: Def) -> int:
    format = to_python(type.ops[1]) if _is_float(type) else None
    return 1 + sum(format) if format else layout.width(type)


def _castable(source: Def, target: Def) -> bool:
    if not all(_is_integer(type) or _is_pointer(type) or _is_float(type) for type in (source, target)):
        return False
    return _bits_of(source) == _bits_of(target) or not (_is_float(source) or _is_float(target))


@dialect.op("trait")
class Trait(Op):
    def evaluate(self, type: Def) -> int:
        known = layout.layout(type)
        if known is None:
            raise Undefined("the type has no size")
        return known.size if self.sub == "size" else known.align

    def fold(self, world: World, call: App) -> Def | None:
        return self._answer(world, call.arg, final=False)

    def lower(self, world: World, call: App) -> Def:
        answer = self._answer(world, call.arg, final=True)
        if answer is None:
            raise world.error(f"`{world.show(call.arg)}` has no size")
        return answer

    def _answer(self, world: World, type: Def, final: bool) -> Def | None:
        if self.sub == "size":
            return layout.size_node(world, type, final)
        align = layout.alignment(type) or (8 if final else None)
        return world.nat_lit(align) if align else None


@dialect.op("pe.known")
class Known(Op):
    def evaluate(self, type: Def, x: Any) -> int:
        return 0

    def fold(self, world: World, call: App) -> Def | None:
        return world.false if is_op(call.arg, "%core.pe.hlt") else None if call.arg.marks else world.true

    def lower(self, world: World, call: App) -> Def:
        return world.false


@dialect.op("pe")
class Hint(Op):
    def evaluate(self, type: Def, x: Any) -> Any:
        return x

    def fold(self, world: World, call: App) -> Def | None:
        return call.arg if self.sub == "run" else None

    def lower(self, world: World, call: App) -> Def:
        return call.arg
