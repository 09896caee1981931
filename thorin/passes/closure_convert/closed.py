"""Closed form: no function has free variables.

A lambda is only called, jumped to, or the code of a `%clos` record. A parameter of continuation type is its function's
return. Arms and return points have no other use.
"""

from __future__ import annotations

from collections import Counter

from thorin.analysis.calls import choices_of, forwarded, is_known, operands_of
from thorin.analysis.flow import Flow
from thorin.dialects import clos
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Axiom, Def, Lam, argument_of, is_cn
from thorin.ir.source import Note, ThorinError
from thorin.ir.world import World


def require_closed(world: World) -> None:
    if violation := why_not_closed(world):
        raise ThorinError(f"a program that uses `%clos` must be closed, but {violation.message}", violation.span)


def why_not_closed(world: World) -> Note | None:
    flow = world.analysis(Flow)
    return _open_function(flow) or _raw_function_value(flow) or _irregular_call(flow)


def _open_function(flow: Flow) -> Note | None:
    for function in flow.functions:
        if flow.world.free.of(function) is not EMPTY:
            return Note(f"`{function.name or 'λ'}` has free variables", function.span)
    return None


def _raw_function_value(flow: Flow) -> Note | None:
    world = flow.world
    code = {argument_of(node, "%clos.static") or argument_of(node, "%ffi.address") for node in flow.values}
    code |= {operands_of(world, effect)[0] for effect in flow.effects if clos.is_pack(effect)}
    for value in flow.values:
        if is_cn(value.type) and value not in code and not (isinstance(value, App) and value.missing > 0):
            return Note(f"`{world.show(value)}` is used as a value", value.span)
    return None


def _irregular_call(flow: Flow) -> Note | None:
    uses = Counter(target for block in flow.bodies for target in _lambdas_used(flow, block))
    for block, body in flow.bodies.items():
        after, own, arms = flow.return_of[block], flow.own_return(block), choices_of(body.callee)
        private = arms if after is None or after is own else [after]
        if (arms and body.args) or not all(flow.is_block(target) and uses[target] == 1 for target in private):
            return Note("an arm or a return point is no block of its own", block.body.span)
        if after and flow.is_block(after) and forwarded(flow.world, after) is own:
            return Note("a call that leaves no work to do is no tail call", block.body.span)
        if not (arms or is_known(body.callee) or isinstance(body.callee, Axiom) or body.callee is own):
            return Note("a continuation is called that is not the function's return", block.body.span)
    return None


def _lambdas_used(flow: Flow, block: Lam) -> set[Def | None]:
    callee = flow.bodies[block].callee
    return {callee, flow.return_of[block], *choices_of(callee)}
