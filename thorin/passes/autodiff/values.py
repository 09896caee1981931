"""Types of tangents, and small builders for values and addresses."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from thorin.analysis.calls import param_position, param_types
from thorin.dialects.autodiff import MAX_ELEMENTS
from thorin.dialects.autodiff.duals import is_tuple
from thorin.dialects.base import Number, is_address, is_effect
from thorin.dialects.data import is_data
from thorin.dialects.math import is_float
from thorin.dialects.mem import element_at, is_pointer
from thorin.ir.nodes import App, Arr, Coerce, Def, Extract, Idx, Pi, argument_of, idx_size, is_op
from thorin.ir.rewrite import Rewriter
from thorin.ir.types import leaves
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.cps import continuation_type

Path = Sequence[Def]  # indices into nested tuples


def is_number(type: Def) -> bool:
    """Whether `type` is a scalar that has a tangent. A `.Bool` has none."""
    is_integer = isinstance(type, Idx) or idx_size(type) is not None
    return is_float(type) or (is_integer and idx_size(type) not in (1, 2))


def numbers(type: Def) -> list[Def]:
    return [leaf for leaf in leaves(type) if is_number(leaf)]


def holds_pointer(type: Def) -> bool:
    """Whether a value has a shadow. A pointer inside a sum has none."""
    return any(map(is_address, leaves(type)))


def mentions_function(type: Def) -> bool:
    """Whether there is a closure in a `type`, or behind its pointers."""
    parts = reachable([type], lambda node: () if is_op(node, "%ffi.Fn") else node.ops)
    return any(isinstance(part, Pi) for part in parts)


def with_params(rewriter: Rewriter, old: Pi, extend: Callable[[list[Def]], list[Def]]) -> Pi:
    """Rewrite a continuation type, which may be recursive, and `extend` its parameters."""
    world = rewriter.world
    knot = world.nominal(Pi, world.star, old.name) if old.nominal else None
    if knot:
        rewriter.done[old] = knot
    params = extend([rewriter.rewrite(param) for param in param_types(world, old)])
    return world.pi(continuation_type(world, params).dom, world.never, nominal=knot)


def is_root(node: Def) -> bool:
    """Whether `node` is a parameter or the result of an effect. All other values are computed from these."""
    return param_position(node) is not None or (isinstance(node, Extract) and is_effect(node.tuple))


def is_on_data(node: Def) -> bool:
    return isinstance(node, App) and node.axiom is not None and node.axiom.name.startswith("%data.")


def tangent_type(world: World, type: Def) -> Def:
    """`type`, with `[]` for all that is no number."""
    if numbers(type) == leaves(type):
        return type
    if isinstance(type, Arr):
        return world.arr(type.size, tangent_type(world, type.body))
    return world.sigma([tangent_type(world, field) for field in type.ops]) if is_tuple(type) else world.unit_type


def word(world: World, value: Def | int) -> Number:
    """As an integer of 64 bits."""
    type = world.idx(world.nat_lit(0))
    return Number(world, world.lit(type, value) if isinstance(value, int) else world.call("%core.bitcast", type, value))


def zero(world: World, type: Def) -> Def:
    return world.call("%autodiff.zero", tangent_type(world, type))


def blank(world: World, type: Def) -> Def:
    """A value to put the numbers of a tangent into. Data has no zero, so there it is undefined."""
    if not any(map(is_data, leaves(type))):
        return world.call("%autodiff.zero", type)
    if isinstance(type, Arr):
        return world.pack(type.size, blank(world, type.body))
    return world.tuple([blank(world, field) for field in type.ops]) if is_tuple(type) else world.bot(type)


def plus(world: World, x: Def, y: Def) -> Def:
    """`%autodiff.add`, written out."""
    nothing = zero(world, x.type)
    if x is nothing or y is nothing:
        return y if x is nothing else x
    if not is_tuple(x.type):
        return world.call("%autodiff.add", world.tuple([x, y]))
    return world.tuple([plus(world, world.extract(x, i), world.extract(y, i)) for i in indices(world, x.type)])


def indices(world: World, type: Def) -> list[Def]:
    count = world.count(type)
    if count is None or count > MAX_ELEMENTS:
        raise world.error(f"a `{world.show(type)}` is too large to differentiate as one value; keep it in memory")
    return [world.index(position, count) for position in range(count)]


def paths(world: World, type: Def, wanted: Sequence[Def]) -> list[Path]:
    """Where the `wanted` types are in a `type`."""
    if set(wanted).isdisjoint(leaves(type)):
        return []
    if not is_tuple(type):
        return [()]
    fields = zip(indices(world, type), world.fields(type), strict=True)
    return [(index, *path) for index, field in fields for path in paths(world, field, wanted)]


def element(world: World, value: Def, path: Path) -> Def:
    for index in path:
        value = world.extract(value, index)
    return value


def updated(world: World, value: Def, path: Path, new: Def) -> Def:
    if not path:
        return new
    return world.insert(value, path[0], updated(world, world.extract(value, path[0]), path[1:], new))


def address(world: World, pointer: Def, path: Path) -> Def:
    for index in path:
        pointer = element_at(world, pointer, index)
    return pointer


def bases(world: World, pointer: Def) -> list[Def]:
    """A pointer, and then all that it has been derived from by `lea` and by casts."""
    chain = [pointer]
    while is_pointer(pointer.type):
        if operands := argument_of(pointer, "%mem.lea"):
            pointer = world.part(operands, 0)
        elif origin := argument_of(pointer, "%core.bitcast"):
            pointer = origin
        elif isinstance(pointer, Coerce):
            pointer = pointer.value
        else:
            break
        chain.append(pointer)
    return chain


def narrowed(world: World, value: Def) -> Def:
    """The numbers of `value`, as a tangent."""
    return _with_numbers_of(world, value, zero(world, value.type), value.type)


def widened(world: World, tangent: Def, rest: Def) -> Def:
    """`rest`, with the numbers of a tangent."""
    return _with_numbers_of(world, tangent, rest, rest.type)


def _with_numbers_of(world: World, source: Def, target: Def, type: Def) -> Def:
    if numbers(type) == leaves(type):
        return source
    for path in paths(world, type, numbers(type)):
        target = updated(world, target, path, element(world, source, path))
    return target
