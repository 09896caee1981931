"""Which variables are still needed at the start and at the end of each block."""

from __future__ import annotations

from collections import Counter

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import operands_of
from thorin.analysis.variables import Variables
from thorin.ir.nodes import Def, Lam
from thorin.ir.walk import reachable


class Liveness:
    def __init__(self, calls: CallGraph, variables: Variables) -> None:
        self.flow = flow = calls.flow
        self.uses: dict[Lam, Counter[Def]] = {}  # how often each block uses each variable
        self.on_entry: dict[Lam, set[Def]] = {block: set() for block in flow.bodies}
        for block, body in flow.bodies.items():
            values = [operand for effect in body.effects for operand in operands_of(flow.world, effect)]
            self.uses[block] = Counter([v for x in [*values, *calls.arguments(block)] for v in variables.behind(x)])
            for variable in self.uses[block]:
                self.make_live(variable, block)

    def on_exit(self, block: Lam) -> set[Def]:
        return set().union(*[self.on_entry[successor] for successor in self.flow.successors(block)])

    def needed_for(self, variable: Def, user: Lam) -> list[Lam]:
        """The blocks at whose start `variable` is not live yet, but would be if `user` used it."""
        definer = self.flow.world.free.of(variable).var.lam

        def unaware(blocks: list[Lam]) -> list[Lam]:
            return [block for block in blocks if block is not definer and variable not in self.on_entry[block]]

        return list(reachable(unaware([user]), lambda block: unaware(self.flow.predecessors(block))))

    def make_live(self, variable: Def, user: Lam) -> None:
        for block in self.needed_for(variable, user):
            self.on_entry[block].add(variable)
