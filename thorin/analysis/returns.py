"""Which parameter is the return: at the C boundary, before closure conversion, and after it."""

from __future__ import annotations

from thorin.analysis.calls import param_types
from thorin.analysis.type_classes import TypeClasses
from thorin.ir.nodes import Arr, Def, Pi, Sigma, is_cn
from thorin.ir.world import World


def c_return(type: Def, seen: set[Def] | None = None) -> Def | None:
    """At the C boundary: the type of the last parameter, if that is a continuation that has no return itself.

    `.Cn [M, .I32, .Cn M]` returns. `.Cn [M, .Cn M, .I32]` takes a callback, and never returns.
    """
    seen, dom = seen or set(), type.ops[0]
    is_struct = isinstance(dom, Sigma) and dom.nominal
    last = dom if is_struct or not _components(dom) else _components(dom)[-1]
    if type in seen or not is_cn(last):
        return None
    seen.add(type)
    return None if c_return(last, seen) else last


class ReturnsByType:
    """Before conversion: the last parameter that is a continuation with no such parameter of its own.

    In `(mem, k: .Cn M, j: .Cn M, f: .Cn [M, .Cn M])`, `k` and `j` could be the return, and `j` is taken.
    Only `position` needs mem-first form.
    """

    def __init__(self, world: World) -> None:
        self.classes = TypeClasses(world)
        self._last: dict[Def, int | None] = {}

    def position(self, type: Def) -> int | None:
        """The place of the return among the parameters after `mem`."""
        found = self._last_candidate(type, True)
        return found - 1 if found and self.is_candidate(type.ops[0].ops[found]) else None

    def candidates(self, type: Def) -> list[int]:
        """The components of the domain that could be the return."""
        self._last_candidate(type, True)  # so that a recursive type is read as in `position`
        return [i for i, param in enumerate(_components(type.ops[0])) if self.is_candidate(param)]

    def is_candidate(self, param: Def, is_function: bool = False) -> bool:
        if not (isinstance(param, Pi) and param.complete and is_cn(param)):
            return False
        return self._last_candidate(param, is_function) is None

    def _last_candidate(self, type: Def, is_function: bool) -> int | None:
        """A recursive type can be read either way. We take the one that is met first for a function."""
        type = self.classes.of(type)
        if type not in self._last:
            self._last[type] = 1 if is_function else None
            for position, param in reversed(list(enumerate(_components(type.ops[0])))):
                if self.is_candidate(param, not is_function):
                    self._last[type] = position
                    return position
            self._last[type] = None
        return self._last[type]


def raw_continuation(callee: Def) -> int | None:
    """After conversion: the place after `mem` of the only continuation, since all other functions are closures.

    In `(mem, f: %clos.Closure [M, .Cn M], k: .Cn M)` it is `k`.
    """
    return _raw_position(callee.type.ops[0])


def raw_sides(world: World, dom: Def) -> tuple[list[Def], list[Def] | None]:
    """After conversion: the types of the data parameters, and of the results if there is a return."""
    params, position = world.fields(dom)[1:], _raw_position(dom)
    if position is None:
        return params, None
    return_type = params.pop(position)
    return params, param_types(world, return_type)


def _raw_position(dom: Def) -> int | None:
    for position, field in enumerate(dom.ops):
        if field.__class__ is Pi:
            return position - 1
    return None


def _components(dom: Def) -> tuple[Def, ...]:
    """Two elements stand for all those of an array."""
    if isinstance(dom, Arr) and dom.complete:
        return dom.body, dom.body
    return dom.ops if isinstance(dom, Sigma) else (dom,)
