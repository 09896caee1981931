"""The derivatives of arithmetic and of libm. They are loaded only for a gradient."""

from __future__ import annotations

import math
from collections.abc import Callable

from thorin.dialects.base import Partials
from thorin.dialects.base.number import ABS, RING, Number


def _sqrt(x: Number) -> Number:
    return x.apply("%math.rt.sq")


def _bell(x: Number) -> Number:
    return (-(x * x)).apply("%math.exp.exp") * (2 / math.sqrt(math.pi))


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
    series = 1 / (far * far) * (-691 / 32760)
    for bernoulli in (1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + bernoulli) / (far * far)
    total = far.apply("%math.exp.log") - 0.5 / far - series
    for step in range(8):
        total -= 1 / (z + step)
    return x.choose(reflects, total - math.pi / (x * math.pi).apply("%math.tri.tan"), total)


_SLOPES: dict[str, Callable[[Number, Number], Number]] = {
    "sin": lambda x, r: x.apply("%math.tri.cos"),
    "cos": lambda x, r: -x.apply("%math.tri.sin"),
    "tan": lambda x, r: r * r + 1,
    "sinh": lambda x, r: x.apply("%math.tri.cosh"),
    "cosh": lambda x, r: x.apply("%math.tri.sinh"),
    "tanh": lambda x, r: 1 - r * r,
    "asin": lambda x, r: 1 / _sqrt((1 - x) * (x + 1)),
    "acos": lambda x, r: -1 / _sqrt((1 - x) * (x + 1)),
    "atan": lambda x, r: 1 / (x * x + 1),
    "asinh": lambda x, r: 1 / x.apply("%math.hypot", 1),
    "acosh": lambda x, r: 1 / _sqrt((x - 1) * (x + 1)),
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
    "div": (lambda s, x, y, r: s.times(1 / y), lambda s, x, y, r: -s.times(1 / y).times(r)),
    "rem": (lambda s, x, y, r: s, lambda s, x, y, r: s.times(((r - x) / y).apply("%math.round.r"))),
    "pow": (
        lambda s, x, y, r: s.times(y.times(x.apply("%math.pow", y - 1))),
        lambda s, x, y, r: s.times(r.times(x.apply("%math.exp.log"))),
    ),
    "atan2": (lambda s, x, y, r: s.times(_turn(y, x)), lambda s, x, y, r: -s.times(_turn(x, y))),
    "hypot": (lambda s, x, y, r: s.times(_share(x, r)), lambda s, x, y, r: s.times(_share(y, r))),
    "fma": (lambda s, x, y, z, r: s.times(y), lambda s, x, y, z, r: s.times(x), lambda s, x, y, z, r: s),
    "fabs": ABS,
    **dict.fromkeys(["floor", "ceil", "round", "trunc"], ()),
    **{function: _chain(slope) for function, slope in _SLOPES.items()},
}
