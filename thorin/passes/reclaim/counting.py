"""Inserts the counts. It walks each function with the variables that it *holds*: those with references of their own.

The last use of a held variable moves it, and any other use that consumes makes a copy. A child costs nothing while an
ancestor lives. When that dies, its references go to its *heirs*, the live variables below it, and the rest is dropped.

The dead are released late: before the next effect that does more than look, or before the call. So a pattern match only
reads, and each of its arms takes apart exactly what it has looked into.
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import Body, branch_of, pure_operands, result_of
from thorin.analysis.flow import Flow
from thorin.analysis.ownership import Ownership, Use
from thorin.analysis.variables import on_stack
from thorin.dialects import clos
from thorin.dialects.base import Counting, holds_reference, meaning_of_effect, value_type
from thorin.ir.nodes import App, Def, Lam, Pack, Tuple, argument_of, is_op
from thorin.ir.varsets import EMPTY, VarSet
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter
from thorin.passes.reclaim.reuse import Rooms, wanted_rooms

MAX_SPLIT = 32  # parts of a tuple that are worth holding one by one


def insert_counts(world: World) -> None:
    _Counting(Ownership(CallGraph(world.analysis(Flow)))).run()


class _Start(NamedTuple):
    """What a block inherits."""

    held: VarSet[Def]
    rooms: Rooms


class _Counting(BlockRewriter):
    block: Lam
    held: VarSet[Def]
    rooms: Rooms
    dying: list[Def]  # variables that may have had their last use
    remaining: Counter[Def]  # how many more times this block uses each variable
    kept: VarSet[Def]  # what must be valid after the block's call has begun
    needed: VarSet[Def]  # what is live anywhere in this block

    def __init__(self, ownership: Ownership) -> None:
        super().__init__(ownership.world)
        self.ownership = ownership
        self.flow, self.variables, self.sets = ownership.flow, ownership.variables, ownership.variables.sets
        self.wanted = wanted_rooms(self.flow)
        self.starts: dict[Lam, _Start] = {}
        self.cases: dict[Def, dict[Lam, dict[Def | None, Def]]] = {}  # by sum and match, the arms that tell its case
        self.is_marked = False

    def visit(self, old: Def) -> Def:
        return super().visit(old) if old.marks else old

    # The walk

    def begin(self, old: Lam) -> None:
        ownership, sets, self.world.here = self.ownership, self.sets, old.span
        if not self.is_marked:
            self.thread.perform("%heap.counted", [])
            self.is_marked = True
        held, rooms = self.starts.pop(old, _Start(EMPTY, Rooms()))
        self.block, self.held = old, sets.union(held, sets.of(filter(ownership.is_owned, self.flow.data_params(old))))
        self.rooms = rooms.narrowed(self.thread, self.wanted.get(old))
        self.remaining, self.needed = ownership.liveness.uses[old].copy(), ownership.liveness.within(old)
        self.dying = sets.difference(self.held, self.needed).to_list()[::-1]
        self.kept = ownership.liveness.on_exit(old)
        for value, consumes in ownership.uses_by_call(old):
            self.kept = sets.union(self.kept, sets.of(self._lent(value) if consumes else self.variables.behind(value)))

    def effect(self, old: App) -> Def | None:
        self.world.here = old.span
        if meaning_of_effect(old).counting is not Counting.VIEWS:
            self._release_dead()
        uses = self.ownership.uses_by_effect(old)
        self._consume_all(uses)
        room = self.rooms.claim(old)
        if room:
            renew = self.world.app(self.world.annex("%data.renew"), self.rewrite(old.leading))
            result = self.thread.perform(renew, [room, self.rewrite(self.world.part(old.arg, 1))], at=old)
        else:
            result = super().effect(old)
        for value, consumes in uses:
            self._count_uses([] if consumes else self.variables.behind(value))
        if result and self.ownership.is_owned(made := result_of(self.world, old)):
            if meaning_of_effect(old).counting is Counting.VIEWS:  # of something that is no variable
                self.thread.perform("%heap.count.dup", [result])
            self._hold(made)
        return result

    def finish(self, old: Lam, body: Body) -> None:
        flow, self.world.here = self.flow, old.body.span
        if branch := branch_of(body.callee):
            if matched := argument_of(branch.selector, "%data.case"):
                shares, count = Counter(branch.arms), len(branch.arms)
                self.cases.setdefault(matched, {})[old] = {
                    arm: self.world.index(case, count) for case, arm in enumerate(branch.arms) if shares[arm] == 1
                }
        else:
            self._release_dead()
            self._consume_all(self.ownership.uses_by_call(old))
            self._release_dead()
        after, successors = flow.return_of[old], flow.successors(old)
        for successor in successors:
            self.starts.setdefault(successor, _Start(self.held, self.rooms))
        if successors or after is None or self.held is EMPTY:
            return super().finish(old, body)
        # A tail call that borrows from us. It is on no cycle, so it can afford to return here.
        callee, args = self.rewrite(body.callee), [self.rewrite(arg) for arg in body.args]
        results = self.thread.call_and_return(callee, args, self.rewrite(after), at=old.body)
        for variable in self.held.to_list():
            self._count("drop", variable)
        return self.thread.jump(self.rewrite(after), results)

    # Uses

    def _consume_all(self, uses: list[Use]) -> None:
        for value, consumes in uses:
            if consumes:
                parts = self._parts(value)
                # The one use of `value` becomes a use of each part.
                self.remaining.update([variable for part in parts for variable in self.variables.behind(part)])
                self._count_uses(self.variables.behind(value))
                for part in parts:
                    self._consume(part)

    def _parts(self, value: Def) -> list[Def]:
        """What is consumed with a value: each element of a tuple, and the payload of an injection, goes its own way."""
        if not self.variables.behind(value):  # it is constant
            return []
        if is_op(value, "%data.inject"):
            return self._parts(value.ops[1])
        if isinstance(value, Tuple) or (isinstance(value, Pack) and self._is_small_tuple(value)):
            return [part for element in self.world.parts(value) for part in self._parts(element)]
        return [] if on_stack(value) else [value]

    def _lent(self, value: Def) -> list[Def]:
        """What records on the stack within `value` have borrowed. It is not consumed with them."""
        if self.variables.is_variable(value):
            return []
        within = reachable([value], lambda node: [op for op in pure_operands(node) if holds_reference(op.type)])
        return [variable for node in within if on_stack(node) for variable in self.variables.behind(node)]

    def _consume(self, value: Def) -> None:
        self._count_uses(self.variables.behind(value))
        if value in self.held and not self._is_live(value):
            self._give_up(value)
            self._copy(self._heirs(value))
        else:
            self._count("dup", value)

    def _count_uses(self, variables: list[Def]) -> None:
        self.remaining.subtract(variables)
        self.dying += variables

    def _is_live(self, variable: Def) -> bool:
        return self.remaining[variable] > 0 or variable in self.kept

    # Releasing

    def _release_dead(self) -> None:
        while self.dying:
            variable = self.dying.pop()
            if variable in self.held and not self._is_live(variable):
                self._give_up(variable)
                self._release(variable)

    def _release(self, variable: Def) -> None:
        heirs = self._heirs(variable)
        views = self._views(variable, bool(heirs))
        parts = [result_of(self.world, view) for view in views] if views else self._split(variable)
        if parts is None:
            self._copy(heirs)
            self._count("drop", variable)
            return
        self._copy([heir for heir in heirs if set(parts).isdisjoint(self.variables.lineage(heir))])
        if views:
            self._take(variable, views[0])
        for part in parts:
            if holds_reference(part.type):
                self._hold(part)

    def _heirs(self, variable: Def) -> list[Def]:
        """The live variables below it that have no live ancestor on the way."""
        below = self.sets.intersection(self.variables.below(variable), self.needed)
        live = [descendant for descendant in below.to_list() if self._is_live(descendant)]
        sheltered = self.sets.union_of([self.variables.below(descendant) for descendant in live])
        return [heir for heir in reversed(live) if heir not in sheltered]

    def _split(self, variable: Def) -> list[Def] | None:
        """The parts of a tuple, or the payload of a sum whose case is known here."""
        world, tree = self.world, self.flow.dominators
        for match, arms in reversed(self.cases.get(variable, {}).items()):
            if case := arms.get(tree.ancestor(self.block, tree.depth[match] + 1)):
                return [world.call("%data.payload", variable, case)]
        return world.parts(variable) if self._is_small_tuple(variable) else None

    def _is_small_tuple(self, value: Def) -> bool:
        return 1 < (self.world.count(value.type) or 0) <= MAX_SPLIT

    def _views(self, record: Def, has_heirs: bool) -> list[App]:
        """The effects that have read all references in a record, if it is better taken apart than dropped."""
        world, dominates = self.world, self.flow.dominators.dominates
        views = [view for view in self.variables.views.get(record, ()) if result_of(world, view) in self.done]
        views = [view for view in views if dominates(world.free.of(view).var.lam or self.block, self.block)]
        if not views:
            return []
        fields = self._fields(views[0])
        counted = [position for position, field in enumerate(fields) if holds_reference(field)]
        if is_op(views[0], "%data.open"):
            return views[-1:] if has_heirs or not counted or self.rooms.wants(fields) else []
        read = {1 + clos.read_position(world, view): view for view in views}
        return list(read.values()) if read.keys() >= set(counted) and (has_heirs or not counted) else []

    def _take(self, record: Def, view: App) -> None:
        world, fields = self.world, [self.rewrite(field) for field in self._fields(view)]
        take = world.app(world.annex("%heap.take"), self.rewrite(record.type))
        take = world.app(take, world.tuple([world.nat_lit(len(fields)), world.tuple(fields)]))
        self.rooms.offer(self.thread, self.thread.result(take, self.rewrite(record)), fields)

    def _fields(self, view: App) -> list[Def]:
        return [value_type(view)] if is_op(view, "%data.open") else clos.fields(self.world, view)

    def _copy(self, variables: list[Def]) -> None:
        for variable in variables:
            self._count("dup", variable)
            self._hold(variable)

    def _hold(self, variable: Def) -> None:
        self.held = self.sets.union(self.held, self.sets.single(variable))
        self.dying.append(variable)

    def _give_up(self, variable: Def) -> None:
        self.held = self.sets.difference(self.held, self.sets.single(variable))

    def _count(self, how: str, value: Def) -> None:
        self.thread.perform(f"%heap.count.{how}", [self.rewrite(value)])
