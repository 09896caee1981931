"""The nodes whose value follows from the values of their operands. A type's value is a type with no variable."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from thorin.backends.interpreter.values import Poison, Repeated, Unknown, poison_in
from thorin.dialects.base import Op, Undefined, to_python
from thorin.dialects.base.integers import pattern
from thorin.dialects.mem import is_token
from thorin.ir.assign import MAX_WRITTEN_OUT, SMALL
from thorin.ir.free import EMPTY
from thorin.ir.nodes import (
    App,
    Arr,
    Bot,
    Coerce,
    Def,
    Extract,
    Idx,
    Insert,
    Lam,
    Lit,
    Pack,
    Top,
    Tuple,
    Var,
    is_lit,
    is_type,
)
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Span, ThorinError
from thorin.ir.walk import reachable
from thorin.ir.world import World

Rule = tuple[tuple[Def, ...], Callable[..., Any]]  # the operands, and the function of their values


def rule(world: World, node: Def) -> Rule:
    if isinstance(node, Tuple):
        return node.ops, lambda *parts: parts
    if isinstance(node, Extract):
        arity = world.arity(node.tuple.type)
        if is_lit(arity, 1):  # a `.rec` sigma of one field is that field
            return (node.tuple,), lambda field: field
        if isinstance(node.index, Lit) and isinstance(arity, Lit):
            position = node.index.value
            return (node.tuple,), lambda whole: whole if whole.__class__ is Poison else whole[position]
        return (arity, *node.ops), partial(_extract, node.span)
    if isinstance(node, Insert):
        return (world.arity(node.type), *node.ops), _insert
    if isinstance(node, Pack):
        return node.ops, _pack
    if isinstance(node, Coerce) and isinstance(node.type, Idx):
        return (node.type.size, node.value), partial(_resize, node.span)
    if isinstance(node, Coerce):
        return (node.value,), lambda value: value
    if isinstance(node, Var):  # its frame has the value, unless it is free in the program
        return (), lambda: Poison(f"`{world.show(node)}` is not bound", node.span)
    if is_type(node):
        return _type_rule(world, node)
    value = _constant(world, node)
    return (), lambda: value


def evaluate(op: Op, span: Span | None, *args: Any) -> Any:
    try:
        return (None if op.copies else poison_in(args)) or op.evaluate(*args)
    except Undefined as reason:
        return Poison(str(reason), span)
    except NotImplementedError:
        raise ThorinError("this operation cannot be interpreted", span) from None


def written_out(world: World, pack: Pack, size: int) -> Def:
    """A pack that uses its index, as a tuple."""
    if isinstance(size, Unknown) or size > MAX_WRITTEN_OUT:
        raise world.error(f"a pack that uses its index needs a size of at most {MAX_WRITTEN_OUT}")
    indices = [world.call("%core.idx", pack.size, world.nat_lit(0), world.nat_lit(i)) for i in range(size)]
    return world.tuple([world.extract(pack, index) for index in indices])


def _constant(world: World, node: Def) -> Any:
    if is_token(node.type):
        return None
    if isinstance(node, Top) and node.type is world.nat:
        return Unknown()
    if isinstance(node, Lit):
        value = to_python(node)
        return node.value if value is None else value  # a pointer is its address
    return Poison(f"`{'⊥' if isinstance(node, Bot) else '⊤'}` has no value", node.span)


def _pack(size: Any, element: Any) -> Any:
    if isinstance(size, tuple):  # a shape
        for extent in reversed(size):
            element = _pack(extent, element)
        return element
    if isinstance(size, Poison):
        return size
    if isinstance(size, Unknown) or size >= SMALL:
        return Repeated(size, element)
    return element if size == 1 else (element,) * size


def _extract(span: Span | None, arity: int, whole: Any, index: Any) -> Any:
    if arity == 1 or isinstance(whole, Poison):
        return whole
    if isinstance(index, Poison):
        return index
    if isinstance(whole, tuple) and index >= len(whole):
        return Poison(f"the index {index} is out of bounds for {len(whole)} elements", span)
    return whole[index]


def _insert(arity: int, whole: Any, index: Any, value: Any) -> Any:
    if arity == 1 or isinstance(index, Poison):
        return value if arity == 1 else index
    whole = _pack(arity, whole) if isinstance(whole, Poison) else whole
    if isinstance(whole, Repeated):
        return Repeated(whole.size, whole.element, whole.changes | {index: value})
    return (*whole[:index], value, *whole[index + 1 :])


def _resize(span: Span | None, size: int, value: Any) -> Any:
    try:
        return poison_in((size, value)) or pattern(size, value)
    except Undefined as reason:
        return Poison(str(reason), span)


def _type_rule(world: World, type: Def) -> Rule:
    def is_operand(node: Def) -> bool:
        free = world.free.of(node)
        computed = isinstance(node, Var | Extract | Coerce) or (isinstance(node, App) and node.missing <= 0)
        constructed = isinstance(node, App) and node.axiom is not None and is_type(node)
        return computed and not constructed and free is not EMPTY and free.var.lam is not None

    def inside(node: Def) -> tuple[Def, ...]:
        return () if world.free.of(node) is EMPTY or isinstance(node, Lam) or is_operand(node) else node.ops

    operands = tuple([node for node in reachable([type], inside) if is_operand(node)])
    instances: dict[tuple[Any, ...], Def] = {}

    def instance(*values: Any) -> Def | Poison:
        if values not in instances:
            if poison := poison_in(values):
                return poison
            nodes = [_as_node(world, node.type, value) for node, value in zip(operands, values, strict=True)]
            copier = _Instance(world)
            copier.done = {old: new or old for old, new in zip(operands, nodes, strict=True)}
            instances[values] = copier.rewrite(type)
        return instances[values]

    return operands, instance


def _as_node(world: World, type: Def, value: Any) -> Def | None:
    """The node for a type, a size, or a tuple of them. No layout depends on any other value."""
    if isinstance(value, Def):
        return value
    if isinstance(value, Repeated):
        size, element = _as_node(world, world.nat, value.size), _as_node(world, type.ops[-1], value.element)
        return size and element and world.pack(size, element)
    if isinstance(value, tuple):
        types = [type.body] * len(value) if isinstance(type, Arr) else type.ops
        parts = [_as_node(world, field, part) for field, part in zip(types, value, strict=False)]
        return world.tuple([part for part in parts if part]) if all(parts) else None
    if type is world.nat or (isinstance(type, Arr) and type.body is world.nat):
        return world.top(world.nat) if isinstance(value, Unknown) else world.nat_lit(value)
    return None


class _Instance(Rewriter):
    def rewrite(self, old: Def) -> Def:
        return old if isinstance(old, Lam) or self.world.free.of(old) is EMPTY else super().rewrite(old)
