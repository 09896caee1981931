"""Building continuations and calls in mem-first form."""

from __future__ import annotations

from collections.abc import Sequence

from thorin.analysis.calls import Body, body_of, operands_of, result_of
from thorin.ir.nodes import App, Def, Extract, Lam, Pi, Tuple
from thorin.ir.rewrite import Rewriter
from thorin.ir.world import World


def continuation_type(world: World, params: Sequence[Def]) -> Pi:
    """The type of a continuation that takes `mem`, then `params`."""
    return world.cn(world.sigma([world.annex("%mem.M"), *params]))


def continuation(world: World, params: Sequence[Def], name: str | None = None) -> tuple[Lam, Def, list[Def]]:
    """A lambda without a body, its `mem`, and its other parameters."""
    lam = world.lam(continuation_type(world, params), name)
    mem, *rest = world.parts(lam.var)
    mem.name = "mem"
    return lam, mem, rest


def abort(world: World) -> Lam:
    """C's `abort`."""
    return world.lam(continuation_type(world, []), "abort", foreign=True)


def call(world: World, callee: Def, mem: Def, args: Sequence[Def]) -> Def:
    return world.app(callee, world.tuple([mem, *args]))


def jump(world: World, callee: Def, mem: Def, args: Sequence[Def]) -> Def:
    """Like `call`, but a choice among lambdas becomes a branch to arms that each make a known call."""
    if args and isinstance(callee, Extract) and isinstance(callee.tuple, Tuple):
        choices = callee.tuple.ops
        if any(isinstance(choice, Lam) for choice in choices):
            arms = {}
            for choice in dict.fromkeys(choices):
                arm, own, _ = continuation(world, [], "arm")
                arms[choice] = world.define(arm, jump(world, choice, own, args))
            return world.app(world.extract(world.tuple([arms[choice] for choice in choices]), callee.index), mem)
    return call(world, callee, mem, args)


class Thread:
    """A continuation under construction: effects are added one by one, and a call with a result starts the next."""

    def __init__(self, world: World, lam: Lam) -> None:
        self.world = world
        self.lam = lam
        self.mem = world.part(lam.var, 0)

    def perform(self, operation: Def | str, operands: Sequence[Def]) -> Def | None:
        """Apply an effect that lacks only its last argument to `mem` and `operands`. Returns its value, if any."""
        arg = self.world.tuple([self.mem, *operands])
        effect = self.world.call(operation, arg) if isinstance(operation, str) else self.world.app(operation, arg)
        if effect.type is self.mem.type:
            self.mem = effect
            return None
        self.mem, value = self.world.parts(effect)
        return value

    def call(self, callee: Def, args: Sequence[Def], results: Sequence[Def]) -> list[Def]:
        """Call a function whose last parameter is its return, and go on there."""
        after, mem, values = continuation(self.world, results)
        self.jump(callee, [*args, after])
        self.lam, self.mem = after, mem
        return values

    def jump(self, callee: Def, args: Sequence[Def]) -> None:
        self.world.define(self.lam, jump(self.world, callee, self.mem, args))


class BlockRewriter(Rewriter):
    """Rewrites mem-first continuations effect by effect, so that a subclass can add, change or drop effects."""

    thread: Thread

    def fill(self, old: Lam, new: Lam) -> None:
        body = body_of(self.world, old)
        self.thread = Thread(self.world, new)
        self.thread.mem.name = "mem"
        self.begin(old)
        self.replay(body.effects)
        self.finish(old, body)

    def replay(self, effects: list[App]) -> None:
        for effect in effects:
            value = self.effect(effect)
            if value is not None:
                result = result_of(self.world, effect)
                self.done[result] = value
                value.name = value.name or (result.name if value.marks else None)

    def begin(self, old: Lam) -> None:
        """Called before the first effect."""

    def effect(self, old: App) -> Def | None:
        """Add what replaces an effect to `self.thread`, and return its value."""
        operation = self.rewrite(old.callee)
        operands = [self.rewrite(operand) for operand in operands_of(self.world, old)]
        self.world.here = old.span
        return self.thread.perform(operation, operands)

    def finish(self, old: Lam, body: Body) -> None:
        """End `self.thread` with what replaces the call."""
        callee, args = self.rewrite(body.callee), [self.rewrite(arg) for arg in body.args]
        self.world.here = old.body.span
        self.thread.jump(callee, args)
