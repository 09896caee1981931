"""Which parameter of a continuation type can be its return."""

from __future__ import annotations

from thorin.analysis.call_graph import TypeClasses
from thorin.ir.nodes import Arr, Def, Pi, Sigma, is_cn
from thorin.ir.world import World


def is_returning(type: Def, seen: tuple[Def, ...] = ()) -> bool:
    """The rule at the C boundary: the last component of the domain is a continuation that does not return."""
    dom = type.ops[0]
    last = dom.ops[-1] if isinstance(dom, Sigma | Arr) and dom.ops and not dom.nominal else dom
    return type not in seen and is_cn(last) and not is_returning(last, (*seen, type))


class ReturnsByType:
    """The candidate is the last parameter that is a continuation with no candidate of its own."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.classes = TypeClasses(world)
        self._candidates: dict[Def, int | None] = {}
        self._positions: dict[Def, int | None] = {}

    def position(self, type: Def) -> int | None:
        if type not in self._positions:
            found = self._candidate(type, True)
            consistent = found is not None and self._candidate(type.ops[0].ops[found + 1], False) is None
            self._positions[type] = found if consistent else None
        return self._positions[type]

    def _candidate(self, type: Def, is_function: bool) -> int | None:
        """A recursive type can be read either way. We take the one that is met first for a function."""
        type = self.classes.of(type)
        if type not in self._candidates:
            self._candidates[type] = 0 if is_function else None
            params = list(enumerate(self.world.fields(type.ops[0])[1:]))
            found = (
                i for i, p in reversed(params) if isinstance(p, Pi) and self._candidate(p, not is_function) is None
            )
            self._candidates[type] = next(found, None)
        return self._candidates[type]
