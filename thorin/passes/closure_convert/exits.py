"""A handler is a second return: this decides which continuations can be exits.

After Shivers and Fisher, "Multi-return Function Call" (2004). We start from all continuations that put a function into
CPS, and refuse some until these hold:

1. An exit does not outlive its frame, nor its iteration of a loop. The frame is that of a function in direct style.
2. No slot is needed after its frame has been unwound.
3. A recursion that ran in constant space still does.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from thorin.analysis.calls import choices_of, is_cast, param_position, pure_operands, result_of
from thorin.dialects.mem import is_slot
from thorin.ir.nodes import Def, Lam, Pi
from thorin.ir.types import members
from thorin.ir.walk import components, explained, nodes, reachable
from thorin.passes.closure_convert.cuts import find_cuts
from thorin.passes.closure_convert.frames import Frames
from thorin.passes.closure_convert.reasons import Reason
from thorin.passes.closure_convert.travel import Place, Travel

Refusal = tuple[Def, Reason]  # a unit of `Frames`, and why it is no exit


def choose_exits(plain: Frames, in_cps: dict[Def, Reason]) -> Exits:
    """`plain` has no exits, and `in_cps` is what stays in CPS then."""
    candidates, refused = _candidates(plain, in_cps), dict(_unfit_types(plain))
    while True:
        units = {plain.unit(candidate) for candidate in candidates} - refused.keys()
        frames = Frames(plain.flow, plain.by_type, units, refused)
        exits = Exits(frames, [candidate for candidate in candidates if frames.is_exit(candidate)])
        found = dict(exits.refusals())
        if not found:
            return exits
        refused |= found


def _candidates(plain: Frames, in_cps: dict[Def, Reason]) -> list[Def]:
    flow = plain.flow
    returnless = [lam for lam in flow.functions if plain.by_type.position(lam.type) is None]
    handlers = [lam for lam in returnless if lam in plain.values or (lam in in_cps and plain.home(lam))]
    jumps = [(block, flow.return_of[block] or body.callee) for block, body in flow.bodies.items()]
    abroad = [target for block, target in jumps if target is not flow.own_return(block)]
    return [*handlers, *dict.fromkeys(filter(plain.returns_from, [*flow.values, *abroad]))]


def _unfit_types(plain: Frames) -> Iterator[Refusal]:
    """The types that have values other than lambdas and returns, or that contain themselves."""
    flow, classes = plain.flow, plain.by_type.classes
    for source, found in ("memory", flow.effects), ("a cast", filter(is_cast, flow.values)):
        for node in found:
            for type in reachable([node.type], members):
                if isinstance(type, Pi):
                    yield classes.of(type), Reason(f"such a continuation comes from {source}", (), node.span)
    for type in {classes.of(value.type) for value in flow.values if isinstance(value.type, Pi)}:
        if type.marks and type in nodes(type.ops):
            yield type, Reason("such a continuation has a recursive type")
    for node in flow.values:
        for operand in pure_operands(node):
            if operand in plain.values and not plain.home(operand):
                yield plain.unit(operand), Reason("{} captures nothing and is part of a value", (operand,), node.span)


class Exits:
    """One choice of exits, and what follows from it."""

    def __init__(self, frames: Frames, origins: list[Def]) -> None:
        self.frames = frames
        self.flow = frames.flow
        self.origins = origins  # the handlers and returns
        self.carriers: dict[Place, Def] = {}  # for each place that may hold an exit, the unit of one
        if origins:
            self._travel = Travel(frames)
            self.carriers = explained({exit: frames.unit(exit) for exit in origins}, self._travel.onward)

    @cached_property
    def throwers(self) -> dict[Def, Def]:
        """The functions and closure types that may leave through an exit, each with the unit of one."""
        frames, found = self.frames, dict[Def, Def]()
        for place, unit in self.carriers.items():
            param = param_position(place) if isinstance(place, Def) and not frames.returns_from(place) else None
            function = param[0] if param else place
            if (
                isinstance(function, Lam)
                and frames.of[function] is function
                and (param or not frames.is_exit(function))
            ):
                found.setdefault(function, unit)
        for block, body in self.flow.bodies.items():  # no exit reaches a closure that is never called
            frame, to = frames.of[block], self.flow.return_of[block] or body.callee
            if not choices_of(to) and to is not frames.own_return(block) and frames.is_abroad(to, frame):
                found.setdefault(frame, frames.unit(to))
        # Closures of one type must agree, and so must functions that call each other, lest a tail call be lost.
        peers: dict[Def, list[Def]] = {}
        for first, *others in [*self._recursions, *[[type, *lams] for type, lams in frames.closures.items()]]:
            for other in others:
                peers.setdefault(first, []).append(other)
                peers.setdefault(other, []).append(first)
        shared = explained(found, lambda target: peers.get(target, ()))
        return {target: unit for target, unit in shared.items() if target in found or self._returns(target)}

    @cached_property
    def catches(self) -> dict[Lam, list[Def]]:
        """For each block, the exits of its own frame that its call may throw to."""
        found: dict[Lam, list[Def]] = {}
        for exit in self.origins:
            for frame in [self.frames.of[home] for home in self.homes(exit)]:
                blocks = [b for value in self._within(frame, exit) for b in self._travel.calls_with.get(value, ())]
                for block in dict.fromkeys(blocks):
                    if self.frames.of[block] is frame and self.frames.targets[block] in self.throwers:
                        found.setdefault(block, []).append(exit)
        return found

    def homes(self, exit: Def) -> list[Lam]:
        """The blocks that make an exit. For a closed handler, each function that passes it on makes its own."""
        home = self.frames.home(exit)
        return [home] if home else self._travel.frames_using(exit)

    def refusals(self) -> Iterator[Refusal]:
        if self.origins:
            yield from self._outliving()
            yield from self._in_cps()
            yield from self._unwound_slots()
            yield from self._growing()

    # The three conditions

    def _outliving(self) -> Iterator[Refusal]:
        frames, lost = self.frames, self._travel.lost
        for place, unit in self.carriers.items():
            if why := lost.get(place):
                yield unit, Reason(f"{{}} is {why.message}", (self._held_in(place),), why.span)
        for exit in self.origins:
            home = frames.home(exit)
            for value in self._within(frames.of[home], exit) if home and frames.of[home] is not home else ():
                param = param_position(value)
                if home and param and (param[0] is home or not frames.world.free.contains(param[0], home.var)):
                    yield frames.unit(exit), Reason("{} is passed on to a later iteration", (exit,))

    def _in_cps(self) -> Iterator[Refusal]:
        in_cps = find_cuts(self.frames)
        for exit in self.origins:
            for home in self.homes(exit):
                if why := in_cps.get(self.frames.of[home]):
                    yield self.frames.unit(exit), why
        for target, unit in self.throwers.items():
            if target in in_cps or not self._returns(target):
                yield unit, in_cps.get(target) or Reason("{} could lead there, but has no return", (target,))

    def _unwound_slots(self) -> Iterator[Refusal]:
        frames, slots = self.frames, dict[Place, Def]()
        for block, body in self.flow.bodies.items():
            if unit := self.throwers.get(frames.of[block]):
                slots |= {result_of(frames.world, effect): unit for effect in body.effects if is_slot(effect)}
        for place, unit in explained(slots, self._travel.onward).items():
            if why := self._travel.lost.get(place):
                yield unit, Reason(f"a slot of a frame that the jump would end is {why.message}", (), why.span)

    def _growing(self) -> Iterator[Refusal]:
        """A recursive call that needed no frame in CPS may get one only if it is a `try` or a `raise` of an evaluator.

        That is: the callee is one that the recursion nests anyway, and the caller gets its exits as parameters.
        """
        frames, flow = self.frames, self.flow
        recursion_of = {target: number for number, group in enumerate(self._recursions) for target in group}
        calls = [b for b, target in frames.targets.items() if recursion_of[target] == recursion_of[frames.of[b]]]
        nested = {frames.targets[block] for block in calls if self._nests(block)}
        for block in calls:
            after, frame = flow.return_of[block], frames.of[block]
            if after is None or after in self._returning:
                continue
            if frames.targets[block] in nested and any(param in self.carriers for param in flow.data_params(frame)):
                continue
            units = [frames.unit(exit) for exit in self.catches.get(block, ())]
            if after is not frames.own_return(block) and frame in self.throwers:
                units.append(self.throwers[frame])
            for unit in units:
                yield unit, Reason("{} recurses by a tail call with a new continuation", (frame,), block.body.span)

    def _nests(self, call: Lam) -> bool:
        """Whether work waits for a call: at its return point, or in a handler whose own call has a handler."""
        in_handler = self.flow.function_of[call] is not self.frames.of[call]
        return self.flow.return_of[call] in self._returning or (in_handler and call in self.catches)

    # What they build on

    def _held_in(self, place: Place) -> Def:
        """The exit or the closure that makes a tuple a carrier."""
        assert isinstance(place, Def)
        while parts := [part for part in pure_operands(place) if part in self.carriers]:
            place = parts[0]
        return place

    def _returns(self, target: Def) -> bool:
        return self.frames.by_type.position(target.type if isinstance(target, Lam) else target) is not None

    def _within(self, frame: Lam, exit: Def) -> list[Def]:
        """The values that may hold an exit in its own frame."""

        def is_block(lam: Lam) -> bool:
            return lam is not frame and self.frames.of[lam] is frame

        def onward(value: Def) -> list[Def]:
            places = [place for place in self._travel.onward(value) if isinstance(place, Def)]
            params = [(place, param_position(place)) for place in places]
            return [place for place, param in params if not param or is_block(param[0])]

        return list(reachable([exit], onward))

    @cached_property
    def _recursions(self) -> list[list[Def]]:
        """The strongly connected components of the call graph."""
        frames = self.frames
        callees = {type: list[Def](closures) for type, closures in frames.closures.items()}
        for block, target in frames.targets.items():
            callees.setdefault(frames.of[block], []).append(target)
        return components(callees, lambda target: callees.get(target, ()))

    @cached_property
    def _returning(self) -> dict[Def, None]:
        """The blocks that may go on to the return of their frame."""
        flow, before = self.flow, dict[Def, list[Def]]()
        for block, body in flow.bodies.items():
            for target in choices_of(body.callee) or [flow.return_of[block] or body.callee]:
                if target is self.frames.own_return(block):
                    before.setdefault(flow.world.unit, []).append(block)
                elif isinstance(target, Lam) and self.frames.of.get(target) is self.frames.of[block]:
                    before.setdefault(target, []).append(block)
        return reachable([flow.world.unit], lambda target: before.get(target, ()))
