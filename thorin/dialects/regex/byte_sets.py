"""Sets of bytes. Each is an `int` whose bit `b` says that it has the byte `b`. None has NUL, which ends the text."""

from __future__ import annotations

from collections.abc import Iterable

ByteSet = int

ANY: ByteSet = (1 << 256) - 2


def between(low: int, high: int) -> ByteSet:
    return ((2 << high) - (1 << low)) & ANY


def of(members: bytes) -> ByteSet:
    return sum(1 << byte for byte in set(members)) & ANY


def bounds(members: ByteSet) -> tuple[int, int]:
    """The least and the greatest member."""
    return (members & -members).bit_length() - 1, members.bit_length() - 1


def classes(sets: Iterable[ByteSet]) -> list[ByteSet]:
    """The coarsest partition of all bytes in which each of `sets` is a union of parts."""
    parts = [ANY]
    for cut in sets:
        parts = [piece for part in parts for piece in (part & cut, part & ~cut) if piece]
    return parts
