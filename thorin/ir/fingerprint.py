"""A hash that agrees with `equality.py`, even on recursive types that are unrolled differently.

The hash of a node is its label plus a weighted sum of the hashes of its parts, modulo a prime. On a cycle that is a
linear equation. Two types that unroll to the same tree have the same solution.
"""

from __future__ import annotations

from collections.abc import Sequence

from thorin.ir.assign import SMALL
from thorin.ir.nodes import App, Arr, Axiom, Coerce, Def, Hole, Lam, Lit, Pack, Sigma, Tuple, Var
from thorin.ir.world import World

PRIME = (1 << 61) - 1

# A sum of multiples of the hashes of nodes. The constant term is under None.
Linear = dict[Def | None, int]


class Fingerprints:
    def __init__(self, world: World) -> None:
        self.world = world
        self._hashes: dict[Def | None, Linear] = {None: {None: 1}}

    def of(self, type: Def) -> int:
        return self._hash(type)[None]

    def _hash(self, node: Def | None) -> Linear:
        """In terms of the nodes on the path to it, whose hashes are still unknown."""
        known = self._hashes.get(node)
        if known is None:
            assert node
            self._hashes[node] = {node: 1}
            known = self._sum(self._equation(node))
            if own := known.pop(node, 0):  # h = own * h + rest
                scale = pow(1 - own, -1, PRIME) if own != 1 else 0
                known = {unknown: factor * scale % PRIME for unknown, factor in known.items()}
        elif node not in known:  # some of its unknowns may be solved by now
            known = self._sum(known)
        self._hashes[node] = known
        return known

    def _sum(self, terms: Linear) -> Linear:
        total: Linear = {None: 0}
        for node, weight in terms.items():
            for unknown, factor in self._hash(node).items():
                total[unknown] = (total.get(unknown, 0) + weight * factor) % PRIME
        return total

    def _equation(self, node: Def) -> Linear:
        if isinstance(node, Coerce) or (isinstance(node, Sigma | Hole) and len(node.ops) == 1):
            return {node.ops[-1]: 1}  # it may equal what it wraps
        label, parts = self._split(node)
        terms: Linear = {None: hash(label)}
        for position, part in enumerate(parts):
            terms[part] = terms.get(part, 0) + hash((label, position))
        return terms

    def _split(self, node: Def) -> tuple[tuple[object, ...], Sequence[Def]]:
        """A label and parts that are the same for all spellings. An array may be huge, so only its start counts."""
        if isinstance(node, Sigma | Tuple):
            return (Tuple, len(node.ops)), node.ops[:SMALL]
        if isinstance(node, Arr | Pack) and isinstance(node.size, Lit):
            count = node.size.value
            indices = [self.world.index(position, count) for position in range(min(count, SMALL))]
            return (Tuple, count), [self.world.instance(node, index) for index in indices]
        commutes = isinstance(node, App) and node.axiom and node.axiom.meaning and node.axiom.meaning.commutative
        detail = node.value if isinstance(node, Lit) else node.name if isinstance(node, Axiom) else None
        return (node.__class__, detail), () if commutes or isinstance(node, Var | Lam) else node.ops
