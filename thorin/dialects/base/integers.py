"""Integers modulo a size: as Python ints for folding, and as LLVM values."""

from __future__ import annotations

from thorin.dialects.base.layout import width
from thorin.dialects.base.op import Undefined
from thorin.dialects.base.protocols import Builder
from thorin.ir.nodes import Def, Idx, idx_size

WORD = 1 << 64

Pair = tuple[int, int]


def modulus(size: int) -> int:
    return size or WORD


def bits(size: int) -> int:
    return (modulus(size) - 1).bit_length()


def signed(size: int, value: int) -> int:
    return value - (1 << bits(size)) if value << 1 >> bits(size) else value


def fits_signed(size: int, value: int) -> bool:
    return -(1 << bits(size)) <= 2 * value < 1 << bits(size)


def pattern(size: int, value: int) -> int:
    """A signed or bitwise result as an element of `.Idx size`."""
    value &= (1 << bits(size)) - 1
    if value >= modulus(size):
        raise Undefined(f"{value} does not fit `.Idx {size}`")
    return value


def resize(b: Builder, value: str, source: int, target: int, extend: str = "zext") -> str:
    if source == target:
        return value
    return b.instr(f"{extend if source < target else 'trunc'} i{source} {value} to i{target}")


class Ring:
    """Emits arithmetic on one integer type. If its size is a power of two, that is LLVM's own arithmetic."""

    def __init__(self, b: Builder, type: Def) -> None:
        self.b = b
        self.size = idx_size(type)
        self.width = width(type)
        self.type = f"i{self.width}"
        self.native = self.size == 1 << self.width
        # The size as an i64, in which 0 stands for 2**64.
        self.modulus = b.value(type.size) if isinstance(type, Idx) and not self.size else str((self.size or 0) % WORD)

    def op(self, name: str, x: str, y: str) -> str:
        return self.b.instr(f"{name} {self.type} {x}, {y}")

    def select(self, condition: str, yes: str, no: str) -> str:
        return self.b.instr(f"select i1 {condition}, {self.type} {yes}, {self.type} {no}")

    def signed(self, x: str) -> str:
        """`x` with its sign spread over the whole LLVM type."""
        if self.size:
            return x
        spare = self._spare_bits()
        return self.op("ashr", self.op("shl", x, spare), spare)

    def pattern(self, x: str) -> str:
        """The inverse of `signed`."""
        if self.size:
            return x if self.size > 1 else "0"
        mask = self.op("lshr", "-1", self._spare_bits())
        return self.op("and", x, self.select(self.op("icmp eq", self.modulus, "1"), "0", mask))

    def wrap(self, name: str, x: str, y: str) -> str:
        """`add`, `sub`, `mul` or `shl` for a size that LLVM's arithmetic does not have."""
        b = self.b
        if name == "sub":
            size = resize(b, self.modulus, 64, self.width)
            difference = self.op("sub", x, y)
            return self.select(self.op("icmp ult", x, y), self.op("add", difference, size), difference)
        wide = 64 if self.width <= 32 else 128
        exact = b.instr(f"{name} i{wide} {resize(b, x, self.width, wide)}, {resize(b, y, self.width, wide)}")
        last = resize(b, b.instr(f"sub i64 {self.modulus}, 1"), 64, wide)
        size = b.instr(f"add i{wide} {last}, 1")
        if name == "add":
            over, less = b.instr(f"icmp uge i{wide} {exact}, {size}"), b.instr(f"sub i{wide} {exact}, {size}")
            return resize(b, b.instr(f"select i1 {over}, i{wide} {less}, i{wide} {exact}"), wide, self.width)
        return resize(b, b.instr(f"urem i{wide} {exact}, {size}"), wide, self.width)

    def reduce(self, value: str, source: int, is_signed: bool) -> str:
        """An LLVM integer of `source` bits, modulo the size."""
        b, extend = self.b, "sext" if is_signed else "zext"
        if self.native:
            return resize(b, value, source, self.width, extend)
        value = magnitude = resize(b, value, source, 64, extend)
        if is_signed:
            magnitude = b.call("i64", "llvm.abs.i64", f"i64 {value}", "i1 false")
        whole = b.instr(f"icmp eq i64 {self.modulus}, 0")
        rest = b.instr(f"urem i64 {magnitude}, {b.instr(f'select i1 {whole}, i64 1, i64 {self.modulus}')}")
        if is_signed:
            flip = b.instr(f"and i1 {b.instr(f'icmp slt i64 {value}, 0')}, {b.instr(f'icmp ne i64 {rest}, 0')}")
            rest = b.instr(f"select i1 {flip}, i64 {b.instr(f'sub i64 {self.modulus}, {rest}')}, i64 {rest}")
        return resize(b, b.instr(f"select i1 {whole}, i64 {value}, i64 {rest}"), 64, self.width)

    def _spare_bits(self) -> str:
        last = self.op("or", self.op("sub", self.modulus, "1"), "1")
        return self.b.call("i64", "llvm.ctlz.i64", f"i64 {last}", "i1 false")
