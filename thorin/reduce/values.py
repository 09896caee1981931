"""The simplest value of a type."""

from __future__ import annotations

from collections.abc import Iterable

from thorin.dialects.math import is_float
from thorin.dialects.mem import is_token
from thorin.ir.nodes import Arr, Def, Pi, Sigma, argument_of, idx_size, is_cn
from thorin.ir.world import World
from thorin.reduce.program import paths


class Values:
    """The first of the values `at_hand`, or of their parts, that has the type. If none has, a constant."""

    def __init__(self, world: World, at_hand: Iterable[Def] = (), number: int = 0) -> None:
        self.world = world
        self.number = number
        self.known: dict[Def, Def | None] = {}  # by type; None while it is being made, since a type may hold itself
        for value in at_hand:
            for part in paths(world, value).values():
                self.known.setdefault(part.type, part)

    def of(self, type: Def) -> Def:
        """`⊥` stands in where there is no constant, as for a pointer."""
        if type not in self.known:
            self.known[type] = None
            self.known[type] = self._make(type)
        return self.known[type] or self.world.bot(type)

    def continuations(self) -> list[Def]:
        return [value for type, value in self.known.items() if value and is_cn(type)]

    def jump(self, target: Def) -> Def:
        assert isinstance(target.type, Pi)
        return self.world.app(target, self.of(target.type.dom))

    def _make(self, type: Def) -> Def | None:
        world = self.world
        if size := idx_size(type):
            return world.lit(type, self.number % size)
        if is_float(type):
            return world.lit(type, float(self.number))
        if is_token(type):
            return world.top(type)
        if isinstance(type, Sigma) and not type.bound:
            return world.tuple([self.of(field) for field in type.ops])
        if isinstance(type, Arr) and not type.bound:
            return world.pack(type.size, self.of(type.body))
        if isinstance(type, Pi):
            return self._function(type)
        if content := argument_of(type, "%data.Box"):
            return world.call("%data.box", world.coerce(content, self.of(content)))
        if cases := argument_of(type, "%data.Sum"):
            return self._injection(cases)
        return None

    def _function(self, type: Pi) -> Def | None:
        """It returns at once."""
        world = self.world
        lam = world.lam(type)
        inside = Values(world, [lam.var], self.number)
        exits = inside.continuations()
        inside.known = self.known | inside.known
        if not is_cn(type):
            return world.define(lam, inside.of(world.instance(type, lam.var)))
        return world.define(lam, inside.jump(exits[-1])) if exits else None

    def _injection(self, cases: Def) -> Def:
        """A case without a payload, if there is one: that ends a recursive type."""
        world, types = self.world, self.world.parts(cases)
        case = types.index(world.unit_type) if world.unit_type in types else 0
        return world.call("%data.inject", cases, world.index(case, len(types)), self.of(types[case]))
