"""Inlining and specialization, in one top-down pass.

A lambda of the old graph becomes a *stub* that remembers the frame it was met in. A call of a stub either goes on
with the old body, in a frame where the parameters are bound, or stays a call. Only stubs that the result still
mentions get a body, so nothing is copied twice and a function that a call returns is known where it is called.

A lambda that is used once is moved. Any other is copied, which the world's `Budget` pays for. Recursion is never
unrolled, whether it goes by name or by way of an argument, as in `x x`.

After Peyton Jones and Marlow, "Secrets of the Glasgow Haskell Compiler Inliner" (2002).
"""

from __future__ import annotations

from attrs import define

from thorin.analysis.calls import forwarded, param_types, params_of
from thorin.analysis.census import Census
from thorin.ir.nodes import Def, Lam, Pi
from thorin.ir.walk import reachable
from thorin.passes.cps import BlockRewriter, Thread, continuation_type
from thorin.passes.optimize.trail import Step, follow

# Sizes count operations and calls.
TINY = 2  # no larger than the call that it replaces; LLVM inlines the other first-order functions
MAX_INLINED = 150  # of a function that takes or returns functions
MAX_SPECIALIZED = 1500


@define(eq=False)
class Stub:
    old: Lam
    frame: Frame  # gives meaning to the free variables of `old`
    uses: int  # an estimate, which decides only what is worth doing
    fixed: dict[int, Def]  # for a specialization, the parameters that it no longer has
    opened: bool = False
    moved: bool = False  # inlined at what seemed to be its only use
    specialized: bool = False


class Frame(BlockRewriter):
    """One copy of a lambda. What does not depend on that lambda is the parent's business."""

    def __init__(self, inliner: Inliner, parent: Frame | None, oldest: int) -> None:
        super().__init__(inliner.world)
        self.inliner = inliner
        self.parent = parent
        self.oldest = oldest

    def rewrite(self, old: Def) -> Def:
        if not old.marks:
            return old
        if self.parent is None or old in self.done or (old.free or self.world.free.of(old)).age >= self.oldest:
            return BlockRewriter.rewrite(self, old)
        new = self.done[old] = self.parent.rewrite(old)
        self.inliner.add_uses(new, 1)  # each copy mentions it again
        return new

    def visit_lam(self, old: Lam) -> Def:
        if old.foreign:
            return super().visit_lam(old)
        type = self.rewrite(old.type)
        assert isinstance(type, Pi)
        lam = self.stub(old, type)
        self.inliner.stubs[lam] = Stub(old, self, self.inliner.census.uses[old], {})
        return lam

    def argument(self, old: Def) -> Def:
        """`λx. k x` is passed as `k`, which lets a recursive call find its specialization."""
        target = forwarded(self.world, old)
        new = self.rewrite(target)
        if target is not old and self.inliner.census.uses[old] > 1:
            self.inliner.add_uses(new, 1)
        return new


class Inliner:
    def __init__(self, census: Census, specialize: bool) -> None:
        self.world = census.world
        self.census = census
        self.specialize = specialize
        self.stubs: dict[Def, Stub] = {}
        self.specializations: dict[tuple[object, ...], Lam] = {}
        self.budget = self.world.budget
        self.budget.cover(census.uses.total())
        self.overdrawn = False
        self.trail: list[Step] = []

    def run(self) -> None:
        if any(map(self._has_work, self.census.bodies)):
            root = Frame(self, None, 0)
            exports = {name: root.rewrite(lam) for name, lam in self.world.exports.items()}
            reachable(exports.values(), self._complete)
            self.world.set_exports(exports)
            if self.world.debug:
                follow(self.census, self.trail)

    def add_uses(self, node: Def, more: int) -> None:
        if stub := self.stubs.get(node):
            stub.uses += more

    def _complete(self, node: Def) -> tuple[Def, ...]:
        if isinstance(node, Lam) and not node.complete:
            self._fill(node)
        return node.ops

    def _fill(self, lam: Lam) -> None:
        thread, stub, args = Thread(self.world, lam), self.stubs[lam], params_of(self.world, lam)
        thread.mem.name = "mem"
        if stub.moved and not self.budget.buy(self.census.cost[stub.old]):  # it was a copy after all
            self.overdrawn = True
        frame = self._open(stub, args, is_copy=bool(stub.fixed))
        while True:
            if self.world.debug:
                self.trail.append(Step(lam, stub.old, frame, self.world.gid))
            body = self.census.bodies[stub.old]
            frame.thread = thread
            frame.replay(body.effects)
            callee, args = frame.rewrite(body.callee), [frame.argument(arg) for arg in body.args]
            site, next_stub = stub.old.body, self.stubs.get(callee)
            if next_stub is None or not self._should_inline(next_stub, args):
                break
            stub, frame = next_stub, self._open(next_stub, args, is_copy=next_stub.uses > 1)
        if next_stub and self.specialize:
            callee, args = self._specialized(callee, next_stub, args)
        thread.jump(callee, args, at=site)

    def _open(self, stub: Stub, args: list[Def], is_copy: bool) -> Frame:
        """Bind the parameters. The only copy of a lambda needs no frame of its own."""
        old, uses = stub.old, self.census.uses
        frame = Frame(self, stub.frame, old.var.gid) if is_copy or stub.opened else stub.frame
        stub.opened = True
        rest = iter(args)
        for position, param in enumerate(params_of(self.world, old)):
            value = frame.done[param] = stub.fixed.get(position) or next(rest)
            value.name = value.name or (param.name if value.marks else None)
            if position not in stub.fixed:
                self.add_uses(value, max(uses[param], 1) - 1)
        return frame

    # Decisions

    def _has_work(self, lam: Lam) -> bool:
        census, (_, callee, args) = self.census, self.census.bodies[lam]
        if not isinstance(callee, Lam) or callee.foreign:
            return False
        known = [position for position, arg in enumerate(args) if isinstance(arg, Lam) and not arg.foreign]
        if census.is_large and not self._reveals(callee, known):
            return False
        if self._can_move(callee) and (census.uses[callee] == 1 or self._gains(callee, known)):
            return True
        if not self.specialize or census.size[callee] > MAX_SPECIALIZED:
            return False
        return not set(known).isdisjoint(self._fixable(callee, with_return=False))

    def _should_inline(self, stub: Stub, args: list[Def]) -> bool:
        if stub.fixed or not self._can_move(stub.old):
            return False
        if stub.uses <= 1 and not (stub.opened or self.overdrawn):
            stub.moved = True
            return True
        return self._gains(stub.old, self._known_functions(args)) and self.budget.buy(self.census.cost[stub.old])

    def _can_move(self, lam: Lam) -> bool:
        return lam not in self.census.recursive and lam not in self.census.with_frame

    def _gains(self, lam: Lam, known: list[int]) -> bool:
        """Whether a copy of `lam` is better than a call."""
        census = self.census
        if lam in census.self_applicable:
            return False
        if census.size[lam] <= TINY:
            return True
        if not self.specialize or census.size[lam] > MAX_INLINED or census.returns.position(lam.type) is None:
            return False
        return self._reveals(lam, known) and lam not in census.on_cycles

    def _reveals(self, lam: Lam, known: list[int]) -> bool:
        """Whether inlining `lam` makes a function known: one that it takes, or one that it returns."""
        position = self.census.returns.position(lam.type)
        if any(i != position for i in known):  # it is given a known function
            return True
        if position is None or position not in known:
            return False
        return_type = param_types(self.world, lam.type)[position]
        return any(isinstance(result, Pi) for result in param_types(self.world, return_type))

    def _known_functions(self, args: list[Def]) -> list[int]:
        return [position for position, arg in enumerate(args) if arg in self.stubs]

    def _fixable(self, lam: Lam, with_return: bool) -> dict[int, int]:
        """The function parameters that stay the same throughout the recursion of `lam`.

        A handler is fixed only along with the return. Otherwise its code would run before the stack is unwound.
        """
        returns, passed = self.census.returns, self.census.passed_along(lam)
        if with_return and returns.position(lam.type) in passed:
            return passed
        continuations = returns.candidates(lam.type)
        return {i: uses for i, uses in passed.items() if i + 1 not in continuations}

    def _specialized(self, callee: Def, stub: Stub, args: list[Def]) -> tuple[Def, list[Def]]:
        """A call of the copy for the known functions among `args`. The recursive calls in it find it again."""
        census, old, known = self.census, stub.old, self._known_functions(args)
        if stub.fixed or not known or set(known).isdisjoint(self._fixable(old, with_return=False)):
            return callee, args
        # With its return fixed too, a tail-recursive function is a loop.
        recurs_unseen = old in census.self_applicable
        fixable = self._fixable(old, with_return=old not in census.with_frame and not recurs_unseen)
        fixed = {position: args[position] for position in fixable}
        key, rest = (callee, *fixed.items()), [arg for position, arg in enumerate(args) if position not in fixed]
        if key not in self.specializations:
            if recurs_unseen and stub.specialized:  # it may give itself a new function each time
                return callee, args
            if census.size[old] > MAX_SPECIALIZED or not self.budget.buy(census.cost[old]):
                return callee, args
            stub.specialized = True
            params = params_of(self.world, old)
            for position, passed in fixable.items():
                self.add_uses(args[position], census.uses[params[position]] - passed - 1)
            types = [type for i, type in enumerate(param_types(self.world, callee.type)) if i not in fixed]
            copy = self.specializations[key] = stub.frame.stub(old, continuation_type(self.world, types))
            self.stubs[copy] = Stub(old, stub.frame, 2, fixed)
        return self.specializations[key], rest
