"""Which lambdas use a node, in a program that is not yet in mem-first form, and how those lambdas hang together."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import TypeVar

from thorin.analysis.dominators import Dominators
from thorin.analysis.returns import ReturnsByType
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Extract, Lam, Tuple, is_cn
from thorin.ir.walk import nodes
from thorin.ir.world import World

T = TypeVar("T")


def owner_of(world: World, node: Def) -> Lam | None:
    """The innermost lambda that a node depends on."""
    free = world.free.of(node)
    return None if free is EMPTY else free.var.lam


def targets_of(callee: Def) -> tuple[Def, ...]:
    """What a call may go to: its callee, or the arms of a branch."""
    return callee.tuple.ops if isinstance(callee, Extract) and isinstance(callee.tuple, Tuple) else (callee,)


class Sites:
    """The *sites* of a node are the lambdas whose bodies use it directly."""

    def __init__(self, world: World, roots: Iterable[Def]) -> None:
        self.world = world
        self.roots = [root for root in roots if isinstance(root, Lam)]
        self.graph = nodes(self.roots)
        self._sites: dict[Def, frozenset[Lam]] = {}
        self._makers = self._sites  # the same, but an effect that has its place is there

    def of(self, node: Def) -> frozenset[Lam]:
        return self._find(node, self._sites)

    def settle(self, places: dict[Def, frozenset[Lam]]) -> None:
        """Effects have been placed. A closure that one of them takes is made there, and not where its token is used."""
        self._makers = dict(places)
        for derived in "tree", "_boundaries":
            self.__dict__.pop(derived, None)

    def _find(self, node: Def, known: dict[Def, frozenset[Lam]]) -> frozenset[Lam]:
        sites = known.get(node)
        if sites is None:
            sites, users = known.setdefault(node, frozenset()), self.users.get(node, ())  # recursive types are cycles
            found = [frozenset([user]) if isinstance(user, Lam) else self._find(user, known) for user in users]
            sites = known[node] = union(found)
        return sites

    @cached_property
    def users(self) -> dict[Def, list[Def]]:
        users: dict[Def, list[Def]] = {}
        for user in self.graph:
            for op in user.ops:
                users.setdefault(op, []).append(user)
        return users

    def calls_of(self, lam: Lam) -> list[App]:
        """The calls that have a lambda as their callee, or as an arm."""
        tuples = [user for user in dict.fromkeys(self.users.get(lam, ())) if isinstance(user, Tuple)]
        choices = [user for arms in tuples for user in self.users.get(arms, ()) if isinstance(user, Extract)]
        callers = [(callee, user) for callee in (lam, *choices) for user in self.users.get(callee, ())]
        return [call for callee, call in callers if isinstance(call, App) and call.callee is callee]

    @cached_property
    def tree(self) -> Dominators[Lam]:
        """Which lambdas are reached only through another. A closed function stands alone."""
        lams = [node for node in self.graph if isinstance(node, Lam)]
        mentions: dict[Lam, list[Lam]] = {lam: [] for lam in lams}
        for lam in lams:
            for site in self._find(lam, self._makers):
                mentions[site].append(lam)
        closed = [lam for lam in lams if not owner_of(self.world, lam) and self._is_function(lam)]
        return Dominators([*self.roots, *closed], mentions.__getitem__)

    def once_within(self, lam: Lam, owner: Lam) -> Lam:
        """The nearest dominator of `lam` that runs at most once in each activation of `owner`."""
        depth = self.tree.depth
        while depth[boundary := self._boundaries[lam]] > depth[owner]:
            lam = self.tree.parent[boundary] or owner
        return lam

    @cached_property
    def _boundaries(self) -> dict[Lam, Lam]:
        """For each lambda, the innermost function or loop around it."""
        tree, loops, functions, found = self.tree, self.tree.loops(), dict[Lam, Lam](), {}
        for lam in tree.order:
            parent = tree.parent[lam]
            functions[lam] = lam if parent is None or self._is_function(lam) else functions[parent]
            found[lam] = max(functions[lam], loops.get(lam, functions[lam]), key=tree.depth.__getitem__)
        return found

    def _is_function(self, lam: Lam) -> bool:
        """Whether a lambda may be entered many times, other than by a loop. Arms, joins and return points are not."""
        calls, users = self.calls_of(lam), dict.fromkeys(self.users.get(lam, ()))
        if is_cn(lam.type) and not self._returns.candidates(lam.type):
            return not (calls or all(self._has_as_return(user, lam) for user in users))
        return len(calls) != 1 or len(users) != 1

    def _has_as_return(self, args: Def, lam: Lam) -> bool:
        is_passed = all(call.type is self.world.never for call in self.users.get(args, ()))
        return isinstance(args, Tuple) and args.ops[-1] is lam and is_passed

    @cached_property
    def _returns(self) -> ReturnsByType:
        return ReturnsByType(self.world)


def union(sets: list[frozenset[T]]) -> frozenset[T]:
    """It makes no copy if one set has all the others."""
    largest = max(sets, key=len, default=frozenset[T]())
    others = [found for found in sets if found is not largest and not found <= largest]
    return largest.union(*others) if others else largest
