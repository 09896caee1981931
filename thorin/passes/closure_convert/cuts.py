"""Which functions must stay in CPS.

A function *cuts* if it jumps to a continuation that is neither its return nor an exit, or if its return becomes such a
continuation. It may be entered again, or be left waiting, and no `ret` instruction can do that. Its callers follow it,
and so do all closures of its type.
"""

from __future__ import annotations

from thorin.analysis.calls import choices_of, is_known
from thorin.ir.nodes import Def, Lam, Pi
from thorin.ir.source import Note
from thorin.ir.walk import reachable
from thorin.passes.closure_convert.frames import Frames


def find_cuts(frames: Frames) -> dict[Def, Note]:
    """The functions and closure types in CPS, each with the reason."""
    cuts, followers = _own_cuts(frames), _followers(frames)
    for cutting in reachable(list(cuts), lambda target: followers.get(target, ())):
        name = f"`{cutting.name or 'λ'}`" if isinstance(cutting, Lam) else "a closure"
        for other in followers.get(cutting, ()):
            cuts.setdefault(other, Note(f"it follows {name}, for a cause", cuts[cutting].span))
    return cuts


def _own_cuts(frames: Frames) -> dict[Def, Note]:
    flow, cuts = frames.flow, dict[Def, Note]()
    for value in flow.values:
        owner = frames.returns_from(value) if isinstance(value.type, Pi) else None
        if owner and not frames.is_exit(value):
            cuts.setdefault(owner, frames.why_no_exit(value) or Note("its return is used as a value", value.span))
    for block, (_, callee, _) in flow.bodies.items():
        onward = flow.return_of[block] or (None if is_known(callee) or choices_of(callee) else callee)
        if onward and onward is not frames.own_return(block) and not (flow.is_block(onward) or frames.is_exit(onward)):
            why, span = frames.why_no_exit(onward), block.body.span
            cuts.setdefault(frames.of[block], why or Note("it may go on in a continuation other than its return", span))
            if owner := frames.returns_from(onward):
                cuts.setdefault(owner, why or Note("its return is captured by another function", span))
    return cuts


def _followers(frames: Frames) -> dict[Def, list[Def]]:
    followers: dict[Def, list[Def]] = {}
    for block, target in frames.targets.items():
        followers.setdefault(target, []).append(frames.of[block])
    for type, closures in frames.closures.items():
        followers.setdefault(type, []).extend(closures)
        for closure in closures:
            followers.setdefault(closure, []).append(type)
    return followers
