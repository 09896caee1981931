"""Where functions and pointers travel: into tuples, into parameters, and into the functions that capture them."""

from __future__ import annotations

from thorin.analysis.calls import choices_of, is_cast, operands_of, params_of, pure_operands
from thorin.analysis.escape import Parameter
from thorin.dialects.base import meaning_of_effect
from thorin.dialects.mem import is_pointer
from thorin.ir.nodes import Def, Lam, Pi, is_op
from thorin.ir.source import Note
from thorin.ir.types import holds
from thorin.ir.walk import reachable
from thorin.passes.closure_convert.frames import Frames

Place = Def | Parameter

_holds_address = holds(lambda type: isinstance(type, Pi) or is_pointer(type))


class Travel:
    def __init__(self, frames: Frames) -> None:
        self.frames = frames
        self.flow, self.world = frames.flow, frames.world
        self.lost: dict[Place, Note] = {}  # the values that may be kept beyond the call that they are passed to
        self.calls_with: dict[Def, list[Lam]] = {}  # the blocks whose call gets a value, or is a call of it
        self._next: dict[Place, list[Place]] = {}
        self._used_in: dict[Def, dict[Lam, None]] = {}  # the frames
        self._seen: set[Def] = set()
        used: dict[Lam, list[Def]] = {}
        for block in self.flow.bodies:
            used.setdefault(frames.of[block], []).extend(self._visit(block))
        for frame, values in used.items():
            for value in reachable(values, self._operands):
                self._used_in.setdefault(value, {})[frame] = None
        for type, closures in frames.closures.items():
            for closure in closures:
                for position, param in enumerate(params_of(self.world, closure)):
                    self._next.setdefault(Parameter(type, position), []).append(param)

    def onward(self, place: Place) -> list[Place]:
        """The places that get what is in `place`."""
        return [*self._next.get(place, ()), *(self._capturers(place) if isinstance(place, Def) else ())]

    def frames_using(self, value: Def) -> list[Lam]:
        return list(self._used_in.get(value, ()))

    def _capturers(self, value: Def) -> list[Lam]:
        """The functions that need a value from outside, also on behalf of those that they refer to."""
        frames = self.frames
        if isinstance(value, Lam) and not frames.is_handler(value):
            return []  # what the function has captured finds its own way
        home = None if pure_operands(value) else frames.home(value)
        if home is None:
            return []
        owner = frames.of[home]
        found = reachable([value], lambda node: [user for user in self._used_in.get(node, ()) if user is not owner])
        return [function for function in found if isinstance(function, Lam) and function is not value]

    def _visit(self, block: Lam) -> list[Def]:
        """Note where the values that a block uses go, and return them."""
        flow, frames, world = self.flow, self.frames, self.world
        (effects, callee, args), span, used = flow.bodies[block], block.body.span, []
        for effect in effects:
            operands = operands_of(world, effect)
            used += operands
            self.lost |= dict.fromkeys(meaning_of_effect(effect).keeps(operands), Note("stored", effect.span))
        if choices_of(callee):
            return [*used, callee.ops[1]]
        target, after = frames.targets.get(block), flow.return_of[block]
        is_local = not frames.is_abroad(callee, frames.of[block]) and callee in flow.bodies
        position = None if after is None else frames.by_type.position(callee.type)
        for i, arg in enumerate(args):
            if i == position:
                continue
            if isinstance(callee, Lam) and is_local:
                self._next.setdefault(arg, []).append(world.part(callee.var, i + 1))
            elif target:
                self._next.setdefault(arg, []).append(Parameter(target, i))
            elif after is None and not (isinstance(callee, Lam) and callee.foreign):
                self.lost.setdefault(arg, Note("returned", span))
        for value in [callee, *flow.data_args(block)] if target else ():
            self.calls_with.setdefault(value, []).append(block)
        return [*used, callee, *args]

    def _operands(self, node: Def) -> list[Def]:
        operands = [operand for operand in pure_operands(node) if operand.marks]
        if node not in self._seen:
            self._seen.add(node)
            for operand in filter(lambda operand: _holds_address(operand.type), operands):
                self._next.setdefault(operand, []).append(node)
                if is_op(node, "%data.box") or (
                    is_cast(node) and not (is_pointer(node.type) and is_pointer(operand.type))
                ):
                    self.lost.setdefault(operand, Note("cast, or put into a box", node.span))
        return operands
