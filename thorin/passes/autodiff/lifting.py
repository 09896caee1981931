"""A custom rule stays outside of the region. So what it captures of the region has to become its parameters."""

from __future__ import annotations

from collections.abc import Container

from thorin.analysis.calls import param_types
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam
from thorin.ir.rewrite import Rewriter
from thorin.ir.types import holds_function
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.autodiff.values import is_root
from thorin.passes.cps import Thread, continuation


def lifted(world: World, rule: Def, inside: Container[Lam | None]) -> tuple[Lam, list[Def]]:
    """A function like `rule`, which takes those values before its return; and the values."""

    outer = {var for var in world.free.of(rule).to_list() if var.lam not in inside}

    def stays(node: Def) -> bool:
        return outer.issuperset(world.free.of(node).to_list())

    def is_captured(node: Def) -> bool:
        free = world.free.of(node)
        is_value = is_root(node) or not (isinstance(node, Lam) or holds_function(node.type))
        return free is not EMPTY and free.var.lam in inside and is_value

    used = reachable([rule], lambda node: () if stays(node) or is_captured(node) else node.ops)
    captured = list(filter(is_captured, used))
    *own, returns = param_types(world, rule.type)
    function, _, params = continuation(world, [*own, *[value.type for value in captured], returns], rule.name)
    copier = Rewriter(world)
    copier.done = {node: node for node in used if stays(node)} | dict(zip(captured, params[len(own) :], strict=False))
    Thread(world, function).jump(copier.rewrite(rule), [*params[: len(own)], params[-1]])
    copier.drain()
    return function, captured
