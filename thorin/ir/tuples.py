"""The typing rules and normal forms of tuples, arrays and packs, which the `World` applies as it builds them."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from thorin.ir.assign import SMALL
from thorin.ir.equality import Equality
from thorin.ir.nodes import HOLE, Arr, Def, Extract, Hole, Idx, Insert, Lit, Pack, Sequence, Sigma, Tuple, Var, idx_size

if TYPE_CHECKING:
    from thorin.ir.world import World


def select(world: World, aggregate: Def, index: Def, make: Callable[[Def, Def], Def]) -> Def:
    """`aggregate#index`. If no rule applies, `make` gets the type of the element and the checked index."""
    type = world.resolve(aggregate.type)
    if isinstance(index.type, Sigma) or isinstance(index, Tuple) or 1 < (world.count(index.type) or 0) < SMALL:
        return world.tuple([world.extract(aggregate, part) for part in world.parts(index)])
    if idx_size(index.type) == 1 and not (isinstance(type, Sigma) and len(type.ops) == 1):
        return aggregate
    if isinstance(type, Hole):
        type = _guess_tuple(world, type, index)
    index = subscript(world, type, index)
    if isinstance(aggregate, Pack):
        return world.instance(aggregate, index)
    if isinstance(aggregate, Insert):
        _, changed, value = aggregate.ops
        if changed is index:
            return value
        if isinstance(changed, Lit) and isinstance(index, Lit):
            return world.extract(world.insertions.source(aggregate, index), index)
    if isinstance(aggregate, Tuple) and isinstance(index, Lit):
        return aggregate.ops[index.value]
    element = _element_type(world, aggregate, type, index)
    if isinstance(aggregate, Var) and idx_size(element) == 1:
        return world.index(0, 1)
    return make(element, index)


def subscript(world: World, type: Def, index: Def) -> Def:
    """`index`, checked against the arity of `type`."""
    arity = world.arity(type)
    if isinstance(index.type, Idx) and index.type.size is arity and type is not world.unit_type:
        return index
    if arity.type is not world.nat:
        raise world.error(f"one index cannot select from `{world.show(type)}`, whose rank is not known")
    if type is world.unit_type or not Equality(world, lenient=True).equal(world.idx(arity), index.type):
        raise world.error(
            f"an index of type `{world.show(index.type)}` cannot select from `{world.show(type)}`, "
            f"whose arity is {world.show(arity)}"
        )
    return world.coerce(world.idx(arity), index)


def _element_type(world: World, aggregate: Def, type: Def, index: Def) -> Def:
    if isinstance(type, Arr):
        return world.instance(type, index)
    if isinstance(type, Sigma) and isinstance(index, Lit):
        earlier = [world.part(aggregate, position) for position in range(index.value if type.bound else 0)]
        return world.field(type, index.value, len(type.ops), earlier)
    if isinstance(type, Sigma):
        return world.extract(world.tuple([part.type for part in world.parts(aggregate)]), index)
    choices = type.ops[0].ops  # `(«a; T», «b; T»)#i`
    if not all(isinstance(choice, Arr) and not choice.bound for choice in choices):
        raise world.error(f"cannot select from `{world.show(type)}`")
    return world.extract(world.tuple([choice.ops[1] for choice in choices]), type.ops[1])


def _guess_tuple(world: World, hole: Hole, index: Def) -> Def:
    count = idx_size(index.type)
    if count is None or count >= SMALL:
        raise world.error("cannot infer the type of this tuple; annotate it")
    type = world.sigma([world.hole(world.star) for _ in range(count)])
    world.equal(hole, type)
    return type


def simplify_sequence(world: World, kind: type[Sequence], size: Def, body: Def, var: Var | None) -> Def | None:
    """The normal form of an array or a pack, unless that is the node as it stands."""
    if isinstance(size.type, Sigma | Arr):
        if world.count(size.type) is not None:
            return _multidimensional(world, kind, world.parts(size), body, var)
        if size.type.ops[1] is not world.nat:
            world.coerce(world.nat, size)  # raises the error
    if isinstance(size, Lit) and (size.value < 2 or (var and size.value < SMALL)):
        indices = [world.index(position, size.value) for position in range(size.value)]
        parts = [world.substitute(body, {var: index}) if var else body for index in indices]
        return world.sigma(parts) if kind is Arr else world.tuple(parts)
    listed = body.tuple if isinstance(body, Extract) and body.index is var else None
    if kind is Arr and var and isinstance(listed, Tuple) and not world.free.contains(listed, var):
        return world.sigma(listed.ops)  # they are written out already, however many
    if kind is Arr and not var and isinstance(size, Extract) and isinstance(size.tuple, Tuple):
        return world.extract(world.tuple([world.arr(choice, body) for choice in size.tuple.ops]), size.index)
    return None


def _multidimensional(world: World, kind: type[Sequence], sizes: list[Def], body: Def, var: Var | None) -> Def:
    indices = [world.var(world.index_type(size)) for size in sizes]
    if var:
        body = world.substitute(body, {var: world.tuple(indices)})
    for size, index in zip(reversed(sizes), reversed(indices), strict=True):
        body = (world.arr if kind is Arr else world.pack)(size, body, index)
    return body


def is_uniform(world: World, ops: tuple[Def, ...]) -> bool:
    first = ops[0]
    return all(op is first or (not (op.marks | first.marks) & HOLE and world.equal(first, op)) for op in ops)


def spells(world: World, whole: Def, parts: tuple[Def, ...]) -> bool:
    """Whether `parts` are just the elements of `whole`."""
    for position, part in enumerate(parts):
        if part.__class__ is not Extract or part.ops[0] is not whole:
            return False
        if part.ops[1] is not world.index(position, len(parts)):
            return False
    return True
