"""Adapters between the derivatives that programs see and those that the `autodiff` pass makes.

A program sees *duals*: each pointer is paired with its shadow where it stands. The pass works on flattened functions,
where no such structure is left, so it takes the shadows as a second copy of the whole argument.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from thorin.dialects.base import is_address
from thorin.ir.nodes import Arr, Def, Lam, Pi, Sigma, is_cn
from thorin.ir.types import leaves
from thorin.ir.world import World


def is_tuple(type: Def) -> bool:
    return isinstance(type, Sigma | Arr) and type.complete and not type.bound


def sides(world: World, type: Def) -> tuple[Def, Def] | None:
    """The `A` and `B` of `A → B` or of `.Cn [A, .Cn B]`."""
    if not isinstance(type, Pi) or type.bound or type.nominal:
        return None
    if not is_cn(type):
        return type.dom, type.codom
    if not (is_tuple(type.dom) and world.count(type.dom) == 2):
        return None
    argument, returns = world.fields(type.dom)
    return (argument, returns.ops[0]) if is_cn(returns) else None


class Duals:
    """Lambdas are written as Python functions from their parameters to their body."""

    def __init__(self, world: World) -> None:
        self.world = world

    def derivative(self, function: Def) -> Def:
        """`%autodiff.ad function`, by way of `%autodiff.derive`."""
        world, (a, b) = self.world, self._sides(function.type)
        result = world.lam(self._dual_type(function.type))
        if not is_cn(result.type):
            applied = world.app(function, self._primal(a, result.var))
            return world.define(result, world.app(world.app(world.annex("%autodiff.ad"), b), applied))
        dual, returns = world.parts(result.var)
        x = self._primal(a, dual)

        # A function among the arguments has no tangent, so it is captured rather than passed.
        def without_functions(value: Def) -> Def:
            return self._map(a, lambda type, leaf: leaf if is_address(type) else world.unit, value)

        def with_functions(value: Def, functions: Def) -> Def:
            return self._map(a, lambda type, leaf, other: leaf if is_address(type) else other, value, functions)

        def finish(y: Def, shadow: Def, back: Def) -> Def:
            def pull(s: Def, done: Def) -> Def:
                zero = world.call("%autodiff.zero", a)
                return self._jump(back, s, self._lam([data], lambda g: world.app(done, with_functions(g, zero))))

            pullback = self._plain_lam(b, world.cn(a), pull)
            return world.app(returns, world.tuple([self._dual(b, y, shadow), pullback]))

        data = without_functions(x).type
        inner = self._lam([data, self._cn(b)], lambda arg, k: self._call(function, with_functions(arg, x), k))
        derived = world.call("%autodiff.derive", world.tuple([inner.type, self._derived(data, b)]), inner)
        after = self._lam([b, b, self._cn(b, self._cn(data))], finish)
        return world.define(
            result, self._jump(derived, without_functions(x), without_functions(self._shadow(a, dual)), after)
        )

    def ruled(self, type: Def, function: Def | None, derivative: Def) -> Def:
        """A function with the given derivative, by way of `%autodiff.rule`. By default, that also yields its value."""
        world, (a, b) = self.world, self._sides(type)
        if not is_cn(derivative.type):
            raise world.error(f"a function of type `{world.show(type)}` cannot be given a derivative: it is curried")

        def apply(x: Def, shadow: Def, then: Callable[[Def, Def], Def]) -> Def:
            after = self._plain_lam(self._dual_type(b), world.cn(world.sigma([b, world.cn(a)])), then)
            return world.app(derivative, world.tuple([self._dual(a, x, shadow), after]))

        def value(x: Def, k: Def) -> Def:
            if function:
                return self._call(function, x, k)
            return apply(x, x, lambda y, _: self._jump(k, self._primal(b, y)))

        def derived(x: Def, shadow: Def, k: Def) -> Def:
            def finish(y: Def, pullback: Def) -> Def:
                back = self._lam([b, self._cn(a)], lambda s, done: self._call(pullback, s, done))
                return self._jump(k, self._primal(b, y), self._shadow(b, y), back)

            return apply(x, shadow, finish)

        if any(isinstance(leaf, Pi) for leaf in leaves(b)):
            raise world.error(
                f"a function of type `{world.show(type)}` cannot be given a derivative: it yields a function"
            )
        pair = self._lam([a, self._cn(b)], value), self._lam(world.fields(self._derived(a, b).dom)[:3], derived)
        rule = world.call("%autodiff.rule", world.tuple([lam.type for lam in pair]), world.tuple(pair))
        result = self._plain_lam(
            a, world.cn(b), lambda x, k: self._jump(rule, x, self._lam([b], lambda y: world.app(k, y)))
        )
        return result if is_cn(type) else world.call("%direct.cps2ds", world.tuple([a, b]), result)

    # Values

    def _primal(self, type: Def, dual: Def) -> Def:
        world = self.world
        return self._map(
            type, lambda t, leaf: world.part(leaf, 0) if is_address(t) else self.ruled(t, None, leaf), dual
        )

    def _shadow(self, type: Def, dual: Def) -> Def:
        return self._map(type, lambda t, leaf: self.world.part(leaf, 1) if is_address(t) else leaf, dual)

    def _dual(self, type: Def, primal: Def, shadow: Def) -> Def:
        def pair(leaf: Def, pointer: Def, its_shadow: Def) -> Def:
            if not is_address(leaf):
                message = f"cannot differentiate a function that hands out a function, here a `{self.world.show(leaf)}`"
                raise self.world.error(f"{message}; differentiate a function that also calls it")
            return self.world.tuple([pointer, its_shadow])

        return self._map(type, pair, primal, shadow)

    def _map(self, type: Def, change: Callable[..., Def], *values: Def) -> Def:
        """Change the pointers and functions of a `type`. All else is taken from the first value."""
        world = self.world
        if not any(is_address(leaf) or isinstance(leaf, Pi) for leaf in leaves(type)):
            return values[0]
        if not is_tuple(type):
            return change(type, *values)
        if world.count(type) is None:
            raise world.error(f"the size of `{world.show(type)}` must be a constant to differentiate it")
        parts = zip(world.fields(type), *[world.parts(value) for value in values], strict=True)
        return world.tuple([self._map(field, change, *part) for field, *part in parts])

    # Functions

    def _sides(self, type: Def) -> tuple[Def, Def]:
        found = sides(self.world, type)
        if found is None:
            raise self.world.error(no_derivative(self.world, type))
        return found

    def _dual_type(self, type: Def) -> Any:
        return self.world.call("%autodiff.AD", type)

    def _derived(self, a: Def, b: Def) -> Pi:
        return self._cn(a, a, self._cn(b, b, self._cn(b, self._cn(a))))

    def _cn(self, *params: Def) -> Pi:
        """With the `[]` at its end, each parameter is flattened in the same way, however many there are."""
        return self.world.cn(self.world.sigma([*params, self.world.unit_type]))

    def _jump(self, callee: Def, *args: Def) -> Def:
        return self.world.app(callee, self.world.tuple([*args, self.world.unit]))

    def _lam(self, params: list[Def], body: Callable[..., Def]) -> Lam:
        lam = self.world.lam(self._cn(*params))
        return self.world.define(lam, body(*self.world.parts(lam.var)[:-1]))

    def _plain_lam(self, first: Def, second: Def, body: Callable[[Def, Def], Def]) -> Lam:
        lam = self.world.lam(self.world.cn(self.world.sigma([first, second])))
        return self.world.define(lam, body(*self.world.parts(lam.var)))

    def _call(self, function: Def, x: Def, k: Def) -> Def:
        """Call a function of the program, in either style, and go on in a `_cn`."""
        world = self.world
        if not is_cn(function.type):
            return self._jump(k, world.app(function, x))
        after = world.lam(world.cn(self._sides(function.type)[1]))
        return world.app(function, world.tuple([x, world.define(after, self._jump(k, after.var))]))


def no_derivative(world: World, type: Def) -> str:
    return f"cannot differentiate a `{world.show(type)}`: a function must have the type `.Cn [A, .Cn B]` or `A → B`"
