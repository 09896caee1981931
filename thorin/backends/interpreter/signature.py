"""Values on their way to and from C, or a caller in Python."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

from thorin.analysis.c_signature import fields, holds_data, is_aggregate, sides
from thorin.dialects.base.layout import unboxed
from thorin.dialects.mem import is_token
from thorin.ir.nodes import Def, is_cn
from thorin.ir.world import World


def strip(world: World, type: Def, value: Any, leaf: Callable[[Def, Any], Any]) -> Any:
    """`value` without its tokens, and with `leaf` applied to its scalars. A lone element stands for its tuple."""
    if not is_aggregate(type := unboxed(type)):
        return None if is_token(type) else leaf(type, value)
    types = fields(world, type)
    parts = [strip(world, t, v, leaf) for t, v in zip(types, _parts(value, types), strict=True) if holds_data(t)]
    return tuple(parts) if len(parts) > 1 else parts[0] if parts else None


def build(world: World, type: Def, leaf: Callable[[Def], Any]) -> Any:
    """A value whose scalars come from `leaf`, from left to right."""
    if is_aggregate(type := unboxed(type)):
        return tuple([build(world, field, leaf) for field in fields(world, type)])
    return None if is_token(type) else leaf(type)


def scalars(value: Any) -> Iterator[Any]:
    pending = [value]
    while pending:
        part = pending.pop()
        if isinstance(part, tuple | list):
            pending += reversed(part)
        elif part is not None:
            yield part


def _parts(value: Any, types: list[Def]) -> Any:
    return value if hasattr(value, "__iter__") else [value] * len(types)  # poison stands for each part


class Signature:
    """Puts the argument of a call together, and takes it apart."""

    def __init__(self, world: World, type: Def) -> None:
        self.world = world
        self.direct = not is_cn(type)
        self.inputs, self.output = sides(world, type)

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
