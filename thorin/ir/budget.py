"""How much a compilation may copy. Sizes count the operands of nodes."""

from __future__ import annotations

from attrs import define

BASE = 10_000  # about as much as 300 lines of source have
GROWTH = 2  # times the size of the program


@define
class Budget:
    granted: int = 0
    spent: int = 0

    def cover(self, size: int) -> None:
        """Keep in proportion to a program that has this size now. Derivatives add to the budget; copies do not."""
        self.granted = max(self.granted, BASE + GROWTH * (size - self.spent))

    def buy(self, size: int) -> bool:
        """Pay for a copy, if enough is left."""
        if self.spent + size > self.granted:
            return False
        self.spent += size
        return True
