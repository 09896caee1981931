"""Which functions must stay in CPS.

A function *cuts* if it jumps to a continuation that is neither its return nor an exit, or if its return becomes such a
continuation. It may be entered again, or be left waiting, and no `ret` instruction can do that. Its callers follow it,
and so do all closures of its type.
"""

from __future__ import annotations

from functools import cache, partial

from thorin.analysis.calls import choices_of, is_known
from thorin.analysis.flow import Flow
from thorin.ir.nodes import Def, Lam, Pi
from thorin.ir.source import Span
from thorin.ir.walk import reachable
from thorin.passes.closure_convert.frames import Frames
from thorin.passes.closure_convert.reasons import Reason


def find_cuts(frames: Frames) -> dict[Def, Reason]:
    """The functions and closure types in CPS, each with the reason."""
    cuts = _own_cuts(frames)
    followers = _followers(frames) if cuts else {}
    for cutting in reachable(list(cuts), lambda target: followers.get(target, ())):
        for follower, call in followers.get(cutting, {}).items():
            if follower not in cuts:
                cuts[follower] = _following(follower, cutting, call, cuts[cutting])
    return cuts


def _own_cuts(frames: Frames) -> dict[Def, Reason]:
    flow, cuts = frames.flow, dict[Def, Reason]()
    used_at = cache(partial(_uses, flow))
    for value in flow.values:
        owner = frames.returns_from(value) if isinstance(value.type, Pi) else None
        if owner and not frames.is_exit(value):
            why = frames.why_no_exit(value)
            if not (why and why.subjects == (value,)):  # or else it names the use already
                why = Reason("{} is used as a value", (value,), used_at().get(value), why)
            cuts.setdefault(owner, why)
    for block, (_, callee, _) in flow.bodies.items():
        onward = flow.return_of[block] or (None if is_known(callee) or choices_of(callee) else callee)
        if onward and onward is not frames.own_return(block) and not (flow.is_block(onward) or frames.is_exit(onward)):
            message = "{} jumps to {}" if onward is callee else "{} makes a call that goes on in {}"
            jump = Reason(message, (frames.of[block], onward), block.body.span, frames.why_no_exit(onward))
            cuts.setdefault(frames.of[block], jump)
            if owner := frames.returns_from(onward):
                cuts.setdefault(owner, jump)
    return cuts


def _uses(flow: Flow) -> dict[Def, Span | None]:
    """Where values are given to an effect, or else to a call."""
    passed = {arg: block.body.span for block in flow.bodies for arg in flow.data_args(block)}
    return passed | {operand: effect.span for effect in flow.effects for operand in effect.arg.ops}


def _followers(frames: Frames) -> dict[Def, dict[Def, Def | None]]:
    """For each function and closure type, those that follow it into CPS: by which call, or else by their type."""
    followers: dict[Def, dict[Def, Def | None]] = {}
    for block, target in frames.targets.items():
        followers.setdefault(target, {}).setdefault(frames.of[block], block.body)
    for type, closures in frames.closures.items():
        for closure in closures:
            followers.setdefault(type, {}).setdefault(closure, None)
            followers.setdefault(closure, {})[type] = None
    return followers


def _following(follower: Def, cutting: Def, call: Def | None, why_cutting: Reason) -> Reason:
    """The reason of a type names one of its closures, which stands for it in the reasons of its followers."""
    if isinstance(cutting, Lam):
        return Reason("{} calls {}", (follower, cutting), call.span) if call else Reason("{} is in CPS", (cutting,))
    (closure,) = why_cutting.subjects
    if call:
        return Reason("{} calls a closure of the same type as {}", (follower, closure), call.span)
    return Reason("{} is a closure of the same type as {}", (follower, closure))
