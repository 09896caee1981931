"""Where each target puts a struct that is passed or returned by value.

After section 3.2.3 of the System V AMD64 psABI, and section 6.8 of the AAPCS64. Apple's variant of the latter differs
only in how it packs the stack, which LLVM takes from the triple.
"""

from __future__ import annotations

from typing import NamedTuple, Protocol

FLOATS = ("half", "float", "double")
LARGEST = 32  # no larger struct travels in registers


class Shape(NamedTuple):
    """All that a convention asks about a struct."""

    size: int
    scalars: list[tuple[int, str]]  # the offset and the LLVM type of each; none if the size is above `LARGEST`

    @property
    def words(self) -> int:
        return -(-self.size // 8)


class Pieces(NamedTuple):
    """The struct's bytes, read as these LLVM types, one from each 8-byte offset."""

    types: list[str]


class Address(NamedTuple):
    """A pointer to a copy of the struct."""

    attributes: str = ""


class Convention(Protocol):
    """Places one call's result, and then its parameters from left to right."""

    def result(self, shape: Shape) -> Pieces | Address: ...

    def struct(self, shape: Shape) -> Pieces | Address: ...

    def scalar(self, type: str) -> None: ...


class SystemV:
    """A struct of up to two words takes one register for each, but only if all of it fits."""

    def __init__(self) -> None:
        self.integers, self.floats = 6, 8  # the registers that are left

    def result(self, shape: Shape) -> Pieces | Address:
        if shape.words <= 2:
            return Pieces(_eightbytes(shape))
        self.integers -= 1
        return _hidden_pointer(shape)

    def struct(self, shape: Shape) -> Pieces | Address:
        if shape.words <= 2:
            types = _eightbytes(shape)
            if types.count("i64") <= self.integers and types.count("double") <= self.floats:
                for type in types:
                    self.scalar(type)
                return Pieces(types)
        return Address(f"byval([{shape.words} x i64]) align 8")

    def scalar(self, type: str) -> None:
        if type in FLOATS:
            self.floats = max(self.floats - 1, 0)
        else:
            self.integers = max(self.integers - 1, 0)


class AArch64:
    """Nothing is counted here: LLVM puts an array either all in registers or all on the stack, as the rules ask."""

    def result(self, shape: Shape) -> Pieces | Address:
        place = self.struct(shape)
        return _hidden_pointer(shape) if isinstance(place, Address) else place

    def struct(self, shape: Shape) -> Pieces | Address:
        types = [type for _, type in shape.scalars]
        if 1 <= len(types) <= 4 and len(set(types)) == 1 and types[0] in FLOATS:
            return Pieces([f"[{len(types)} x {types[0]}]"])
        if shape.words <= 2:
            return Pieces(["i64" if shape.words == 1 else "[2 x i64]"])
        return Address()

    def scalar(self, type: str) -> None:
        pass


CONVENTIONS: dict[str, type[Convention]] = {"x86_64": SystemV, "aarch64": AArch64}


def _eightbytes(shape: Shape) -> list[str]:
    """A word goes in a vector register if it holds nothing but floats."""
    integers = {offset // 8 for offset, type in shape.scalars if type not in FLOATS}
    return ["i64" if word in integers else "double" for word in range(shape.words)]


def _hidden_pointer(shape: Shape) -> Address:
    return Address(f"sret([{shape.size} x i8])")
