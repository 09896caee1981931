"""Dominator trees, after Cooper, Harvey and Kennedy, "A Simple, Fast Dominance Algorithm" (2001).

Each node also has a jump pointer (Myers, 1983), so a common ancestor costs O(log n) however deep the tree is.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable
from typing import Generic, TypeVar

from thorin.ir.walk import post_order

T = TypeVar("T", bound=Hashable)


class Dominators(Generic[T]):
    """A forest: the parent of a root, and of a node that two roots reach separately, is None."""

    def __init__(self, roots: Iterable[T], successors: Callable[[T], Iterable[T]]) -> None:
        roots = list(roots)
        self.order = post_order(roots, successors)[::-1]  # each node comes after its dominators
        self.predecessors: dict[T, list[T]] = {node: [] for node in self.order}
        for node in self.order:
            for successor in successors(node):
                self.predecessors[successor].append(node)
        self._roots = set(roots)
        self._build({})
        # One sweep settles a reducible graph. In any other, a retreating edge can bypass a supposed dominator.
        rank = {node: position for position, node in enumerate(self.order)}
        bypasses: dict[T, list[T | None]] = {}
        while self._find_bypasses(rank, bypasses):
            self._build(bypasses)

    def common(self, a: T | None, b: T | None) -> T | None:
        """The nearest node that dominates both."""
        depth, parent, jump = self.depth, self.parent, self._jump
        if depth[a] < depth[b]:
            a, b = b, a
        a = self.ancestor(a, depth[b])
        while a != b:
            a, b = (parent[a], parent[b]) if jump[a] == jump[b] else (jump[a], jump[b])
        return a

    def ancestor(self, node: T | None, level: int) -> T | None:
        """The dominator of `node` at a depth of `level`, or `node` itself if it is no deeper."""
        depth, parent, jump = self.depth, self.parent, self._jump
        while depth[node] > level:
            node = jump[node] if depth[jump[node]] >= level else parent[node]
        return node

    def dominates(self, a: T, b: T) -> bool:
        return self.ancestor(b, self.depth[a]) == a

    def highest(self, node: T, holds: Callable[[T], bool]) -> T:
        """The outermost dominator of `node` for which something holds, given that it holds for all in between."""
        while (parent := self.parent[node]) is not None and holds(parent):
            far = self._jump[node]
            node = far if far is not None and holds(far) else parent
        return node

    def loops(self) -> dict[T, T]:
        """For each node in a natural loop, the header of the innermost one."""
        innermost: dict[T, T] = {}
        merged: dict[T, T] = {}  # a finished loop counts as one node: its header
        for header in reversed(self.order):
            entering = [] if self.parent[header] is None else self.predecessors[header]
            pending = [node for node in entering if self.dominates(header, node)] if entering[1:] else []
            while pending:
                path, node = [], pending.pop()
                while node in merged:
                    path.append(node)
                    node = merged[node]
                merged |= dict.fromkeys(path, header)
                innermost.setdefault(node, header)
                if node != header:
                    merged[node] = header
                    pending += self.predecessors[node]
        return innermost

    def tops(self) -> dict[T, T]:
        """For each node, its outermost dominator."""
        tops: dict[T, T] = {}
        for node in self.order:
            parent = self.parent[node]
            tops[node] = node if parent is None else tops[parent]
        return tops

    def _build(self, bypasses: dict[T, list[T | None]]) -> None:
        self.parent: dict[T | None, T | None] = {None: None}
        self.depth: dict[T | None, int] = {None: 0}
        self._jump: dict[T | None, T | None] = {None: None}
        depth, jump = self.depth, self._jump
        for node in self.order:
            parent = None
            if node not in self._roots:
                parent, *others = [p for p in self.predecessors[node] if p in depth] + bypasses.get(node, [])
                for other in others:
                    parent = self.common(parent, other)
            self.parent[node], depth[node] = parent, depth[parent] + 1
            far = jump[parent]
            jump[node] = jump[far] if depth[parent] - depth[far] == depth[far] - depth[jump[far]] else parent

    def _find_bypasses(self, rank: dict[T, int], bypasses: dict[T, list[T | None]]) -> bool:
        found = False
        for node in self.order:
            parent = self.parent[node]
            for predecessor in self.predecessors[node]:
                if parent is not None and rank[predecessor] > rank[node]:
                    above = self.common(parent, predecessor)
                    if above != parent:
                        bypasses.setdefault(node, []).append(above)
                        found = True
        return found
