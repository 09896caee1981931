"""Every float fold against unfolded native code, bit for bit. Only the sign and payload of a NaN are free."""

import math
from functools import cache
from itertools import product

import pytest
from support.fold_oracle import WORD, Native, folded, integers, new_world, subtags

import thorin
from thorin.dialects.math.formats import NATIVE, Format

WORLD = new_world()
FORMATS = [Format(*pe) for pe in NATIVE]
UNUSED = ("FF", "BB")  # subtags that name no function


@cache
def floats(format):
    """Bit patterns: zeros, denormals, the largest number, infinities, a NaN, ties, and the ends of integer ranges."""
    infinity = format.encode(math.inf)
    numbers = [0.1, 0.5, 1.0, 1.5, 2.5, 3.0, 127.5, 128.0, 255.9, 2049.0, 2.0**24 + 1, 2.0**31, 2.0**63, 2.0**64]
    patterns = [0, 1, (1 << format.mantissa) - 1, infinity - 1, infinity, *map(format.encode, numbers)]
    negatives = [bits | 1 << format.width - 1 for bits in patterns[::2] + patterns[7:8]]
    return sorted({*patterns, *negatives, format.encode(math.nan)})


def pe(format):
    return WORLD.tuple([WORLD.nat_lit(part) for part in format])


@cache
def literal(format, bits):
    return WORLD.lit(WORLD.call("%math.F", pe(format)), bits)


def from_nat(format, name):
    return f"%core.bitcast (%math.F {tuple(format)}) (%core.bitcast .I{format.width} {name})"


def to_nat(format, text):
    return f"%core.bitcast .Nat (%core.bitcast .I{format.width} ({text}))"


def same(format, a, b):
    return a == b or (math.isnan(format.decode(a)) and math.isnan(format.decode(b)))


@pytest.mark.parametrize("format", FORMATS, ids=str)
@pytest.mark.parametrize(
    ("tags", "arity"),
    [("arith pow atan2 hypot extrema cmp", 2), ("tri exp log1p expm1 rt er gamma round abs minus rrt slf sgn", 1)],
)
def test_folds_agree_with_native_code(format, tags, arity):
    @cache
    def spell(name):
        call = f"{name} 0 ({', '.join(from_nat(format, operand) for operand in 'ab'[:arity])})"
        return f"%core.bitcast .Nat ({call})" if "cmp" in name else to_nat(format, call)

    names = [name for tag in tags.split() for name in subtags(WORLD, f"%math.{tag}") or [f"%math.{tag}"]]
    names = [name for name in names if not name.endswith(UNUSED)]
    native = Native(map(spell, names))
    for name, operands in product(names, product(floats(format), repeat=arity)):
        result = folded(WORLD.call(name, WORLD.nat_lit(0), WORLD.tuple([literal(format, x) for x in operands])))
        found = native[spell(name)](operands[0], operands[-1], 0)
        either_zero = name.startswith("%math.extrema.i") and not any(map(format.decode, (*operands, found)))  # as in C
        assert same(format, found, result) or either_zero, (name, [format.decode(x) for x in operands])


def test_conversions_between_formats():
    spelled = {
        (source, target): to_nat(target, f"%math.conv.f2f {tuple(target)} ({from_nat(source, 'a')})")
        for source, target in product(FORMATS, FORMATS)
    }
    native = Native(spelled.values())
    for (source, target), text in spelled.items():
        for x in [*floats(source), source.encode(1 + 2**-11 + 2**-40), source.encode(65520.0)]:
            result = folded(WORLD.call("%math.conv.f2f", pe(target), literal(source, x)))
            assert same(target, native[text](x, 0, 0), result), (source, target, source.decode(x))


@pytest.mark.parametrize("format", FORMATS, ids=str)
@pytest.mark.parametrize("sign", "su")
def test_conversions_with_integers(format, sign):
    sizes = [1, 2, 5, 256, 1 << 32, 0]
    to_float = {s: to_nat(format, f"%math.conv.{sign}2f {tuple(format)} (%core.idx {s} 2 a)") for s in [*sizes, "n"]}
    to_integer = {s: f"%core.bitcast .Nat (%math.conv.f2{sign} {s} ({from_nat(format, 'a')}))" for s in [*sizes, "n"]}
    native = Native([*to_float.values(), *to_integer.values()])
    for size in sizes:
        for x in integers(size) + [(1 << 60) + (1 << 36) + 1] * (size == 0):  # rounding that one twice would be off
            result = folded(WORLD.call(f"%math.conv.{sign}2f", pe(format), WORLD.index(x, size or WORD)))
            assert native[to_float[size]](x, 0, 0) == native[to_float["n"]](x, 0, size) == result, (size, x)
        for x in floats(format):
            result = folded(WORLD.call(f"%math.conv.f2{sign}", WORLD.nat_lit(size), literal(format, x)))
            assert result is not None or abs(format.decode(x)) >= 1 or math.isnan(format.decode(x))
            assert result is None or native[to_integer[size]](x, 0, 0) == native[to_integer["n"]](x, 0, size) == result


@pytest.mark.parametrize("name", ["add", "sub", "mul", "div"])
def test_no_identity_is_applied(name):
    format = Format(52, 11)
    x = WORLD.var(WORLD.call("%math.F", pe(format)))
    for other in [x, *[literal(format, format.encode(value)) for value in (0.0, -0.0, 1.0)]]:
        for operands in [(x, other), (other, x)]:
            assert WORLD.call(f"%math.arith.{name}", WORLD.nat_lit(0), WORLD.tuple(operands)).axiom.name.endswith(name)


def test_fma_rounds_once():
    module = thorin.parse(".lam .extern f(x y z: %math.F64): %math.F64 = %math.fma 0 (x, y, z);")
    operands = 1 + 2**-30, 1 - 2**-30, -1.0
    assert module.call("f", *operands) == module.jit(0).f(*operands) == -(2**-60)
