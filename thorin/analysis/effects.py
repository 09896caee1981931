"""Which continuation each effect belongs to, in a program that is not yet in mem-first form.

An effect belongs to the deepest binder of its operands. Its only move is into the arms of a branch, when not every
arm needs it. One that gets no place, such as one without any variable, runs in each lambda that uses it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from thorin.analysis.calls import branch_of, choices_of
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Lam, Tuple
from thorin.ir.walk import components, nodes, reachable
from thorin.ir.world import World

Predicate = Callable[[Def], bool]


class Placement(NamedTuple):
    """Each list is in the order in which its effects run."""

    on_entry: dict[Lam, list[Def]]
    on_edge: dict[Lam, dict[int, list[Def]]]  # for a lambda that ends in a branch: what runs on the way to each arm
    repeated: dict[Def, dict[Def, None]]  # for an effect with several places: the lambdas that use it, at any depth

    def effects(self) -> set[Def]:
        """Those that have a place."""
        lists = [*self.on_entry.values(), *[effects for arms in self.on_edge.values() for effects in arms.values()]]
        return {effect for effects in lists for effect in effects}


def place_effects(
    world: World, roots: Iterable[Def], is_effect: Predicate, is_lazy: Predicate = lambda _: False
) -> Placement:
    """A lazy effect, such as a pure call, never runs before a lambda that uses it does."""
    graph = nodes(roots)
    placer = _Placer(world, graph, is_lazy)
    effects = [node for node in graph if is_effect(node) and _owner(world, node)]
    for effect in _in_order(world, sorted(effects, key=attrgetter("gid"))):
        placer.place(effect)
    return placer.placement


def _owner(world: World, effect: Def) -> Lam | None:
    free = world.free.of(effect)
    return None if free is EMPTY else free.var.lam


def _in_order(world: World, effects: list[Def]) -> list[Def]:
    """Keep the order of their making, but put each effect after those that a lambda among its operands uses."""
    if not any(isinstance(node, Lam) for node in reachable(effects, lambda node: node.ops if node.marks else ())):
        return effects
    ordered, wanted = [], set(effects)
    for group in components(effects, lambda node: node.ops if node.marks else ()):
        by_owner: dict[Lam | None, list[Def]] = {}
        for effect in sorted(wanted.intersection(group), key=attrgetter("gid")):
            by_owner.setdefault(_owner(world, effect), []).append(effect)
        members = set(group)
        for owner, owned in by_owner.items():
            # A cycle through the owner is recursion. Any other makes an effect wait for itself, so it has no place.
            def inside(node: Def, members: set[Def] = members, age: int = owner.var.gid if owner else 0) -> list[Def]:
                return [op for op in node.ops if op in members and world.free.of(op).age >= age]

            alone = [node for node, *others in components(owned, inside) if not others]
            ordered += [node for node in alone if node in wanted and _owner(world, node) is owner]
    return ordered


class _Placer:
    def __init__(self, world: World, graph: dict[Def, None], is_lazy: Predicate) -> None:
        self.world = world
        self.graph = graph
        self.is_lazy = is_lazy
        self.placement = Placement({}, {}, {})
        self._direct: dict[Lam, tuple[dict[Def, None], bool]] = {}
        self._users: dict[Def, list[Def]] = {}
        self._sites: dict[Def, frozenset[Def]] = {}
        self._needing: dict[tuple[Lam, frozenset[Def]], dict[Def, None]] = {}

    def place(self, effect: Def) -> None:
        owner = _owner(self.world, effect)
        assert owner
        if owner not in self._direct:
            own = self._within(owner, [owner.body])
            self._direct[owner] = own, any(choices_of(node) for node in own)
        own, selects = self._direct[owner]
        if effect in own or not (selects or self.is_lazy(effect)):
            self.placement.on_entry.setdefault(owner, []).append(effect)
            return
        key = owner, self._sites_of(effect)
        if key not in self._needing:
            self._needing[key] = reachable(key[1], lambda lam: () if lam is owner else self._sites_of(lam))
        places = self._sink(effect, owner, self._needing[key])
        for place in places:
            place.append(effect)
        if len(places) > 1:
            self.placement.repeated[effect] = self._needing[key]

    def _sink(self, effect: Def, owner: Lam, needing: dict[Def, None]) -> list[list[Def]]:
        """The lists that `effect` goes to. `needing` holds the lambdas that use it, at any depth."""

        def users(*roots: Def) -> list[Lam]:
            return [n for n in self._within(owner, roots) if isinstance(n, Lam) and n in needing and n is not owner]

        def can_move_down(lam: Lam, inner: list[Lam]) -> bool:
            if any(self._sites_of(user) != {lam} for user in inner):
                return False
            return self._some_arms(inner) or (len(inner) == 1 and self.is_lazy(effect))

        def arms_in_need(lam: Lam) -> dict[int, Def]:
            branch = branch_of(lam.body.callee) if isinstance(lam.body, App) else None
            if not branch or users(branch.selector, lam.call.arg):
                return {}
            arms = {position: arm for position, arm in enumerate(branch.arms) if users(arm)}
            return arms if len(arms) < len(branch.arms) else {}

        on_entry, on_edge = self.placement.on_entry, self.placement.on_edge
        places, pending = [], [owner]
        while pending:
            lam = pending.pop()
            inner = [] if lam in self._sites_of(effect) else users(lam.body)
            if not inner:  # `lam` uses the effect itself
                places.append(on_entry.setdefault(lam, []))
            elif can_move_down(lam, inner):  # only `lam` leads to them, and some path avoids them
                pending += inner
            elif self.is_lazy(effect):  # a pure call must not run early, so each user makes its own
                return []
            elif arms := arms_in_need(lam):  # some arms of a branch, but not all
                for position, arm in arms.items():
                    if isinstance(arm, Lam) and self._sites_of(arm) == {lam} and len(self._users[arm]) == 1:
                        pending.append(arm)
                    else:  # the arm is a loop or a join, which the effect must stay out of
                        places.append(on_edge.setdefault(lam, {}).setdefault(position, []))
            else:  # every path needs it
                places.append(on_entry.setdefault(lam, []))
        return places

    def _some_arms(self, lams: list[Lam]) -> bool:
        """Whether `lams` are used only as some, but not all, of the arms of one call."""
        arms, *others = {user: None for lam in lams for user in self._users[lam]}
        if others or not isinstance(arms, Tuple) or len(lams) == len(set(arms.ops)) or len(self._users[arms]) > 1:
            return False
        selection = self._users[arms][0]
        calls = self._users[selection]
        return len(calls) == 1 and isinstance(calls[0], App) and calls[0].callee is selection

    def _within(self, owner: Lam, roots: Iterable[Def]) -> dict[Def, None]:
        """What `roots` use directly, as far as it can depend on `owner`."""
        free, age = self.world.free, owner.var.gid
        return reachable(roots, lambda node: () if isinstance(node, Lam) or free.of(node).age < age else node.ops)

    def _sites_of(self, node: Def) -> frozenset[Def]:
        """The lambdas whose bodies use `node` directly."""
        if not self._users:
            for user in self.graph:
                for op in user.ops:
                    self._users.setdefault(op, []).append(user)
        sites = self._sites.get(node)
        if sites is None:
            sites = self._sites[node] = frozenset()  # recursive types are cycles too
            for user in self._users.get(node, ()):
                more = frozenset([user]) if isinstance(user, Lam) else self._sites_of(user)
                sites = more if sites <= more else sites | more
            self._sites[node] = sites
        return sites
