"""The counted loops of a region. The reverse sweep runs them backwards, and needs no tape to tell it how often.

    .con loop(i: .I64) = (done, more)#(%core.icmp.ul (i, n)) ();

Such a loop is left only at its header, and steps by one towards a bound that it does not change. It calls nothing,
and the loops in it are counted too. So it has one activation at a time, in which each block runs once per turn at most.
"""

from __future__ import annotations

from attrs import Factory, define

from thorin.analysis.calls import branch_of, params_of
from thorin.analysis.dominators import Dominators
from thorin.dialects.base.number import Number, select
from thorin.ir.nodes import App, Def, Idx, Lam, Lit, Pi, idx_size, is_op
from thorin.ir.walk import components, reachable
from thorin.passes.autodiff.plan import Plan
from thorin.passes.autodiff.values import word

_MIRRORED = {"ul": "ug", "ug": "ul", "sl": "sg", "sg": "sl", "ne": "ne"}
_NEGATED = {"uge": "ul", "ule": "ug", "sge": "sl", "sle": "sg", "e": "ne"}
_TOWARDS = {1: ("ul", "sl", "ne"), -1: ("ug", "sg", "ne")}


@define(eq=False)
class Loop:
    header: Lam
    blocks: dict[Lam, None]
    entry: Lam  # the block before it
    exit: Lam  # and the one after it
    counter: Def
    step: int
    first: Def
    last: Def  # the counter as the loop is left
    invariants: dict[Def, None] = Factory(dict)  # those that its reverse needs

    def turns_until(self, counter: Number) -> Number:
        first = Number(counter.world, self.first)
        return word(counter.world, (counter - first if self.step > 0 else first - counter).node)


class Loops:
    def __init__(self, plan: Plan) -> None:
        self.plan, self.region, self.world = plan, plan.region, plan.world
        self.by_header: dict[Def, Loop] = {}  # inner ones first
        self.innermost: dict[Lam, Loop] = {}
        self._tree = Dominators([self.region.start], self._successors)
        for header in reversed(self._tree.order):
            if loop := self._counted(header):
                self.by_header[header] = loop
                self.innermost |= {block: loop for block in loop.blocks if block not in self.innermost}
        self.by_entry = {loop.entry: loop for loop in self.by_header.values()}
        self.by_exit = {loop.exit: loop for loop in self.by_header.values()}

    def _successors(self, block: Lam) -> list[Lam]:
        return self.plan.callees[self.region.left_by[block]]

    def _callers(self, block: Lam) -> list[Lam]:
        return self._tree.predecessors[block]

    def _counted(self, header: Lam) -> Loop | None:
        latches = [block for block in self._callers(header) if self._tree.dominates(header, block)]
        entries = [block for block in self.plan.callers[header] if block not in latches]
        branch = branch_of(self.region.left_by[header])
        if not (latches and len(entries) == 1 and branch and len(branch.arms) == 2):
            return None
        blocks = reachable([header, *latches], lambda block: () if block is header else self._callers(block))
        exits = [target for block in blocks for target in self._successors(block) if target not in blocks]
        if len(exits) != 1 or exits[0] not in branch.arms or not self._is_plain(header, blocks):
            return None
        for position, counter in enumerate(params_of(self.world, header)):
            steps = {self._step(counter, self.region.bodies[latch].args[position]) for latch in latches}
            relation, bound = self._test(branch.selector, counter, stays_if=exits[0] is branch.arms[0])
            step, first = steps.pop(), self.region.bodies[entries[0]].args[position]
            if not steps and relation in _TOWARDS.get(step, ()) and self.region.home(bound) not in blocks:
                starts = self.world.call(f"%core.icmp.{relation}", self.world.tuple([first, bound]))
                last = select(self.world, starts, bound, first)
                return Loop(header, blocks, entries[0], exits[0], counter, step, first, last)
        return None

    def _is_plain(self, header: Lam, blocks: dict[Lam, None]) -> bool:
        def forwards(block: Lam) -> list[Lam]:
            targets = [target for target in self._successors(block) if target in blocks and target is not header]
            return [t for t in targets if not (t in self.by_header and block in self.by_header[t].blocks)]

        has_calls = any(isinstance(self.region.entered_by[block], Pi) for block in blocks)
        return not has_calls and all(not rest and b not in forwards(b) for b, *rest in components([header], forwards))

    def _step(self, counter: Def, following: Def) -> int:
        """0 unless it is one more or one less."""
        size = idx_size(counter.type) if isinstance(counter.type, Idx) and isinstance(counter.type.size, Lit) else 0
        sign = 1 if is_op(following, "%core.wrap.add") else -1 if is_op(following, "%core.wrap.sub") else 0
        if not (size and size > 2 and sign):
            return 0
        x, y = self.world.parts(following.ops[1])[::-sign]  # a sum has its literal first
        return sign * {1: 1, size - 1: -1}.get(y.value, 0) if x is counter and isinstance(y, Lit) else 0

    def _test(self, condition: Def, counter: Def, stays_if: bool) -> tuple[str | None, Def]:
        """The relation of the counter to a bound under which the loop goes on."""
        for name in _MIRRORED if stays_if else _NEGATED:
            if isinstance(condition, App) and condition.axiom is self.world.annex(f"%core.icmp.{name}"):
                (x, y), relation = self.world.parts(condition.arg), _NEGATED.get(name, name)
                if counter in (x, y):
                    return (relation, y) if x is counter else (_MIRRORED[relation], x)
        return None, counter
