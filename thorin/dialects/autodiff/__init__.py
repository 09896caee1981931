"""`%autodiff`: reverse-mode differentiation. The work is done by `passes/autodiff`."""

from __future__ import annotations

from functools import reduce
from typing import Any

from thorin.dialects.autodiff import arena
from thorin.dialects.autodiff.duals import Duals, is_tuple, no_derivative, sides
from thorin.dialects.base import Op, built_in, is_address
from thorin.dialects.math import is_float
from thorin.dialects.mem import is_token
from thorin.ir.nodes import App, Arr, Axiom, Def, Idx, Pi, is_cn, is_op, uncurry
from thorin.ir.types import leaves
from thorin.ir.world import World

dialect = built_in("autodiff", __file__)

MAX_ELEMENTS = 1 << 16  # of an array that is added up element by element
FOLDED_ELEMENTS = 16


@dialect.op("AD")
class DerivativeType(Op):
    def fold(self, world: World, call: App) -> Def | None:
        type = call.arg

        def derived(part: Def) -> Def:
            return world.app(call.callee, part)

        if is_address(type):
            return world.sigma([type, type])
        if isinstance(type, Idx) or type is world.nat or isinstance(uncurry(type)[0], Axiom):
            return None if is_op(type, "%autodiff.AD") else type
        if isinstance(type, Arr) and not type.bound:
            return world.arr(type.size, derived(type.body))
        if is_tuple(type):
            fields = tuple([derived(field) for field in type.ops])
            return type if fields == type.ops else world.sigma(fields)
        if not (found := sides(world, type)):
            return None
        a, b = found
        if isinstance(b, Pi) and not is_cn(type):
            return world.pi(derived(a), derived(b))
        pullback = world.cn(world.sigma([b, world.cn(a)]))
        return world.cn(world.sigma([derived(a), world.cn(world.sigma([derived(b), pullback]))]))

    def why_stuck(self, world: World, call: App) -> str:
        return no_derivative(world, call.arg)

    def lower(self, world: World, call: App) -> Def:
        raise world.error(self.why_stuck(world, call))


@dialect.op("ad")
class Derivative(Op):
    def lower(self, world: World, call: App) -> Def:
        return Duals(world).derivative(call.arg)


@dialect.op("custom")
class Custom(Op):
    def lower(self, world: World, call: App) -> Def:
        function, derivative = world.parts(call.arg)
        return Duals(world).ruled(call.type, function, derivative)


@dialect.op("stop")
class Stop(Op):
    copies = True
    partials = ()

    def evaluate(self, type: Def, x: Any) -> Any:
        return x

    def lower(self, world: World, call: App) -> None:
        if any(isinstance(leaf, Pi) for leaf in leaves(call.type)):
            raise world.error("`%autodiff.stop` takes data, not a function; apply it to the arguments or the result")


@dialect.op("zero")
class Zero(Op):
    def fold(self, world: World, call: App) -> Def | None:
        type = call.arg
        if isinstance(type, Idx) or type is world.nat or is_float(type) or is_address(type):
            return world.lit(type, 0)
        if is_token(type):
            return world.top(type)
        if isinstance(type, Arr) and not type.bound:
            return world.pack(type.size, world.app(call.callee, type.body))
        if is_tuple(type):
            return world.coerce(type, world.tuple([world.app(call.callee, field) for field in type.ops]))
        return None

    def lower(self, world: World, call: App) -> Def:
        if not isinstance(call.type, Pi):
            raise world.error(f"`{world.show(call.type)}` has no zero")
        return world.define(world.lam(call.type, "no_tangent"), world.bot(call.type.codom))


@dialect.op("add")
class Add(Op):
    def fold(self, world: World, call: App) -> Def | None:
        x, y = world.parts(call.arg)
        zero = world.call("%autodiff.zero", call.type)
        if x is zero or y is zero:
            return y if x is zero else x
        type, mode = call.type, world.nat_lit(0)
        if isinstance(type, Idx) or is_float(type):
            return world.call("%math.arith.add" if is_float(type) else "%core.wrap.add", mode, call.arg)
        if type is world.nat:
            return world.call("%core.nat.add", call.arg)
        return self._elements(world, call, FOLDED_ELEMENTS)

    def lower(self, world: World, call: App) -> Def:
        if is_token(call.type):  # only a call can wait for two tokens
            join = world.lam(world.cn(world.sigma([call.arg.type, world.cn(call.type)])), "join")
            tokens, returns = world.parts(join.var)
            world.define(join, world.app(returns, world.part(tokens, 0)))
            return world.call("%direct.cps2ds", world.tuple([call.arg.type, call.type]), join, call.arg)
        total = self._elements(world, call, MAX_ELEMENTS)
        if total is None:
            raise world.error(f"values of type `{world.show(call.type)}` cannot be added")
        return total

    def _elements(self, world: World, call: App, limit: int) -> Def | None:
        count = world.count(call.type)
        if not is_tuple(call.type) or count is None or count > limit:
            return None
        x, y = world.parts(call.arg)
        pairs = zip(world.parts(x), world.parts(y), strict=True)
        return world.coerce(call.type, world.tuple([add(world, a, b) for a, b in pairs]))


def add(world: World, x: Def, y: Def) -> Def:
    return world.app(world.app(world.annex("%autodiff.add"), x.type), world.tuple([x, y]))


@dialect.op("sum")
class Sum(Op):
    def fold(self, world: World, call: App) -> Def | None:
        count = world.count(call.arg.type) if call.arg.type is not call.type else 1
        if count is None or count > MAX_ELEMENTS:
            return None
        terms = [call.arg] if count == 1 else world.parts(call.arg)
        return reduce(lambda x, y: add(world, x, y), terms, world.call("%autodiff.zero", call.type))

    def lower(self, world: World, call: App) -> Def:
        raise world.error(f"`%autodiff.sum` needs a constant number of terms, at most {MAX_ELEMENTS}")


dialect.op("rule", "derive")(Op)  # the `autodiff` pass knows them by name
dialect.op("arena")(arena.Arena)
dialect.op("take")(arena.Take)
dialect.op("keep")(arena.Keep)
dialect.op("retain")(arena.Retain)
dialect.op("recall")(arena.Recall)
dialect.op("hold")(arena.Hold)
dialect.op("identify")(arena.Identify)
