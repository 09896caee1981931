"""Recursive types that are equal by structure can be different nodes."""

from __future__ import annotations

from thorin.ir.fingerprint import Fingerprints
from thorin.ir.nodes import Def
from thorin.ir.world import World


class TypeClasses:
    """One representative for types that are equal by structure. Only recursive types need the search."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._known: dict[Def, Def] = {}
        self._fingerprints = Fingerprints(world)
        self._alike: dict[int, list[Def]] = {}

    def of(self, type: Def) -> Def:
        if not type.marks:
            return type
        if type not in self._known:
            alike = self._alike.setdefault(self._fingerprints.of(type), [])
            twin = next((other for other in alike if self.world.equal(other, type)), None)
            self._known[type] = twin or type
            alike += [] if twin else [type]
        return self._known[type]
