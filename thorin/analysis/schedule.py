"""Scheduling, after Click, "Global Code Motion / Global Value Numbering" (1995).

A pure node goes between the deepest binder of its operands and the common dominator of its uses, in the shallowest
loop.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable

from thorin.analysis.calls import branch_of, operands_of
from thorin.analysis.flow import Flow
from thorin.dialects.base import is_effect
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam, Var
from thorin.ir.walk import post_order

Operands = Callable[[Def], Iterable[Def]]


def uses_of(flow: Flow, block: Lam) -> list[Def]:
    """The nodes with free variables that a block uses directly, other than blocks."""
    world, body = flow.world, flow.bodies[block]
    branch = branch_of(body.callee)
    used = [branch.selector if branch else body.callee, *body.args]
    for effect in body.effects:
        used += effect.callee, *operands_of(world, effect)
    return [node for node in used if world.free.of(node) is not EMPTY and not flow.is_block(node)]


def open_operands(node: Def) -> list[Def]:
    """The operands with free variables of a pure node. They are known, since the node's own are."""
    return [] if isinstance(node, Var) or is_effect(node) else [op for op in node.ops if op.free is not EMPTY]


def schedule(flow: Flow, uses: dict[Lam, list[Def]], operands: Operands) -> dict[Def, Lam]:
    """The block for each node that the blocks of one function use, operands before their users."""
    place: dict[Def, Lam] = {}

    def use(node: Def, block: Lam) -> None:
        other = place.setdefault(node, block)
        if other is not block:
            place[node] = flow.dominators.common(other, block) or block

    for block, used in uses.items():
        for node in used:
            use(node, block)
    order, loops = post_order(list(place), operands), flow.loops
    for node in reversed(order):
        block = place[node]
        if block in loops:
            block = place[node] = _out_of_loops(flow, node, block)
        for operand in operands(node):
            use(operand, block)
    return {node: place[node] for node in order}


def _out_of_loops(flow: Flow, node: Def, block: Lam) -> Lam:
    free, depth = flow.world.free.of(node), flow.dominators.depth
    binder = None if free is EMPTY else free.var.lam
    earliest = depth[binder] if binder and flow.function_of[binder] is flow.function_of[block] else 0
    while (header := flow.loops.get(block)) and earliest < depth[header]:
        block = flow.dominators.parent[header] or block
    return block
