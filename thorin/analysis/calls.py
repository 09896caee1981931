"""A continuation in mem-first form is a chain of effects and one call. This module takes it apart."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from thorin.dialects.base import Effect, is_effect, meaning_of
from thorin.dialects.mem import Lea
from thorin.ir.nodes import App, Def, Extract, Lam, Lit, Tuple, Var, is_type
from thorin.ir.world import World


class Body(NamedTuple):
    effects: list[App]
    callee: Def
    args: list[Def]  # without `mem`


class Branch(NamedTuple):
    """`(a, b)#selector`. Called, it is a branch; as data, a selection."""

    arms: tuple[Def, ...]
    selector: Def


def body_of(world: World, lam: Lam) -> Body:
    callee, arg = lam.ops[2].ops
    return Body(effects_of(world, lam)[0], callee, world.parts(arg)[1:])


def effects_of(world: World, lam: Lam) -> tuple[list[App], Def]:
    """The effects behind the token that `lam` ends with, in order, and the token that they start from."""
    effects, node = [], lam.ops[2].ops[1]
    while True:
        if node.__class__ is Tuple or (node.__class__ is Extract and node.ops[0].__class__ is App):
            node = node.ops[0]
        elif isinstance(node, App) and node.axiom:
            effects.append(node)
            node = node.ops[1]
        else:
            effects.reverse()
            return effects, world.part(node, 0) if isinstance(node, Var) else node


def operands_of(world: World, effect: App) -> list[Def]:
    """The last argument of an effect, without its token."""
    return world.parts(effect.ops[1])[1:]


def result_of(world: World, effect: Def) -> Def:
    return world.extract(effect, world.true)


def result_type(world: World, effect: Def) -> Def | None:
    """None for an effect that yields only a token."""
    return world.fields(effect.type)[1] if world.count(effect.type) == 2 else None


def params_of(world: World, lam: Lam) -> list[Def]:
    """The parameters after `mem`."""
    return world.parts(lam.var)[1:]


def param_types(world: World, type: Def) -> list[Def]:
    """The parameters of a continuation type, after `mem`."""
    return world.fields(type.ops[0])[1:]


def param_position(node: Def) -> tuple[Lam, int] | None:
    """The lambda that `node` is a parameter of, and its place in `params_of`."""
    if node.__class__ is Extract:
        var, index = node.ops
        if isinstance(var, Var) and var.lam and isinstance(index, Lit):
            return var.lam, index.value - 1
    return None


def branch_of(node: Def) -> Branch | None:
    arms = choices_of(node)
    return Branch(arms, node.ops[1]) if arms else None


def choices_of(node: Def) -> tuple[Def, ...]:
    """The `a` and `b` of `(a, b)#condition`; nothing for any other node."""
    return node.ops[0].ops if node.__class__ is Extract and node.ops[0].__class__ is Tuple else ()


def pure_operands(node: Def) -> Sequence[Def]:
    """What a value is computed from. A parameter, the result of an effect, a lambda and a type have none."""
    if node.__class__ is App:
        return () if is_effect(node) or is_type(node) else node.args
    if node.__class__ is Extract and (node.ops[0].__class__ is Var or is_effect(node.ops[0])):
        return ()
    return () if node.__class__ in (Var, Lam) or is_type(node) else node.ops


def is_cast(node: Def) -> bool:
    """Whether `node` is a pure operation that may make anything of an address."""
    meaning = meaning_of(node) if node.__class__ is App and not is_type(node) else None
    return meaning is not None and not (meaning.copies or isinstance(meaning, Effect | Lea))


def is_known(callee: Def) -> bool:
    """Whether `callee` is a lambda or a call through C, and so no closure."""
    return isinstance(callee, Lam) or (isinstance(callee, App) and callee.missing > 0)


def forwarded(world: World, node: Def) -> Def:
    """What `node` stands for if it is a lambda that only passes its parameter on, as `λx. k x` stands for `k`."""
    start, seen = node, set()
    while isinstance(node, Lam) and not node.foreign and node.ops[2].ops[1] is node.var:
        if node in seen:
            return start
        seen.add(node)
        target = node.body.ops[0]
        plain = (
            not target.foreign if isinstance(target, Lam) else isinstance(target, Extract) and not choices_of(target)
        )
        if not plain or world.free.of(target).age >= node.var.gid:
            break
        node = target
    return node
