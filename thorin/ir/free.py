"""Free variables, from which all scopes follow. The youngest in a node's set is that of its innermost binder."""

from __future__ import annotations

from heapq import heappop, heappush

from thorin.ir.nodes import Binder, Def, Hole, Var
from thorin.ir.varsets import EMPTY, VarSet, VarSets

__all__ = ["EMPTY", "FreeVars"]


class FreeVars:
    """Computes free variables on demand, and caches them on the nodes."""

    def __init__(self) -> None:
        self._sets = VarSets[Var]()
        # What was cached after an unfinished node was seen has to go when that node is finished.
        self._unfinished: dict[Def, int] = {}
        self._provisional: list[Def] = []

    def of(self, node: Def) -> VarSet[Var]:
        if node.free is None:
            order: list[Def] = []
            cyclic: list[Def] = []
            self._visit(node, order, set(), cyclic)
            if any(entry.free is not EMPTY for entry in cyclic):
                self._propagate(order, cyclic)
            if self._unfinished:
                self._provisional += order
        assert node.free is not None
        return node.free

    def contains(self, node: Def, var: Var) -> bool:
        return var in self.of(node)

    def finished(self, node: Def) -> None:
        """Note that a binder got its operands, or a hole its solution."""
        start = self._unfinished.pop(node, None)
        if start is not None:
            for stale in self._provisional[start:]:
                stale.free = None
            del self._provisional[start:]
            while self._unfinished and next(reversed(self._unfinished.values())) >= start:
                other, _ = self._unfinished.popitem()
                other.free = None

    def _visit(self, node: Def, order: list[Def], active: set[Def], cyclic: list[Def]) -> None:
        """Depth first. A node that is met again on its own path counts as closed for now, and goes to `cyclic`."""
        active.add(node)
        for op in node.ops:
            if op.free is None:
                if op in active:
                    cyclic.append(op)
                else:
                    self._visit(op, order, active, cyclic)
        if len(node.ops) < 2 and (
            not node.complete if isinstance(node, Binder) else isinstance(node, Hole) and not node.ops
        ):
            self._unfinished.setdefault(node, len(self._provisional))
        node.free = self._gather(node)
        order.append(node)

    def _propagate(self, order: list[Def], changed: list[Def]) -> None:
        """Reach the least fixed point, operands before their users."""
        users: dict[Def, list[int]] = {node: [] for node in order}
        for position, node in enumerate(order):
            for op in node.ops:
                if op in users:
                    users[op].append(position)
        waiting = {position for node in dict.fromkeys(changed) for position in users[node]}
        heap = sorted(waiting)
        while heap:
            position = heappop(heap)
            waiting.remove(position)
            node = order[position]
            free = self._gather(node)
            if free is not node.free:
                node.free = free
                for user in users[node]:
                    if user not in waiting:
                        waiting.add(user)
                        heappush(heap, user)

    def _gather(self, node: Def) -> VarSet[Var]:
        sets, free = self._sets, EMPTY
        for op in node.ops:
            more = op.free
            if more is not EMPTY and more is not free and more is not None:
                free = more if free is EMPTY else sets.union(free, more)
        if isinstance(node, Binder):
            for var in node.bound:
                free = sets.difference(free, sets.single(var))
        elif isinstance(node, Var):
            free = sets.union(free, sets.single(node))
        return free
