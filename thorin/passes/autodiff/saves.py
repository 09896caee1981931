"""The fourth step: which values of the forward sweep go onto the tape, and which the reverse sweep computes again.

A block that repeats saves a minimum cut between what its reverse needs and what cannot be had otherwise, as in Enzyme.
These are free: the counter of its loop, what the loop does not change, a value that is made only once, and a load from
memory that is still the same when the pullback runs.
"""

from __future__ import annotations

from collections import defaultdict
from functools import partial
from math import inf

from thorin.analysis.calls import operands_of, result_of
from thorin.analysis.min_cut import min_cut
from thorin.dialects.base import meaning_of
from thorin.dialects.base.layout import layout
from thorin.ir.nodes import App, Def, Lam, Tuple, Var, is_op
from thorin.ir.walk import reachable
from thorin.passes.autodiff.loops import Loop, Loops
from thorin.passes.autodiff.origins import CAPTURED, Kind
from thorin.passes.autodiff.plan import Plan
from thorin.passes.autodiff.region import External
from thorin.passes.autodiff.tape import Record, bytes_type, is_counted
from thorin.passes.autodiff.values import is_root, tangent_type

_KEEP_OFF_MEMORY = "%mem.", "%buffer.", "%core.", "%data.", "%io.", "%autodiff."  # but for `store` and `free`
KEPT = 64  # bytes that a counted value takes, with its link in the arena


class Saves:
    """The blocks of a counted loop share one record for each turn, in a row. Any other block pushes its own."""

    def __init__(self, plan: Plan, is_prompt: bool) -> None:
        """`is_prompt` says that nothing happens between the forward sweep and the pullback."""
        self.plan, self.region, self.world = plan, plan.region, plan.world
        self.loops = Loops(plan)
        self.written: dict[Lam, dict[Def, None]] = defaultdict(dict)
        self._effects = [effect for body in self.region.bodies.values() for effect in body.effects]
        is_known = all(effect.axiom and effect.axiom.name.startswith(_KEEP_OFF_MEMORY) for effect in self._effects)
        self.sees_all_writes = is_known and not any(map(self._may_write, self.region.externals.values()))
        may_reload = is_prompt and is_known and not self.region.externals
        self.reloads = self._unchanged_loads() if may_reload else {}  # for the result of each, its pointer
        self._records: dict[Lam | Loop, Record] = {}
        self._computed = reachable([block.body for block in self.region.bodies], self._made_from)
        self.rows = {loop: self.world.var(bytes_type(self.world)) for loop in self.loops.by_header.values()}
        self.addresses: dict[Lam, Var] = {}  # stands for the address of a block's record
        self.cells: dict[Def, int] = {}  # the shared tangents in records, with their offsets
        for home in filter(plan.has_cells.__contains__, plan.shared):
            self.addresses[home] = self.world.var(bytes_type(self.world))
            for value in plan.shared[home]:
                self.cells[value] = self.record(home).reserve(tangent_type(self.world, value.type))
        self.tags: dict[Lam, Def] = {}  # for a block whose gate has others, which one it is

    def record(self, block: Lam) -> Record:
        loop = self.loops.innermost.get(block)
        return self._records.setdefault(loop or block, Record(self.world, is_packed=loop is not None))

    def choose(self, needs: dict[Lam, list[Def]]) -> None:
        """`needs` has the forward values that the reverse of each block uses."""
        order = [block for loop in self.loops.by_header.values() for block in loop.blocks]
        for block in dict.fromkeys([*order, *needs]):  # the exit of a loop comes after all blocks of that loop
            wanted = list(needs.get(block, ()))
            if loop := self.loops.by_header.get(block):
                wanted.append(loop.first)
            if left := self.loops.by_exit.get(block):
                wanted += [left.last, *left.invariants, *[self.rows[left]] * bool(self.record(left.header).size)]
            self._cut(block, wanted)
            self._tag(block)

    def ways_to(self, gate: Def) -> list[Lam]:
        """The blocks that a tag must tell apart. The counter shows whether a loop has just been entered."""
        loop = self.loops.by_header.get(gate)
        return [block for block in self.plan.callers[gate] if not (loop and block is loop.entry)]

    def is_in_frame(self, node: Def) -> bool:
        """All of the frame is read up front, but a counted value is there only if its block has run."""
        return is_root(node) and self.region.home(node) not in self.plan.repeats and not is_counted(node.type)

    def _tag(self, block: Lam) -> None:
        ways = self.ways_to(self.region.left_by[block])
        if ways[1:] and block in ways:
            self.tags[block] = self.world.index(ways.index(block), len(ways))
            self.record(block).add_tag(self.region.left_by[block], self.tags[block].type)

    def _cut(self, block: Lam, wanted: list[Def]) -> None:
        loop, sources = self.loops.innermost.get(block), partial(self._sources, self.loops.innermost.get(block))
        saved = dict.fromkeys(min_cut(wanted, sources, self._cost))
        for value in saved:
            self.record(block).add(value)
        self.written[block] = saved
        for node in reachable(wanted, lambda node: () if node in saved else sources(node) or ()):
            if loop and self._is_invariant(loop, node):
                loop.invariants[node] = None

    def _sources(self, loop: Loop | None, node: Def) -> list[Def] | None:
        """What the reverse sweep would compute `node` from. None if it cannot, or should not."""
        if isinstance(node, Var | Lam):
            return None
        home = self.region.home(node)
        if not home or self.is_in_frame(node) or (loop and (node is loop.counter or self._is_invariant(loop, node))):
            return []
        if is_root(node):
            return [self.reloads[node]] if node in self.reloads else None
        meaning = meaning_of(node)
        is_costly = meaning and meaning.is_costly and node in self._computed and home in self.plan.repeats
        return None if is_costly else [op for op in node.ops if op.marks and self.region.home(op)]

    def _is_invariant(self, loop: Loop, node: Def) -> bool:
        home = self.region.home(node)
        is_plain = self._cost(node) < inf and not is_counted(node.type)
        return home is not None and home not in loop.blocks and is_plain and not self.is_in_frame(node)

    def _cost(self, node: Def) -> float:
        if isinstance(node, Tuple) or (isinstance(node, App) and node.missing > 0):
            return inf
        room = layout(node.type)
        return max(room.size, 1) if room and not is_counted(node.type) else KEPT

    def _may_write(self, call: External) -> bool:
        addresses = [address for arg in [*call.args, *call.captures] for address in self.plan.activity.origins.of(arg)]
        return not call.is_harmless and any(address.origin.has_shadow for address in addresses)

    def _made_from(self, node: Def) -> tuple[Def, ...]:
        return () if isinstance(node, Lam) or not node.marks else node.ops

    def _unchanged_loads(self) -> dict[Def, Def]:
        """Those from the memory of the caller, if the region changes none of that."""
        world, loads = self.world, dict[Def, Def]()
        for effect in self._effects:
            if is_op(effect, "%mem.load") or is_op(effect, "%mem.store") or is_op(effect, "%mem.free"):
                pointer = operands_of(world, effect)[0]
                origins = {address.origin for address in self.plan.activity.origins.of(pointer)}
                if not is_op(effect, "%mem.load"):
                    if any(origin.kind not in (Kind.ALLOCATION, Kind.TAPE) for origin in origins):
                        return {}
                elif all(o == CAPTURED or o.kind is Kind.ARGUMENT for o in origins) and not is_counted(effect.type):
                    loads[result_of(world, effect)] = pointer
        return loads
