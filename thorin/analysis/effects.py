"""Which continuation each effect belongs to, in a program that is not yet in mem-first form.

An effect belongs to the deepest binder of its operands. Its only move is into the arms of a branch, when not every
arm needs it. One that gets no place, such as one without any variable, runs in each lambda that uses it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import cached_property, reduce
from operator import attrgetter
from typing import NamedTuple

from thorin.analysis.calls import branch_of, choices_of
from thorin.analysis.sites import Sites, owner_of, union
from thorin.ir.nodes import App, Def, Lam, Tuple, is_op
from thorin.ir.walk import components, reachable
from thorin.ir.world import World


class Place(NamedTuple):
    lam: Lam
    arm: int | None = None  # on the way to this arm of the lambda's branch, or else on entry


Places = dict[Def, list[Place]]


class Placement(NamedTuple):
    """Each list is in the order in which its effects run."""

    on_entry: dict[Lam, list[Def]]
    on_edge: dict[Lam, dict[int, list[Def]]]  # for a lambda that ends in a branch: what runs on the way to each arm


def place_effects(sites: Sites, is_effect: Callable[[Def], bool]) -> Places:
    placer = _Placer(sites, is_effect)
    return {node: placer.places_of(node) for node in sites.graph if is_effect(node) and owner_of(sites.world, node)}


def in_order(world: World, places: Places) -> Placement:
    placement = Placement({}, {})
    for effect in _sorted(world, sorted(places, key=attrgetter("gid"))):
        for lam, arm in places[effect]:
            if arm is None:
                placement.on_entry.setdefault(lam, []).append(effect)
            else:
                placement.on_edge.setdefault(lam, {}).setdefault(arm, []).append(effect)
    return placement


def _sorted(world: World, effects: list[Def]) -> list[Def]:
    """Keep the order of their making, but put each effect after those that a lambda among its operands uses."""
    if not any(isinstance(node, Lam) for node in reachable(effects, lambda node: node.ops if node.marks else ())):
        return effects
    ordered, wanted = [], set(effects)
    for group in components(effects, lambda node: node.ops if node.marks else ()):
        by_owner: dict[Lam | None, list[Def]] = {}
        for effect in sorted(wanted.intersection(group), key=attrgetter("gid")):
            by_owner.setdefault(owner_of(world, effect), []).append(effect)
        members = set(group)
        for owner, owned in by_owner.items():
            # A cycle through the owner is recursion. Any other makes an effect wait for itself, so it has no place.
            def inside(node: Def, members: set[Def] = members, age: int = owner.var.gid if owner else 0) -> list[Def]:
                return [op for op in node.ops if op in members and world.free.of(op).age >= age]

            alone = [node for node, *others in components(owned, inside) if not others]
            ordered += [node for node in alone if node in wanted and owner_of(world, node) is owner]
    return ordered


class _Placer:
    def __init__(self, sites: Sites, is_effect: Callable[[Def], bool]) -> None:
        self.world = sites.world
        self.sites = sites
        self.is_effect = is_effect
        self._places: Places = {}
        self._needs: dict[Def, frozenset[Lam]] = {}
        self._direct: dict[Lam, tuple[dict[Def, None], bool]] = {}
        self._sunk: dict[tuple[Lam, frozenset[Lam]], list[Place]] = {}
        self._distinct: dict[Tuple, set[Def]] = {}
        self._mentions: dict[Def, frozenset[Lam]] = {}

    def places_of(self, effect: Def) -> list[Place]:
        owner = owner_of(self.world, effect)
        if owner and effect not in self._places:
            own, selects = self._directly_in(owner)
            may_move = selects and effect not in own
            self._places[effect] = self._sink(owner, self._needed_in(effect)) if may_move else [Place(owner)]
        return self._places.get(effect, [])

    def _needed_in(self, node: Def) -> frozenset[Lam]:
        """The sites of a node, as far as they matter. An effect that has one place needs its operands there."""
        if node not in self._needs:
            self._needs[node], found = frozenset(), []
            for user in self.sites.users.get(node, ()):
                places = (
                    [Place(user)] if isinstance(user, Lam) else self.places_of(user) if self.is_effect(user) else []
                )
                is_single = len(places) == 1 and places[0].arm is None
                found.append(frozenset([places[0].lam]) if is_single else self._needed_in(user))
            sites = union(found)
            top = self._top(sites) if 1 < len(sites) <= len(found) else None
            self._needs[node] = frozenset([top]) if top and top in sites else sites
        return self._needs[node]

    def _top(self, sites: Iterable[Lam]) -> Lam | None:
        return reduce(self.sites.tree.common, list[Lam | None](sites))

    def _sink(self, start: Lam, sites: frozenset[Lam]) -> list[Place]:
        """Skip the arms that are the only way to the sites, and then what lies between a join and the sites."""
        tree, top = self.sites.tree, self._top(sites)
        if top is None or not tree.dominates(start, top):
            return self._descend(start, sites)
        depth, entered = tree.depth, self._entered_from
        if depth[entered[top]] <= depth[start]:
            return self._descend(top, sites)
        barrier = tree.highest(top, lambda lam: depth[entered[lam]] > depth[start])
        places = self._descend(tree.parent[barrier] or start, frozenset([barrier]))
        return self._sink(barrier, sites) if places == [Place(barrier)] else places

    @cached_property
    def _entered_from(self) -> dict[Lam, Lam]:
        """For each lambda, the outermost from which only arms lead to it."""
        found: dict[Lam, Lam] = {}
        for lam in self.sites.tree.order:
            parent = self.sites.tree.parent[lam]
            found[lam] = found[parent] if parent and self._may_enter(parent, [lam]) else lam
        return found

    def _descend(self, start: Lam, sites: frozenset[Lam]) -> list[Place]:
        if (start, sites) in self._sunk:
            return self._sunk[start, sites]
        needing = reachable(sites, lambda lam: () if lam is start else self.sites.of(lam))

        def users(*roots: Def) -> list[Lam]:
            found = {lam for root in roots for lam in self._mentioned(root) if lam in needing and lam is not start}
            return sorted(found, key=attrgetter("gid"))

        def arms_in_need(lam: Lam) -> dict[int, Def]:
            branch = branch_of(lam.body.callee) if isinstance(lam.body, App) else None
            if not branch or users(branch.selector, lam.call.arg):
                return {}
            arms = {position: arm for position, arm in enumerate(branch.arms) if users(arm)}
            return arms if len(arms) < len(branch.arms) else {}

        places, pending = self._sunk.setdefault((start, sites), []), [start]
        while pending:
            lam = pending.pop()
            inner = [] if lam in sites else users(lam.body)
            if not inner:  # `lam` uses the effect itself
                places.append(Place(lam))
            elif self._may_enter(lam, inner):
                pending += inner
            elif arms := arms_in_need(lam):  # some arms of a branch, but not all
                for position, arm in arms.items():
                    if isinstance(arm, Lam) and self.sites.of(arm) == {lam} and len(self.sites.users[arm]) == 1:
                        pending.append(arm)
                    else:  # the arm is a loop or a join, which the effect must stay out of
                        places.append(Place(lam, position))
            else:  # every path needs it
                places.append(Place(lam))
        return places

    def _may_enter(self, site: Lam, lams: list[Lam]) -> bool:
        """Whether an effect that only `lams` need moves on from `site` into them."""
        return self._are_some_arms(site, lams) or (len(lams) == 1 and self._is_arm_of_match(site, lams[0]))

    def _is_arm_of_match(self, site: Lam, lam: Lam) -> bool:
        """`%data.match` branches to a `site` that only hands the payload to the arm that the user wrote."""
        call = site.body
        is_called = isinstance(call, App) and call.callee is lam and is_op(call.arg, "%data.payload")
        return is_called and len(self.sites.users[lam]) == 1 and self.sites.of(lam) == {site}

    def _are_some_arms(self, site: Lam, lams: list[Lam]) -> bool:
        """Whether `lams` are used only as some, but not all, of the arms of one call in `site`."""
        users = self.sites.users
        if any(self.sites.of(lam) != {site} for lam in lams):
            return False
        arms, *others = {user: None for lam in lams for user in users[lam]}
        if others or not isinstance(arms, Tuple) or len(users[arms]) > 1 or len(lams) == len(self._choices(arms)):
            return False
        selection = users[arms][0]
        calls = users[selection]
        return len(calls) == 1 and isinstance(calls[0], App) and calls[0].callee is selection

    def _choices(self, arms: Tuple) -> set[Def]:
        if arms not in self._distinct:
            self._distinct[arms] = set(arms.ops)
        return self._distinct[arms]

    def _mentioned(self, node: Def) -> frozenset[Lam]:
        """The lambdas that a node uses directly."""
        if node not in self._mentions:
            self._mentions[node] = frozenset([node] if isinstance(node, Lam) else ())
            if node.marks and not isinstance(node, Lam):
                self._mentions[node] = union([self._mentioned(op) for op in node.ops])
        return self._mentions[node]

    def _directly_in(self, owner: Lam) -> tuple[dict[Def, None], bool]:
        """What the body of `owner` uses directly, as far as it can depend on `owner`, and whether that selects."""
        if owner not in self._direct:
            free, age = self.world.free, owner.var.gid
            own = reachable([owner.body], lambda x: () if isinstance(x, Lam) or free.of(x).age < age else x.ops)
            self._direct[owner] = own, any(choices_of(node) for node in own)
        return self._direct[owner]
