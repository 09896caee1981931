"""What the holes in an array type must be, where comparing operand by operand would not find it."""

from __future__ import annotations

from typing import TYPE_CHECKING

from thorin.ir.nodes import Arr, Def, Extract, Hole, Sigma

if TYPE_CHECKING:
    from thorin.ir.world import World


def guess(world: World, array: Def, other: Def) -> list[tuple[Def, Def]]:
    """Pairs that are equal just if `array` and `other` are. Empty if there is nothing to guess."""
    if not isinstance(array, Arr):
        return []
    size, body = array.size, array.body
    if isinstance(body, Extract) and isinstance(body.tuple, Hole) and (body.index,) == array.bound:
        return _components(world, size, body.tuple, other)
    if isinstance(size, Hole) and isinstance(size.type, Arr) and not (array.bound or isinstance(body, Hole | Arr)):
        return _shape(world, size, body, other)
    return []


def _components(world: World, count: Def, types: Hole, other: Def) -> list[tuple[Def, Def]]:
    """`«i: count; types#i»`."""
    if isinstance(other, Arr) and other.size.type is world.nat:
        index = world.var(other.bound[0].type) if other.bound else None
        return [(count, other.size), (types, world.pack(other.size, world.instance(other, index or other), index))]
    if isinstance(other, Sigma) and other.bound:  # its fields have no meaning outside of it
        return [(world.true, world.false)]
    parts = other.ops if isinstance(other, Sigma) and len(other.ops) != 1 else [other]
    return [(count, world.nat_lit(len(parts))), (types, world.tuple(parts))]


def _shape(world: World, shape: Hole, element: Def, other: Def) -> list[tuple[Def, Def]]:
    """`«shape; element»`. The element is no array, so the shape has all the sizes of `other`."""
    sizes = []
    while isinstance(other, Arr) and other.size.type is world.nat and not other.bound:
        sizes.append(other.size)
        other = other.body
    return [] if isinstance(other, Arr) else [(shape, world.tuple(sizes)), (element, other)]
