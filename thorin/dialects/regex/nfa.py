"""The nondeterministic automaton, after Thompson, "Regular Expression Search Algorithm" (1968).

It is built from the end: each part is given the state that follows it. A departure from `ab` is `ab` with two changes.
Each state that expects a byte may also take any byte and leave, and the end of `ab` leads to `FAILED`.
"""

from __future__ import annotations

from thorin.dialects.regex.byte_sets import ANY, ByteSet
from thorin.dialects.regex.expression import Choice, Class, Departure, Expression, Repetition, Sequence
from thorin.dialects.regex.limits import OPERANDS, Allowance

MATCHED = 0
FAILED = 1  # the whole match ends here, whatever other states it is in
_STAY = 2  # leads nowhere: the way out where there is no departure to leave


class Nfa:
    """States are numbers. One either has `moves`, which take a byte, or `skips`, which take none."""

    def __init__(self, expression: Expression) -> None:
        self.moves: list[list[tuple[ByteSet, int]]] = [[], [], []]
        self.skips: list[list[int]] = [[], [], []]
        self._entries: dict[tuple[Expression, int, int], int] = {}
        self._operands = Allowance(OPERANDS)
        self.start = self._entry(expression, MATCHED, _STAY)

    def _entry(self, expression: Expression, then: int, way_out: int) -> int:
        """The state that reads `expression` and goes on in `then`. `way_out` ends the departures around it."""
        self._operands.spend()
        key = expression, then, way_out
        if key not in self._entries:
            self._entries[key] = self._build(expression, then, way_out)
        return self._entries[key]

    def _build(self, expression: Expression, then: int, way_out: int) -> int:
        match expression:
            case Class(members):
                return self._state([(members, then)] if way_out == _STAY else [(members, then), (ANY, way_out)], [])
            case Sequence(parts):
                for part in reversed(parts):
                    then = self._entry(part, then, way_out)
                return then
            case Choice(parts):
                return self._state([], [self._entry(part, then, way_out) for part in parts])
            case Repetition(body):
                again = self._state([], [then])
                first = self._entry(body, again, way_out)
                self.skips[again].append(first)
                return first
            case Departure(body):
                return self._entry(body, FAILED, self._state([], [then, way_out]))

    def _state(self, moves: list[tuple[ByteSet, int]], skips: list[int]) -> int:
        self.moves.append(moves)
        self.skips.append(skips)
        return len(self.moves) - 1
