"""The values of the forward sweep, as the reverse of one block sees them: saved, or computed again."""

from __future__ import annotations

from abc import ABC, abstractmethod

from thorin.dialects.base import Number
from thorin.dialects.mem import pointee
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam, Var
from thorin.ir.rewrite import Rewriter
from thorin.passes.autodiff.loops import Loop
from thorin.passes.autodiff.saves import Saves
from thorin.passes.autodiff.tape import Frame, Tape, bytes_type, field
from thorin.passes.autodiff.values import zero
from thorin.passes.cps import Thread


class Pullback:
    """What all blocks of the reverse sweep share. The `prologue` gains a slot or a load whenever one is needed."""

    def __init__(self, saves: Saves, prologue: Thread, tape: Tape, frame: Frame) -> None:
        self.saves, self.plan, self.world = saves, saves.plan, saves.world
        self.prologue, self.tape, self.frame = prologue, tape, frame
        shared = [value for values in self.plan.shared.values() for value in values if value not in saves.cells]
        self.tangents = {value: prologue.variable(zero(self.world, value.type)) for value in shared}
        self.tests_in_loops = False  # whether an argument is its own shadow
        self._slots: dict[tuple[object, Def], Def] = {}
        self._loaded: dict[Def, Def] = {}

    def is_shared(self, value: Def) -> bool:
        return value in self.tangents or value in self.saves.cells

    def from_frame(self, value: Def) -> Def:
        if value not in self._loaded:
            self._loaded[value] = self.frame.record.read(self.prologue, self.frame.base, value)
        return self._loaded[value]

    def slot(self, loop: Loop, value: Def) -> Def:
        """For the counter, the row or an invariant of a loop, while that is reversed."""
        if (loop, value) not in self._slots:
            self._slots[loop, value] = self.prologue.slot(value.type)
        return self._slots[loop, value]

    def spare(self, type: Def, stays_zero: bool) -> Def:
        """A pointer that stands in for the shadow of a constant."""
        if (stays_zero, type) not in self._slots:
            slot = self.prologue.variable(zero(self.world, pointee(self.world, type)))
            self._slots[stays_zero, type] = self.world.call("%core.bitcast", type, slot)
        return self._slots[stays_zero, type]


class Primals(Rewriter, ABC):
    def __init__(self, pullback: Pullback, block: Lam) -> None:
        super().__init__(pullback.world)
        self.pullback, self.saves, self.block = pullback, pullback.saves, block

    @property
    @abstractmethod
    def base(self) -> Def:
        """The address of the block's record."""

    @abstractmethod
    def recall(self, node: Def) -> Def: ...

    def stand_in(self, value: Def) -> Var:
        """A variable for a value of the reverse sweep, to mix it with forward values before `rewrite`."""
        var = self.world.var(value.type)
        self.done[var] = value
        return var

    def visit(self, old: Def) -> Def:
        free = self.world.free.of(old)
        if free is not EMPTY and free.var.lam is None:  # it mentions a stand-in
            return super().visit(old)
        return self.recall(old) if self.saves.region.home(old) else old


class Needs(Primals):
    """Only notes what is asked for."""

    def __init__(self, pullback: Pullback, block: Lam) -> None:
        super().__init__(pullback, block)
        self.needed: dict[Def, None] = {}

    @property
    def base(self) -> Def:
        return self.world.var(bytes_type(self.world))

    def recall(self, node: Def) -> Def:
        self.needed[node] = None
        return self.world.var(node.type)


class Recalled(Primals):
    """For a block that is in no counted loop, it pops the record."""

    def __init__(self, pullback: Pullback, block: Lam, thread: Thread) -> None:
        super().__init__(pullback, block)
        self.thread, self.record = thread, self.saves.record(block)
        self.loop = self.saves.loops.innermost.get(block)
        self._base = pullback.tape.pop(thread, self.record.size) if self.record.size and not self.loop else None

    @property
    def base(self) -> Def:
        if self._base is None:
            assert self.loop
            turn = self.loop.turns_until(Number(self.world, self.loop.counter))
            row = self.thread.load(self.pullback.slot(self.loop, self.saves.rows[self.loop]))
            offset = Number(self.world, self.rewrite(turn.node)) * self.record.size
            self._base = field(self.world, row, offset.node, row.type)
        return self._base

    def recall(self, node: Def) -> Def:
        saves, loop = self.saves, self.loop
        if node in saves.written[self.block]:
            return self.record.read(self.thread, self.base, node)
        if loop and (node is loop.counter or node in loop.invariants):
            return self.thread.load(self.pullback.slot(loop, node))
        if saves.is_in_frame(node):
            return self.pullback.from_frame(node)
        if node in saves.reloads:
            return self.thread.load(self.rewrite(saves.reloads[node]))
        return Rewriter.visit(self, node)

    def enter(self, loop: Loop) -> None:
        """Set up the loop that this block has left."""
        values = {loop.counter: self.rewrite(loop.last)} | {node: self.rewrite(node) for node in loop.invariants}
        if (row := self.saves.rows[loop]) in self.saves.written[self.block]:
            values[row] = self.recall(row)
        for node, value in values.items():
            self.thread.store(self.pullback.slot(loop, node), value)
