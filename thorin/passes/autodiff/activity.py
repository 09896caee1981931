"""The second step: which values need a tangent, and whether each of those can get one.

A value is *varied* if it depends on the arguments, *useful* if the results depend on it, and *active* if it is both.
Values flow along one graph. Beside nodes it has a place for each parameter of a gate, and one for the
numbers of each type in the memory of each origin.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from attrs import frozen

from thorin.analysis.calls import operands_of, params_of, result_of, result_type
from thorin.dialects.base import Number, Partials, is_effect, meaning_of
from thorin.dialects.math import is_float
from thorin.dialects.mem import is_pointer, pointee
from thorin.ir.nodes import App, Coerce, Def, Extract, Insert, Lam, Pack, Tuple, idx_size, is_op
from thorin.ir.source import Note, Span, ThorinError
from thorin.ir.types import leaves
from thorin.ir.walk import reachable
from thorin.passes.autodiff.data import DataFlow, Entry
from thorin.passes.autodiff.origins import CAPTURED, Kind, Origin, Origins
from thorin.passes.autodiff.region import External
from thorin.passes.autodiff.values import bases, holds_pointer, is_number, is_on_data, is_root, numbers

_STOP = Note("to treat a number as a constant, apply `%autodiff.stop` to it")
_STOP_MEMORY = Note("a pointer may go through `%autodiff.stop` too, but only if that code does not write through it")
_RULE = Note("a C function gets a rule from an export called `internal_diff_` and its name")


class Memory(NamedTuple):
    origin: Origin | None  # None for that of all arguments
    type: Def


@frozen
class Hidden:
    """The floats that unknown code may keep in memory that has no shadow, or that we see only as bytes."""

    origin: Origin


def _memory(origin: Origin, types: Iterable[Def]) -> list[Memory]:
    return [Memory(None if origin.kind is Kind.ARGUMENT else origin, type) for type in types if is_number(type)]


class Obstacle(NamedTuple):
    """What no tangent can pass. Floats and integers have one each, since neither has a tangent of the other kind."""

    problem: str
    span: Span | None
    owner: Def
    for_floats: bool
    hints: tuple[Note, ...] = ()


class Activity:
    def __init__(self, origins: Origins) -> None:
        self.origins = origins
        self.region = region = origins.region
        self.world = world = region.world
        self._sources: dict[Hashable, list[Hashable]] = defaultdict(list)
        self._accesses: list[App] = []
        for block in region.bodies:
            self._block(block)
        for gate, call in region.externals.items():
            self._external(gate, call)
        inputs, outputs = params_of(world, region.start), params_of(world, region.exit)
        shared = self._memory_behind([*inputs, *outputs])
        data = self._data = DataFlow(region, self._sources, self.operands, self._memory_given)
        accessed = [operand for access in self._accesses for operand in operands_of(world, access)[1:]]
        self._users: dict[Hashable, list[Hashable]] = defaultdict(list)
        for place in reachable([*self._sources, *accessed], self._sources_of):
            for source in self._sources_of(place):
                self._users[source].append(place)
        self._varied = reachable([*inputs, *shared, *data.varied], self._users.__getitem__)
        self._useful = reachable([*outputs, *shared, *data.useful], self._sources_of)
        self._check()

    def __contains__(self, node: Def) -> bool:
        return self._is_active(node) and bool(numbers(node.type))

    def passes(self, gate: Def, position: int, type: Def) -> bool:
        """Whether a tangent goes back through a parameter of a gate."""
        return self._is_active((gate, position)) and bool(numbers(type))

    def in_memory(self, access: App) -> list[Def]:
        """The types in a load or a store whose shadows its reverse has to visit. A store clears all that it covers."""
        pointer, *stored = operands_of(self.world, access)
        types, found = leaves(pointee(self.world, pointer.type)), dict[Def, None]()
        for address in self.origins.of(pointer):
            if address.is_live or (stored and address.stop in self.region.shadows.written):
                covered = _memory(address.origin, self.origins.overlaid(address) if stored else ())
                active = [place.type for place in _memory(address.origin, types) if self._is_active(place)]
                found |= dict.fromkeys(filter(is_number, types) if any(map(self._is_active, covered)) else active)
        return list(found)

    def passes_through(self, access: App) -> bool:
        return any(address.is_live for address in self.origins.of(operands_of(self.world, access)[0]))

    def arguments(self, call: App) -> list[Def]:
        """The operands of an operation, as its `partials` count them."""
        return operands_of(self.world, call) if is_effect(call) else self.world.parts(call.arg)

    def shares(self, call: App) -> list[tuple[Def, Callable[..., Number]]]:
        """The operands that get a share of the tangent of `call`, each with the function for that share."""
        assert call.axiom
        partials = _partials(call)
        if not partials:
            return []
        operands = self.arguments(call)
        if len(partials) != len(operands):
            message = f"`{call.axiom.name}` needs one entry in `partials` for each operand"
            raise ThorinError(f"{message}: {len(operands)}, not {len(partials)}", call.span)
        return [(operand, share) for operand, share in zip(operands, partials, strict=True) if share]

    def operands(self, node: Def) -> list[Def]:
        """What a pure node gets its numbers and pointers from. An index gives neither."""
        if is_root(node) or not node.marks:
            return []
        if isinstance(node, App) and node.axiom:
            if _partials(node) is not None:
                return [operand for operand, _ in self.shares(node)]
            return [self.world.part(node.arg, 0) if is_op(node, "%mem.lea") else node.arg]
        if isinstance(node, Extract | Insert):
            return list(node.ops[::2])
        if isinstance(node, Pack | Coerce):
            return list(node.ops[1:])
        return list(node.ops) if isinstance(node, Tuple) else []

    # The graph

    def _is_active(self, place: Hashable) -> bool:
        return place in self._varied and place in self._useful

    def _sources_of(self, place: Hashable) -> Iterable[Hashable]:
        if place in self._sources:
            return self._sources[place]
        return self.operands(place) if isinstance(place, Def) else ()

    def _block(self, block: Lam) -> None:
        world, region, body = self.world, self.region, self.region.bodies[block]
        entry, exit = region.entered_by[block], region.left_by[block]
        for effect in body.effects:
            self._effect(effect)
        if entry not in region.externals:
            for position, param in enumerate(params_of(world, block)):
                self._sources[param].append((entry, position))
        if exit not in region.externals:
            for position, arg in enumerate(body.args):
                self._sources[exit, position].append(arg)

    def _effect(self, effect: App) -> None:
        assert effect.axiom
        world, name, operands = self.world, effect.axiom.name, operands_of(self.world, effect)
        results = [result_of(world, effect)] if result_type(world, effect) else []
        if name in ("%mem.load", "%mem.store"):
            self._access(effect, operands, results)
        elif _partials(effect) is None:
            self._obstruct(f"`{name}`", effect.span, effect, operands, results)
        elif _partials(effect):
            for result in results:
                self._sources[result] += [operand for operand, _ in self.shares(effect)]
            if pointers := [operand for operand in operands if holds_pointer(operand.type)]:
                # Partials say nothing of memory, so no gradient may be read from it or written to it.
                obstacle = f"the memory that `{name}` is given"
                self._obstruct(obstacle, effect.span, effect, operands, [])
                self._obstruct(obstacle, effect.span, effect.arg, pointers, results)

    def _access(self, access: App, operands: list[Def], results: list[Def]) -> None:
        self._accesses.append(access)
        types = leaves(pointee(self.world, operands[0].type))
        for address in self.origins.of(operands[0]):
            if address.origin.kind is Kind.FORGED and not (address.stop and results):
                memory = self._places(self.origins.aliases(address.origin))
                problem = "memory that is reached by a pointer without a shadow, such as one made from a number"
                self._link(Obstacle(problem, access.span, access, True), memory, results or memory)
            if address.origin.kind is Kind.OUTSIDE and not address.stop and any(map(is_float, types)):
                for result in results:
                    self._sources[result].append(Hidden(address.origin))
            if not address.is_live:
                continue
            own = _memory(address.origin, types)
            overlaid = _memory(address.origin, filter(is_float, self.origins.overlaid(address)))
            for result in results:
                self._sources[result] += own
                self._link(
                    Obstacle("floats that are read as another type", access.span, access, True), overlaid, results
                )
            for place in own + overlaid if not results else ():
                self._sources[place].append(operands[1])

    def _external(self, gate: Def, call: External) -> None:
        if call.has_rule:
            for stop in [address.stop for arg in call.args for address in self.origins.of(arg)]:
                if stop and stop in self.region.shadows.written:  # so the rule would get the true shadow
                    message = "a custom rule cannot take a pointer from an `%autodiff.stop` that is written through"
                    raise ThorinError(message, call.span, Note("the `stop` is here", stop.span))
            memory = self._memory_behind([*call.args, *call.results])
            for position, arg in enumerate(call.args):
                self._sources[gate, position].append(arg)
            results = [*memory, *[result for result in call.results if numbers(result.type)]]
            self._link((gate, None), [*memory, *[(gate, position) for position in range(len(call.args))]], results)
            captured = _of_kind([*call.captures, *self._memory_given(call.captures)], floats=True)
            self._link(Obstacle("by a value that a custom rule captures", call.span, gate, True), captured, results)
        elif isinstance(call.callee, Lam) and not call.is_harmless:
            self._obstruct(f"the C function `{call.callee.name}`", call.span, gate, call.args, call.results, _RULE)
        elif not call.is_harmless:
            name = "a C function pointer" if isinstance(call.callee, App) else "a function that is chosen at run time"
            self._obstruct(name, call.span, gate, call.args, call.results)

    def _obstruct(
        self, name: str, span: Span | None, owner: Def, args: list[Def], results: list[Def], *hints: Note
    ) -> None:
        """Unknown code may read and write the memory that it is given."""
        memory = self._memory_given(args)
        hints += (_STOP, _STOP_MEMORY) if memory else (_STOP,)
        for for_floats in (True, False):
            obstacle = Obstacle(f"{name}: it has no rule", span, owner, for_floats, hints)
            self._link(obstacle, _of_kind([*args, *memory], for_floats), _of_kind([*results, *memory], for_floats))
            if for_floats:
                self._link(obstacle, self._hidden(args), self._hidden([*args, *results]))

    def _hidden(self, values: list[Def]) -> list[Hidden]:
        """All captured memory is one place, so there only a pointer to floats counts, and no text or handle."""
        found = []
        for value in values:
            pointers = [leaf for base in bases(self.world, value) for leaf in leaves(base.type) if is_pointer(leaf)]
            has_floats = any(is_float(leaf) for pointer in pointers for leaf in leaves(pointee(self.world, pointer)))
            origins = [address.origin for address in self.origins.of(value) if not address.stop]
            found += [Hidden(origin) for origin in origins if has_floats or origin != CAPTURED]
        return found

    def _link(self, place: Hashable, sources: Iterable[Hashable], users: Iterable[Hashable]) -> None:
        self._sources[place] += sources
        for user in users:
            self._sources[user].append(place)

    def _places(self, origins: list[Origin]) -> list[Memory]:
        return [place for origin in origins for place in _memory(origin, self.origins.types[origin])]

    def _memory_behind(self, values: list[Def]) -> list[Memory]:
        return self._places(self.origins.behind(values))

    def _memory_given(self, args: list[Def]) -> list[Memory]:
        """Bytes have no tangent there. If they hold floats, those are `Hidden`."""
        return [place for place in self._memory_behind(args) if idx_size(place.type) != 256]

    # Diagnostics

    def _check(self) -> None:
        for place in self._useful:
            if isinstance(place, Entry) and place in self._varied:
                raise ThorinError(f"cannot differentiate {place.what}: no gradient passes `%data`", place.span, _STOP)
            if isinstance(place, Obstacle) and place in self._varied:
                raise ThorinError(f"cannot differentiate {place.problem}", place.span, *place.hints)
            if isinstance(place, Coerce) and place in self:
                raise ThorinError("cannot differentiate a number whose size is not a constant", place.span, _STOP)
            if isinstance(place, App) and place.axiom and place in self and _partials(place) is None:
                hints = [] if is_op(place, "%core.bitcast") else [_STOP]  # bits are often on their way back to a float
                raise ThorinError(f"cannot differentiate `{place.axiom.name}`: it has no rule", place.span, *hints)
        for access in self._accesses:
            self._check_access(access)

    def _has_gradient(self, value: Def) -> bool:
        if any(place in self._varied for place in self._data.held(value)):
            return True
        return (value in self._varied and bool(numbers(value.type))) or bool(self.origins.behind([value]))

    def _check_access(self, access: App) -> None:
        pointer, *stored = operands_of(self.world, access)
        addresses = self.origins.of(pointer)
        matters = not stored or self._has_gradient(stored[0])
        if stored and matters and any(not (address.origin.has_shadow or address.stop) for address in addresses):
            hint = Note("pass the pointer as an argument, or allocate the memory in the differentiated function")
            raise ThorinError("this store loses a gradient, since its pointer has no shadow", access.span, hint)
        stops = [address.stop for address in addresses if address.stop in self.region.shadows.written]
        if matters and stops and stops[0] and self.passes_through(access) and self.in_memory(access):
            message = "this pointer may or may not come from an `%autodiff.stop` that is written through"
            raise ThorinError(message, access.span, Note("apply the `stop` at each access instead", stops[0].span))


def _partials(call: App) -> Partials | None:
    if is_on_data(call):
        return ()  # `DataFlow` has its edges
    meaning = meaning_of(call)
    return meaning.partials if meaning else None


def _of_kind(places: list[Def | Memory], floats: bool) -> list[Hashable]:
    return [place for place in places if any(is_float(number) == floats for number in numbers(place.type))]
