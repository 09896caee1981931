"""The derivatives of arithmetic and of libm. They are loaded only for a gradient.

No rule may cancel, overflow or underflow on its way to a slope that is an ordinary number. Where a rule chooses between
two formulas, each is right near the border too, so that the rule can be differentiated in turn.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from thorin.dialects.base import Partials
from thorin.dialects.base.number import ABS, RING, Number


def _sqrt(x: Number) -> Number:
    return x.apply("%math.rt.sq")


def _bell(x: Number) -> Number:
    return (-(x * x)).apply("%math.exp.exp") * (2 / math.sqrt(math.pi))


def _flattening(x: Number) -> Number:
    """The slope of `tanh`. In `1 - r²` no digit is left once `r` rounds to 1."""
    decay = (x * x.choose(x.test("l", 0), 2, -2)).apply("%math.exp.exp")
    return 4 * decay / ((decay + 1) * (decay + 1))


def _steepness(e: Number) -> Number:
    """The slope of the logistic function, from `exp (-x)` alone. `r * e` is `1 - r`, but with all its digits."""
    r = 1 / (e + 1)
    return r * r.times(e)


def _through_atan(s: Number, x: Number, r: Number) -> Number:
    """`s / (1 + x²)`, with both sides divided by a large `x`."""
    scale = x.choose(x.apply("%math.abs").test("g", 1), 1 / x, 1)
    return s.times(scale).times(1 / (scale + x * (x * scale)))


def _lower_power(x: Number, y: Number, r: Number) -> Number:
    """`x` to the power `y - 1`. That difference may be rounded if `y` is small or huge, but `r / x` fails at 0."""
    power, quotient = x.apply("%math.pow", y - 1), r / x
    quotient = x.choose(quotient.test("u", quotient), power, quotient)
    return x.choose(y.test("l", 0.5), quotient, x.choose(y.test("g", 1024), quotient, power))


def _turn(x: Number, y: Number) -> Number:
    """`x / (x² + y²)`, without squares that could overflow."""
    radius = x.apply("%math.hypot", y)
    return x / radius / radius


def _share(x: Number, radius: Number) -> Number:
    """At the origin the slope is taken for 0, as that of `abs` is."""
    return x.choose(radius.test("e", 0), 0, x / radius)


def _digamma(x: Number) -> Number:
    """Reflect into x ≥ 1/2, step up by 8, and sum the asymptotic series. Without a loop, it has a derivative itself."""
    reflects = x.test("l", 0.5)
    z = x.choose(reflects, 1 - x, x)
    far = z + 8
    series = (1 / 12) / (far * far)
    for bernoulli in (-691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + bernoulli) / (far * far)
    total = far.apply("%math.exp.log") - 0.5 / far - series
    for step in range(8):
        total -= 1 / (z + step)
    angle = (x - x.apply("%math.round.r")) * math.pi  # reduced while that is exact
    return x.choose(reflects, total - math.pi / angle.apply("%math.tri.tan"), total)


_SLOPES: dict[str, Callable[[Number, Number], Number]] = {
    "sin": lambda x, r: x.apply("%math.tri.cos"),
    "cos": lambda x, r: -x.apply("%math.tri.sin"),
    "tan": lambda x, r: r * r + 1,
    "sinh": lambda x, r: x.apply("%math.tri.cosh"),
    "cosh": lambda x, r: x.apply("%math.tri.sinh"),
    "tanh": lambda x, r: _flattening(x),
    "asin": lambda x, r: 1 / _sqrt((1 - x) * (x + 1)),
    "acos": lambda x, r: -1 / _sqrt((1 - x) * (x + 1)),
    "asinh": lambda x, r: 1 / x.apply("%math.hypot", 1),
    "acosh": lambda x, r: 1 / _sqrt(x - 1) / _sqrt(x + 1),
    "atanh": lambda x, r: 1 / ((1 - x) * (x + 1)),
    "exp": lambda x, r: r,
    "exp2": lambda x, r: r * math.log(2),
    "exp10": lambda x, r: r * math.log(10),
    "log": lambda x, r: 1 / x,
    "log1p": lambda x, r: 1 / (x + 1),
    "expm1": lambda x, r: x.apply("%math.exp.exp"),
    "log2": lambda x, r: (1 / math.log(2)) / x,
    "log10": lambda x, r: (1 / math.log(10)) / x,
    "sqrt": lambda x, r: 0.5 / r,
    "cbrt": lambda x, r: (1 / 3) / (r * r),
    "erf": lambda x, r: _bell(x),
    "erfc": lambda x, r: -_bell(x),
    "tgamma": lambda x, r: r * _digamma(x),
    "lgamma": lambda x, r: _digamma(x),
}


def _chain(slope: Callable[[Number, Number], Number]) -> Partials:
    return (lambda s, x, r: s.times(slope(x, r)),)


PARTIALS: dict[str, Partials] = {
    **RING,
    # `s` comes first: after a logarithm it is `1 / r`, and `r / y` alone may underflow.
    "div": (lambda s, x, y, r: s.times(1 / y), lambda s, x, y, r: -s.times(1 / y).times(r)),
    "rem": (lambda s, x, y, r: s, lambda s, x, y, r: s.times(((r - x) / y).apply("%math.round.r"))),
    "pow": (
        lambda s, x, y, r: s.times(y.times(_lower_power(x, y, r))),
        lambda s, x, y, r: s.times(r.times(x.apply("%math.exp.log"))),
    ),
    "logistic": (lambda s, x, e, r: s.times(_steepness(e)), None),
    "atan": (_through_atan,),
    "atan2": (lambda s, x, y, r: s.times(_turn(y, x)), lambda s, x, y, r: -s.times(_turn(x, y))),
    "hypot": (lambda s, x, y, r: s.times(_share(x, r)), lambda s, x, y, r: s.times(_share(y, r))),
    "fma": (lambda s, x, y, z, r: s.times(y), lambda s, x, y, z, r: s.times(x), lambda s, x, y, z, r: s),
    "fabs": ABS,
    **dict.fromkeys(["floor", "ceil", "round", "trunc"], ()),
    **{function: _chain(slope) for function, slope in _SLOPES.items()},
}
