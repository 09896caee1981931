"""How a function looks from C. The rules hold before and after `mem-normalize`.

    .fun .extern f(mem: M, xy: [.I8, .I8], p: Point): [M, .I32]      int32_t f(uint8_t, uint8_t, struct Point);

The return continuation gives the result, and tokens vanish. A `.rec` sigma is a struct. Any other tuple or array is
one parameter for each of its elements.
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from thorin.analysis.returns import c_return
from thorin.dialects.base.layout import check_depth
from thorin.dialects.compile import is_pipeline
from thorin.dialects.data import is_data
from thorin.dialects.mem import is_token
from thorin.ir.nodes import Arr, Def, Lam, Lit, Sigma, is_cn
from thorin.ir.source import Note, ThorinError
from thorin.ir.types import bottom_up, holds, leaves
from thorin.ir.world import World

MAX_PARAMETERS = 127  # what every C compiler must accept


class Sides(NamedTuple):
    inputs: list[Def]  # the components of the domain before the return continuation
    output: Def | None  # None if the function never returns


def is_compiled(name: str, lam: Lam) -> bool:
    """Whether an export is meant for C, and not for the compiler."""
    return not (name.startswith("internal_") or is_pipeline(lam))


def is_aggregate(type: Def) -> bool:
    return isinstance(type, Sigma | Arr)


def is_spread(type: Def) -> bool:
    """Whether each element is a parameter of its own."""
    return isinstance(type.size, Lit) if isinstance(type, Arr) else isinstance(type, Sigma) and not type.nominal


holds_data = holds(lambda type: not (is_aggregate(type) or is_token(type)))
_holds_unsized = holds(lambda type: isinstance(type, Arr) and not isinstance(type.size, Lit))


def sides(world: World, type: Def) -> Sides:
    dom, codom = type.ops
    if not is_cn(type):
        found = Sides([dom], codom)
    elif return_type := c_return(type):
        found = Sides(fields(world, dom)[:-1], return_type.ops[0])
    else:
        found = Sides([dom], None)
    check_depth(world, dom)
    check_depth(world, found.output or dom)
    for side in *found.inputs, found.output or world.unit_type:
        check_plain(world, side)
    return found


def fields(world: World, type: Def) -> list[Def]:
    if world.count(type) is None:
        check_sized(world, type)
    return world.fields(type)


def parameters(world: World, inputs: list[Def]) -> list[Def]:
    """The type of each C parameter."""
    check_count(world, inputs)
    found = []
    for type in filter(holds_data, inputs):
        found += parameters(world, world.fields(type)) if is_spread(type) else [type]
    return found


def check_count(world: World, inputs: list[Def]) -> None:
    if sum(map(_count, inputs)) > MAX_PARAMETERS:
        raise world.error(f"a C function takes at most {MAX_PARAMETERS} parameters")


def check_sized(world: World, type: Def) -> None:
    if _holds_unsized(type):
        raise world.error(f"`{world.show(type)}` cannot be passed by value, since its size is not a constant")


def check_plain(world: World, type: Def) -> None:
    """C knows neither the layout of `%data` nor its counts."""
    for leaf in filter(is_data, leaves(type)):
        hint = Note("store it in memory and pass the pointer, which is opaque to C")
        raise ThorinError(f"a `{world.show(leaf)}` cannot pass to or from C by value", world.here, hint)


@contextmanager
def describing(world: World, type: Def, unfinished: set[Def]) -> Iterator[None]:
    """While a function type is among the `unfinished`, C has no name for it."""
    if type in unfinished:
        raise world.error(f"the recursive function type `{world.show(type)}` has no C signature")
    unfinished.add(type)
    yield
    unfinished.remove(type)


@bottom_up
def _count(type: Def, inside: list[int]) -> int:
    if isinstance(type, Arr) and isinstance(type.size, Lit):
        return type.size.value * max(inside[0], 1)  # a long array is refused even if it holds only tokens
    if is_spread(type):
        return sum(inside)
    return 1 if holds_data(type) else 0
