"""The cheapest set of nodes that separates some nodes of a graph from others, by augmenting paths."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence
from math import inf
from typing import TypeVar

from thorin.ir.walk import reachable

T = TypeVar("T", bound=Hashable)

Side = tuple[Hashable, bool]  # a node is an edge from its near side to its far one
_START: Side = "start", True
_END: Side = "end", False


def min_cut(starts: Iterable[T], onward: Callable[[T], Sequence[T] | None], cost: Callable[[T], float]) -> list[T]:
    """`onward` gives None for an end, whose cost must be finite. Of equal cuts, it is that nearest to the `starts`."""
    room: dict[Side, dict[Side, float]] = {_START: {}, _END: {}}

    def connect(source: Side, target: Side, capacity: float) -> None:
        room.setdefault(source, {})[target] = capacity
        room.setdefault(target, {}).setdefault(source, 0)

    first = list(starts)
    graph = reachable(first, lambda node: onward(node) or ())
    for node in first:
        connect(_START, (node, False), inf)
    for node in graph:
        connect((node, False), (node, True), cost(node))
        following = onward(node)
        for target in [_END] if following is None else [(other, False) for other in following]:
            connect((node, True), target, inf)
    while _END in (before := _search(room)):
        for last in [side for side in room[_END] if side in before]:  # one search serves many paths
            _augment(room, before, last)
    return [node for node in graph if (node, False) in before and (node, True) not in before]


def _search(room: dict[Side, dict[Side, float]]) -> dict[Side, Side]:
    before, queue = {_START: _START}, [_START]
    for side in queue:
        for target, capacity in room[side].items() if side != _END else ():
            if capacity and target not in before:
                before[target] = side
                queue.append(target)
    return before


def _augment(room: dict[Side, dict[Side, float]], before: dict[Side, Side], last: Side) -> None:
    path = [(last, _END)]
    while path[-1][0] != _START:
        path.append((before[path[-1][0]], path[-1][0]))
    flow = min(room[source][target] for source, target in path)
    for source, target in path:
        room[source][target] -= flow
        room[target][source] += flow
