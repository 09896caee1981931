"""`%math`: floats. Only literals fold, in every mode, so strict IEEE 754 is never at risk."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from functools import cache, cached_property, partial
from typing import Any

from thorin.dialects.base import Builder, Layout, Op, Partials, TypeOp, Undefined, built_in, to_python
from thorin.dialects.base.integers import Ring, fits_signed, modulus, pattern, signed
from thorin.dialects.base.number import EXTREMUM, conversion
from thorin.dialects.math.formats import NATIVE, Format
from thorin.ir.nodes import App, Def, Lit, Tuple, is_op
from thorin.ir.world import World

dialect = built_in("math", __file__)

Pe = tuple[int, int]
Pair = tuple[float, float]
_FLAGS = "nnan ninf nsz arcp contract afn reassoc".split()


def is_float(type: Def) -> bool:
    return is_op(type, "%math.F")


def _pe(type: Def) -> Any:
    """The argument of a `%math.F` type; None unless it is a constant."""
    return to_python(type.ops[1])


def format_of(type: Def) -> Format | None:
    """The format of a `%math.F` type, if it is a constant that we can compute with."""
    pe = _pe(type)
    return Format(*pe) if pe and Format(*pe).supported else None


def _format(pe: Pe) -> Format:
    if not isinstance(pe, tuple) or not Format(*pe).supported:
        raise Undefined("an unsupported float format")
    return Format(*pe)


def _flags(call: App) -> str:
    mode = call.leading
    return "".join(f" {flag}" for bit, flag in enumerate(_FLAGS) if isinstance(mode, Lit) and mode.value >> bit & 1)


@dialect.op("F")
class Float(TypeOp):
    def layout(self, type: Def) -> Layout | None:
        format = format_of(type)
        return Layout(format.width // 8, format.width // 8) if format and format in NATIVE else None

    def llvm_type(self, type: Def) -> str:
        return NATIVE[_pe(type)][1]

    def llvm_literal(self, type: Def, bits: int) -> str:
        value = self.decode(type, bits)
        if value != value:
            return f"bitcast (i{_format(_pe(type)).width} {bits} to {self.llvm_type(type)})"
        return (
            f"{value:.1f}"
            if abs(value) < 1e9 and value == int(value)
            else f"0x{struct.pack('>d', value).hex().upper()}"
        )

    def decode(self, type: Def, bits: int) -> Any:
        format = format_of(type)
        return format.decode(bits) if format else None

    def encode(self, type: Def, value: Any) -> int | None:
        format = format_of(type)
        return format.encode(value) if format else None

    def read_literal(self, type: App, magnitude: Fraction, negative: bool) -> int | None:
        format = format_of(type)
        return format.nearest(magnitude, negative) if format else None

    def show_literal(self, type: App, bits: int) -> str | None:
        format = format_of(type)
        return format.decimal(bits) if format else None

    def check_bits(self, type: App, bits: int) -> str | None:
        format = format_of(type)
        if format and bits >> format.width:
            raise ValueError
        if format and 0 < bits < 1 << format.mantissa:
            return (
                f"`{bits}` is a bit pattern here, the denormal {format.decimal(bits)}; write `{bits}.0` for the number"
            )
        return None


@dialect.op("format")
class FormatOfWidth(Op):
    def evaluate(self, width: int) -> Pe:
        for pe in NATIVE:
            if Format(*pe).width == width:
                return pe
        raise Undefined(f"no float is {width} bits wide")


@cache
def _libm(name: str, arity: int, single: bool) -> Callable[..., float]:
    """The host's own function, so that folding and the interpreter agree with compiled code to the last bit."""
    import ctypes

    type = ctypes.c_float if single else ctypes.c_double
    function: Callable[..., float] = ctypes.CFUNCTYPE(type, *[type] * arity)((name + "f" * single, ctypes.CDLL(None)))
    return function


def _divide(x: float, y: float) -> float:
    return x / y if y else math.copysign(math.inf, y) * x


class _Function(Op):
    def __init__(self, sub: str, function: str) -> None:
        super().__init__(sub)
        self.function = function

    @cached_property
    def partials(self) -> Partials | None:  # type: ignore[override]
        from thorin.dialects.math.partials import PARTIALS  # few programs need these

        return PARTIALS[self.function]


@dialect.op("arith")
class Arithmetic(_Function):
    def __init__(self, sub: str) -> None:
        super().__init__(sub, function=sub)
        self.commutative = sub in ("add", "mul")
        self.compute = _divide if sub == "div" else getattr(operator, sub, None)

    def evaluate(self, pe: Pe, mode: int, operands: Pair) -> float:
        return _format(pe).round((self.compute or _libm("fmod", 2, False))(*operands))

    def is_polynomial(self, call: App) -> bool:
        if self.sub == "div" and isinstance(call.arg, Tuple):
            _dividend, divisor = call.arg.ops
            return not divisor.marks
        return self.sub in ("add", "sub", "mul")

    def emit(self, b: Builder, call: App) -> str:
        x, y = b.values(call.arg)
        return b.instr(f"f{self.sub}{_flags(call)} {b.type(call.type)} {x}, {y}")


@dialect.op("logistic")
class Logistic(_Function):
    """As a sum and a quotient, it would hand `e` a tangent that underflows long before the slope does."""

    def __init__(self, sub: str) -> None:
        super().__init__(sub, function="logistic")

    def evaluate(self, pe: Pe, mode: int, operands: Pair) -> float:
        format, (_, e) = _format(pe), operands
        return format.round(_divide(1.0, format.round(1.0 + e)))

    def emit(self, b: Builder, call: App) -> str:
        one, (_, e) = f"{b.type(call.type)} 1.0", b.values(call.arg)
        total = b.instr(f"fadd{_flags(call)} {one}, {e}")
        return b.instr(f"fdiv{_flags(call)} {one}, {total}")


@dialect.op("extrema")
class Extrema(Op):
    partials = EXTREMUM

    def evaluate(self, pe: Pe, mode: int, operands: Pair) -> float:
        numbers = [value for value in operands if value == value]
        if len(numbers) < (2 if self.sub[0] == "I" else 1):
            return math.nan
        return (min if self.sub[1] == "m" else max)(numbers, key=lambda value: (value, math.copysign(1, value)))

    def emit(self, b: Builder, call: App) -> str:
        name = ("min" if self.sub[1] == "m" else "max") + ("imum" if self.sub[0] == "I" else "num")
        return _call_library(b, call, name, b.values(call.arg))


@dialect.op("cmp")
class Compare(Op):
    cheap = True
    partials = ()

    def evaluate(self, pe: Pe, mode: int, operands: Pair) -> int:
        x, y = operands
        return int(("E" if x == y else "G" if x > y else "L" if x < y else "U") in self.sub)

    def emit(self, b: Builder, call: App) -> str:
        ordered = "".join(letter for letter in self.sub[1:] if letter.isupper())
        if ordered in ("", "GLE"):
            predicate = {"ugle": "false", "Ugle": "uno", "uGLE": "ord", "UGLE": "true"}[self.sub]
        else:
            relation = {"E": "eq", "L": "lt", "LE": "le", "G": "gt", "GE": "ge", "GL": "ne"}[ordered]
            predicate = ("u" if "U" in self.sub else "o") + relation
        x, y = b.values(call.arg)
        return b.instr(f"fcmp{_flags(call)} {predicate} {b.type(call.arg.type.ops[1])} {x}, {y}")


_INTRINSICS = frozenset(
    "sin cos exp exp2 log log2 log10 sqrt pow fma fabs floor ceil round trunc minnum maxnum minimum maximum".split()
)


def _call_library(b: Builder, call: App, name: str, operands: list[str]) -> str:
    type = b.type(call.type)
    wide = "double" if type == "double" else "float"  # libm has no functions on halves
    args = [f"{wide} {x if type == wide else b.instr(f'fpext half {x} to float')}" for x in operands]
    if name in _INTRINSICS:
        symbol = f"llvm.{name}.{'f64' if wide == 'double' else 'f32'}"
    else:
        symbol = name + "f" * (wide == "float")
    result = b.call(wide, symbol, *args, attributes=_flags(call))
    return result if type == wide else b.instr(f"fptrunc float {result} to half")


class Library(_Function):
    """A function of libm."""

    def __init__(self, sub: str, function: str) -> None:
        super().__init__(sub, function)
        self.is_costly = function not in ("sqrt", "fabs", "fma", "floor", "ceil", "trunc")

    def evaluate(self, pe: Pe, mode: int, x: float | tuple[float, ...]) -> float:
        name, operands = self.function, list(x) if isinstance(x, tuple) else [x]
        if name == "fabs":  # it keeps all other bits, but the way to a C float would make a NaN quiet
            return abs(operands[0])
        if name == "exp10":  # not every libm has it
            name, operands = "pow", [10.0, *operands]
        return _format(pe).round(_libm(name, len(operands), pe in ((10, 5), (23, 8)))(*operands))

    def emit(self, b: Builder, call: App) -> str:
        if self.function == "exp10":
            return _call_library(b, call, "pow", ["10.0", b.value(call.arg)])
        return _call_library(b, call, self.function, b.values(call.arg))


_LIBRARY = {
    "tri.ahff": "sin", "tri.ahfF": "cos", "tri.ahFf": "tan", "tri.aHff": "sinh", "tri.aHfF": "cosh", "tri.aHFf": "tanh",
    "tri.Ahff": "asin", "tri.AhfF": "acos", "tri.AhFf": "atan",
    "tri.AHff": "asinh", "tri.AHfF": "acosh", "tri.AHFf": "atanh",
    "exp.lbb": "exp", "exp.lbB": "exp2", "exp.lBb": "exp10", "exp.Lbb": "log", "exp.LbB": "log2", "exp.LBb": "log10",
    "rt.sq": "sqrt", "rt.cb": "cbrt", "er.f": "erf", "er.fc": "erfc", "gamma.t": "tgamma", "gamma.l": "lgamma",
    "round.f": "floor", "round.c": "ceil", "round.r": "round", "round.t": "trunc", "abs": "fabs", "pow": "pow",
    "log1p": "log1p", "expm1": "expm1", "atan2": "atan2", "hypot": "hypot", "fma": "fma",
}  # fmt: skip
for _name, _function in _LIBRARY.items():
    dialect.op(_name)(partial(Library, function=_function))


@dialect.op("conv.s2f", "conv.u2f")
class FromInteger(Op):
    partials = ()

    def evaluate(self, size: int, pe: Pe, x: int) -> float:
        value, format = signed(size, x) if self.sub == "s2f" else x, _format(pe)
        if abs(value) < 1 << 53:
            return format.round(float(value))
        return format.decode(format.nearest(Fraction(abs(value)), value < 0))  # rounding twice could be off

    def emit(self, b: Builder, call: App) -> str:
        ring, x = Ring(b, call.arg.type), b.value(call.arg)
        x = ring.signed(x) if self.sub == "s2f" else x
        return b.instr(f"{self.sub[0]}itofp {ring.type} {x} to {b.type(call.type)}")


@dialect.op("conv.f2s", "conv.f2u")
class ToInteger(Op):
    partials = ()

    def evaluate(self, pe: Pe, size: int, x: float) -> int:
        if not math.isfinite(x) or not (
            fits_signed(size, int(x)) if self.sub == "f2s" else 0 <= int(x) < modulus(size)
        ):
            raise Undefined(f"{x} does not fit the integer type")
        return pattern(size, int(x))

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, call.type)
        return ring.pattern(b.instr(f"fpto{self.sub[2]}i {b.typed(call.arg)} to {ring.type}"))


@dialect.op("conv.f2f")
class ToFloat(Op):
    partials = conversion("%math.conv.f2f")

    def evaluate(self, source: Pe, target: Pe, x: float) -> float:
        return _format(target).round(x)

    def simplify(self, world: World, call: App) -> Def | None:
        return call.arg if call.arg.type is call.type else None

    def emit(self, b: Builder, call: App) -> str:
        x, target = b.typed(call.arg), b.type(call.type)
        widens = _pe(call.arg.type) < _pe(call.type)
        return b.instr(f"{'fpext' if widens else 'fptrunc'} {x} to {target}")
