"""Arithmetic on Nats and modulo a size."""

from __future__ import annotations

import operator
from typing import Any

from thorin.dialects.base import Builder, Effect, Machine, Op, Undefined, value_type
from thorin.dialects.base.integers import WORD, Pair, Ring, bits, fits_signed, modulus, pattern, signed
from thorin.dialects.base.number import ABS, EXTREMUM, RING
from thorin.ir.nodes import App, Def, Lit, Top, idx_size, is_lit
from thorin.ir.world import World

NSW, NUW = 1, 2
_ARITHMETIC = {"add": operator.add, "sub": operator.sub, "mul": operator.mul, "shl": operator.lshift}


def mode_of(call: App) -> int:
    """The flags in the argument before the operands. One that is not constant counts as 0."""
    mode = call.leading
    return mode.value & (NSW | NUW) if isinstance(mode, Lit) else 0


def _neutral(world: World, name: str, call: App) -> Def | None:
    """The rules for 0 and 1, which hold in every ring."""
    x, y = world.parts(call.arg)
    if name == "mul":
        return x if is_lit(x, 0) else y if is_lit(x, 1) else None
    return (y if is_lit(x, 0) else None) if name == "add" else x if is_lit(y, 0) else None


def gather_literals(world: World, call: App) -> Def | None:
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
        self.partials = RING.get(sub)


class Nat(_Arithmetic):
    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        if sub == "sub":  # it stops at zero
            self.partials = None

    def evaluate(self, operands: Pair) -> int:
        result: int = max(_ARITHMETIC[self.sub](*operands), 0)
        if result >= WORD:
            raise Undefined("a `.Nat` overflows")
        return result

    def simplify(self, world: World, call: App) -> Def | None:
        x, y = world.parts(call.arg)
        twice = world.folds_sizes and x is y and not isinstance(x, Top)
        if self.sub == "add" and twice:
            return world.call("%core.nat.mul", world.tuple([world.nat_lit(2), x]))
        if self.sub == "sub" and (twice or (world.folds_sizes and is_lit(x, 0))):
            return world.nat_lit(0)
        return _neutral(world, self.sub, call)

    def emit(self, b: Builder, call: App) -> str:
        x, y = b.values(call.arg)
        if self.sub == "sub":
            return b.call("i64", "llvm.usub.sat.i64", f"i64 {x}", f"i64 {y}")
        return b.instr(f"{self.sub} nuw i64 {x}, {y}")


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
        if call.ops[1].ops[0].__class__ is not Lit and call.ops[1].ops[-1].__class__ is not Lit:
            return None  # every rule needs a literal
        simpler = _neutral(world, self.sub, call)
        if simpler or self.sub == "shl" or not is_lit(call.leading, 0):
            return simpler
        x, y = world.parts(call.arg)
        size = idx_size(call.type)
        if self.sub == "sub" and isinstance(y, Lit) and size:
            negated = world.lit(call.type, -y.value % size)
            return world.call("%core.wrap.add", world.nat_lit(0), world.tuple([negated, x]))
        return gather_literals(world, call) if self.commutative else None

    def emit(self, b: Builder, call: App) -> str:
        ring, (x, y), mode = Ring(b, call.type), b.values(call.arg), mode_of(call)
        if not ring.native:
            return ring.wrap(self.sub, x, y)
        return ring.op(self.sub + " nuw" * bool(mode & NUW) + " nsw" * bool(mode & NSW), x, y)


class _Ordered(Effect):
    """Arithmetic that takes a token only so that it stays behind its guard."""

    def execute(self, machine: Machine, size: int, arg: tuple[None, Any]) -> Any:
        return self.evaluate(size, arg[1])

    def simplify(self, world: World, call: App) -> Def | None:
        mem, operands = world.parts(call.arg)
        result = None if operands.marks else self.constant(world, call, value_type(call), operands)
        return result and world.tuple([mem, result])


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
        ring, (x, y) = Ring(b, value_type(call)), b.values(b.world.part(call.arg, 1))
        if self.sub[0] == "u":
            return ring.op(self.sub, x, y)
        return ring.pattern(ring.op(self.sub, ring.signed(x), ring.signed(y)))


class Abs(_Ordered):
    partials = ABS

    def evaluate(self, size: int, x: int) -> int:
        if not fits_signed(size, abs(signed(size, x))):
            raise Undefined("the absolute value of the minimum")
        return abs(signed(size, x))

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, value_type(call))
        x = ring.signed(b.values(call.arg)[1])
        return b.call(ring.type, f"llvm.abs.{ring.type}", f"{ring.type} {x}", "i1 true")


class Extrema(Op):
    commutative = True
    partials = EXTREMUM

    def evaluate(self, size: int, operands: Pair) -> int:
        choose = min if self.sub[1] == "m" else max
        return choose(operands, key=lambda value: signed(size, value) if self.sub[0] == "S" else value)

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, call.type)
        name = ("s" if self.sub[0] == "S" else "u") + ("min" if self.sub[1] == "m" else "max")
        operands = [f"{ring.type} {ring.signed(value)}" for value in b.values(call.arg)]
        return ring.pattern(b.call(ring.type, f"llvm.{name}.{ring.type}", *operands))
