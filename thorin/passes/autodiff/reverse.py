"""The fifth step: the reverse sweep.

The `Adjoint` of each block hands its tangents to that of whichever block ran before it.

The sweep is built twice. The first time shows which forward values it needs, so that `Saves` can choose among them.
"""

from __future__ import annotations

from collections.abc import Callable

from thorin.analysis.calls import params_of
from thorin.dialects.base.number import Number
from thorin.ir.nodes import Def, Lam
from thorin.passes.autodiff.adjoint import Adjoint
from thorin.passes.autodiff.loops import Loop
from thorin.passes.autodiff.primals import Needs, Pullback, Recalled
from thorin.passes.autodiff.tape import cell
from thorin.passes.autodiff.values import tangent_type
from thorin.passes.cps import Thread, continuation

Finish = Callable[[Thread, list[Def]], None]  # gets the tangents of the arguments


def needs_of(pullback: Pullback) -> dict[Lam, list[Def]]:
    """The forward values that the reverse of each block uses."""
    world, needs = pullback.world, dict[Lam, list[Def]]()
    for block in pullback.plan.region.bodies:
        thread = Thread(world, _back(pullback, pullback.plan.region.left_by[block]))
        primals = Needs(pullback, block)
        Adjoint(pullback, block, thread, primals, trusts_arguments=False).run(params_of(world, thread.lam))
        needs[block] = list(primals.needed)
    return needs


def _back(pullback: Pullback, gate: Def) -> Lam:
    types = [tangent_type(pullback.world, type) for type in pullback.plan.positions(gate).values()]
    return continuation(pullback.world, types, "back")[0]


class Reverse:
    """One that `trusts_arguments` takes it that the caller has passed no pointer as its own shadow."""

    def __init__(self, pullback: Pullback, finish: Finish, trusts_arguments: bool) -> None:
        self.pullback, self.finish, self.trusts_arguments = pullback, finish, trusts_arguments
        self.world, self.plan, self.saves = pullback.world, pullback.plan, pullback.saves
        self._gates: dict[Def, Lam] = {}
        self._queue: list[tuple[Lam, Lam]] = []

    def build(self) -> Lam:
        """It takes the tangents of the results."""
        first = self._gate(self.plan.region.entered_by[self.plan.region.exit])
        while self._queue:
            self._block(*self._queue.pop())
        return first

    def _block(self, block: Lam, back: Lam) -> None:
        region, thread = self.plan.region, Thread(self.world, back)
        self.world.here = block.span
        primals = Recalled(self.pullback, block, thread)
        tangents = Adjoint(self.pullback, block, thread, primals, self.trusts_arguments).run(
            params_of(self.world, back)
        )
        if loop := self.saves.loops.by_exit.get(block):
            primals.enter(loop)
        if block is region.start:
            self.finish(thread, tangents)
        else:
            gate = region.entered_by[block]
            thread.jump(self._gate(gate), [tangents[position] for position in self.plan.positions(gate)])

    def _gate(self, gate: Def) -> Lam:
        """The way back through a gate, to the block that came through it."""
        if gate not in self._gates:
            back = self._gates[gate] = _back(self.pullback, gate)
            thread, tangents = Thread(self.world, back), params_of(self.world, back)
            if loop := self.saves.loops.by_header.get(gate):
                self._count_down(thread, loop, tangents)
            ways = self.saves.ways_to(gate)
            arms = self.world.tuple([self._reverse_of(block) for block in ways] or [back])  # or no run comes this way
            thread.jump(self.world.extract(arms, self._tag(thread, gate, ways)) if ways[1:] else arms, tangents)
        return self._gates[gate]

    def _reverse_of(self, block: Lam) -> Lam:
        self._queue.append((block, _back(self.pullback, self.plan.region.left_by[block])))
        return self._queue[-1][1]

    def _count_down(self, thread: Thread, loop: Loop, tangents: list[Def]) -> None:
        """Leave the loop if this is its first turn. Otherwise `thread` goes on in the turn before."""
        world, primals = self.world, Recalled(self.pullback, loop.header, thread)
        counter, first = Number(world, primals.rewrite(loop.counter)), Number(world, primals.rewrite(loop.first))
        earlier, done = [Thread(world, continuation(world, [], name)[0]) for name in ("earlier", "done")]
        thread.branch([earlier.lam, done.lam], counter.test("e", first))
        done.jump(self._reverse_of(loop.entry), tangents)
        earlier.store(self.pullback.slot(loop, loop.counter), (counter - 1 if loop.step > 0 else counter + 1).node)
        thread.lam, thread.mem = earlier.lam, earlier.mem

    def _tag(self, thread: Thread, gate: Def, ways: list[Lam]) -> Def:
        type = self.saves.tags[ways[0]].type
        if ways[0] not in self.saves.loops.innermost:
            return self.pullback.tape.peek(thread, type)
        row = Recalled(self.pullback, ways[0], thread).base
        return thread.load(cell(self.world, row, self.saves.record(ways[0]).tags[gate], type))
