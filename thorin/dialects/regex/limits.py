"""The limits on one expression. Each is reached within about a second."""

from __future__ import annotations

from typing import NamedTuple


class Limit(NamedTuple):
    amount: int
    excess: str


OPERANDS = Limit(50_000, "written out, it passes the limit of {:,} operands")
STATES = Limit(10_000, "its automaton passes the limit of {:,} states")
STEPS = Limit(2_000_000, "building its automaton passes the limit of {:,} steps")


class TooLarge(Exception):
    """Says which limit is passed."""


class Allowance:
    def __init__(self, limit: Limit) -> None:
        self._limit, self._left = limit, limit.amount

    def require(self, amount: int) -> None:
        if amount > self._left:
            raise TooLarge(self._limit.excess.format(self._limit.amount))

    def spend(self, amount: int = 1) -> None:
        self.require(amount)
        self._left -= amount
