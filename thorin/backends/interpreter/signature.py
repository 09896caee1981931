"""A function as C sees it. The rules hold before and after `mem-normalize`."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from thorin.analysis.returns import is_returning
from thorin.dialects.base.layout import unboxed
from thorin.dialects.mem import is_token
from thorin.ir.nodes import Arr, Def, Sigma, is_cn
from thorin.ir.world import World


def is_aggregate(type: Def) -> bool:
    return isinstance(type, Sigma | Arr)


def is_struct(type: Def) -> bool:
    return isinstance(type, Sigma) and type.nominal


def fields(world: World, type: Def) -> list[Def]:
    if world.count(type) is None:
        raise world.error(f"`{world.show(type)}` cannot be passed by value, since its size is not a constant")
    return world.fields(type)


def is_empty(type: Def) -> bool:
    """Whether `type` holds nothing but tokens."""
    if isinstance(type, Arr):
        return is_empty(type.body)
    return is_token(type) or (isinstance(type, Sigma) and all(map(is_empty, type.ops)))


def strip(world: World, type: Def, value: Any, leaf: Callable[[Def, Any], Any]) -> Any:
    """`value` without its tokens, and with `leaf` applied to its scalars. A lone element stands for its tuple."""
    if not is_aggregate(type := unboxed(type)):
        return None if is_token(type) else leaf(type, value)
    types = fields(world, type)
    parts = [strip(world, t, v, leaf) for t, v in zip(types, _parts(value, types), strict=True) if not is_empty(t)]
    return tuple(parts) if len(parts) > 1 else parts[0] if parts else None


def build(world: World, type: Def, leaf: Callable[[Def], Any]) -> Any:
    """A value whose scalars come from `leaf`, from left to right."""
    if is_aggregate(type := unboxed(type)):
        return tuple([build(world, field, leaf) for field in fields(world, type)])
    return None if is_token(type) else leaf(type)


def scalars(value: Any) -> Iterator[Any]:
    if isinstance(value, tuple | list):
        for part in value:
            yield from scalars(part)
    elif value is not None:
        yield value


def _parts(value: Any, types: list[Def]) -> Any:
    return value if hasattr(value, "__iter__") else [value] * len(types)  # poison stands for each part


class Signature:
    """`inputs` are the components of the domain before the return continuation. Without one, `output` is None."""

    def __init__(self, world: World, type: Def) -> None:
        self.world = world
        self.direct = not is_cn(type)
        self.inputs: list[Def] = [type.ops[0]]
        self.output: Def | None = type.ops[1] if self.direct else None
        if not self.direct and is_returning(type):
            *self.inputs, last = fields(world, type.ops[0])
            self.output = last.ops[0]

    def parameters(self) -> list[Def]:
        """The type of each C parameter."""
        found, pending = [], self.inputs[::-1]
        while pending:
            type = pending.pop()
            if is_aggregate(type) and not is_struct(type):
                pending += fields(self.world, type)[::-1]
            elif not is_empty(type):
                found.append(type)
        return found

    def argument(self, leaf: Callable[[Def], Any], returns_to: Any) -> Any:
        """The whole argument of a call."""
        parts = [build(self.world, type, leaf) for type in self.inputs]
        if self.output is not None and not self.direct:
            parts.append(returns_to)
        return parts[0] if len(parts) == 1 else tuple(parts)

    def split(self, arg: Any) -> tuple[list[Any], Any]:
        """A continuation's argument as the values of `inputs`, and the return continuation."""
        if self.output is None or self.direct:
            return [arg], None
        *values, returns_to = arg if self.inputs else [arg]
        return values, returns_to
