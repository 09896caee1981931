"""Escape analysis: which closures and slots may be in use after their frame, or their loop iteration, has ended.

Values flow along the edges of one graph for the whole program, and a search runs backwards from where they leave our
sight. A parameter's fate depends on its function alone, so callers do not spoil each other's results.
"""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import operands_of, param_position, result_of
from thorin.dialects import clos
from thorin.dialects.base import Effect, is_effect, meaning_of
from thorin.dialects.clos.record import is_closure
from thorin.dialects.mem import is_pointer, is_slot
from thorin.ir.nodes import App, Def, Lam, Var, is_op, is_type
from thorin.ir.source import Note
from thorin.ir.types import holds
from thorin.ir.walk import reachable

holds_closure = holds(is_closure)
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


def is_cast(node: Def) -> bool:
    """Whether `node` is a pure operation, which may make anything of an address."""
    return isinstance(node, App) and node.axiom is not None and not is_effect(node)


class Escapes:
    """Each answer is for the result of a `%clos.pack` or a slot, and comes with its reason."""

    def __init__(self, calls: CallGraph) -> None:
        self.calls = calls
        self.flow = calls.flow
        self.world = calls.flow.world
        self._sources: dict[Place, list[Place]] = {}  # what flows into a parameter or a captured value
        self._holds: dict[Place, list[Def]] = {}  # what a record has captured, or a call may give back
        self._lost: dict[Place, Note] = {}
        self._merged: dict[Place, Note] = {}
        self._outlasting: dict[Place, Note] = {}
        self._given_to_c: dict[Place, Note] = {}
        for block in self.flow.bodies:
            for effect in self.flow.bodies[block].effects:
                self._effect(effect)
            self._call(block)
        for code, type in calls.closure_type.items():
            for position, param in enumerate(self.flow.data_params(code)[1:], 1):
                self._sources.setdefault(param, []).append(Parameter(type, position))
        for node in self.flow.values:
            if is_cast(node) and _tracks(node.ops[1]) and not _tracks(node):
                self._lost.setdefault(node.ops[1], Note("cast to a number", node.span))

    @cached_property
    def outlive_iteration(self) -> dict[Place, Note]:
        return self._spread(self._merged, across_calls=False) | self._out_of_sight

    @cached_property
    def outlive_frame(self) -> dict[Place, Note]:
        """A closure among these goes on the heap."""
        return self._spread(self._outlasting, across_calls=False) | self.outlive_iteration

    def keeps_frame(self, block: Lam) -> bool:
        """Whether the callee of a tail call may reach a slot of the calling function."""
        slots = self._slots.get(self.flow.function_of[block])
        if not slots or self.flow.own_return(block) is None:  # in CPS, such a slot is not in the frame
            return False
        passed = reachable(
            self.calls.arguments(block), lambda node: self._local_sources(node) + self._phi_sources(node)
        )
        return any(slot in passed or slot in self._out_of_sight or slot in self._known_to_c for slot in slots)

    @cached_property
    def _out_of_sight(self) -> dict[Place, Note]:
        return self._spread(self._lost, across_calls=True)

    @cached_property
    def _known_to_c(self) -> dict[Place, Note]:
        return self._spread(self._given_to_c, across_calls=True)

    @cached_property
    def _slots(self) -> dict[Lam, list[Def]]:
        bodies = self.flow.bodies
        return {
            function: [result_of(self.world, e) for block in blocks for e in bodies[block].effects if is_slot(e)]
            for function, blocks in self.flow.functions.items()
        }

    def _effect(self, effect: App) -> None:
        world = self.world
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
            meaning = meaning_of(effect)
            assert isinstance(meaning, Effect)
            self._note(self._lost, meaning.keeps(operands_of(world, effect)), Note("stored", effect.span))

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
            if not target:
                self._note(self._merged, args, Note("passed to a join point or a loop", span))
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
                self._lost.setdefault(value, Note("put into a large array", user.span))

    def _note(self, roots: dict[Place, Note], values: Iterable[Def], reason: Note) -> None:
        for value in values:
            if _tracks(value):
                roots.setdefault(value, reason)

    def _capture(self, record: Def, position: int, value: Def) -> Capture:
        return Capture(self.calls.types.of(record.type), position, self.calls.types.of(value.type))

    def _local_sources(self, node: Place) -> list[Def]:
        if node in self._holds:
            return self._holds[node]
        if not isinstance(node, Def) or isinstance(node, Var | Lam) or is_effect(node) or is_type(node):
            return []
        return [op for op in node.ops if _tracks(op)]

    def _phi_sources(self, node: Def) -> list[Def]:
        param = param_position(node)
        sources = self._sources.get(node, []) if param and self.flow.is_block(param[0]) else []
        return [source for source in sources if isinstance(source, Def)]

    def _spread(self, roots: dict[Place, Note], across_calls: bool) -> dict[Place, Note]:
        reasons, queue = dict(roots), list(roots)
        for node in queue:
            for source in [*self._local_sources(node), *(self._sources.get(node, ()) if across_calls else ())]:
                if source not in reasons:
                    reasons[source] = reasons[node]
                    queue.append(source)
        return reasons


def _tracks(value: Def) -> bool:
    return _holds_address(value.type)
