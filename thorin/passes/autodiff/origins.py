"""Where each pointer of a region may point, after Andersen, "Program Analysis and Specialization for C" (1994).

    .let (`mem, pair) = %mem.alloc («2; Vector», 0) mem;
    %mem.store (mem, pair, (captured, scratch))

`pair` points to its allocation. Element 0 of that points outside, and element 1 to the allocation of `scratch`.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Hashable, Iterable
from enum import Enum, auto
from typing import NamedTuple

from thorin.analysis.calls import operands_of, params_of, result_of, result_type
from thorin.dialects.base import is_address
from thorin.dialects.heap.record import element_of
from thorin.dialects.mem import pointee
from thorin.ir.nodes import App, Arr, Coerce, Def, Extract, Insert, Lam, Lit, Pack, Tuple, idx_size, is_op
from thorin.ir.types import leaves
from thorin.ir.walk import reachable
from thorin.passes.autodiff.region import External, Region
from thorin.passes.autodiff.values import holds_pointer, is_root

# Indices into tuples and arrays. None is any index, and in place of the whole path, any place.
Path = tuple[int | None, ...] | None


class Kind(Enum):
    ARGUMENT = auto()  # all that the arguments lead to, by type; it may overlap in any way
    ALLOCATION = auto()
    TAPE = auto()  # of an earlier derivative, which reads each place at the type that it wrote
    OUTSIDE = auto()  # constant: captured, global, or out of data
    FORGED = auto()  # made from a number, or by unknown code; it has no shadow, but may point to memory that has


class Origin(NamedTuple):
    kind: Kind
    node: Def | None = None  # the pointer as it was made; for an argument, the type of the elements

    @property
    def has_shadow(self) -> bool:
        return self.kind not in (Kind.OUTSIDE, Kind.FORGED)


CAPTURED = Origin(Kind.OUTSIDE)


class Address(NamedTuple):
    origin: Origin
    path: Path = None
    element: Def | None = None  # the type of the elements that it sees the memory as; None for bytes
    is_recast: bool = False  # to elements that are made of other types
    stop: Def | None = None  # the first `%autodiff.stop` that it went through

    @property
    def is_live(self) -> bool:
        """Whether gradients flow through it."""
        return self.origin.has_shadow and self.stop is None


Facts = set[tuple[Path, Address]]  # where in a value or in memory there is a pointer, and what it may be


def is_bytes(type: Def) -> bool:
    return idx_size(element_of(type)) == 256


class Origins:
    def __init__(self, region: Region) -> None:
        self.region, self.world = region, region.world
        self.types: dict[Origin, dict[Def, None]] = defaultdict(dict)  # the scalars in it, as declared or accessed
        self.further_stops: dict[Def, dict[Def, None]] = defaultdict(dict)  # that a pointer meets after its first
        self._recast: dict[Origin, dict[Def, None]] = defaultdict(dict)  # those that were accessed through a cast
        self._given: dict[Origin, list[Def]] = {}  # to the unknown code that made a pointer
        self._facts: dict[Hashable, Facts] = defaultdict(set)  # of roots, of gates, and of the memory of origins
        self._pure: dict[Def, Facts] = {}
        self._changes = 0
        for param in params_of(self.world, region.start):
            self._add(param, self._arguments(param.type))
        settled = None
        while settled != self._changes:
            settled, self._pure = self._changes, {}
            for block in region.bodies:
                self._block(block)

    def of(self, value: Def) -> list[Address]:
        return sorted({address for _, address in self._in(value)}, key=_age)

    def behind(self, values: Iterable[Def]) -> list[Origin]:
        """The memory that gradients may flow through, which the values lead to in any number of steps."""

        def onward(origin: Origin) -> list[Origin]:
            held = [address for _, address in self._contents(origin, None)]
            return [address.origin for address in sorted(held, key=_age) if address.is_live]

        return list(reachable([a.origin for value in values for a in self.of(value) if a.is_live], onward))

    def aliases(self, forged: Origin) -> list[Origin]:
        return self.behind(self._given[forged]) if forged in self._given else [o for o in self.types if o.has_shadow]

    def overlaid(self, address: Address) -> list[Def]:
        """The scalars that an access may meet although its own type does not have them."""
        if address.origin.kind is Kind.TAPE:
            return []
        own = leaves(address.element) if address.element else []
        return [leaf for leaf in (self.types if address.is_recast else self._recast)[address.origin] if leaf not in own]

    # Flow

    def _add(self, place: Hashable, facts: Facts) -> None:
        if not facts <= self._facts[place]:
            self._facts[place] |= facts
            self._changes += 1

    def _note(self, table: dict[Def, None], type: Def) -> None:
        before = len(table)
        table.update(dict.fromkeys(leaves(type)))
        self._changes += len(table) - before

    def _block(self, block: Lam) -> None:
        region, body = self.region, self.region.bodies[block]
        entry, exit = region.entered_by[block], region.left_by[block]
        if entry in region.externals:
            self._external(region.externals[entry])
        for position, param in enumerate(params_of(self.world, block)):
            self._add(param, self._facts[entry, position])
        for effect in body.effects:
            self._effect(effect)
        for position, arg in enumerate(body.args if exit not in region.externals else ()):
            self._add((exit, position), self._in(arg))

    def _effect(self, effect: App) -> None:
        world, operands = self.world, operands_of(self.world, effect)
        result = result_of(world, effect) if result_type(world, effect) else world.unit
        if is_op(effect, "%mem.load") or is_op(effect, "%mem.store"):
            for address in self.of(operands[0]):
                self._note(self.types[address.origin], pointee(world, operands[0].type))
                if address.is_recast:
                    self._note(self._recast[address.origin], pointee(world, operands[0].type))
                if operands[1:]:
                    self._store(address, operands[1])
                elif holds_pointer(result.type):
                    self._add(result, self._load(address, result))
        elif holds_pointer(result.type):
            assert effect.axiom
            is_tape = effect.axiom.name.startswith("%autodiff.take")
            self._add(result, self._made(result, operands, Kind.TAPE if is_tape else Kind.ALLOCATION))

    def _external(self, call: External) -> None:
        for address in [address for arg in call.args for address in self.of(arg) if address.element]:
            self._note(self.types[address.origin], address.element or self.world.unit_type)
        for result in [result for result in call.results if holds_pointer(result.type)]:
            if call.has_rule:
                given = {(None, address._replace(path=None)) for arg in call.args for address in self.of(arg)}
                self._add(result, self._arguments(result.type) | given)
            else:
                self._add(result, self._made(result, call.args, Kind.ALLOCATION))

    def _made(self, result: Def, operands: list[Def], kind: Kind) -> Facts:
        if not self.region.shadows.is_lacking(result):
            return {((), self._start(Origin(kind, result), pointee(self.world, result.type), ()))}
        if not self.behind(operands):
            return {(None, Address(Origin(Kind.OUTSIDE, result)))}
        self._given[Origin(Kind.FORGED, result)] = operands
        return {(None, Address(Origin(Kind.FORGED, result)))}

    def _start(self, origin: Origin, content: Def, path: Path) -> Address:
        if is_bytes(content):
            self.types.setdefault(origin, {})
            return Address(origin, path)
        self._note(self.types[origin], content)
        return Address(origin, path, element_of(content))

    def _arguments(self, type: Def) -> Facts:
        """For the pointers in a value that the caller has made."""
        found: Facts = set()
        for path, pointer in _pointers_in(type):
            content = element_of(pointee(self.world, pointer))
            found.add((path, self._start(Origin(Kind.ARGUMENT, content), content, None)))
        return found

    # Memory

    def _store(self, address: Address, value: Def) -> None:
        facts = {(_joined(address.path, path), held) for path, held in self._in(value)}
        self._add(self._memory(address.origin, value.type), facts)

    def _memory(self, origin: Origin, type: Def | None) -> Hashable:
        if origin.kind is Kind.TAPE:
            return origin, type
        return Kind.ARGUMENT if origin.kind is Kind.ARGUMENT else origin

    def _contents(self, origin: Origin, type: Def | None) -> Facts:
        stored = self._facts[self._memory(origin, type)]
        if origin.kind is Kind.ARGUMENT:
            return stored | self._arguments(self.world.sigma([*self.types[origin], self.world.unit_type]))
        return stored

    def _load(self, address: Address, result: Def) -> Facts:
        origin = address.origin
        if not origin.has_shadow:
            return {(None, address)}
        if origin.kind is Kind.ARGUMENT:
            found = self._arguments(result.type) | {(None, held) for _, held in self._facts[Kind.ARGUMENT]}
        else:
            found = _within(self._contents(origin, result.type), address.path)
        if not all(map(is_address, self.overlaid(address))):  # it may have been copied as a number
            found.add((None, Address(Origin(Kind.FORGED, result))))
        return {(path, self._stopped(held, address.stop)) for path, held in found}

    def _stopped(self, address: Address, stop: Def | None) -> Address:
        if address.stop and stop:
            self.further_stops[address.stop][stop] = None
        return address._replace(stop=address.stop or stop)

    # Pure nodes

    def _in(self, node: Def) -> Facts:
        if not holds_pointer(node.type):
            return set()
        if node not in self._pure:
            self._pure[node] = self._computed(node) if not (is_root(node) and self.region.home(node)) else set()
        return self._pure[node] or self._facts.get(node, set())

    def _computed(self, node: Def) -> Facts:
        match node:
            case Tuple(parts):
                return {fact for i, part in enumerate(parts) for fact in _inside((i,), self._in(part))}
            case Pack(_, body):
                return _inside((None,), self._in(body))
            case Extract(whole, index) if not is_root(node):
                return _within(self._in(whole), _step(index))
            case Insert((whole, index, part)):
                return self._in(whole) | _inside(_step(index), self._in(part))
            case Coerce(value):
                return self._cast(value, node)
            case App():
                return self._operation(node)
        return {(None, Address(CAPTURED))} if is_root(node) else set()

    def _operation(self, call: App) -> Facts:
        if is_op(call, "%mem.lea"):
            pointer, index = self.world.parts(call.arg)
            return {((), a._replace(path=_joined(a.path, _step(index)))) for _, a in self._in(pointer)}
        if is_op(call, "%autodiff.stop"):
            return {(path, self._stopped(address, call)) for path, address in self._in(call.arg)}
        if holds_pointer(call.arg.type):
            return self._cast(call.arg, call)
        if is_op(call, "%core.bitcast") and isinstance(call.arg, Lit) and call.arg.value == 0:
            return set()  # null
        if not self.region.home(call):
            return {(None, Address(CAPTURED))}
        return {(None, Address(Origin(Kind.FORGED if is_op(call, "%core.bitcast") else Kind.OUTSIDE, call)))}

    def _cast(self, value: Def, result: Def) -> Facts:
        if not (is_address(value.type) and is_address(result.type)):
            return {(None, address._replace(path=None)) for _, address in self._in(value)}
        before, after = pointee(self.world, value.type), pointee(self.world, result.type)
        keeps_path = isinstance(before, Arr) and isinstance(after, Arr) and before.body is after.body
        differs = set(leaves(before)) != set(leaves(after))

        def cast(address: Address) -> Address:
            element = address.element if not differs else None if is_bytes(after) else element_of(after)
            path = address.path if keeps_path and isinstance(result, Coerce) else None
            return address._replace(path=path, element=element, is_recast=address.is_recast or differs)

        return {((), cast(address)) for _, address in self._in(value)}


def _age(address: Address) -> list[int]:
    """An order that is the same in each run."""
    nodes = address.origin.node, address.element, address.stop
    return [*[node.gid if node else 0 for node in nodes], address.origin.kind.value, address.is_recast]


def _pointers_in(type: Def) -> list[tuple[Path, Def]]:
    if is_address(type) or not holds_pointer(type):
        return [((), type)] if is_address(type) else []
    steps: list[tuple[Path, Def]] = [((None,), type.body)] if isinstance(type, Arr) else []
    steps = steps or [((i,) if type.ops[1:] else (), field) for i, field in enumerate(type.ops)]
    return [(_joined(step, path), pointer) for step, field in steps for path, pointer in _pointers_in(field)]


def _step(index: Def) -> Path:
    if idx_size(index.type) == 1:  # a `.rec` sigma of one field is that field
        return ()
    return (index.value if isinstance(index, Lit) else None,)


def _joined(first: Path, second: Path) -> Path:
    return None if first is None or second is None else first + second


def _inside(step: Path, facts: Facts) -> Facts:
    return {(_joined(step, path), address) for path, address in facts}


def _within(facts: Facts, start: Path) -> Facts:
    """Those at `start` or below it."""
    found: Facts = set()
    for path, address in facts:
        if path is None or start is None:
            found.add((None, address))
        elif all(None in pair or pair[0] == pair[1] for pair in zip(path, start, strict=False)):
            found.add((path[len(start) :], address))
    return found
