"""Closure conversion: every function becomes closed, in the cheapest form that is right for it.

Needs:  mem-first form.
Leaves: every function is closed. A lambda is only called, jumped to, or the code of a `%clos` record, and a parameter
        of continuation type is its function's return. Arms and return points have no other use.
"""

from __future__ import annotations

from collections import Counter

from thorin.analysis.calls import choices_of, forwarded, is_known
from thorin.analysis.census import Census
from thorin.analysis.converted import is_converted
from thorin.analysis.flow import Flow
from thorin.dialects import clos
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Axiom, Def, Lam, is_cn, is_op
from thorin.ir.source import Note, ThorinError
from thorin.ir.world import World
from thorin.passes.closure_convert.captures import Environments, find_environments
from thorin.passes.closure_convert.convert import Conversion
from thorin.passes.closure_convert.prepare import Preparation
from thorin.passes.closure_convert.returns import Returns, find_returns
from thorin.passes.closure_convert.storage import choose_storage


def closure_convert(world: World) -> None:
    """Close every function: make it a block, lift it, or pack what it captures into a closure."""
    if not is_converted(world):
        Preparation(world).run()
        if _has_inner_function(world) or why_not_closed(world):  # often the optimizer has left nothing to convert
            Conversion(*decide(world)).run()
    elif violation := why_not_closed(world):
        raise ThorinError(f"a program that uses `%clos` must be closed, but {violation.message}", violation.span)
    choose_storage(world)


def decide(world: World) -> tuple[Returns, Environments]:
    """Prepare the graph, and decide on the form of each lambda in it."""
    Preparation(world).run()
    returns = find_returns(world)
    if shelled := returns.entries_in_cps():
        Preparation(world, shelled).run()
        returns = find_returns(world)
    return returns, find_environments(returns.flow)


def _has_inner_function(world: World) -> bool:
    """The usual violation, which is quick to find."""
    census = world.analysis(Census)
    return any(census.parent(lam) and census.returns.position(lam.type) is not None for lam in census.bodies)


def why_not_closed(world: World) -> Note | None:
    flow = world.analysis(Flow)
    uses = Counter(target for block in flow.bodies for target in _lambdas_used(flow, block))
    for function in flow.functions:
        if world.free.of(function) is not EMPTY:
            return Note(f"`{function.name or 'λ'}` has free variables", function.span)
    code = {node.ops[1] for node in flow.values if is_op(node, "%clos.static") or is_op(node, "%ffi.address")}
    code |= {world.part(e.arg, 1) for body in flow.bodies.values() for e in body.effects if clos.is_pack(e)}
    for value in flow.values:
        if is_cn(value.type) and value not in code and not (isinstance(value, App) and value.missing > 0):
            return Note(f"`{world.show(value)}` is used as a value", value.span)
    for block, body in flow.bodies.items():
        after, arms = flow.return_of[block], choices_of(body.callee)
        private = [*arms, *([] if after in (None, flow.own_return(block)) else [after])]
        if (arms and body.args) or not all(flow.is_block(target) and uses[target] == 1 for target in private):
            return Note("an arm or a return point is no block of its own", block.body.span)
        if flow.is_block(after) and after and forwarded(world, after) is flow.own_return(block):
            return Note("a call that leaves no work to do is no tail call", block.body.span)
        if not (
            arms or is_known(body.callee) or isinstance(body.callee, Axiom) or body.callee is flow.own_return(block)
        ):
            return Note("a continuation is called that is not the function's return", block.body.span)
    return None


def _lambdas_used(flow: Flow, block: Lam) -> set[Def | None]:
    callee = flow.bodies[block].callee
    return {callee, flow.return_of[block], *choices_of(callee)}
