"""`%affine`: counted loops."""

from __future__ import annotations

from functools import partial
from typing import Any

from thorin.dialects.base import Machine, Op, Transfer, built_in
from thorin.dialects.base.integers import modulus
from thorin.ir.nodes import App, Def
from thorin.ir.world import World

dialect = built_in("affine", __file__)


@dialect.op("For")
class For(Op):
    def transfer(self, machine: Machine, then: None, shape: tuple[int, int, Any], arg: tuple[Any, ...]) -> Transfer:
        begin, end, step, init, body, exit = arg
        machine.require(begin, end, step)

        def iterate(i: int, carried: Any) -> Transfer:
            if i >= end:
                return exit, carried
            next = machine.continuation(partial(iterate, (i + step) % modulus(shape[0])))
            return body, (i, carried, next)

        return iterate(begin, init)

    def lower(self, world: World, call: App) -> Def:
        begin, end, step, init, body, exit = world.parts(call.arg)
        carried = exit.type.ops[0]
        loop = world.lam(world.cn(world.sigma([begin.type, carried])), "loop")
        counter, accumulator = world.parts(loop.var)
        counter.name, accumulator.name = "i", "acc"

        next = world.lam(world.cn(carried), "next")
        stepped = world.call("%core.wrap.add", world.nat_lit(0), world.tuple([counter, step]))
        world.define(next, world.app(loop, world.tuple([stepped, next.var])))
        more = world.lam(world.cn(world.unit_type), "more")
        world.define(more, world.app(body, world.tuple([counter, accumulator, next])))
        done = world.lam(world.cn(world.unit_type), "done")
        world.define(done, world.app(exit, accumulator))

        test = world.call("%core.icmp.ul", world.tuple([counter, end]))
        world.define(loop, world.app(world.extract(world.tuple([done, more]), test), world.unit))
        return world.app(loop, world.tuple([begin, init]))
