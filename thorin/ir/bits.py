"""The bit pattern of a literal, from the number that a caller gives."""

from __future__ import annotations

import operator
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Protocol, runtime_checkable

from thorin.ir.nodes import App, Binder, Def, Idx, Sort, idx_size, is_type
from thorin.ir.source import Note

if TYPE_CHECKING:
    from thorin.ir.world import World

WORD = 1 << 64


@runtime_checkable
class FloatBits(Protocol):
    """The meaning of a float type."""

    def encode(self, type: Def, value: Any) -> int | None: ...

    def check_bits(self, type: App, bits: int) -> str | None:
        """A warning about an integer literal of this type. Raises `ValueError` if it does not fit."""


def bits_of(world: World, type: Def, number: float, warns: bool) -> int:
    """An integer is a bit pattern, and a negative one is in two's complement. A float is rounded to its type."""
    if not (is_type(type) or type is world.univ) or isinstance(type, Binder | Sort):
        raise world.error(f"`{world.show(type)}` has no literals")
    if not isinstance(number, Real):
        raise TypeError(f"expected a number, found {number!r}")
    meaning = type.axiom.meaning if isinstance(type, App) and type.axiom else None
    floats = meaning if hasattr(meaning, "check_bits") and isinstance(meaning, FloatBits) else None
    if not isinstance(number, Integral):
        bits = floats.encode(type, float(number)) if floats else None
        if bits is None:
            raise world.error(f"`{world.show(type)}` has no float literals")
        return bits
    value, size = operator.index(number), (idx_size(type) or 1) if isinstance(type, Idx) else WORD
    if not (-(size // 2) if isinstance(type, Idx) else 0) <= value < size:
        raise world.error(f"the literal {value} does not fit `{world.show(type)}`")
    if floats and isinstance(type, App):
        try:
            warning = floats.check_bits(type, value)
        except ValueError:
            raise world.error(f"the bit pattern {value} does not fit `{world.show(type)}`") from None
        if warning and warns:
            world.reading.warnings.append(Note(warning, world.position))
    return value % size
