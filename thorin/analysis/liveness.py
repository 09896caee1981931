"""Which variables are still needed at the start and at the end of each block."""

from __future__ import annotations

from collections import Counter

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import operands_of
from thorin.analysis.variables import Variables
from thorin.ir.nodes import Def, Lam


class Liveness:
    def __init__(self, calls: CallGraph, variables: Variables) -> None:
        self.flow = flow = calls.flow
        self.uses: dict[Lam, Counter[Def]] = {}  # how often each block uses each variable
        self.on_entry: dict[Lam, set[Def]] = {block: set() for block in flow.bodies}
        for block, body in flow.bodies.items():
            values = [operand for effect in body.effects for operand in operands_of(flow.world, effect)]
            self.uses[block] = Counter([v for x in [*values, *calls.arguments(block)] for v in variables.behind(x)])
            for variable in self.uses[block]:
                self._make_live(variable, block)

    def on_exit(self, block: Lam) -> set[Def]:
        return set().union(*[self.on_entry[successor] for successor in self.flow.successors(block)])

    def _make_live(self, variable: Def, user: Lam) -> None:
        definer, pending = self.flow.world.free.of(variable).var.lam, [user]
        while pending:
            block = pending.pop()
            if block is not definer and variable not in self.on_entry[block]:
                self.on_entry[block].add(variable)
                pending += self.flow.predecessors(block)
