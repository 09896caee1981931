"""The minimal automaton, after Hopcroft, "An n log n Algorithm for Minimizing States in a Finite Automaton" (1971).

Two states are one if every text stops both at the same byte, with the same verdict. Blocks of states are split until
all in a block enter each other block by the same set of bytes.
"""

from __future__ import annotations

from collections import defaultdict

from thorin.dialects.regex.byte_sets import ByteSet
from thorin.dialects.regex.dfa import Dfa, State


def minimize(dfa: Dfa) -> Dfa:
    block_of = _Partition(dfa).refine()
    samples: dict[int, State] = {}  # one state of each block, the start first
    for state, block in zip(dfa, block_of, strict=True):
        samples.setdefault(block, state)
    numbers = {block: number for number, block in enumerate(samples)}

    def merged(state: State) -> State:
        edges: dict[int, ByteSet] = defaultdict(int)
        for target, members in state.edges.items():
            edges[numbers[block_of[target]]] |= members
        return State(state.accepts, dict(edges))

    return [merged(state) for state in samples.values()]


class _Partition:
    def __init__(self, dfa: Dfa) -> None:
        self.block_of = [int(state.accepts) for state in dfa]
        self.blocks = [set[int](), set[int]()]
        self.incoming: list[list[tuple[int, ByteSet]]] = [[] for _ in dfa]
        for number, state in enumerate(dfa):
            self.blocks[state.accepts].add(number)
            for target, members in state.edges.items():
                self.incoming[target].append((number, members))
        self.pending = [0, 1]  # both, since a byte may also lead nowhere

    def refine(self) -> list[int]:
        """The block of each state."""
        while self.pending:
            entering: dict[int, ByteSet] = defaultdict(int)
            for target in self.blocks[self.pending.pop()]:
                for source, members in self.incoming[target]:
                    entering[source] |= members
            groups: dict[tuple[int, ByteSet], set[int]] = defaultdict(set)
            for source, members in entering.items():
                groups[self.block_of[source], members].add(source)
            for group in groups.values():
                self._split_off(group)
        return self.block_of

    def _split_off(self, group: set[int]) -> None:
        """The smaller half becomes the new block, and only it has to split others: hence the logarithm."""
        block = self.block_of[min(group)]
        rest = self.blocks[block]
        if len(group) == len(rest):
            return
        rest -= group
        smaller, self.blocks[block] = sorted([group, rest], key=len)
        for state in smaller:
            self.block_of[state] = len(self.blocks)
        self.pending.append(len(self.blocks))
        self.blocks.append(smaller)
