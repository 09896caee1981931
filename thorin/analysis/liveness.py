"""Which variables are still needed at the start and at the end of each block."""

from __future__ import annotations

from collections import Counter

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import operands_of
from thorin.analysis.variables import Variables
from thorin.ir.nodes import Def, Lam
from thorin.ir.varsets import EMPTY, VarSet
from thorin.ir.walk import reachable


class Liveness:
    def __init__(self, calls: CallGraph, variables: Variables) -> None:
        self.flow = flow = calls.flow
        self.sets = variables.sets
        self.uses: dict[Lam, Counter[Def]] = {}  # how often each block uses each variable
        for block, body in flow.bodies.items():
            values = [operand for effect in body.effects for operand in operands_of(flow.world, effect)]
            self.uses[block] = Counter([v for x in [*values, *calls.arguments(block)] for v in variables.behind(x)])
        self.on_entry: dict[Lam, VarSet[Def]] = dict.fromkeys(flow.bodies, EMPTY)
        self._solve()

    def on_exit(self, block: Lam) -> VarSet[Def]:
        return self.sets.union_of([self.on_entry[successor] for successor in self.flow.successors(block)])

    def within(self, block: Lam) -> VarSet[Def]:
        """The variables that are live anywhere in `block`."""
        return self.sets.union(self.sets.of(self.uses[block]), self.on_exit(block))

    def needed_for(self, variable: Def, user: Lam) -> list[Lam]:
        """The blocks at whose start `variable` is not live yet, but would be if `user` used it."""
        definer = self._definer(variable)

        def unaware(blocks: list[Lam]) -> list[Lam]:
            return [block for block in blocks if block is not definer and variable not in self.on_entry[block]]

        return list(reachable(unaware([user]), lambda block: unaware(self.flow.predecessors(block))))

    def make_live(self, variable: Def, user: Lam) -> None:
        for block in self.needed_for(variable, user):
            self.on_entry[block] = self.sets.union(self.on_entry[block], self.sets.single(variable))

    def _solve(self) -> None:
        """Sweep backwards, and again over the blocks whose successors have changed since."""
        defined: dict[Lam | None, list[Def]] = {}
        for variable in {variable for uses in self.uses.values() for variable in uses}:
            defined.setdefault(self._definer(variable), []).append(variable)
        stale = set(self.flow.bodies)
        while stale:
            for block in reversed(self.flow.dominators.order):
                if block in stale:
                    stale.remove(block)
                    live = self.sets.difference(self.within(block), self.sets.of(defined.get(block, ())))
                    if live is not self.on_entry[block]:
                        self.on_entry[block] = live
                        stale.update(self.flow.predecessors(block))

    def _definer(self, variable: Def) -> Lam | None:
        return self.flow.world.free.of(variable).var.lam
