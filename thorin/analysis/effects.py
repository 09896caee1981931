"""Which continuation each effect belongs to, in a program that is not yet in mem-first form.

An effect belongs to the deepest binder of its operands. Its only move is into the arms of a branch, when not every
arm needs it. One with no variable among its operands belongs to each lambda that uses it, and is not listed here.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from operator import attrgetter
from typing import NamedTuple

from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Extract, Lam, Tuple
from thorin.ir.walk import nodes, reachable
from thorin.ir.world import World


class Placement(NamedTuple):
    """Each list is in the order in which its effects run."""

    on_entry: dict[Lam, list[Def]]
    on_edge: dict[Lam, dict[int, list[Def]]]  # for a lambda that ends in a branch: what runs on the way to each arm


def branch_of(lam: Lam) -> Extract | None:
    """The `(no, yes)#condition` that `lam` ends by calling."""
    callee = lam.body.ops[0] if isinstance(lam.body, App) else None
    return callee if isinstance(callee, Extract) and isinstance(callee.tuple, Tuple) else None


def place_effects(
    world: World,
    roots: Iterable[Def],
    is_effect: Callable[[Def], bool],
    is_lazy: Callable[[Def], bool] = lambda _: False,
) -> Placement:
    """A lazy effect, such as a pure call, also sinks into the one lambda that uses it."""
    graph = nodes(roots)
    owned: dict[Lam, list[Def]] = {}
    for effect in sorted(filter(is_effect, graph), key=attrgetter("gid")):
        free = world.free.of(effect)
        if free is not EMPTY and free.var.lam:
            owned.setdefault(free.var.lam, []).append(effect)
    placer = _Placer(world, graph, is_lazy)
    for owner, effects in owned.items():
        placer.place(owner, effects)
    for effects in [
        *placer.placement.on_entry.values(),
        *[e for arms in placer.placement.on_edge.values() for e in arms.values()],
    ]:
        effects.sort(key=attrgetter("gid"))
    return placer.placement


class _Placer:
    def __init__(self, world: World, graph: dict[Def, None], is_lazy: Callable[[Def], bool]) -> None:
        self.world = world
        self.graph = graph
        self.is_lazy = is_lazy
        self.placement = Placement({}, {})
        self._users: dict[Def, list[Def]] = {}
        self._sites: dict[Def, frozenset[Def]] = {}

    def place(self, owner: Lam, effects: list[Def]) -> None:
        if branch_of(owner) is None and not any(self.is_lazy(effect) for effect in effects):
            self.placement.on_entry.setdefault(owner, []).extend(effects)
            return
        own = self._within(owner, [owner.body])
        needing: dict[frozenset[Def], dict[Def, None]] = {}
        for effect in effects:
            if effect in own:
                self.placement.on_entry.setdefault(owner, []).append(effect)
                continue
            sites = self._sites_of(effect)
            if sites not in needing:
                needing[sites] = reachable(sites, lambda lam: () if lam is owner else self._sites_of(lam))
            self._sink(effect, owner, needing[sites])

    def _sink(self, effect: Def, start: Lam, needing: dict[Def, None]) -> None:
        """Move `effect` down from `start`. `needing` holds the lambdas that use it, at any depth."""
        pending = [start]
        while pending:
            lam = pending.pop()
            inner = [] if lam in self._sites_of(effect) else self._lambdas_in([lam.body], start, needing)
            if self.is_lazy(effect) and len(inner) == 1 and self._sites_of(inner[0]) == {lam}:
                pending.append(inner[0])
                continue
            branch = branch_of(lam) if inner else None
            arms = [self._lambdas_in([arm], start, needing) for arm in branch.tuple.ops] if branch else []
            if not branch or all(arms) or self._lambdas_in([branch.index, lam.body.ops[1]], start, needing):
                self.placement.on_entry.setdefault(lam, []).append(effect)
                continue
            for position, arm in enumerate(branch.tuple.ops):
                if (
                    isinstance(arm, Lam)
                    and arms[position]
                    and self._sites_of(arm) == {lam}
                    and branch.tuple.ops.count(arm) == 1
                ):
                    pending.append(arm)
                elif arms[position]:  # the arm is a loop or a join, which the effect must stay out of
                    self.placement.on_edge.setdefault(lam, {}).setdefault(position, []).append(effect)

    def _within(self, owner: Lam, roots: list[Def]) -> dict[Def, None]:
        """What `roots` use directly, as far as it can depend on `owner`."""
        free, age = self.world.free, owner.var.gid
        return reachable(roots, lambda node: () if isinstance(node, Lam) or free.of(node).age < age else node.ops)

    def _lambdas_in(self, roots: list[Def], owner: Lam, needing: dict[Def, None]) -> list[Lam]:
        return [
            node
            for node in self._within(owner, roots)
            if isinstance(node, Lam) and node in needing and node is not owner
        ]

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
