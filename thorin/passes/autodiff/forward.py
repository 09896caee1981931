"""The last step: the forward sweep. It is the region itself, with each block saving what its reverse reads."""

from __future__ import annotations

from collections import defaultdict

from thorin.analysis.calls import Body, params_of
from thorin.dialects.mem import pointer_to
from thorin.ir.nodes import Def, Lam
from thorin.passes.autodiff.reverse import Reverse
from thorin.passes.autodiff.tape import CHUNK, HEADER, Arena, Tape, field
from thorin.passes.autodiff.values import is_root, zero
from thorin.passes.cps import BlockRewriter


class Forward(BlockRewriter):
    base: Def  # the record of the current block

    def __init__(self, sweep: Reverse, tape: Tape, arena: Arena) -> None:
        super().__init__(sweep.world)
        self.sweep, self.tape, self.arena = sweep, tape, arena
        self.region = sweep.plan.region
        self.chunk_size = max([CHUNK, *[HEADER + record.size for record in sweep.records.values()]])
        self.in_frame: dict[Lam | None, list[Def]] = defaultdict(list)
        for value in sweep.once.saved:
            self.in_frame[self.region.home(value)].append(value)

    def visit(self, old: Def) -> Def:
        is_outside = old.gid < self.region.start.var.gid or is_root(old)
        return old if is_outside or (isinstance(old, Lam) and old not in self.region.bodies) else super().visit(old)

    def begin(self, old: Lam) -> None:
        world, sweep = self.world, self.sweep
        self.done.update(zip(params_of(world, old), params_of(world, self.thread.lam), strict=True))
        world.here = old.span
        if size := sweep.records[old].size:
            self.base = self.tape.push(self.thread, size, self.chunk_size, self.arena)
        if old in sweep.addresses:
            self.done[sweep.addresses[old]] = self.base
            for value in sweep.plan.shared[old]:
                nothing = zero(world, value.type)
                self.thread.store(field(world, self.base, sweep.cells[value], pointer_to(world, nothing.type)), nothing)

    def finish(self, old: Lam, body: Body) -> None:
        sweep, record = self.sweep, self.sweep.records[old]
        for value in record.saved:
            record.write(self.thread, self.base, value, self.rewrite(value), self.arena)
        for value in self.in_frame[old]:
            sweep.once.write(self.thread, sweep.frame, value, self.rewrite(value), self.arena)
        if not sweep.plan.callees[self.region.left_by[old]]:
            self.arena.hold(self.thread)  # also on a path that never gets to a pullback
        super().finish(old, body)
