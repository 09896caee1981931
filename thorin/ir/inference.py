"""What the holes in an array type must be, where comparing operand by operand would not find it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from thorin.ir.nodes import Arr, Def, Extract, Hole, Sigma

if TYPE_CHECKING:
    from thorin.ir.world import World

Pairs = list[tuple[Def, Def]]


def guess(world: World, array: Def, other: Def) -> Pairs | None:
    """Pairs that are equal just if `array` and `other` are. Empty if there is no guess; None if they differ."""
    if not isinstance(array, Arr):
        return []
    size, body = array.size, array.body
    if isinstance(types := _indexed(array), Hole):
        return _components(world, size, types, other)
    if isinstance(size, Hole) and isinstance(size.type, Arr) and not (array.bound or isinstance(body, Hole)):
        return _shape(world, size, body, other)
    return []


def _indexed(array: Arr) -> Def | None:
    """The `Ts` of `«i: n; Ts#i»`."""
    body = array.body
    return body.tuple if isinstance(body, Extract) and (body.index,) == array.bound else None


def _components(world: World, count: Def, types: Hole, other: Def) -> Pairs | None:
    """`«i: count; types#i»`."""
    if isinstance(other, Arr) and other.size.type is world.nat:
        return [(count, other.size), (types, _element_types(world, other))]
    if isinstance(other, Sigma) and other.bound:  # its fields have no meaning outside of it
        return None
    parts = other.ops if isinstance(other, Sigma) and len(other.ops) != 1 else [other]
    return [(count, world.nat_lit(len(parts))), (types, world.tuple(parts))]


def _element_types(world: World, array: Arr) -> Def:
    if not array.bound:
        return world.pack(array.size, array.body)
    if (types := _indexed(array)) and not world.free.contains(types, array.bound[0]):
        return types
    index = world.var(array.bound[0].type)
    return world.pack(array.size, world.instance(array, index), index)


def _shape(world: World, shape: Hole, element: Def, other: Def) -> Pairs:
    """`«shape; element»`. The shape has the sizes of `other`, but for the last ones, which are those of the element."""
    arrays = _nested(world, other)
    rank = len(arrays) - len(_nested(world, element))
    rest = arrays[rank - 1].body if rank > 0 else other
    if rank < 0 or (isinstance(rest, Arr) and not isinstance(element, Arr)):
        return []
    return [(shape, world.tuple([array.size for array in arrays[:rank]])), (element, rest)]


def _nested(world: World, type: Def) -> list[Arr]:
    """The plain arrays that lie one inside the other, outermost first."""
    arrays = []
    while isinstance(type, Arr) and type.size.type is world.nat and not type.bound:
        arrays.append(type)
        type = type.body
    return arrays
