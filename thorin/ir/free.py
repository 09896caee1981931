"""Free variables, from which all scopes follow.

A set is an interned binary trie over the ages of its variables, after Okasaki and Gill, "Fast Mergeable Integer Maps"
(1998). Sets that differ in one variable share all but one path, so those of a whole program take little more than
linear space. Each set knows its youngest variable, which is that of the innermost binder.
"""

from __future__ import annotations

from collections.abc import Iterable
from heapq import heappop, heappush

from attrs import define

from thorin.ir.nodes import Binder, Def, Hole, Var
from thorin.ir.walk import reachable


@define(eq=False, repr=False, weakref_slot=False)
class VarSet:
    var: Var  # the youngest
    age: int  # the gid of `var`; -1 in the empty set
    level: int  # the ages differ only in this many low bits
    halves: tuple[VarSet, ...]  # the older and the younger, which the highest of those bits tells apart; or none

    def to_list(self) -> list[Var]:
        return variables_in([self])


EMPTY = VarSet.__new__(VarSet)
EMPTY.age, EMPTY.level, EMPTY.halves = -1, 0, ()


def variables_in(sets: Iterable[VarSet]) -> list[Var]:
    """The variables of all these sets, youngest first."""
    found = {part.var for part in reachable(sets, lambda part: part.halves) if part is not EMPTY}
    return sorted(found, key=lambda var: -var.gid)


class FreeVars:
    """Computes free variables on demand, and caches them on the nodes."""

    def __init__(self) -> None:
        self._singles: dict[Var, VarSet] = {}
        self._joins: dict[tuple[VarSet, ...], VarSet] = {}
        self._unions: dict[tuple[VarSet, VarSet], VarSet] = {}
        # What was cached after an unfinished node was seen has to go when that node is finished.
        self._unfinished: dict[Def, int] = {}
        self._provisional: list[Def] = []

    def of(self, node: Def) -> VarSet:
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
        part = self.of(node)
        while part.age > var.gid and part.halves:
            older, younger = part.halves
            part = older if var.gid <= older.age else younger
        return part.age == var.gid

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

    def _gather(self, node: Def) -> VarSet:
        free = EMPTY
        for op in node.ops:
            more = op.free
            if more is not EMPTY and more is not free and more is not None:
                free = more if free is EMPTY else self._union(free, more)
        if isinstance(node, Binder):
            for var in node.bound:
                free = self._without(free, var.gid)
        elif isinstance(node, Var):
            own = self._singles.setdefault(node, VarSet(node, node.gid, 0, ()))
            free = own if free is EMPTY else self._union(own, free)
        return free

    def _join(self, older: VarSet, younger: VarSet) -> VarSet:
        halves = older, younger
        joined = self._joins.get(halves)
        if joined is None:
            level = (older.age ^ younger.age).bit_length()
            joined = self._joins[halves] = VarSet(younger.var, younger.age, level, halves)
        return joined

    def _union(self, a: VarSet, b: VarSet) -> VarSet:
        """Of two sets that are not empty."""
        if a is b:
            return a
        if a.level < b.level:
            a, b = b, a
        apart = (a.age ^ b.age).bit_length()
        if apart > a.level:  # each is one half of the union
            return self._join(a, b) if a.age < b.age else self._join(b, a)
        union = self._unions.get((a, b))
        if union is None:
            older, younger = a.halves
            if a.level == b.level:
                older, younger = self._union(older, b.halves[0]), self._union(younger, b.halves[1])
            elif apart == a.level:  # `b` differs from the younger half in the very bit that tells the halves apart
                older = self._union(older, b)
            else:
                younger = self._union(younger, b)
            union = self._unions[a, b] = self._join(older, younger)
        return union

    def _without(self, free: VarSet, age: int) -> VarSet:
        if free.age < age or not free.halves:
            return EMPTY if free.age == age else free
        older, younger = free.halves
        if age <= older.age:
            older = self._without(older, age)
        else:
            younger = self._without(younger, age)
        return younger if older is EMPTY else older if younger is EMPTY else self._join(older, younger)
