"""What closure conversion decides for each lambda, and why."""

from __future__ import annotations

from typing import NamedTuple

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import operands_of, result_of
from thorin.analysis.escape import Escapes
from thorin.analysis.flow import Flow
from thorin.dialects import clos
from thorin.dialects.clos.record import record_layout
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.source import Note, Span
from thorin.ir.world import World
from thorin.passes.closure_convert import decide
from thorin.passes.closure_convert.convert import Conversion


class ClosureForm(NamedTuple):
    name: str | None
    span: Span | None
    form: str  # block, return point, lifted, static closure, stack closure or heap closure
    reason: Note
    captures: list[str]
    environment_bytes: int  # of the record that is filled for it at run time, header included
    in_cps: Note | None  # why it stays in CPS, if it or the function of this block does


def closure_forms(world: World) -> list[ClosureForm]:
    """One entry for each lambda of a mem-first program, each function before its blocks. The program stays as it is."""
    restore = world.checkpoint()
    try:
        return _Report(world).entries()
    finally:
        restore()


class _Report:
    """Only the converted program tells which closures fit on the stack, so this converts it."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.returns, self.environments = decide(world)
        self.flow = self.returns.flow
        self.exported = set(world.exports.values())
        self.return_points = {after: block for block, after in self.flow.return_of.items()}
        conversion = Conversion(self.returns, self.environments)
        conversion.run()
        converted = Flow(world)
        self.escapes = Escapes(CallGraph(converted))
        original: dict[Def, Def] = {new: old for old, new in conversion.lams.items()}
        self.packs: dict[Def, list[App]] = {}
        for pack in [effect for body in converted.bodies.values() for effect in body.effects if clos.is_pack(effect)]:
            code = operands_of(world, pack)[0]
            function = original.get(code) or original[code.ops[2].ops[0]]  # what a wrapper calls
            self.packs.setdefault(function, []).append(pack)

    def entries(self) -> list[ClosureForm]:
        return [
            self._function(lam) if lam is function else self._block(lam, function)
            for function, blocks in self.flow.functions.items()
            for lam in blocks
        ]

    def _block(self, block: Lam, function: Lam) -> ClosureForm:
        if block in self.return_points:
            form, reason = "return point", Note("follows the call", self.return_points[block].body.span)
        else:
            form, reason = "block", Note(f"only jumped to, within `{function.name or 'λ'}`")
        return ClosureForm(block.name, block.span, form, reason, [], 0, self.returns.in_cps.get(function))

    def _function(self, function: Lam) -> ClosureForm:
        world, packs = self.world, self.packs.get(function, [])
        captures = [node.name or world.show(node) for node in self.environments.of[function].captures]
        size = record_layout(clos.captured_types(world, packs[0])).size if packs else 0
        form, reason = self._stored(packs) if packs else self._without_record(function)
        in_cps = self.returns.in_cps.get(function)
        return ClosureForm(function.name, function.span, form, reason, captures, size, in_cps)

    def _stored(self, packs: list[App]) -> tuple[str, Note]:
        for pack in packs:
            if reason := self.escapes.outlive_frame.get(result_of(self.world, pack)):
                return "heap closure", reason
        return "stack closure", Note("does not outlive the frame that makes it")

    def _without_record(self, function: Lam) -> tuple[str, Note]:
        captures, leader = self.environments.of[function]
        if function in self.environments.closures and not captures:
            return "static closure", Note("used as a value, but captures nothing")
        if function in self.exported:
            return "lifted", Note("exported")
        if captures and leader:
            return "lifted", Note(f"only called; it reads the record of `{leader.name or 'λ'}`")
        return "lifted", Note("only called; captures are extra arguments" if captures else "only called")
