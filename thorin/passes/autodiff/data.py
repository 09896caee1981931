"""`%data` has no tangents. The activity graph follows numbers through it all the same, to refuse where one is needed.

    .let b = %data.box x;        an *entry*: `x` flows to the floats that `b` holds
    %data.unbox b                an *exit*: they flow on to this value

A box or a sum is followed from value to value. Whatever is written into a cell, an array or memory may be read from any
other. Functions need none of this, since the sweeps follow a call wherever its callee was kept.
"""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Sequence

from attrs import frozen

from thorin.analysis.calls import operands_of, params_of, result_of, result_type
from thorin.dialects.base import is_address
from thorin.dialects.data import is_data
from thorin.dialects.math import is_float
from thorin.dialects.mem import pointee
from thorin.ir.nodes import App, Def, Extract, Lam, Tuple, idx_size, is_op
from thorin.ir.source import Span
from thorin.ir.types import members
from thorin.ir.walk import reachable
from thorin.passes.autodiff.region import Region
from thorin.passes.autodiff.values import holds_pointer, is_number, is_on_data, is_root, numbers

# The effects that put their last operand into their result, put it where a later one may find it, and find it there.
_MAKES = "%data.ref", "%data.array"
_WRITES = "%data.swap", "%data.exchange", "%autodiff.keep"
_READS = "%data.swap", "%data.exchange", "%autodiff.recall", "%data.get", "%data.read"


@frozen
class Held:
    """The floats, or the integers, in the data at a place. The place None stands for all that can be overwritten."""

    place: Hashable
    for_floats: bool


@frozen
class Entry:
    """Where numbers get into data."""

    what: str
    span: Span | None
    owner: Hashable
    for_floats: bool


_WRITTEN = Held(None, True), Held(None, False)


class DataFlow:
    """Adds its edges to `sources`, and names the places that are `varied` or `useful` from the start."""

    def __init__(
        self,
        region: Region,
        sources: dict[Hashable, list[Hashable]],
        operands: Callable[[Def], list[Def]],
        memory_given: Callable[[list[Def]], Sequence[Hashable]],
    ) -> None:
        self.region, self.world = region, region.world
        self.varied: list[Hashable] = []
        self.useful: list[Hashable] = []
        self._sources, self._operands, self._memory_given = sources, operands, memory_given
        self._contents: dict[Def, list[Def]] = {}
        used = [value for block in region.bodies for value in self._block(block)]
        for node in reachable(used, self._made_from):
            self._node(node)
        for gate, call in region.externals.items():
            self._unknown("the result of this call", call.span, gate, call.args, call.results)
        self._ends()

    def held(self, value: Def) -> list[Held]:
        return [Held(value, kind) for kind in _kinds(self._inside(value.type))]

    def _block(self, block: Lam) -> list[Def]:
        """Returns the values that the block uses."""
        region, body = self.region, self.region.bodies[block]
        for position, param in enumerate(params_of(self.world, block)):
            self._link(self.held(param), _at((region.entered_by[block], position)))
        for position, arg in enumerate(body.args if region.left_by[block] not in region.externals else ()):
            self._link(_at((region.left_by[block], position)), self.held(arg))
        return [*body.args, *[operand for effect in body.effects for operand in self._effect(effect)]]

    def _effect(self, effect: App) -> list[Def]:
        assert effect.axiom
        name, operands = effect.axiom.name, operands_of(self.world, effect)
        results = [result_of(self.world, effect)] if result_type(self.world, effect) else []
        if name in ("%mem.load", *_READS):
            self._link(self.held(results[0]), [*_WRITTEN, *self.held(operands[0])])
        if name in _MAKES:
            self._enter(effect, operands[-1], self.held(results[0]))
        elif name in _WRITES:
            self._enter(effect, operands[-1], _WRITTEN)
        elif name == "%mem.store":
            self._link(_WRITTEN, self.held(operands[1]))
        elif not name.startswith(("%data.", "%mem.", "%buffer.", "%autodiff.")):
            self._unknown(f"`{name}`", effect.span, effect, operands, results)
        return operands

    def _made_from(self, node: Def) -> list[Def]:
        if isinstance(node, App) and is_on_data(node):
            return [node.leading if is_op(node, "%data.payload") else node.arg]
        return self._operands(node)

    def _node(self, node: Def) -> None:
        operands = self._made_from(node)
        held = [place for operand in operands for place in self.held(operand)]
        self._link(self.held(node), held)
        if isinstance(node, App) and (is_op(node, "%data.box") or is_op(node, "%data.inject")):
            self._enter(node, node.arg, self.held(node))
        elif is_op(node, "%core.bitcast") and operands and is_data(operands[0].type):
            self.useful += held  # it may come back as anything
        elif (origins := self._taken_from(node)) is not None:
            self._exit(node, origins)

    def _taken_from(self, node: Def) -> list[Held] | None:
        """If `node` comes straight out of data, what that holds."""
        while isinstance(node, Extract) and not is_root(node):
            node = node.tuple
        if is_op(node, "%data.unbox") or is_op(node, "%data.payload"):
            return self.held(self._made_from(node)[0])
        if isinstance(node, Extract) and isinstance(node.tuple, App) and any(is_op(node.tuple, op) for op in _READS):
            return [*_WRITTEN, *self.held(operands_of(self.world, node.tuple)[0])]
        return None

    def _unknown(self, what: str, span: Span | None, owner: Def, args: list[Def], results: list[Def]) -> None:
        """Code that we do not see into, or whose rule says nothing of data."""
        written = [place for arg in args for place in self._writable(arg)]
        given = [*[place for arg in args for place in self.held(arg)], *written]
        made = [*[place for result in results for place in self.held(result)], *written]
        self._link(made, given)
        for result in results:
            self._exit(result, given)
        for place in made:
            entry = Entry(what, span, owner, place.for_floats)
            self._sources[entry] += [*_with_numbers(args, place.for_floats), *self._memory_given(args)]
            self._sources[place].append(entry)

    def _ends(self) -> None:
        """The caller may want the gradient by what an argument holds, and may read whatever it can reach afterwards."""
        world, region = self.world, self.region
        inputs, outputs = params_of(world, region.start), params_of(world, region.exit)
        for param in inputs:
            pointers = filter(is_address, self._inside(param.type))
            behind = [type for type in reachable(pointers, self._parts) if idx_size(type) != 256]  # bytes are text
            for place in self.held(param):
                entry = Entry("the data in an argument", region.start.span, param, place.for_floats)
                self._sources[place].append(entry)
                self.varied.append(entry)
                if place.for_floats in _kinds(behind):
                    self.useful.append(entry)  # a load through such a pointer would pass for a constant
        self.useful += [place for result in outputs for place in self.held(result)]
        self.useful += [place for value in (*inputs, *outputs, *region.captured) for place in self._writable(value)]

    # Edges

    def _link(self, targets: Iterable[Held], sources: Sequence[Held]) -> None:
        for target in targets:
            self._sources[target] += [source for source in sources if source.for_floats == target.for_floats]

    def _enter(self, call: App, value: Def, targets: Sequence[Held]) -> None:
        assert call.axiom
        self._link(targets, self.held(value))
        for target in targets:
            entry = Entry(f"`{call.axiom.name}`", call.span, call, target.for_floats)
            self._sources[entry] += _with_numbers([value], target.for_floats)
            self._sources[target].append(entry)
        if holds_pointer(value.type):  # its shadow is lost, whoever uses it
            entry = Entry(f"the pointer that `{call.axiom.name}` is given", call.span, call, True)
            self._sources[entry] += self._memory_given([value])
            self.useful.append(entry)

    def _exit(self, value: Def, origins: Sequence[Held]) -> None:
        kinds = _kinds(numbers(value.type))
        self._sources[value] += [origin for origin in origins if origin.for_floats in kinds]

    # Types

    def _parts(self, type: Def) -> Sequence[Def]:
        if is_address(type):
            return [pointee(self.world, type)]
        return [type.ops[1]] if is_data(type) and not is_op(type, "%data.Sum") else members(type)

    def _inside(self, type: Def) -> list[Def]:
        """The types within the data that a `type` leads to."""
        if type not in self._contents:
            self._contents[type] = list(reachable(filter(is_data, reachable([type], self._parts)), self._parts))
        return self._contents[type]

    def _writable(self, value: Def) -> list[Held]:
        """What may be overwritten by those who have `value`."""
        if not self._inside(value.type):
            return []
        parts = reachable([value.type], self._parts)
        cells = [type for type in parts if is_address(type) or is_op(type, "%data.Ref") or is_op(type, "%data.Array")]
        return [Held(None, kind) for kind in _kinds([type for cell in cells for type in self._inside(cell)])]


def _at(place: Hashable) -> list[Held]:
    return [Held(place, True), Held(place, False)]


def _kinds(types: Iterable[Def]) -> list[bool]:
    """True for floats and False for integers, if there are any."""
    return sorted({is_float(type) for type in types if is_number(type)})


def _with_numbers(values: Sequence[Def], for_floats: bool) -> list[Def]:
    """A tuple is taken apart, so that an integer in it does not make the float beside it varied."""
    parts = reachable(values, lambda value: value.ops if isinstance(value, Tuple) else ())
    return [part for part in parts if not isinstance(part, Tuple) and for_floats in _kinds(numbers(part.type))]
