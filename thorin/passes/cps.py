"""Building continuations and calls in mem-first form."""

from __future__ import annotations

from collections.abc import Sequence

from thorin.analysis.calls import Body, Branch, body_of, branch_of, operands_of, param_types, result_of
from thorin.ir.nodes import App, Def, Lam, Pi
from thorin.ir.rewrite import Rewriter
from thorin.ir.world import World

MAX_REPEATED_ARMS = 16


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
    branch = branch_of(callee)
    if not (branch and any(isinstance(choice, Lam) for choice in branch.arms)):
        return call(world, callee, mem, args)
    if len(branch.arms) > MAX_REPEATED_ARMS and (dispatcher := world.analysis(_Dispatchers).of(callee)):
        return call(world, dispatcher, mem, [branch.selector, *args])
    return _switch(world, branch, mem, args) if args else call(world, callee, mem, args)


def _switch(world: World, branch: Branch, mem: Def, args: Sequence[Def]) -> Def:
    arms = {}
    for choice in dict.fromkeys(branch.arms):
        arm, own, _ = continuation(world, [], "arm")
        arms[choice] = world.define(arm, jump(world, choice, own, args))
    return world.app(world.extract(world.tuple([arms[choice] for choice in branch.arms]), branch.selector), mem)


class _Dispatchers:
    """The calls through one table share a lambda that has the switch. With one each, the code would be quadratic."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._made: dict[Def, Lam | None] = {}

    def of(self, choice: Def) -> Lam | None:
        """For `table#index`. None the first time that a pass calls through the table, which may be the only one."""
        table, index = choice.ops
        if table not in self._made:
            self._made[table] = None
        elif self._made[table] is None:
            types = [index.type, *param_types(self.world, choice.type)]
            lam, mem, (selector, *params) = continuation(self.world, types, "dispatch")
            self._made[table] = self.world.define(lam, _switch(self.world, Branch(table.ops, selector), mem, params))
        return self._made[table]


class Thread:
    """A continuation under construction: effects are added one by one, and a call with a result starts the next.

    What is built `at` an old node takes its position, and so does all that follows.
    """

    def __init__(self, world: World, lam: Lam) -> None:
        self.world = world
        self.lam = lam
        self.mem = world.part(lam.var, 0)

    def perform(self, operation: Def | str, operands: Sequence[Def], at: Def | None = None) -> Def | None:
        """Apply an effect that lacks only its last argument to `mem` and `operands`. Returns its value, if any."""
        self._move(at)
        arg = self.world.tuple([self.mem, *operands])
        effect = self.world.call(operation, arg) if isinstance(operation, str) else self.world.app(operation, arg)
        if effect.type is self.mem.type:
            self.mem = effect
            return None
        self.mem, value = self.world.parts(effect)
        return value

    def result(self, operation: Def | str, *operands: Def, at: Def | None = None) -> Def:
        """Perform an effect that has a value."""
        value = self.perform(operation, operands, at)
        assert value
        return value

    def slot(self, type: Def) -> Def:
        zero = self.world.nat_lit(0)
        return self.result(self.world.call("%mem.slot", self.world.tuple([type, zero])), zero)

    def variable(self, initial: Def) -> Def:
        """A slot that holds `initial`."""
        slot = self.slot(initial.type)
        self.store(slot, initial)
        return slot

    def load(self, pointer: Def) -> Def:
        return self.result("%mem.load", pointer)

    def store(self, pointer: Def, value: Def) -> None:
        self.perform("%mem.store", [pointer, value])

    def call(self, callee: Def, args: Sequence[Def], results: Sequence[Def], at: Def | None = None) -> list[Def]:
        """Call a function whose last parameter is its return, and go on there."""
        self._move(at)
        after, mem, values = continuation(self.world, results)
        self.jump(callee, [*args, after])
        self.lam, self.mem = after, mem
        return values

    def call_and_return(self, callee: Def, args: Sequence[Def], ret: Def, at: Def | None = None) -> list[Def]:
        """Make a call that has `ret` among its arguments, but go on in a new return point instead."""
        self._move(at)
        after, mem, values = continuation(self.world, param_types(self.world, ret.type))
        self.jump(callee, [after if arg is ret else arg for arg in args])
        self.lam, self.mem = after, mem
        return values

    def jump(self, callee: Def, args: Sequence[Def], at: Def | None = None) -> None:
        self._move(at)
        self.world.define(self.lam, jump(self.world, callee, self.mem, args))

    def branch(self, arms: Sequence[Def], selector: Def, at: Def | None = None) -> None:
        self._move(at)
        self.jump(self.world.extract(self.world.tuple(arms), selector), [])

    def _move(self, at: Def | None) -> None:
        if at:
            self.world.here = at.span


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
        return self.thread.perform(operation, operands, at=old)

    def finish(self, old: Lam, body: Body) -> None:
        """End `self.thread` with what replaces the call."""
        callee, args = self.rewrite(body.callee), [self.rewrite(arg) for arg in body.args]
        self.thread.jump(callee, args, at=old.body)
