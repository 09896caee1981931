"""Graph traversals, each written once. None of them recurses."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from operator import attrgetter
from typing import TypeVar

from thorin.ir.nodes import Def

T = TypeVar("T", bound=Hashable)
R = TypeVar("R")


def post_order(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[T]:
    """All that `roots` reach, each after its successors unless a cycle forbids it."""
    order: list[T] = []
    seen: set[T] = set()
    path: list[T] = []
    pending = [iter(roots)]
    while True:
        for node in pending[-1]:
            if node not in seen:
                seen.add(node)
                path.append(node)
                pending.append(iter(successors(node)))
                break
        else:
            if not path:
                return order
            pending.pop()
            order.append(path.pop())


def reachable(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> dict[T, None]:
    """All that `roots` reach, breadth first, as an ordered set."""
    seen = dict.fromkeys(roots)
    queue = list(seen)
    for node in queue:
        for successor in successors(node):
            if successor not in seen:
                seen[successor] = None
                queue.append(successor)
    return seen


def explained(roots: Mapping[T, R], successors: Callable[[T], Iterable[T]]) -> dict[T, R]:
    """All that `roots` reach, each with the reason of the nearest root."""
    reasons, queue = dict(roots), list(roots)
    for node in queue:
        for successor in successors(node):
            if successor not in reasons:
                reasons[successor] = reasons[node]
                queue.append(successor)
    return reasons


def nodes(roots: Iterable[Def]) -> dict[Def, None]:
    """Every node that `roots` are built from, lambda bodies included."""
    return reachable(roots, attrgetter("ops"))


def components(roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> list[list[T]]:
    """The strongly connected components, each after those that it reaches (Kosaraju)."""
    order = post_order(roots, successors)
    predecessors: dict[T, list[T]] = {node: [] for node in order}
    for node in order:
        for successor in successors(node):
            predecessors[successor].append(node)
    found = []
    for node in reversed(order):
        if node in predecessors:
            component = list(reachable([node], lambda n: [p for p in predecessors[n] if p in predecessors]))
            for member in component:
                del predecessors[member]
            found.append(component)
    found.reverse()
    return found
