"""Escape analysis: which closures and slots may be in use after their frame, or their loop iteration, has ended.

Values flow along the edges of one graph for the whole program, and a search runs backwards from where they leave our
sight. A parameter's fate depends on its function alone, so callers do not spoil each other's results.
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from functools import cached_property

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import operands_of, param_position, result_of
from thorin.dialects import clos
from thorin.dialects.base import is_effect
from thorin.dialects.mem import is_slot
from thorin.ir.nodes import App, Arr, Def, Lam, Sigma, Var, is_op, is_type
from thorin.ir.source import Note
from thorin.ir.walk import reachable

_HARMLESS = ("%mem.load", "%mem.free", "%clos.run", "%clos.count.")


def holds_closure(type: Def) -> bool:
    return clos.is_closure(type) or (isinstance(type, Sigma | Arr) and any(map(holds_closure, type.ops)))


def is_cast(node: Def) -> bool:
    """Whether `node` is a pure operation, which may make anything of an address."""
    return isinstance(node, App) and node.axiom is not None and not is_effect(node)


def _holds_address(type: Def) -> bool:
    if isinstance(type, Sigma | Arr):
        return any(map(_holds_address, type.ops))
    return clos.is_closure(type) or is_op(type, "%mem.Ptr")


class Escapes:
    """Each answer is for the result of a `%clos.pack` or a slot, and comes with its reason."""

    def __init__(self, calls: CallGraph) -> None:
        self.calls = calls
        self.flow = calls.flow
        self.world = calls.flow.world
        self._tracked: dict[Def, bool] = {}
        self._sources: dict[Hashable, list[Hashable]] = {}  # what flows into a parameter or a captured value
        self._holds: dict[Hashable, list[Def]] = {}  # what a record has captured, or a call may give back
        self._lost: dict[Hashable, Note] = {}
        self._merged: dict[Hashable, Note] = {}
        self._outlasting: dict[Hashable, Note] = {}
        self._given_to_c: dict[Hashable, Note] = {}
        for block in self.flow.bodies:
            for effect in self.flow.bodies[block].effects:
                self._effect(effect)
            self._call(block)
        for code, type in calls.closure_type.items():
            for position, param in enumerate(self.flow.data_params(code)[1:], 1):
                self._sources.setdefault(param, []).append((type, position))
        for node in self.flow.values:
            if is_cast(node) and self._tracks(node.ops[1]) and not self._tracks(node):
                self._lost.setdefault(node.ops[1], Note("cast to a number", node.span))

    @cached_property
    def outlive_iteration(self) -> dict[Hashable, Note]:
        return self._spread(self._merged, across_calls=False) | self._out_of_sight

    @cached_property
    def outlive_frame(self) -> dict[Hashable, Note]:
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
    def _out_of_sight(self) -> dict[Hashable, Note]:
        return self._spread(self._lost, across_calls=True)

    @cached_property
    def _known_to_c(self) -> dict[Hashable, Note]:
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
        assert effect.axiom
        if clos.is_pack(effect):
            record, captures = result_of(world, effect), clos.captures(world, effect)
            self._holds[record] = captures
            code = operands_of(world, effect)[0]
            if isinstance(code, Lam):
                self._pass(record, self.flow.data_params(code)[0], effect)
            for position, value in enumerate(captures):
                self._pass(value, (self.calls.types.of(record.type), position, self.calls.types.of(value.type)), effect)
        elif effect.axiom.name == "%clos.read":
            record, value = operands_of(world, effect)[0], result_of(world, effect)
            field = self.calls.types.of(record.type), clos.read_position(world, effect), self.calls.types.of(value.type)
            self._sources[value] = [field]
        elif not effect.axiom.name.startswith(_HARMLESS):
            stored = operands_of(world, effect)[1 if effect.axiom.name == "%mem.store" else 0 :]
            self._note(self._lost, stored, Note("stored", effect.span))

    def _call(self, block: Lam) -> None:
        flow, calls = self.flow, self.calls
        callee, args = flow.bodies[block].callee, calls.arguments(block)
        if not any(map(self._tracks, args)):
            return
        span, target, after = block.body.span, calls.target.get(block), flow.return_of[block]
        # A pointer that a call gives back may point into what it was given, so returning one is no escape.
        for result in flow.data_params(after) if isinstance(after, Lam) else ():
            if self._tracks(result) and not holds_closure(result.type):
                self._holds[result] = [arg for arg in args if self._tracks(arg)]
        if target or flow.is_block(callee):
            params: list[Hashable] = [(target, position) for position in range(len(args))]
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

    def _pass(self, value: Def, place: Hashable, user: Def) -> None:
        if self._tracks(value):
            self._sources.setdefault(place, []).append(value)
            if not clos.is_closure(value.type) and holds_closure(value.type):
                self._lost.setdefault(value, Note("put into a large array", user.span))

    def _note(self, roots: dict[Hashable, Note], values: Iterable[Def], reason: Note) -> None:
        for value in values:
            if self._tracks(value):
                roots.setdefault(value, reason)

    def _tracks(self, value: Def) -> bool:
        tracked = self._tracked.get(value.type)
        if tracked is None:
            tracked = self._tracked[value.type] = _holds_address(value.type)
        return tracked

    def _local_sources(self, node: Hashable) -> list[Def]:
        if node in self._holds:
            return self._holds[node]
        if not isinstance(node, Def) or isinstance(node, Var | Lam) or is_effect(node) or is_type(node):
            return []
        return [op for op in node.ops if self._tracks(op)]

    def _phi_sources(self, node: Def) -> list[Def]:
        param = param_position(node)
        sources = self._sources.get(node, []) if param and self.flow.is_block(param[0]) else []
        return [source for source in sources if isinstance(source, Def)]

    def _spread(self, roots: dict[Hashable, Note], across_calls: bool) -> dict[Hashable, Note]:
        reasons, queue = dict(roots), list(roots)
        for node in queue:
            for source in [*self._local_sources(node), *(self._sources.get(node, ()) if across_calls else ())]:
                if source not in reasons:
                    reasons[source] = reasons[node]
                    queue.append(source)
        return reasons
