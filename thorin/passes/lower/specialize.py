"""Polymorphism ends by specialization: a function gets one copy for each set of static arguments.

Static are types, polymorphic functions, and constant sizes that the layout of another parameter depends on.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator

from thorin.dialects.base import meaning_of
from thorin.dialects.mem import address_space, pointee
from thorin.ir.nodes import App, Arr, Def, Extract, Idx, Lam, Pi, Sigma, Sort, Tuple, Var, is_op
from thorin.ir.source import ThorinError
from thorin.ir.world import World

# The static part of an argument: a node, None where it is dynamic, or a tuple of these.
Statics = Def | None | tuple["Statics", ...]


def is_static(type: Def) -> bool:
    """Whether the values of `type` exist only at compile time."""
    return not (isinstance(type.type, Sort) and type.type.level == 0)


class Specializer:
    def __init__(self, world: World) -> None:
        self.world = world
        self._copies: dict[tuple[Lam, Statics], Lam] = {}
        self._new: list[Def] = []

    def take_new(self) -> list[Def]:
        """The lambdas that `reduce` has come up with since the last time."""
        new, self._new = self._new, []
        return new

    def reduce(self, call: Def) -> Def:
        """An equal node in which the callee takes no static argument; `call` itself if that is so already."""
        if not isinstance(call, App) or call.missing >= 0:
            return call
        world, callee, arg = self.world, self.reduce(call.callee), call.arg
        world.here = call.span
        if callee is not call.callee:
            return world.app(callee, arg)
        pi = callee.type
        assert isinstance(pi, Pi)
        statics = self._statics(pi.dom, arg, bool(pi.bound) and self._shapes(pi.bound[0], pi.codom))
        if statics is None and not is_static(call.type):
            return call
        if isinstance(callee, Extract) and isinstance(callee.tuple, Tuple):
            return world.extract(world.tuple([world.app(arm, arg) for arm in callee.tuple.ops]), callee.index)
        if not isinstance(callee, Lam) or callee.foreign:
            return call
        dynamic = list(self._dynamic(statics, arg))
        if call.type is not world.never and (is_static(call.type) or not dynamic):
            result = world.unfolder.unfold(callee, arg) or call
            self._new.append(result)
            return result
        if (callee, statics) not in self._copies:
            self._new.append(self._copies.setdefault((callee, statics), self._copy(callee, statics)))
        return world.app(self._copies[callee, statics], world.tuple(dynamic))

    def _statics(self, type: Def, arg: Def, shapes: bool) -> Statics:
        """`shapes` says that some layout depends on this argument."""
        if not (type.marks or shapes or is_static(type)):
            return None
        if shapes and not arg.marks:
            return arg
        count = self.world.count(type)
        if count is None or count < 2 or (isinstance(type, Arr) and not (shapes or is_static(type))):
            return arg if is_static(type) else None
        parts, found = self.world.parts(arg), []
        for position, part in enumerate(parts):
            later = type.ops[position + 1 :] if isinstance(type, Sigma) and type.bound else ()
            needed = any(self._shapes(type.bound[position], field) for field in later if isinstance(type, Sigma))
            needed |= shapes and (part.type is self.world.nat or isinstance(part.type, Arr))
            found.append(self._statics(self.world.field(type, position, count, parts), part, needed))
        return tuple(found) if any(static is not None for static in found) else None

    def _shapes(self, var: Var, type: Def, in_memory: bool = False) -> bool:
        """Whether `type` needs the value of `var` at compile time. Elsewhere it can be erased to `⊤`."""
        world = self.world
        if not world.free.contains(type, var):
            return False
        if isinstance(type, Idx):
            return in_memory
        if isinstance(type, Arr):
            return (not in_memory and world.free.contains(type.size, var)) or self._shapes(var, type.body, in_memory)
        if is_op(type, "%mem.Ptr"):
            return world.free.contains(address_space(world, type), var) or self._shapes(var, pointee(world, type), True)
        if isinstance(type, Pi | Sigma) and not type.nominal:
            return any(self._shapes(var, op, in_memory and isinstance(type, Sigma)) for op in type.ops)
        lowered = self._lowered(type)
        return self._shapes(var, lowered, in_memory) if lowered else True

    def _lowered(self, type: Def) -> Def | None:
        """What a type of a dialect will become, if that can be told already."""
        meaning = meaning_of(type)
        try:
            return meaning.lower(self.world, type) if meaning and isinstance(type, App) else None
        except ThorinError:
            return None

    def _dynamic(self, statics: Statics, arg: Def) -> Iterator[Def]:
        if statics is None:
            yield arg
        elif isinstance(statics, tuple):
            for static, part in zip(statics, self.world.parts(arg), strict=True):
                yield from self._dynamic(static, part)

    def _assemble(self, statics: Statics, type: Def, dynamic: Callable[[Def], Def]) -> Def:
        """A whole argument. `dynamic` gives the value for each dynamic part, from its type."""
        if not isinstance(statics, tuple):
            return statics or dynamic(type)
        parts: list[Def] = []
        for position, static in enumerate(statics):
            parts.append(self._assemble(static, self.world.field(type, position, len(statics), parts), dynamic))
        return self.world.tuple(parts)

    def _copy(self, lam: Lam, statics: Statics) -> Lam:
        world, params = self.world, list[Var]()

        def declare(type: Def) -> Def:
            params.append(world.var(type))
            return params[-1]

        def argument(var: Var) -> Def:
            parts = iter([var] if len(params) == 1 else world.parts(var))
            return self._assemble(statics, lam.type.dom, lambda _: next(parts))

        self._assemble(statics, lam.type.dom, declare)
        bound = world.var(world.sigma([param.type for param in params], params))
        world.here = lam.span
        copy = world.lam(world.pi(bound.type, world.instance(lam.type, argument(bound)), bound), lam.name)
        copy.bindings = lam.bindings
        return world.define(copy, world.substitute(lam.body, {lam.var: argument(copy.var)}))
