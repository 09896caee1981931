"""What the optimizer counts in a mem-first program: uses, calls, sizes and recursion."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import TypeVar

from thorin.analysis.calls import Body, body_of, forwarded, params_of
from thorin.analysis.returns import ReturnsByType
from thorin.dialects.mem import is_slot
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Idx, Lam, Pi, Var
from thorin.ir.walk import components, nodes, post_order, reachable
from thorin.ir.world import World

D = TypeVar("D", bound=Def)

LARGE = 20_000  # nodes


class Census:
    def __init__(self, world: World) -> None:
        self.world = world
        self.graph = nodes(world.exports.values())
        self.uses = Counter(chain(world.exports.values(), chain.from_iterable([node.ops for node in self.graph])))
        self.is_large = len(self.graph) > LARGE  # so not worth copying just to do what LLVM will
        self.returns = ReturnsByType(world)
        self.bodies: dict[Lam, Body] = {}
        self.callers: dict[Def, list[Lam]] = {}
        for lam in self.graph:
            if isinstance(lam, Lam) and not lam.foreign:
                body = self.bodies[lam] = body_of(world, lam)
                self.returns.position(body.callee.type)  # a recursive type is read by its first use
                self.callers.setdefault(body.callee, []).append(lam)

    def is_known(self, lam: Def) -> bool:
        """Whether every use of a lambda is a call of it."""
        return lam in self.bodies and self.uses[lam] == len(self.callers.get(lam, ()))

    def parent(self, node: Def) -> Lam | None:
        """The innermost lambda that `node` depends on."""
        free = node.free or self.world.free.of(node)
        return None if free is EMPTY else free.var.lam

    @cached_property
    def size(self) -> dict[Lam, int]:
        """The operations and calls that a copy of each lambda would have."""
        return self._per_lambda({node: 1 for node in self.graph if node.__class__ is App and node.marks})

    @cached_property
    def cost(self) -> dict[Lam, int]:
        """The operands that a copy of each lambda would have. Unlike `size`, that grows with its tuples too."""
        return self._per_lambda({node: len(node.ops) for node in self.graph if node.marks})

    @cached_property
    def with_frame(self) -> set[Lam]:
        """The functions that have slots. Merged into a caller's loop, those might pile up."""
        found = {lam for lam, body in self.bodies.items() if any(map(is_slot, body.effects))}
        for lam in self._inner_first if found else ():
            if lam in found and self.returns.position(lam.type) is None and (parent := self.parent(lam)):
                found.add(parent)
        return {lam for lam in found if self.returns.position(lam.type) is not None}

    @cached_property
    def recursive(self) -> dict[Lam, list[Lam]]:
        """Lambdas through which every cycle passes, each with the lambdas that close its cycles."""
        order = post_order(self.bodies, self.mentions.__getitem__)
        finished = {lam: position for position, lam in enumerate(order)}
        found: dict[Lam, list[Lam]] = {}
        for user in order:
            for lam in self.mentions[user]:
                if finished[lam] >= finished[user]:
                    found.setdefault(lam, []).append(user)
        return found

    @cached_property
    def on_cycles(self) -> set[Lam]:
        """The lambdas that lead back to themselves by name."""
        return _on_cycles(self.recursive, self.mentions.__getitem__)

    @cached_property
    def self_applicable(self) -> set[Lam]:
        """The lambdas whose type contains itself. Only they can recur unseen, by way of their arguments."""
        domains = _on_cycles([lam.type.dom for lam in self.bodies], _open_parts)
        return {lam for lam in self.bodies if lam.type.dom in domains}

    @cached_property
    def mentions(self) -> dict[Lam, list[Lam]]:
        """The lambdas that each one calls, passes on or stores."""
        found = {}
        for lam, body in self.bodies.items():
            data = [body.callee, *body.args, *[op for effect in body.effects for op in effect.arg.ops[1:]]]
            data = [node for node in data if node.type.__class__ is not Idx]
            found[lam] = [node for node in reachable(data, _elements) if node in self.bodies and isinstance(node, Lam)]
        return found

    def passed_along(self, lam: Lam) -> dict[int, int]:
        """For each function parameter that all recursive calls pass on unchanged, how many uses that accounts for."""
        if lam not in self.recursive and lam in self.on_cycles:  # only a stop on the way round
            return {}
        calls = [self.bodies[user] for user in self.recursive.get(lam, ())]
        if any(call.callee is not lam for call in calls):
            return {}
        params = enumerate(params_of(self.world, lam))
        return {
            position: len(calls)
            for position, param in params
            if isinstance(param.type, Pi) and all(forwarded(self.world, call.args[position]) is param for call in calls)
        }

    def _per_lambda(self, amounts: dict[Def, int]) -> dict[Lam, int]:
        """For each lambda, the sum over the nodes that depend on it."""
        sums = dict.fromkeys(self.bodies, 0)
        for node, amount in amounts.items():
            if parent := self.parent(node):
                sums[parent] += amount
        for lam in self._inner_first:
            if parent := self.parent(lam):
                sums[parent] += sums[lam]
        return sums

    @cached_property
    def _inner_first(self) -> list[Lam]:
        return sorted(self.bodies, key=lambda lam: -lam.var.gid)


def _on_cycles(roots: Iterable[D], successors: Callable[[D], Sequence[D]]) -> set[D]:
    groups = components(roots, successors)
    return {node for group in groups if len(group) > 1 or group[0] in successors(group[0]) for node in group}


def _open_parts(type: Def) -> list[Def]:
    """A type without marks has no recursive type inside."""
    return [part for part in type.ops if part.marks]


def _elements(node: Def) -> tuple[Def, ...]:
    return () if node.__class__ in (App, Lam, Var) or not node.marks else node.ops
