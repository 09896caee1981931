"""Free variables, from which all scopes follow.

A set is an interned list, youngest variable first. Nested scopes share their tails, so the sets of a whole program
take linear space, and the head of a node's list is its innermost binder.
"""

from __future__ import annotations

from heapq import heappop, heappush

from thorin.ir.nodes import Binder, Def, Hole, Var


class VarList:
    __slots__ = ("age", "rest", "var")
    var: Var
    rest: VarList
    age: int  # the gid of `var`; -1 in the empty list

    def to_list(self) -> list[Var]:
        found, cell = [], self
        while cell is not EMPTY:
            found.append(cell.var)
            cell = cell.rest
        return found


EMPTY = VarList()
EMPTY.age = -1


class FreeVars:
    """Computes free variables on demand, and caches them on the nodes."""

    def __init__(self) -> None:
        self._cells: dict[tuple[Var, VarList], VarList] = {}
        self._unions: dict[tuple[VarList, VarList], VarList] = {}
        # What was cached after an unfinished node was seen has to go when that node is finished.
        self._unfinished: dict[Def, int] = {}
        self._provisional: list[Def] = []

    def of(self, node: Def) -> VarList:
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
        cell = self.of(node)
        while cell.age > var.gid:
            cell = cell.rest
        return cell.age == var.gid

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

    def _gather(self, node: Def) -> VarList:
        free = EMPTY
        for op in node.ops:
            more = op.free
            if more is not EMPTY and more is not free and more is not None:
                free = more if free is EMPTY else self._union(free, more)
        if isinstance(node, Binder):
            for var in reversed(node.bound):
                free = free.rest if free.age == var.gid else self._without(free, var)
        elif isinstance(node, Var):
            own = self._cons(node, EMPTY)
            free = own if free is EMPTY else self._union(own, free)
        return free

    def _cons(self, var: Var, rest: VarList) -> VarList:
        cell = self._cells.get((var, rest))
        if cell is None:
            cell = self._cells[var, rest] = VarList()
            cell.var, cell.rest, cell.age = var, rest, var.gid
        return cell

    def _union(self, a: VarList, b: VarList) -> VarList:
        if a.age < b.age:
            a, b = b, a
        if a is b or b is EMPTY or a.rest is b:
            return a
        union = self._unions.get((a, b))
        if union is None:
            rest = self._union(a.rest, b.rest if a.age == b.age else b)
            union = self._unions[a, b] = a if rest is a.rest else self._cons(a.var, rest)
        return union

    def _without(self, cell: VarList, var: Var) -> VarList:
        if cell.age > var.gid:
            return self._cons(cell.var, self._without(cell.rest, var))
        return cell.rest if cell.age == var.gid else cell
