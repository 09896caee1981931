"""The second step: which values need a tangent, and whether each of those can get one.

A value is *varied* if it depends on the arguments, *useful* if the results depend on it, and *active* if it is both.
Values flow along one graph. Beside nodes it has a place for each parameter of a gate, and one for all memory of a type.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from typing import NamedTuple

from thorin.analysis.calls import operands_of, params_of, result_of, result_type
from thorin.dialects.base import Number, Partials, is_effect, meaning_of
from thorin.dialects.math import is_float
from thorin.dialects.mem import is_pointer, pointee
from thorin.dialects.static import is_static
from thorin.ir.nodes import App, Coerce, Def, Extract, Insert, Lam, Pack, Tuple, idx_size, is_op
from thorin.ir.source import Note, Span, ThorinError
from thorin.ir.types import leaves
from thorin.ir.walk import reachable
from thorin.passes.autodiff.data import DataFlow, Entry
from thorin.passes.autodiff.region import External, Region
from thorin.passes.autodiff.values import bases, holds_pointer, is_number, is_on_data, is_root, numbers

_STOP = Note("to treat a value as a constant, apply `%autodiff.stop` to it")


class Memory(NamedTuple):
    type: Def


class Obstacle(NamedTuple):
    """What no tangent can pass. Floats and integers have one each, since neither has a tangent of the other kind."""

    name: str
    span: Span | None
    owner: Def
    for_floats: bool


class Activity:
    def __init__(self, region: Region) -> None:
        self.region = region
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
        accessed = [operand for access in self._accesses for operand in operands_of(world, access)]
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

    def in_memory(self, type: Def) -> list[Def]:
        """The numbers in a `type` that have tangents when they are in memory."""
        return [number for number in numbers(type) if self._is_active(Memory(number))]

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
            self._accesses.append(effect)
            memory = [Memory(leaf) for leaf in leaves(pointee(world, operands[0].type))]
            if not results:
                for place in memory:
                    self._sources[place].append(operands[1])
            elif not self.region.shadows.is_lacking(operands[0]):
                self._sources[results[0]] += memory + operands[: holds_pointer(results[0].type)]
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

    def _external(self, gate: Def, call: External) -> None:
        if call.has_rule:
            memory = self._memory_behind(call.args)
            for position, arg in enumerate(call.args):
                self._sources[gate, position].append(arg)
            self._sources[gate, None] += [*memory, *[(gate, position) for position in range(len(call.args))]]
            for place in [*memory, *[result for result in call.results if numbers(result.type)]]:
                self._sources[place].append((gate, None))
        elif isinstance(call.callee, Lam):
            self._obstruct(f"the C function `{call.callee.name}`", call.span, gate, call.args, call.results)
        else:
            name = "a C function pointer" if isinstance(call.callee, App) else "a function that is chosen at run time"
            self._obstruct(name, call.span, gate, call.args, call.results)

    def _obstruct(self, name: str, span: Span | None, owner: Def, args: list[Def], results: list[Def]) -> None:
        """Unknown code may read and write the memory that it is given."""
        memory = self._memory_given(args)
        for for_floats in (True, False):
            obstacle = Obstacle(name, span, owner, for_floats)
            self._sources[obstacle] += _of_kind([*args, *memory], for_floats)
            for place in _of_kind([*results, *memory], for_floats):
                self._sources[place].append(obstacle)

    def _memory_given(self, args: list[Def]) -> list[Memory]:
        """What those of the `args` lead to that have a shadow. Bytes are taken for text."""
        shadowed: list[Hashable] = [arg for arg in args if self.region.shadows.rewrite(arg) is not arg]
        origins = [place for place in reachable(shadowed, self._sources_of) if isinstance(place, Def)]
        types = reachable([leaf for node in origins for leaf in leaves(node.type) if is_pointer(leaf)], self._behind)
        return [Memory(type) for type in types if is_number(type) and idx_size(type) != 256]

    def _behind(self, type: Def) -> list[Def]:
        return leaves(pointee(self.world, type) if is_pointer(type) else type)

    def _memory_behind(self, values: list[Def]) -> list[Memory]:
        """A pointer to bytes may be cast, so any pointer may lead to floats."""
        pointers = [leaf for value in values for leaf in leaves(value.type) if is_pointer(leaf)]
        accessed = [pointee(self.world, self.world.part(access.arg, 1).type) for access in self._accesses]
        floats = [leaf for type in accessed for leaf in leaves(type) if pointers and is_float(leaf)]
        return [Memory(type) for type in reachable([*pointers, *floats], self._behind) if is_number(type)]

    # Diagnostics

    def _check(self) -> None:
        for place in self._useful:
            if isinstance(place, Entry) and place in self._varied:
                raise ThorinError(f"cannot differentiate {place.what}: no gradient passes `%data`", place.span, _STOP)
            if isinstance(place, Obstacle) and place in self._varied:
                hint = Note("a C function gets a rule from an export called `internal_diff_` and its name")
                hints = [hint] * place.name.startswith("the C function")
                raise ThorinError(f"cannot differentiate {place.name}: it has no rule", place.span, *hints, _STOP)
            if isinstance(place, Coerce) and place in self:
                raise ThorinError("cannot differentiate a number whose size is not a constant", place.span, _STOP)
            if isinstance(place, App) and place.axiom and place in self and _partials(place) is None:
                raise ThorinError(f"cannot differentiate `{place.axiom.name}`: it has no rule", place.span, _STOP)
        unshadowed: list[Hashable] = [
            place for place in self._users if isinstance(place, Def) and self._is_unshadowed(place)
        ]
        constant = reachable(unshadowed, self._users.__getitem__)
        for access in self._accesses:
            self._check_access(access, constant)

    def _is_unshadowed(self, node: Def) -> bool:
        is_null = not node.marks and not any(map(is_static, bases(self.world, node)))
        return is_pointer(node.type) and not is_null and self.region.shadows.is_lacking(node)

    def _has_gradient(self, value: Def) -> bool:
        if any(place in self._varied for place in self._data.held(value)):
            return True
        return (value in self._varied and bool(numbers(value.type))) or self.region.shadows.rewrite(value) is not value

    def _check_access(self, access: App, constant: dict[Hashable, None]) -> None:
        world, (pointer, *stored) = self.world, operands_of(self.world, access)
        is_constant = pointer in constant or self._is_unshadowed(pointer)
        if is_constant and stored and self._has_gradient(stored[0]):
            hint = Note("pass the pointer as an argument, or allocate the memory in the differentiated function")
            raise ThorinError("this store loses a gradient, since its pointer has no shadow", access.span, hint, _STOP)
        accessed = set(leaves(pointee(world, pointer.type)))
        for base in bases(world, pointer):
            if not is_pointer(base.type):
                if self.region.home(base) and any(map(is_float, accessed)):
                    raise ThorinError("a pointer that is made from a number has no shadow", pointer.span, _STOP)
            elif not is_constant:
                held = {leaf for leaf in leaves(pointee(world, base.type)) if idx_size(leaf) != 256}
                if held and not accessed <= held and any(map(is_float, accessed | held)):
                    message = "cannot differentiate through memory that is used at two different types"
                    raise ThorinError(message, access.span, _STOP)


def _partials(call: App) -> Partials | None:
    if is_on_data(call):
        return ()  # `DataFlow` has its edges
    meaning = meaning_of(call)
    return meaning.partials if meaning else None


def _of_kind(places: list[Def | Memory], floats: bool) -> list[Hashable]:
    return [place for place in places if any(is_float(number) == floats for number in numbers(place.type))]
