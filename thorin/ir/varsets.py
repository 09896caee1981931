"""Immutable sets of variables, for analyses that keep a set at every node or block.

A set is an interned binary trie over the ages of its variables, after Okasaki and Gill, "Fast Mergeable Integer Maps"
(1998). Sets that differ in one variable share all but one path. Operations are memoized, so each takes time for what is
new in its operands, and not for their size.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any, Generic, TypeVar

from attrs import define

from thorin.ir.nodes import Def
from thorin.ir.walk import reachable

V = TypeVar("V", bound=Def)


@define(eq=False, repr=False, weakref_slot=False)
class VarSet(Generic[V]):
    var: V  # the youngest
    age: int  # the gid of `var`; -1 in the empty set
    level: int  # the ages differ only in this many low bits
    halves: tuple[VarSet[V], ...]  # the older and the younger, which the highest of those bits tells apart; or none

    def __contains__(self, var: Def) -> bool:
        part = self
        while part.age > var.gid and part.halves:
            older, younger = part.halves
            part = older if var.gid <= older.age else younger
        return part.age == var.gid

    def to_list(self) -> list[V]:
        return variables_in([self])


EMPTY: VarSet[Any] = VarSet.__new__(VarSet)
EMPTY.age, EMPTY.level, EMPTY.halves = -1, 0, ()


def variables_in(sets: Iterable[VarSet[V]]) -> list[V]:
    """The variables of all these sets, youngest first."""
    found = {part.var for part in reachable(sets, lambda part: part.halves) if part is not EMPTY}
    return sorted(found, key=lambda var: -var.gid)


class VarSets(Generic[V]):
    """Makes sets. Among those of one maker, `a is b` compares the contents."""

    def __init__(self) -> None:
        self._singles: dict[V, VarSet[V]] = {}
        self._joins: dict[tuple[VarSet[V], ...], VarSet[V]] = {}
        self._unions: dict[tuple[VarSet[V], ...], VarSet[V]] = {}
        self._differences: dict[tuple[VarSet[V], ...], VarSet[V]] = {}

    def single(self, var: V) -> VarSet[V]:
        return self._singles.get(var) or self._singles.setdefault(var, VarSet(var, var.gid, 0, ()))

    def of(self, variables: Iterable[V]) -> VarSet[V]:
        return self.union_of([self.single(var) for var in variables])

    def union_of(self, sets: list[VarSet[V]]) -> VarSet[V]:
        return reduce(self.union, sets, EMPTY)

    def union(self, a: VarSet[V], b: VarSet[V]) -> VarSet[V]:
        if a is b or b is EMPTY:
            return a
        if a is EMPTY:
            return b
        if a.level < b.level:
            a, b = b, a
        apart = (a.age ^ b.age).bit_length()
        if apart > a.level:  # each is one half of the union
            return self._join(a, b) if a.age < b.age else self._join(b, a)
        union = self._unions.get((a, b))
        if union is None:
            older, younger = a.halves
            if a.level == b.level:
                older, younger = self.union(older, b.halves[0]), self.union(younger, b.halves[1])
            elif apart == a.level:  # `b` differs from the younger half in the very bit that tells the halves apart
                older = self.union(older, b)
            else:
                younger = self.union(younger, b)
            union = self._unions[a, b] = self._join(older, younger)
        return union

    def difference(self, a: VarSet[V], b: VarSet[V]) -> VarSet[V]:
        if a is b or a is EMPTY:
            return EMPTY
        apart = (a.age ^ b.age).bit_length()
        if b is EMPTY or (apart > a.level and apart > b.level):
            return a
        rest = self._differences.get((a, b))
        if rest is None:
            if a.level < b.level:
                rest = self.difference(self.difference(a, b.halves[0]), b.halves[1])
            else:
                older, younger = self.difference(a.halves[0], b), self.difference(a.halves[1], b)
                rest = younger if older is EMPTY else older if younger is EMPTY else self._join(older, younger)
            self._differences[a, b] = rest
        return rest

    def intersection(self, a: VarSet[V], b: VarSet[V]) -> VarSet[V]:
        return self.difference(a, self.difference(a, b))

    def _join(self, older: VarSet[V], younger: VarSet[V]) -> VarSet[V]:
        halves = older, younger
        joined = self._joins.get(halves)
        if joined is None:
            level = (older.age ^ younger.age).bit_length()
            joined = self._joins[halves] = VarSet(younger.var, younger.age, level, halves)
        return joined
