"""Text in columns."""

from collections.abc import Sequence

WIDEST = 40  # a longer cell pushes the rest of its own row aside, and not every row


def table(rows: Sequence[Sequence[str]]) -> str:
    widths = [min(max(map(len, column)), WIDEST) for column in zip(*rows, strict=True)]
    lines = ["  ".join([cell.ljust(width) for cell, width in zip(row, widths, strict=True)]) for row in rows]
    return "".join([f"{line.rstrip()}\n" for line in lines])
