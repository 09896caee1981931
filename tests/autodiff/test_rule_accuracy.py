"""Each derivative rule of `%math` against mpmath, over the whole range of both precisions. See docs/autodiff.md."""

import random
from itertools import product

import numpy as np
import pytest
from mpmath import mp, mpf
from support.gradient_tools import program

TOLERANCE = 8  # times the format's epsilon
FORMATS = {"F32": np.float32, "F64": np.float64}


def exp(x):
    """Beyond these bounds it is out of every float's range anyway, and mpmath is slow."""
    return mp.exp(max(-10_000, min(x, 10_000)))


UNARY = {
    "tri.sin": mp.cos,
    "tri.cos": lambda x: -mp.sin(x),
    "tri.tan": lambda x: mp.sec(x) ** 2,
    "tri.sinh": lambda x: (exp(x) + exp(-x)) / 2,
    "tri.cosh": lambda x: mp.sinh(max(-10_000, min(x, 10_000))),
    "tri.tanh": lambda x: 4 / (exp(x) + exp(-x)) ** 2,
    "tri.asin": lambda x: 1 / mp.sqrt(1 - x * x),
    "tri.acos": lambda x: -1 / mp.sqrt(1 - x * x),
    "tri.atan": lambda x: 1 / (1 + x * x),
    "tri.asinh": lambda x: 1 / mp.sqrt(x * x + 1),
    "tri.acosh": lambda x: 1 / mp.sqrt(x * x - 1) if x > 1 else None,
    "tri.atanh": lambda x: 1 / (1 - x * x) if abs(x) < 1 else None,
    "exp.exp": exp,
    "exp.exp2": lambda x: exp(x * mp.ln2) * mp.ln2,
    "exp.exp10": lambda x: exp(x * mp.ln10) * mp.ln10,
    "exp.log": lambda x: 1 / x if x > 0 else None,
    "exp.log2": lambda x: 1 / (x * mp.ln2) if x > 0 else None,
    "exp.log10": lambda x: 1 / (x * mp.ln10) if x > 0 else None,
    "log1p": lambda x: 1 / (1 + x) if x > -1 else None,
    "expm1": exp,
    "rt.sq": lambda x: 1 / (2 * mp.sqrt(x)),
    "rt.cb": lambda x: 1 / (3 * mp.cbrt(x * x)),
    "rrt": lambda x: -1 / (2 * x * mp.sqrt(x)),
    "slf": lambda x: 1 / (exp(x / 2) + exp(-x / 2)) ** 2,
    "er.f": lambda x: 2 * exp(-x * x) / mp.sqrt(mp.pi),
    "er.fc": lambda x: -2 * exp(-x * x) / mp.sqrt(mp.pi),
    "gamma.l": mp.digamma,
    "gamma.t": lambda x: mp.gamma(x) * mp.digamma(x),
    "abs": mp.sign,
    "minus": lambda x: -1,
    **dict.fromkeys(["sgn", "round.f", "round.c", "round.r", "round.t"], lambda x: 0),
}
BINARY = {
    "arith.add": lambda x, y: (1, 1),
    "arith.sub": lambda x, y: (1, -1),
    "arith.mul": lambda x, y: (y, x),
    "arith.div": lambda x, y: (1 / y, -x / y**2),
    "arith.rem": lambda x, y: (1, -int(x / y)),
    "pow": lambda x, y: (y * mp.power(x, y) / x, mp.power(x, y) * mp.log(x)),
    "atan2": lambda x, y: (y / (x * x + y * y), -x / (x * x + y * y)),
    "hypot": lambda x, y: (x / mp.hypot(x, y), y / mp.hypot(x, y)),
    **dict.fromkeys(["extrema.fmin", "extrema.ieee754min"], lambda x, y: (x <= y, x > y)),
    **dict.fromkeys(["extrema.fmax", "extrema.ieee754max"], lambda x, y: (x >= y, x < y)),
}
OPERATIONS = {
    **{name: (f"%math.{name} 0 x", lambda x, y, slope=slope: (slope(x), 0)) for name, slope in UNARY.items()},
    **{name: (f"%math.{name} 0 (x, y)", slopes) for name, slopes in BINARY.items()},
    "fma": ("%math.fma 0 (x, y, x)", lambda x, y: (y + 1, x)),
}
USE_THE_RESULT = {"exp.exp2", "pow", "hypot", "gamma.t"}
NEED_NORMAL_OPERANDS = {"arith.div", "pow", "atan2"}


def derivative(name, type, expression):
    """An export that gives the value, and the slopes by `x` and `y`."""
    return f""".fun .extern {name}(x y: {type}): [{type}, {type}, {type}] =
        .fun f(x y: {type}): {type} = return ({expression});
        .ret (r, back) = %autodiff.ad f $ (x, y); .ret (by_x, by_y) = back $ 1.0:{type}; return (r, by_x, by_y);"""


@pytest.fixture(scope="module", params=FORMATS)
def rules(request):
    """One function selects among all operations, which is much quicker to compile than one for each."""
    type, index = f"%math.{request.param}", f".Idx {len(OPERATIONS)}"
    text = derivative("rule", type, f"({', '.join(expression for expression, _ in OPERATIONS.values())})#i")
    return program(text.replace("rule(", f"rule(i: {index}, ")).jit(0).rule, np.finfo(FORMATS[request.param])


def points(info, count, rng):
    """The ends of the range, and numbers of every size, of moderate size, and close to 1."""
    least, most = info.minexp - info.nmant, info.maxexp - 1
    sizes = [info.smallest_subnormal, info.tiny, info.max, 0.5, 1, 2]
    for _ in range(count):
        sizes += [2 ** rng.uniform(least, most), 2 ** rng.uniform(-4, 10)]
        sizes += [1 + rng.choice([-1, 1]) * 2 ** -rng.uniform(0, info.nmant)]
    return [0.0, *[sign * float(info.dtype.type(size)) for size in sizes for sign in (1, -1)]]


def scale(name, x, slope):
    """What the error is relative to."""
    if name.startswith("er."):
        return abs(slope) * (1 + x * x / TOLERANCE)
    if name.startswith("gamma."):
        return abs(slope) + mp.log(2 + abs(x)) * (abs(mp.gamma(x)) if name == "gamma.t" else 1)
    return abs(slope)


@pytest.mark.parametrize("name", OPERATIONS)
def test_a_rule_agrees_with_mpmath(rules, name):
    (rule, info), rng, checked = rules, random.Random(name), 0
    eps, tiny, largest = float(info.eps), float(info.tiny), float(info.max)
    pairs = product(points(info, 40, rng), [1.0]) if name in UNARY else product(*[points(info, 3, rng) for _ in "xy"])
    for x, y in pairs:
        result, *found = rule(list(OPERATIONS).index(name), x, y)
        if name in USE_THE_RESULT and not tiny <= abs(result) <= largest:
            continue
        if name in NEED_NORMAL_OPERANDS and (0 < abs(x) < tiny or 0 < abs(y) < tiny):
            continue
        if name == "atan2" and mp.hypot(x, y) > largest:
            continue
        with mp.workprec(120):
            try:
                expected = OPERATIONS[name][1](mpf(x), mpf(y))
            except (ZeroDivisionError, ValueError):  # a pole
                continue
            for ours, slope in zip(found, expected, strict=True):
                if isinstance(slope, int | mpf) and abs(slope) < largest * (1 - TOLERANCE * eps):
                    assert abs(ours - slope) <= TOLERANCE * eps * max(scale(name, mpf(x), slope), tiny), (x, y)
                    checked += 1
    assert checked > 200


@pytest.mark.parametrize("type, x", [("%math.F32", -80.0), ("%math.F64", -700.0)])
def test_the_logarithm_of_a_tiny_quotient(type, x):
    one = f"1.0:{type}"
    spelled = f"%math.arith.div 0 ({one}, %math.arith.add 0 ({one}, %math.exp.exp 0 (%math.minus 0 x)))"
    text = derivative("whole", type, "%math.exp.log 0 (%math.slf 0 x)")
    module = program(text + derivative("spelled", type, f"%math.exp.log 0 ({spelled})"))
    for name in "whole", "spelled":
        assert module.call(name, x, 0.0) == pytest.approx((x, 1, 0))
