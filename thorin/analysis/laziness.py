"""A pure call is made at most once in each activation of its owner, and only if a path needs it.

    .let below = triple (dec n);
    add ((below, 1I32)#first, (mul (below, 2I32), 2I32)#second)

Most calls have a *home*: a lambda from which every path needs them. A call whose users exclude each other is made by
each of them. `below` is of neither kind, and may never end. It is *shared*: the first user keeps it for the others.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import NamedTuple

from thorin.analysis.effects import Place, Places
from thorin.analysis.sites import Sites, owner_of, targets_of, union
from thorin.dialects.base import is_effect
from thorin.dialects.direct import is_call, is_pure_call
from thorin.dialects.mem import holds_token
from thorin.ir.nodes import App, Def, Lam, is_cn, is_type
from thorin.ir.walk import reachable

MAX_COPIES = 8  # of a call, or of what is computed from a shared one
MAX_CHEAP = 16  # calls that a function may make, at any depth, and still be quicker to run again than to keep
MAX_STEPS = 64  # that a search takes for each user, which keeps the analysis linear


class Need(NamedTuple):
    lam: Lam
    is_sure: bool = True  # each run of `lam` needs the value
    user: Def | None = None  # tells two unsure needs in one lambda apart


class Laziness:
    """`effects` has the places of all that is not lazy. `sharable` says which nodes may be shared at all."""

    def __init__(self, sites: Sites, effects: Places, sharable: Callable[[Def], bool]) -> None:
        self.world = sites.world
        self.sites = sites
        self.effects = effects
        self.sharable = sharable
        self.homes: Places = {}
        self.shared: dict[Def, Lam] = {}  # each with the lambda whose activations share it
        self._needs: dict[Def, frozenset[Need]] = {}
        self._passed_on: dict[Def, frozenset[Need]] = {}
        self._costs: dict[Def, int] = {}
        sites.settle({effect: frozenset([place.lam for place in at]) for effect, at in effects.items() if at})
        for node in sites.graph:
            if is_call(node) and is_pure_call(node):
                self._decide(node)
        self._share_results()

    def _needs_of(self, node: Def) -> frozenset[Need]:
        if node not in self._needs:
            self._needs[node] = frozenset()  # recursive types are cycles too
            found = [self._needs_for(user) for user in self.sites.users.get(node, ())]
            needs = union(found)
            top = self._top(needs) if 1 < len(needs) <= len(found) else None
            self._needs[node] = frozenset([Need(top)]) if top and self._is_sure(top, needs) else needs
        return self._needs[node]

    def _needs_for(self, user: Def) -> frozenset[Need]:
        """Where a node needs its operands."""
        if isinstance(user, Lam):
            return frozenset([Need(user)])
        if user in self.effects:
            return frozenset([Need(lam) if arm is None else Need(lam, False, user) for lam, arm in self.effects[user]])
        return self._decide(user) if is_call(user) and is_pure_call(user) else self._needs_of(user)

    def _decide(self, call: Def) -> frozenset[Need]:
        if call in self._passed_on:
            return self._passed_on[call]
        needs, owner = self._needs_of(call), owner_of(self.world, call)
        if needs == {Need(owner or self.sites.roots[0])}:  # by far the most common case, which needs no tree
            self.homes[call] = [Place(need.lam) for need in needs]
        elif needs and (top := self._top(needs)):
            is_cheap = self._own_cost(call) <= MAX_CHEAP
            keeper = self.keeper(call, top)
            may_repeat = not is_cheap and not self._exclude_each_other(needs, keeper)
            home = next((lam for lam in (keeper, top)[: 1 + is_cheap] if self._is_sure(lam, needs)), None)
            if home:
                self.homes[call], needs = [Place(home)], frozenset([Need(home)])
            elif (may_repeat or (len(needs) > MAX_COPIES and self._has_call(call))) and self.sharable(call):
                self.shared[call], needs = keeper, frozenset([Need(keeper, False, call)])
        return self._passed_on.setdefault(call, needs)

    def keeper(self, node: Def, top: Lam) -> Lam:
        """The innermost lambda around `top` that runs at most once for each value of `node`."""
        outermost = self.sites.tree.highest(top, lambda _: True)
        owner = owner_of(self.world, node) or outermost
        return self.sites.once_within(top, owner if self.sites.tree.dominates(owner, top) else outermost)

    def _share_results(self) -> None:
        """Each user of a shared call would also compute again all that lies between. So some of that is shared too."""

        def onward(node: Def) -> list[Def]:
            users = self.sites.users.get(node, ())
            return [user for user in users if len(self._needs.get(user, ())) > MAX_COPIES and user not in self.homes]

        for node in reachable([call for call in self._passed_on if call not in self.homes], onward):
            rank = len(self._needs[node]) // MAX_COPIES
            is_last = all(len(self._needs[user]) // MAX_COPIES < rank for user in onward(node))
            is_value = isinstance(node, App) and node.axiom and not (is_effect(node) or holds_token(node.type))
            if rank and is_last and is_value and self.sharable(node) and (top := self._top(self._needs[node])):
                self.shared[node] = self.keeper(node, top)

    # Paths

    def _top(self, needs: frozenset[Need]) -> Lam | None:
        return reduce(self.sites.tree.common, list[Lam | None]([need.lam for need in needs]))

    def _is_sure(self, start: Lam, needs: frozenset[Need]) -> bool:
        """Whether every path from `start` needs a value. A call with a return may never come back."""
        sure = {need.lam for need in needs if need.is_sure}
        pending, sure_targets = list(sure), dict[App, set[Def]]()
        for lam in pending:
            if start in sure or len(pending) > MAX_STEPS * len(needs):
                break
            for call in self.sites.calls_of(lam):
                waiting = sure_targets.setdefault(call, set() if call in sure_targets else set(targets_of(call.callee)))
                waiting.discard(lam)
                callers = [] if waiting else self.sites.of(call) - sure
                sure.update(callers)
                pending += callers
        return start in sure

    def _exclude_each_other(self, needs: frozenset[Need], keeper: Lam) -> bool:
        """Whether at most one of the needs arises, and only once, in a run of `keeper`."""
        tree, lams = self.sites.tree, {need.lam for need in needs}
        if len(lams) < len(needs) or any(self.sites.once_within(lam, keeper) is not lam for lam in lams):
            return False
        top, ways = self._top(needs), dict[Lam, list[Lam]]()  # for each lambda, its children that lead to a need
        pending = [lam for lam in lams if lam is not top]
        for lam in pending:
            parent = tree.parent[lam]
            if parent is None or parent in lams or len(pending) > MAX_STEPS * len(needs):
                return False
            pending += [] if parent in ways or parent is top else [parent]
            ways.setdefault(parent, []).append(lam)
        return all(self._are_arms_of_one_call(children) for children in ways.values() if children[1:])

    def _are_arms_of_one_call(self, lams: list[Lam]) -> bool:
        users = {user for lam in lams for user in self.sites.users[lam]}
        return len(users) == 1 and len(self.sites.calls_of(lams[0])) == 1

    # Costs

    def _own_cost(self, call: Def) -> int:
        """How many calls a call makes, but for those in its argument. Of many, only that they are many."""
        targets = targets_of(call.ops[0]) if is_pure_call(call) else ()
        if not (targets and all(isinstance(lam, Lam) and not (lam.foreign or is_cn(lam.type)) for lam in targets)):
            return MAX_CHEAP + 1
        return 1 + max([self._cost(lam.ops[2]) for lam in targets])

    def _cost(self, node: Def) -> int:
        if node not in self._costs:
            self._costs[node] = MAX_CHEAP + 1  # for a recursion
            is_simple = isinstance(node, Lam) or is_type(node) or not node.marks
            inner = 0 if is_simple else sum([self._cost(op) for op in node.ops])
            self._costs[node] = min(inner + (self._own_cost(node) if is_call(node) else 0), MAX_CHEAP + 1)
        return self._costs[node]

    def _has_call(self, call: Def) -> bool:
        return any(map(self._cost, call.ops))
