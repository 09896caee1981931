"""`%affine`: counted loops."""

from __future__ import annotations

from thorin.dialects.base import Dialect, Op
from thorin.ir.nodes import App, Def
from thorin.ir.world import World

dialect = Dialect("affine")


@dialect.op("For")
class For(Op):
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
