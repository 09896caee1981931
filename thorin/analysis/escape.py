"""Escape analysis: which closures and slots may be in use after their frame, or their loop iteration, has ended.

Values flow along the edges of one graph for the whole program, and a search runs backwards from where they leave our
sight. A parameter's fate depends on its function alone, so callers do not spoil each other's results.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import is_cast, operands_of, param_position, pure_operands, result_of
from thorin.dialects import clos
from thorin.dialects.base import holds_reference, meaning_of_effect
from thorin.dialects.base.layout import is_large, layout
from thorin.dialects.clos import is_closure
from thorin.dialects.heap.visitors import holds_closure
from thorin.dialects.mem import is_pointer, is_slot, pointee
from thorin.ir.nodes import App, Def, Insert, Lam, Pack, Tuple, is_op
from thorin.ir.source import Note
from thorin.ir.types import holds
from thorin.ir.walk import explained, reachable

_holds_address = holds(lambda type: is_closure(type) or is_pointer(type))


class Parameter(NamedTuple):
    """A parameter of a function, or of all the closures of one type."""

    target: Def | None
    position: int


class Capture(NamedTuple):
    """A field in the records of all the closures of one type."""

    closure_type: Def
    position: int
    type: Def


Place = Def | Parameter | Capture  # where a value can flow


class Escapes:
    """Each answer is for the result of a `%clos.pack` or a slot, and comes with its reason."""

    def __init__(self, calls: CallGraph) -> None:
        self.calls = calls
        self.flow = calls.flow
        self.world = calls.flow.world
        self._sources: dict[Place, list[Place]] = {}  # what flows into a parameter or a captured value
        self._holds: dict[Place, list[Def]] = {}  # what a record has captured, or a call may give back
        self._lost: dict[Def, Note] = {}
        self._jumps: list[tuple[Lam, list[Def], Note]] = []  # to a block, with these addresses
        self._made_in: dict[Def, Lam] = {}  # for each record and slot
        self._outlasting: dict[Def, Note] = {}
        self._given_to_c: dict[Def, Note] = {}
        for block in self.flow.bodies:
            for effect in self.flow.bodies[block].effects:
                self._effect(block, effect)
            self._call(block)
        for code, type in calls.closure_type.items():
            for position, param in enumerate(self.flow.data_params(code)[1:], 1):
                self._sources.setdefault(param, []).append(Parameter(type, position))
        environments = {operands_of(self.world, pack)[1] for pack in filter(clos.is_pack, self.flow.effects)}
        for node in self.flow.values:
            if is_op(node, "%data.box"):
                self._note(self._lost, node.ops[1:], Note("put into a box", node.span))
            elif isinstance(node, Tuple | Pack | Insert) and is_large(node.type) and node not in environments:
                closures = [part for part in node.ops if holds_closure(part.type)]
                self._note(self._lost, closures, Note("put into a large value", node.span))
            elif is_cast(node) and (holds_closure(node.ops[1].type) or not _tracks(node)):
                self._note(self._lost, node.ops[1:], Note("cast", node.span))

    @cached_property
    def outlive_iteration(self) -> dict[Def, Note]:
        """What may still be in use when a loop makes it again."""
        looping = {value: why for value, why in self._leave_scope.items() if self._made_in[value] in self.flow.cyclic}
        return {**looping, **self._out_of_sight}

    @cached_property
    def outlive_frame(self) -> dict[Def, Note]:
        """A closure among these goes on the heap."""
        # A record on the stack borrows what it captures, and a parameter would not keep that alive.
        borrowers = {value: why for value, (_, why) in self._joined.items() if self._borrows(value)}
        roots = {**self._outlasting, **borrowers, **self.outlive_iteration}
        return explained(roots, self._local_sources) | self._out_of_sight

    @cached_property
    def with_nested_slots(self) -> set[Lam]:
        """The functions with slots of run-time size, none of which is in use outside the blocks that it dominates."""
        sized = {slot for slots in self._slots.values() for slot in slots if not layout(pointee(self.world, slot.type))}

        def is_nested(slot: Def) -> bool:
            is_cyclic = self._made_in[slot] in self.flow.cyclic
            if slot not in sized:
                return not (is_cyclic and slot in self.outlive_iteration)
            return not (
                slot in self._leave_scope or slot in self._out_of_sight or (slot in self._known_to_c and not is_cyclic)
            )

        return {f for f, slots in self._slots.items() if not sized.isdisjoint(slots) and all(map(is_nested, slots))}

    def keeps_frame(self, block: Lam) -> bool:
        """Whether the callee of a tail call may reach a slot of the calling function."""
        slots = self._slots.get(self.flow.function_of[block])
        if not slots or self.flow.own_return(block) is None:  # in CPS, such a slot is not in the frame
            return False
        passed = reachable(self.calls.arguments(block), self._local_sources)
        return any(slot in passed or slot in self._out_of_sight or slot in self._known_to_c for slot in slots)

    @cached_property
    def _joined(self) -> dict[Def, tuple[Lam, Note]]:
        """For what flows to the parameters of blocks, the one among those that is highest in the dominator tree."""
        found: dict[Def, tuple[Lam, Note]] = {}
        for block, args, why in sorted(self._jumps, key=lambda jump: self.flow.dominators.depth[jump[0]]):
            for value in reachable(args, lambda node: () if node in found else self._local_sources(node)):
                found.setdefault(value, (block, why))
        return found

    @cached_property
    def _leave_scope(self) -> dict[Def, Note]:
        """The records and slots that flow to a block that their own does not strictly dominate."""
        depth, made_in = self.flow.dominators.depth, self._made_in
        return {
            v: why for v, (block, why) in self._joined.items() if v in made_in and depth[block] <= depth[made_in[v]]
        }

    def _borrows(self, value: Def) -> bool:
        captures = self._holds.get(value, ()) if is_closure(value.type) else ()
        return any(holds_reference(part.type) or is_large(part.type) for part in captures)

    @cached_property
    def _out_of_sight(self) -> dict[Def, Note]:
        return self._spread(self._lost)

    @cached_property
    def _known_to_c(self) -> dict[Def, Note]:
        return self._spread(self._given_to_c)

    @cached_property
    def _slots(self) -> dict[Lam, list[Def]]:
        bodies = self.flow.bodies
        return {
            function: [result_of(self.world, e) for block in blocks for e in bodies[block].effects if is_slot(e)]
            for function, blocks in self.flow.functions.items()
        }

    def _effect(self, block: Lam, effect: App) -> None:
        world = self.world
        if clos.is_pack(effect) or is_slot(effect):
            self._made_in[result_of(world, effect)] = block
        if clos.is_pack(effect):
            record, captures = result_of(world, effect), clos.captures(world, effect)
            self._holds[record] = captures
            code = operands_of(world, effect)[0]
            if isinstance(code, Lam):
                self._pass(record, self.flow.data_params(code)[0], effect)
            for position, value in enumerate(captures):
                self._pass(value, self._capture(record, position, value), effect)
        elif is_op(effect, "%clos.read"):
            record, value = operands_of(world, effect)[0], result_of(world, effect)
            self._sources[value] = [self._capture(record, clos.read_position(world, effect), value)]
        else:
            kept = meaning_of_effect(effect).keeps(operands_of(world, effect))
            self._note(self._lost, kept, Note("stored", effect.span))

    def _call(self, block: Lam) -> None:
        flow, calls = self.flow, self.calls
        callee, args = flow.bodies[block].callee, calls.arguments(block)
        if not any(map(_tracks, args)):
            return
        span, target, after = block.body.span, calls.target.get(block), flow.return_of[block]
        # A pointer that a call gives back may point into what it was given, so returning one is no escape.
        for result in flow.data_params(after) if isinstance(after, Lam) else ():
            if _tracks(result) and not holds_closure(result.type):
                self._holds[result] = [arg for arg in args if _tracks(arg)]
        if target or flow.is_block(callee):
            params: list[Place] = [Parameter(target, position) for position in range(len(args))]
            if isinstance(callee, Lam):
                params = list(flow.data_params(callee))
            for arg, param in zip(args, params, strict=True):
                self._pass(arg, param, block.body)
            if isinstance(callee, Lam) and not target:
                self._jumps.append(
                    (callee, list(filter(_tracks, args)), Note("passed to a join point or a loop", span))
                )
            elif calls.leaves_for_good(block):
                self._note(self._outlasting, args, Note("passed in a tail call that must not keep the frame", span))
        elif callee is flow.own_return(block):
            self._note(self._lost, [arg for arg in args if holds_closure(arg.type)], Note("returned", span))
        else:
            self._note(self._given_to_c, args, Note("passed to C", span))

    def _pass(self, value: Def, place: Place, user: Def) -> None:
        if _tracks(value):
            self._sources.setdefault(place, []).append(value)
            if not is_closure(value.type) and holds_closure(value.type):
                self._lost.setdefault(value, Note("put into a sum or a large array", user.span))

    def _note(self, roots: dict[Def, Note], values: Iterable[Def], reason: Note) -> None:
        for value in values:
            if _tracks(value):
                roots.setdefault(value, reason)

    def _capture(self, record: Def, position: int, value: Def) -> Capture:
        return Capture(self.calls.types.of(record.type), position, self.calls.types.of(value.type))

    def _local_sources(self, node: Place) -> list[Def]:
        """What flows into a value from within its own function."""
        if node in self._holds:
            return self._holds[node]
        if not isinstance(node, Def):
            return []
        param = param_position(node)
        sources = self._sources.get(node, ()) if param and self.flow.is_block(param[0]) else pure_operands(node)
        return [source for source in sources if isinstance(source, Def) and _tracks(source)]

    def _spread(self, roots: dict[Def, Note]) -> dict[Def, Note]:
        """All that flows into `roots`, across calls too."""
        places = dict[Place, Note](roots.items())
        places = explained(places, lambda place: [*self._local_sources(place), *self._sources.get(place, ())])
        return {value: why for value, why in places.items() if isinstance(value, Def)}


def _tracks(value: Def) -> bool:
    return _holds_address(value.type)
