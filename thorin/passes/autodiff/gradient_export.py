"""The exports behind `Module.gradient`.

Some parameters of the function are *active*. Their floats, and their pointers that lead to floats, are differentiated.
All else is captured, so it costs nothing, and the types may depend on it. The exports share these groups of parameters:

    inputs     those of the function, and then a shadow for each active one that holds a pointer
    outputs    the seed, and doubles that receive the gradient by the floats that are passed by value, if there are any
"""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterator

from thorin.analysis.c_signature import holds_data
from thorin.dialects.base import is_address
from thorin.dialects.math import is_float
from thorin.dialects.mem import pointer_to
from thorin.ir.nodes import Arr, Def, Lam, Pi, Sigma, Var, is_cn
from thorin.ir.source import ThorinError
from thorin.ir.types import leaves
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.autodiff.values import address


class GradientExport:
    """`function` has a C signature, and returns. The positions in `active` count only parameters that hold data."""

    def __init__(self, world: World, function: Lam, active: Collection[int]) -> None:
        self.world, self.function = world, function
        world.here = function.span
        self._token = world.annex("%mem.M")
        written = self._parts(function.var)
        self._result = written.pop().type.ops[0] if is_cn(function.type) else function.type.codom
        if (
            world.free.contains(self._result, function.var)
            or function.type.bound
            or any(is_address(leaf) or isinstance(leaf, Pi) for leaf in leaves(self._result))
        ):
            raise ThorinError(f"`{function.name}` has no gradient: its result must be made of numbers", function.span)
        self._is_wrapped = is_cn(function.type) and len(written) == 1  # as `.fun` wraps its parameters in a tuple
        whole = written[0] if self._is_wrapped else function.var
        self._whole, self._params = whole.type, self._parts(whole) if self._is_wrapped else written
        present = [i for i, param in enumerate(self._params) if holds_data(param.type)]
        self._active = [present[position] for position in sorted(active)]
        self._shadowed = [i for i in self._active if any(map(is_address, leaves(self._params[i].type)))]
        self.shadowed = [present.index(i) for i in self._shadowed]
        self.floats = sum(is_float(x.type) for x in self._actives([self._params[i] for i in self._active]))
        doubles = pointer_to(world, world.arr(world.top(world.nat), world.annex("%math.F64")))
        self._outputs = {"seed": self._result, "floats": doubles if self.floats else world.unit_type}

    def at_once(self) -> Lam:
        """`(inputs, outputs) → result`. The pullback is called before the inputs can change, so it may read them."""
        world = self.world
        lam = self._declare(self._outputs)
        *_, seed, floats, _, returns = world.parts(lam.var)

        def then(value: Def, pullback: Def) -> Def:
            return self._pull(pullback, seed, floats, lambda mem: world.app(returns, world.tuple([mem, value])))

        return world.define(lam, self._derivative(lam, then))

    def kept(self) -> list[Lam]:
        """Four exports around a handle, which holds a pullback in a `%data.Ref`, since only that can let go of it.

        They are `new() → handle`, `keep(inputs, handle) → result`, `pull(handle, outputs)` and `release(handle)`.
        """
        world, token = self.world, self._token
        closure = world.cn(world.sigma([*self._outputs.values(), token, world.cn(token)]))
        nothing = world.define(world.lam(closure, "no_pullback"), world.bot(closure.codom))
        cell_type = world.call("%data.Ref", closure)
        handle_type = pointer_to(world, cell_type)

        def perform(name: str, *operands: Def) -> list[Def]:
            return world.parts(world.call(name, world.tuple(operands)))

        def put(mem: Def, handle: Def, function: Def) -> Def:
            return perform("%data.swap", *perform("%mem.load", mem, handle), function)[0]

        new = self._helper("new", {}, world.sigma([token, handle_type]))
        mem, returns = world.parts(new.var)
        mem, cell = perform("%data.ref", mem, nothing)
        mem, handle = world.parts(world.call("%mem.alloc", world.tuple([cell_type, world.nat_lit(0)]), mem))
        mem = world.call("%mem.store", world.tuple([mem, handle, cell]))
        world.define(new, world.app(returns, world.tuple([mem, handle])))

        keep = self._declare({"handle": handle_type})

        def then(value: Def, pullback: Def) -> Def:
            *_, handle, mem, returns = world.parts(keep.var)
            wrapper = world.lam(closure, "pullback")  # unlike the pullback's, its type mentions no size
            seed, floats, _, done = world.parts(wrapper.var)
            world.define(wrapper, self._pull(pullback, seed, floats, lambda mem: world.app(done, mem)))
            return world.app(returns, world.tuple([put(mem, handle, wrapper), value]))

        world.define(keep, self._derivative(keep, then))

        pull = self._helper("pullback", {"handle": handle_type, **self._outputs}, token)
        handle, seed, floats, mem, returns = world.parts(pull.var)
        mem, wrapper = perform("%data.get", *perform("%mem.load", mem, handle))
        world.define(pull, world.app(wrapper, world.tuple([seed, floats, mem, returns])))

        release = self._helper("release", {"handle": handle_type}, token)
        handle, mem, returns = world.parts(release.var)
        world.define(release, world.app(returns, put(mem, handle, nothing)))
        return [new, keep, pull, release]

    def _parts(self, value: Def) -> list[Def]:
        is_struct = isinstance(value.type, Sigma) and value.type.nominal
        return [value] if is_struct else self.world.parts(value)

    def _declare(self, others: dict[str, Def]) -> Lam:
        """An export that takes the inputs, `others` and a token, and returns the result."""
        world, whole, variables = self.world, self._whole, list[Var]()
        for position, param in enumerate(self._params):
            type = whole if param.type is whole else world.field(whole, position, world.count(whole) or 0, variables)
            variables.append(world.var(type))
        rest = *others.values(), self._token, world.cn(world.sigma([self._token, self._result]))
        variables += [world.var(type) for type in [*[variables[i].type for i in self._shadowed], *rest]]
        lam = world.lam(world.cn(world.sigma([variable.type for variable in variables], variables)), self.function.name)
        names = [param.name for param in self._params]
        names += [*[names[i] and f"shadows[{names[i]!r}]" for i in self._shadowed], *others]
        for param, name in zip(world.parts(lam.var), names, strict=False):
            param.name = name
        return lam

    def _helper(self, role: str, params: dict[str, Def], result: Def) -> Lam:
        world = self.world
        type = world.cn(world.sigma([*params.values(), self._token, world.cn(result)]))
        lam = world.lam(type, f"{self.function.name}.{role}")
        for param, name in zip(world.parts(lam.var), params, strict=False):
            param.name = name
        return lam

    def _derivative(self, export: Lam, then: Callable[[Def, Def], Def]) -> Def:
        """Call the derivative on the inputs of `export`. `then` gets the result and the pullback."""
        world, count = self.world, len(self._params)
        *params, mem, _ = world.parts(export.var)
        args, given = params[:count], dict(zip(self._shadowed, params[count:], strict=False))
        primals = self._actives([args[i] for i in self._active])
        shadows = self._actives([given.get(i, args[i]) for i in self._active])
        duals = [world.tuple([x, y]) if is_address(x.type) else x for x, y in zip(primals, shadows, strict=True)]
        gradient = world.sigma([self._token, *[x.type for x in primals]])
        after = world.lam(
            world.cn(world.sigma([self._result, world.cn(world.sigma([self._result, world.cn(gradient)]))]))
        )
        world.define(after, then(*world.parts(after.var)))
        derivative = world.call("%autodiff.ad", self._of_actives(gradient, args))
        return world.app(derivative, world.tuple([world.tuple([mem, *duals]), after]))

    def _of_actives(self, params: Def, args: list[Def]) -> Lam:
        """The function, with a token and the active parts of `args` as its `params`."""
        world, function = self.world, self.function
        lam = world.lam(world.cn(world.sigma([params, world.cn(self._result)])))
        own, returns = world.parts(lam.var)
        replacements = iter(world.parts(own)[1:])
        actual = [self._replaced(arg, replacements) if i in self._active else arg for i, arg in enumerate(args)]
        if not is_cn(function.type):
            return world.define(lam, world.app(returns, world.app(function, world.tuple(actual))))
        actual = [world.tuple(actual)] if self._is_wrapped else actual
        return world.define(lam, world.app(function, world.tuple([*actual, returns])))

    def _pull(self, pullback: Def, seed: Def, floats: Def, then: Callable[[Def], Def]) -> Def:
        """Call the pullback, and write the gradient out. `then` gets the token."""
        world = self.world
        type = world.fields(pullback.type.ops[0])[1]
        assert isinstance(type, Pi)
        finish = world.lam(type)
        mem, *gradient = world.parts(finish.var)
        for position, slope in enumerate([slope for slope in gradient if is_float(slope.type)]):
            cell = address(world, floats, [world.index(position, 1 << 64)])
            double = world.call("%math.conv.f2f", world.annex("%math.f64"), slope)
            mem = world.call("%mem.store", world.tuple([mem, cell, double]))
        return world.app(pullback, world.tuple([seed, world.define(finish, then(mem))]))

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
    return is_float(type) or (is_address(type) and any(map(is_float, nodes([type]))))
