"""The code of a function, with the position of each instruction and the places of the variables.

Unoptimized, a variable has a cell in the frame, and its value is computed where the source names it. Optimized, the
instructions are those of a plain `Function`, and notes for LLVM say which register has the value.
"""

from __future__ import annotations

from collections import deque
from typing import NamedTuple

from thorin.analysis.calls import result_of, result_type
from thorin.analysis.returns import raw_sides
from thorin.analysis.schedule import open_operands
from thorin.backends.llvm.debug.scopes import ANONYMOUS, Frame, Scopes
from thorin.backends.llvm.debug.types import VOID
from thorin.backends.llvm.debug.unit import Unit, is_written
from thorin.backends.llvm.debug.values import Assignment, assignments
from thorin.backends.llvm.function import Callees, Function
from thorin.dialects.base import is_effect
from thorin.dialects.base.layout import is_large, runtime_layout, scalars
from thorin.dialects.clos import is_pack
from thorin.dialects.heap.routine import at
from thorin.ir.bindings import Variable
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Lam, Var, is_op
from thorin.ir.source import Span, call_of
from thorin.ir.walk import post_order


class Local(NamedTuple):
    """A variable as the debugger knows it."""

    reference: str
    location: str
    size: int
    cell: str | None


class Update(NamedTuple):
    """From some point in `block` on, `node` is the part of `local` at `offset`."""

    local: Local
    offset: int
    node: Def
    block: Lam
    span: Span | None


class DebugFunction(Function):
    def __init__(self, program: Callees, function: Lam, unit: Unit) -> None:
        super().__init__(program, function)
        results = raw_sides(self.world, function.type.dom)[1] or []
        is_plain = len(results) == 1 and scalars(results[0]) == 1  # so it is returned as in C
        is_adapter = _is_adapter(function)
        name = f"<adapter for {function.name or ANONYMOUS}>" if is_adapter else function.name
        self.scopes = Scopes(unit, name, function.span, unit.types.of(results[0]) if is_plain else VOID)
        self.attachments = f" !dbg {self.scopes.own.subprogram}"
        self.optimized = unit.optimized
        self._location = ""  # with none, an instruction is a part of the prologue, or of the line before
        self._assignments = {} if is_adapter else assignments(self.flow, function)
        self._pending = deque[Assignment]()
        self._waiting: dict[Def, list[Update]] = {}  # for a value that is yet to be computed
        self._locals: dict[tuple[Frame, Variable, Def], Local] = {}
        self._inner_scopes = {self.flow.dominators.parent[function]: self.scopes.inner}  # at the end of each block
        self._spans: dict[Def, Span | None] = {}  # of the effects and calls
        self._scheduled: dict[Def, Lam] = {}
        self._defined: dict[Def, Lam] = {}  # the block of each value in `known`

    # Positions

    def instr(self, text: str) -> str:
        return super().instr(text + self._location)

    def do(self, text: str) -> None:
        super().do(text + self._location)

    def _go_to(self, span: Span | None) -> None:
        self._location = f", !dbg {self.scopes.location(span)}"

    def _compute(self, node: Def) -> str:
        """A constant is shared by the whole program, so it takes the position of its user."""
        user = self._location
        if isinstance(node, App) and is_written(node.span) and self.world.free.of(node) is not EMPTY:
            self._go_to(node.span)
        value = super()._compute(node)
        self._location = user
        if self.optimized:
            self.local[node] = value
            self._resume(node)
        return value

    def _find_spans(self, block: Lam) -> None:
        """What the compiler has added belongs to the statement after it. So does the making of a closure."""
        span = next(filter(is_written, [block.body.span, block.span, self.function.span]), None)
        self._spans[block] = span
        for effect in reversed(self.flow.bodies[block].effects):
            if is_written(effect.span) and not is_pack(effect) and effect.span != block.span:
                span = effect.span
            self._spans[effect] = span

    # The steps of a block

    def _schedule(self) -> dict[Lam, list[Def]]:
        placed = super()._schedule()
        self._scheduled = {node: block for block, nodes in placed.items() for node in nodes}
        return placed

    def _block(self, block: Lam, placed: list[Def]) -> list[str]:
        self._find_spans(block)
        self._pending.extend(self._assignments.get(block, ()))
        self._defined |= dict.fromkeys(self.flow.data_params(block), block)
        self.scopes.inner = self._inner_scopes[self.flow.dominators.parent[block]]
        lines = super()._block(block, placed)
        self._inner_scopes[block] = self.scopes.inner
        return lines

    def _perform(self, effect: App) -> None:
        span = self._spans[effect]
        while self._pending and _precedes(self._pending[0], span):
            self._assign(self._pending.popleft())
        self._go_to(span)
        if self.block is self.function and is_op(effect, "%clos.read"):
            self._location = ""
        super()._perform(effect)
        if result_type(self.world, effect):
            self._defined[result_of(self.world, effect)] = self.block
            self._resume(effect)

    def _share(self, placed: list[Def]) -> None:
        while self._pending:
            self._assign(self._pending.popleft())
        self._go_to(self._spans[self.block])
        super()._share(placed)
        self._defined |= {node: self.block for node in placed if node not in self._defined}

    def _jump(self, origin: str, block: Lam, args: list[str]) -> None:
        """The prologue of a function that is a loop ends before its first block, so it sets the parameters too."""
        if origin == "%start" and not self.optimized:
            params = dict(zip(self.flow.data_params(block), args, strict=True))
            self.block, self.local = block, params
            for assignment in self._assignments.get(block, ()):
                is_given = assignment.variable.parameter_of or assignment.span == block.span
                if is_given and all(node in params for node in assignment.members.values()):
                    self._assign(assignment)
            self._go_to(block.span)
        super()._jump(origin, block, args)

    # Variables

    def _assign(self, assignment: Assignment) -> None:
        variable, span, type, members = assignment
        key = self.scopes.frame(span), variable, type
        if key not in self._locals:
            self._locals[key] = self._declare(assignment)
        for offset, node in members.items():
            self._update(Update(self._locals[key], offset, node, self.block, span))

    def _declare(self, assignment: Assignment) -> Local:
        variable, span, type, members = assignment
        reference, size = self.scopes.declare(variable, type, span), runtime_layout(type).size
        cell = None if self.optimized else self.alloca(f"[{size} x i8]")
        local = Local(reference, self.scopes.location(span), size, cell)
        if cell and variable.changes:
            self._note("declare", f"ptr {cell}", local, [])
        elif cell:  # the debugger must not show the members that are gone
            for offset, node in members.items():
                shift = [f"DW_OP_plus_uconst, {offset}"] if offset else []
                self._note("declare", f"ptr {cell}", local, shift + _fragment(local, offset, node))
        return local

    def _update(self, update: Update) -> None:
        local, offset, node, _, _ = update
        steps = post_order([node], lambda x: () if self._is_at_hand(x) or is_effect(x) else self._operands(x))
        missing = next((x for x in steps if not self._is_at_hand(x) and self._must_wait_for(x)), None)
        if missing:
            self._waiting.setdefault(missing if is_effect(missing) else node, []).append(update)
        elif local.cell:
            self._store(update, local.cell, steps)
        elif self.type(node.type)[0] not in "{[%":  # LLVM cannot follow an aggregate
            self._note("value", self.typed(node), local, _fragment(local, offset, node))

    def _store(self, update: Update, cell: str, steps: list[Def]) -> None:
        """Parameters and captures have no line, so that they are there when the debugger stops."""
        _, offset, node, _, span = update
        user = self._location
        self._go_to(span)
        if span == self.function.span or self.block.var in node.ops:
            self._location = ""
        self._keep(steps)
        self.do(f"store {self.typed(node)}, ptr {at(self, cell, offset) if offset else cell}")
        self._location = user

    def _resume(self, node: Def) -> None:
        for update in self._waiting.pop(node, ()):
            if self.flow.dominators.dominates(update.block, self.block):
                self._update(update)

    def _operands(self, node: Def) -> list[Def]:
        self.world.free.of(node)
        return open_operands(node)

    def _is_at_hand(self, node: Def) -> bool:
        if node in self._defined:
            return node in self.known and self.flow.dominators.dominates(self._defined[node], self.block)
        return node in self.local

    def _must_wait_for(self, node: Def) -> bool:
        """Whether a value that is not at hand cannot be computed here."""
        if self.optimized:
            return bool(node.marks)
        return is_effect(node) or isinstance(node, Var) or node in self._defined or is_large(node.type)

    def _keep(self, nodes: list[Def]) -> None:
        """Compute now what is scheduled further down, so that stepping does not come back to this line."""
        for node in nodes:
            block = self._scheduled.get(node)
            if block and node not in self._defined and self.flow.dominators.dominates(self.block, block):
                self.known[node], self._defined[node] = self.value(node), self.block

    def _note(self, kind: str, operand: str, local: Local, operations: list[str]) -> None:
        """LLVM 18 reads only these calls. The later ones turn them into records."""
        name, expression = f"llvm.dbg.{kind}", f"!DIExpression({', '.join(operations)})"
        callee = self.declare(name, f"declare void @{name}(metadata, metadata, metadata)")
        args = f"metadata {operand}, metadata {local.reference}, metadata {expression}"
        super().do(f"call void {callee}({args}), !dbg {local.location}")


def _is_adapter(function: Lam) -> bool:
    """Whether a pass has made it to call the real one, as for a closure without captures."""
    callee = function.call.callee
    return callee is not function and callee.span is function.span and callee.name == function.name


def _precedes(assignment: Assignment, span: Span | None) -> bool:
    own = assignment.span
    if assignment.variable.parameter_of or not (own and span):
        return True
    return own.source is not span.source or call_of(own) is not call_of(span) or own.start < span.start


def _fragment(local: Local, offset: int, node: Def) -> list[str]:
    size = runtime_layout(node.type).size
    return [f"DW_OP_LLVM_fragment, {8 * offset}, {8 * size}"] if size < local.size else []
