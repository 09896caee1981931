"""The export behind `Module.gradient`: it runs a function and its pullback in one call.

It takes the function's parameters, then all of them again for the shadows, then the seed, and last an array of doubles
that receives the gradient by the floats that are passed by value. Only floats, and pointers that lead to floats, are
differentiated. The other arguments are captured, so the types may depend on them.
"""

from __future__ import annotations

from collections.abc import Iterator

from thorin.dialects.math import is_float
from thorin.dialects.mem import is_pointer, pointer_to
from thorin.ir.nodes import Arr, Def, Lam, Pi, Sigma, Var, is_cn
from thorin.ir.source import ThorinError
from thorin.ir.types import leaves
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.autodiff.values import address


class GradientExport:
    """`function` has a C signature, and returns."""

    def __init__(self, world: World, function: Lam) -> None:
        self.world, self.function = world, function
        world.here = function.span
        self._token = world.annex("%mem.M")
        written = self._parts(function.var)
        self._result = written.pop().type.ops[0] if is_cn(function.type) else function.type.codom
        if (
            world.free.contains(self._result, function.var)
            or function.type.bound
            or any(is_pointer(leaf) or isinstance(leaf, Pi) for leaf in leaves(self._result))
        ):
            raise ThorinError(f"`{function.name}` has no gradient: its result must be made of numbers", function.span)
        self._is_wrapped = is_cn(function.type) and len(written) == 1  # as `.fun` wraps its parameters in a tuple
        whole = written[0] if self._is_wrapped else function.var
        self.lam = self._declare(whole.type, self._parts(whole) if self._is_wrapped else written)
        *params, seed, mem, floats, returns = world.parts(self.lam.var)
        args, shadows = params[: len(params) // 2], params[len(params) // 2 :]
        pairs = list(zip(self._actives(args), self._actives(shadows), strict=True))
        self.floats = sum(is_float(x.type) for x, _ in pairs)
        inner = self._of_actives(args)
        duals = [world.tuple([x, shadow]) if is_pointer(x.type) else x for x, shadow in pairs]
        after = self._after(world.fields(inner.type.dom)[0], seed, floats, returns)
        call = world.app(world.call("%autodiff.ad", inner), world.tuple([world.tuple([mem, *duals]), after]))
        world.define(self.lam, call)

    def _parts(self, value: Def) -> list[Def]:
        is_struct = isinstance(value.type, Sigma) and value.type.nominal
        return [value] if is_struct else self.world.parts(value)

    def _declare(self, whole: Def, written: list[Def]) -> Lam:
        """`written` are the parameters of the function, and `whole` is the type that they are the first fields of."""
        world, variables = self.world, list[Var]()
        for position, param in enumerate(written):
            type = whole if param.type is whole else world.field(whole, position, world.count(whole) or 0, variables)
            variables.append(world.var(type))
        doubles = pointer_to(world, world.arr(world.top(world.nat), world.annex("%math.F64")))
        rest = self._result, self._token, doubles, world.cn(world.sigma([self._token, self._result]))
        variables += [world.var(type) for type in [*[variable.type for variable in variables], *rest]]
        lam = world.lam(world.cn(world.sigma([variable.type for variable in variables], variables)), self.function.name)
        names = [param.name for param in written]
        names += [*[name and f"shadows[{name!r}]" for name in names], "seed"]
        for param, name in zip(world.parts(lam.var), names, strict=False):
            param.name = name
        return lam

    def _of_actives(self, args: list[Def]) -> Lam:
        """The function, with a token and the active parts of `args` as its parameters."""
        world, function = self.world, self.function
        params = world.sigma([self._token, *[x.type for x in self._actives(args)]])
        lam = world.lam(world.cn(world.sigma([params, world.cn(self._result)])))
        own, returns = world.parts(lam.var)
        replacements = iter(world.parts(own)[1:])
        actual = [self._replaced(arg, replacements) for arg in args]
        if not is_cn(function.type):
            return world.define(lam, world.app(returns, world.app(function, world.tuple(actual))))
        actual = [world.tuple(actual)] if self._is_wrapped else actual
        return world.define(lam, world.app(function, world.tuple([*actual, returns])))

    def _after(self, params: Def, seed: Def, floats: Def, returns: Def) -> Lam:
        """Gets the result and the pullback, calls that, and writes the gradient out."""
        world = self.world
        pullback_type = world.cn(world.sigma([self._result, world.cn(params)]))
        after = world.lam(world.cn(world.sigma([self._result, pullback_type])))
        value, pullback = world.parts(after.var)
        finish = world.lam(world.cn(params))
        mem, *gradient = world.parts(finish.var)
        for position, slope in enumerate([slope for slope in gradient if is_float(slope.type)]):
            cell = address(world, floats, [world.index(position, 1 << 64)])
            double = world.call("%math.conv.f2f", world.annex("%math.f64"), slope)
            mem = world.call("%mem.store", world.tuple([mem, cell, double]))
        world.define(finish, world.app(returns, world.tuple([mem, value])))
        return world.define(after, world.app(pullback, world.tuple([seed, finish])))

    def _actives(self, values: list[Def]) -> list[Def]:
        found = []
        for value in values:
            if _is_active(value.type):
                found.append(value)
            elif isinstance(value.type, Sigma | Arr):
                found += self._actives(self.world.parts(value))
        return found

    def _replaced(self, value: Def, replacements: Iterator[Def]) -> Def:
        if not isinstance(value.type, Sigma | Arr):
            return next(replacements) if _is_active(value.type) else value
        return self.world.tuple([self._replaced(part, replacements) for part in self.world.parts(value)])


def _is_active(type: Def) -> bool:
    return is_float(type) or (is_pointer(type) and any(map(is_float, nodes([type]))))
