"""The last step: the forward sweep. It is the region itself, with each block saving what its reverse reads."""

from __future__ import annotations

from collections import defaultdict

from thorin.analysis.calls import Body, operands_of, params_of, result_of
from thorin.dialects.base import Number, is_address
from thorin.dialects.buffer import is_buffer
from thorin.ir.nodes import App, Def, Lam, is_op
from thorin.ir.types import leaves
from thorin.passes.autodiff import values
from thorin.passes.autodiff.loops import Loop
from thorin.passes.autodiff.origins import Kind
from thorin.passes.autodiff.saves import Saves
from thorin.passes.autodiff.tape import CHUNK, HEADER, Arena, Frame, Rows, Tape, cell, field, when
from thorin.passes.autodiff.values import holds_pointer, is_root, word, zero
from thorin.passes.cps import BlockRewriter, Thread


class Forward(BlockRewriter):
    """If there is a flag `has_constants`, it is set when a pointer from the caller is its own shadow."""

    block: Lam
    base: Def  # its record

    def __init__(self, saves: Saves, tape: Tape, frame: Frame, arena: Arena, has_constants: Def | None) -> None:
        super().__init__(saves.world)
        self.saves, self.tape, self.frame, self.arena, self.has_constants = saves, tape, frame, arena, has_constants
        self.region, self.rows = saves.region, Rows(frame, arena)
        self.chunk_size = max([CHUNK, *[HEADER + saves.record(block).size for block in self.region.bodies]])
        self.in_frame: dict[Lam | None, list[Def]] = defaultdict(list)
        for value in frame.record.saved:
            self.in_frame[self.region.home(value)].append(value)

    def visit(self, old: Def) -> Def:
        is_outside = old.gid < self.region.start.var.gid or is_root(old)
        return old if is_outside or (isinstance(old, Lam) and old not in self.region.bodies) else super().visit(old)

    def begin(self, old: Lam) -> None:
        world, saves, size = self.world, self.saves, self.saves.record(old).size
        self.done.update(zip(params_of(world, old), params_of(world, self.thread.lam), strict=True))
        self.block, loop, world.here = old, saves.loops.innermost.get(old), old.span
        if size and loop:
            row, turn = self.done[saves.rows[loop]], self._turns(loop, loop.counter)
            self.base = field(world, row, (turn * size).node, row.type)
        elif size:
            self.base = self.tape.push(self.thread, size, self.chunk_size, self.arena)
        if old in saves.addresses:
            self.done[saves.addresses[old]] = self.base
            for value in saves.plan.shared[old]:
                nothing = zero(world, value.type)
                self.thread.store(cell(world, self.base, saves.cells[value], nothing.type), nothing)

    def effect(self, old: App) -> Def | None:
        if old in self.region.reusable and self.block in self.saves.plan.repeats and self.saves.sees_all_writes:
            return self._shadow_again(old, self.rewrite(self.region.reusable[old]))
        return super().effect(old)

    def finish(self, old: Lam, body: Body) -> None:
        saves, record, gate = self.saves, self.saves.record(old), self.region.left_by[old]
        for value in saves.written[old]:
            record.write(self.thread, self.base, value, self.rewrite(value), self.arena)
        if tag := saves.tags.get(old):
            self.thread.store(cell(self.world, self.base, record.tags[gate], tag.type), tag)
        for value in self.in_frame[old]:
            self.frame.record.write(self.thread, self.frame.base, value, self.rewrite(value), self.arena)
        if self.has_constants:
            self._note_constants(self.has_constants, old)
        if (loop := saves.loops.by_entry.get(old)) and saves.record(loop.header).size:
            uses_last = bool(saves.written[loop.header]) or loop.header in saves.addresses
            turns = self._turns(loop, loop.last) + int(uses_last)
            self.done[saves.rows[loop]] = self.rows.reserve(self.thread, turns, saves.record(loop.header))
        if not saves.plan.callees[gate]:
            self.arena.hold(self.thread)  # also on a path that never gets to a pullback
        super().finish(old, body)

    def _turns(self, loop: Loop, counter: Def) -> Number:
        return Number(self.world, self.rewrite(loop.turns_until(Number(self.world, counter)).node))

    def _shadow_again(self, take: App, pointer: Def) -> Def:
        """Memory at the same address as last time has replaced that, so it can have the same shadow."""
        world, thread, size = self.world, self.thread, self.rewrite(operands_of(self.world, take)[-1])
        now = [thread.result("%autodiff.identify", pointer), size]
        *cells, shadow = [self.frame.variable(value.type) for value in (*now, pointer)]
        address, length = [word(world, thread.load(place)) for place in cells]
        tests = address.test("ne", word(world, now[0])), address.test("e", 0), length.test("ul", word(world, size))
        is_new = Number(world, tests[0]).apply("%core.bit2.or_", Number(world, tests[1]))

        def renew(rare: Thread) -> None:
            for place, value in zip([*cells, shadow], [*now, self.arena.take(rare, pointer.type, size)], strict=True):
                rare.store(place, value)

        when(thread, is_new.apply("%core.bit2.or_", Number(world, tests[2])).node, renew)
        return thread.load(shadow)

    def _note_constants(self, flag: Def, block: Lam) -> None:
        world, shadows = self.world, self.region.shadows
        for value in self._from_caller(block):
            for path in values.paths(world, value.type, list(filter(is_address, leaves(value.type)))):
                pair = [values.element(world, self.rewrite(x), path) for x in (value, shadows.rewrite(value))]
                pointer, shadow = [world.call("%buffer.elements", x) if is_buffer(x.type) else x for x in pair]
                is_same = word(world, pointer).test("e", word(world, shadow))
                self.thread.store(flag, world.extract(world.tuple([self.thread.load(flag), world.true]), is_same))

    def _from_caller(self, block: Lam) -> list[Def]:
        """The values by which the caller's pointers come into a block."""
        world, region, origins = self.world, self.region, self.saves.plan.activity.origins
        is_entrance = block is region.start or region.entered_by[block] in region.externals
        found = params_of(world, block) if is_entrance else []
        for load in [effect for effect in region.bodies[block].effects if is_op(effect, "%mem.load")]:
            if any(address.origin.kind is Kind.ARGUMENT for address in origins.of(operands_of(world, load)[0])):
                found.append(result_of(world, load))
        return [value for value in found if holds_pointer(value.type) and not region.shadows.is_lacking(value)]
