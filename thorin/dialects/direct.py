"""`%direct`: calls of continuations from direct style."""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Machine, Op, Transfer, built_in, meaning_of
from thorin.dialects.mem import holds_token
from thorin.ir.nodes import App, Bot, Def, Lam, Sigma, is_op, is_type
from thorin.ir.world import World

dialect = built_in("direct", __file__)


def is_call(node: Def) -> bool:
    """Whether `node` is a direct-style call."""
    if not isinstance(node, App) or node.type.__class__ is Bot:
        return False
    return node.missing < 0 or isinstance(meaning_of(node), Call)


def is_pure_call(node: Def) -> bool:
    """Whether a direct-style call neither takes nor yields a token."""
    return isinstance(node, App) and node.axiom is None and not (holds_token(node.type) or holds_token(node.arg.type))


def makes_call(world: World, node: Def, memo: dict[Def, bool]) -> bool:
    """Whether computing `node` calls a function or a continuation."""
    known = memo.get(node)
    if known is None:
        known = is_call(node) or node.type is world.never
        if not (known or isinstance(node, Lam) or is_type(node)):
            known = any([makes_call(world, op, memo) for op in node.ops])  # noqa: C419 (no recursion on the C stack)
        memo[node] = known
    return known


@dialect.op("cps2ds", "cps2ds_dep")
class Call(Op):
    def transfer(self, machine: Machine, then: Any, types: Any, function: Any, arg: Any) -> Transfer:
        return function, (arg, then)

    def lower(self, world: World, call: App) -> Def | None:
        if is_op(call, "%direct.cps2ds"):
            return None
        _, function, arg = call.args
        dom = function.type.ops[0]
        if isinstance(dom, Sigma) and dom.bound:  # at this one argument, the result is no longer dependent
            applied = world.lam(world.cn(world.sigma([world.unit_type, world.cn(call.type)])))
            world.define(applied, world.app(function, world.tuple([arg, world.part(applied.var, 1)])))
            function, arg = applied, world.unit
        return world.call(
            "%direct.cps2ds", world.tuple([world.fields(function.type.ops[0])[0], call.type]), function, arg
        )
