"""Types, as a front end writes them. Each function takes a token first, then its parameters, a handler and a return."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

from thorin.analysis.calls import param_types
from thorin.analysis.returns import c_return
from thorin.dialects.mem import is_token, pointer_to
from thorin.ir.nodes import Def, Pi, is_cn, is_type
from thorin.ir.world import World
from thorin.passes.cps import continuation_type


class NamedType(ABC):
    @property
    @abstractmethod
    def type(self) -> Def: ...


Type: TypeAlias = "Def | NamedType | Sequence[Type]"


def as_type(world: World, type: Type) -> Def:
    if isinstance(type, NamedType):
        return type.type
    if isinstance(type, tuple | list):
        return world.sigma([as_type(world, field) for field in type])
    if isinstance(type, Def) and is_type(type):
        return type
    raise world.error(f"expected a type such as `b.i32`, or a tuple of types; found {type!r}")


def integer(world: World, bits: int) -> Def:
    return world.idx(world.nat_lit((1 << bits) % (1 << 64)))


def buffer_of(world: World, element: Def) -> Def:
    return pointer_to(world, world.arr(world.top(world.nat), element))


def carried(world: World, type: Def) -> list[Def]:
    """The parameters of a continuation that gets a `type`."""
    return [] if type is world.unit_type else [type]


class Signature(NamedTuple):
    params: list[Def]
    result: Def
    raises: Def | None

    def type(self, world: World) -> Pi:
        ends = [continuation_type(world, carried(world, type)) for type in (self.raises, self.result) if type]
        return continuation_type(world, [*self.params, *ends])


def signature_of(world: World, type: Def) -> Signature | None:
    """None unless `type` is that of such a function."""
    if not (is_cn(type) and c_return(type) and is_token(world.fields(type.ops[0])[0])):
        return None
    *params, ret = param_types(world, type)
    handler = params.pop() if params and is_cn(params[-1]) and not c_return(params[-1]) else None
    return Signature(params, world.sigma(param_types(world, ret)), handler and world.sigma(param_types(world, handler)))
