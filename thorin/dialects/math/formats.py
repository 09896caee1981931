"""Binary floating-point formats: rounding, bit patterns and decimals."""

from __future__ import annotations

import math
import struct
from fractions import Fraction
from typing import NamedTuple

# For each format that hardware has: its `struct` code and its LLVM type.
NATIVE = {(10, 5): ("<e", "half"), (23, 8): ("<f", "float"), (52, 11): ("<d", "double")}


class Format(NamedTuple):
    """Values are Python floats, which hold every format up to a double exactly, the payload of a NaN too."""

    mantissa: int
    exponent: int

    @property
    def supported(self) -> bool:
        return 1 <= self.mantissa <= 52 and 2 <= self.exponent <= 11

    @property
    def width(self) -> int:
        return 1 + self.exponent + self.mantissa

    @property
    def _infinity(self) -> int:
        return (1 << self.exponent) - 1 << self.mantissa

    @property
    def _least_exponent(self) -> int:
        """That of the last mantissa bit of a denormal."""
        return 2 - (1 << self.exponent - 1) - self.mantissa

    def nearest(self, magnitude: Fraction, negative: bool) -> int:
        """The bit pattern nearest to a number, ties to even."""
        top = magnitude.numerator.bit_length() - magnitude.denominator.bit_length()
        top -= magnitude < Fraction(2) ** top
        scale = max(top - self.mantissa, self._least_exponent) if magnitude else self._least_exponent
        # A significand that has its hidden bit, or rounds up to the next one, carries into the exponent.
        bits = (scale - self._least_exponent << self.mantissa) + round(magnitude / Fraction(2) ** scale)
        return negative << self.width - 1 | min(bits, self._infinity)

    def encode(self, value: float) -> int:
        if self in NATIVE and abs(value) < 65504:  # a short cut, where no format overflows
            return int.from_bytes(struct.pack(NATIVE[self][0], value), "little")
        negative = math.copysign(1, value) < 0
        if math.isfinite(value):
            return self.nearest(abs(Fraction(value)), negative)
        payload = int.from_bytes(struct.pack("<d", value), "little") % (1 << 52) >> 52 - self.mantissa
        return negative << self.width - 1 | self._infinity | (payload or math.isnan(value) << self.mantissa - 1)

    def decode(self, bits: int) -> float:
        negative, magnitude = divmod(bits, 1 << self.width - 1)
        exponent, fraction = divmod(magnitude, 1 << self.mantissa)
        if magnitude >= self._infinity:
            value: float = struct.unpack("<d", struct.pack("<Q", 0x7FF << 52 | fraction << 52 - self.mantissa))[0]
        else:
            value = math.ldexp(
                fraction + (bool(exponent) << self.mantissa), max(exponent - 1, 0) + self._least_exponent
            )
        return -value if negative else value

    def round(self, value: float) -> float:
        return value if self == (52, 11) else self.decode(self.encode(value))

    def decimal(self, bits: int) -> str | None:
        """The shortest decimal that reads back as `bits`."""
        value = self.decode(bits)
        if not math.isfinite(value):
            return None
        for digits in range(17):
            text = repr(float(f"{value:.{digits}e}"))
            if "inf" not in text and self.nearest(abs(Fraction(text)), text.startswith("-")) == bits:
                return text
        return repr(value)
