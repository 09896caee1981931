"""The deterministic automaton, by the subset construction of Rabin and Scott (1959).

A state that can no longer reach a match is kept: the bytes that it takes move the position at which the match fails.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from thorin.dialects.regex import byte_sets
from thorin.dialects.regex.byte_sets import ByteSet
from thorin.dialects.regex.limits import STATES, STEPS, Allowance
from thorin.dialects.regex.nfa import FAILED, MATCHED, Nfa


class State(NamedTuple):
    accepts: bool
    edges: dict[int, ByteSet]  # for each next state, the bytes that lead there; at any other byte the match stops


Dfa = list[State]  # it starts in the first

Subset = frozenset[int]


def determinize(nfa: Nfa) -> Dfa:
    return _Subsets(nfa).automaton()


class _Subsets:
    def __init__(self, nfa: Nfa) -> None:
        self.nfa = nfa
        self.found: list[Subset] = []
        self.numbers: dict[Subset, int] = {}
        self.states, self.steps = Allowance(STATES), Allowance(STEPS)

    def automaton(self) -> Dfa:
        self._number(self._closure([self.nfa.start]))
        return [State(MATCHED in subset, self._edges(subset)) for subset in self.found]  # which grows meanwhile

    def _number(self, subset: Subset) -> int:
        if subset not in self.numbers:
            self.states.spend()
            self.numbers[subset] = len(self.found)
            self.found.append(subset)
        return self.numbers[subset]

    def _edges(self, subset: Subset) -> dict[int, ByteSet]:
        moves: dict[ByteSet, list[int]] = defaultdict(list)
        for state in subset:
            for members, target in self.nfa.moves[state]:
                moves[members].append(target)
        edges: dict[int, ByteSet] = defaultdict(int)
        for alike in byte_sets.classes(moves):
            self.steps.spend(len(moves))
            if targets := [target for members, reached in moves.items() if members & alike for target in reached]:
                edges[self._number(self._closure(targets))] |= alike
        return dict(edges)

    def _closure(self, states: Iterable[int]) -> Subset:
        """What `states` reach without a byte. Only those that tell subsets apart are kept."""
        pending, reached = list(states), set[int]()
        for state in pending:
            if state not in reached:
                reached.add(state)
                pending += self.nfa.skips[state]
        self.steps.spend(len(pending))
        if FAILED in reached:
            return frozenset()
        return frozenset([state for state in reached if self.nfa.moves[state] or state == MATCHED])
