"""Which functions can use the machine's call and return, and which must stay in CPS.

Only one parameter can be the return: the last continuation that takes no return itself. Other continuations become
exits where they can. The rest put functions into CPS.
"""

from __future__ import annotations

from thorin.analysis.calls import is_known
from thorin.analysis.census import Census
from thorin.analysis.flow import Flow
from thorin.analysis.returns import ReturnsByType
from thorin.ir.nodes import Def, Lam, argument_of
from thorin.ir.world import World
from thorin.passes.closure_convert.cells import make_cells
from thorin.passes.closure_convert.cuts import find_cuts
from thorin.passes.closure_convert.exits import choose_exits
from thorin.passes.closure_convert.frames import Frames, lambdas_as_values
from thorin.passes.closure_convert.links import link_far_values
from thorin.passes.closure_convert.prepare import prepare
from thorin.passes.closure_convert.reasons import Reason
from thorin.passes.closure_convert.shell import add_shells
from thorin.passes.closure_convert.unwind import unwind


class Returns:
    """Every closure of one type has the same convention, so `in_cps` holds both functions and types."""

    def __init__(self, world: World, by_type: ReturnsByType, in_cps: dict[Def, Reason], flow: Flow | None) -> None:
        self.by_type = by_type
        self.in_cps = in_cps  # with the reason
        self.flow = flow or Flow(world, self.position)
        self.closures = lambdas_as_values(self.flow)

    def position(self, callee: Def) -> int | None:
        """Which parameter after `mem` is the return of `callee`."""
        if is_known(callee):  # known functions and C functions have conventions of their own
            return None if callee in self.in_cps else self.by_type.position(callee.type)
        return self.closure_position(callee.type)

    def closure_position(self, type: Def) -> int | None:
        return None if self.by_type.classes.of(type) in self.in_cps else self.by_type.position(type)

    def entries_in_cps(self) -> list[Lam]:
        """The functions that C calls and expects to return, but that stay in CPS."""
        entries = [*self.flow.world.exports.values(), *[argument_of(n, "%ffi.address") for n in self.flow.values]]
        returning = [lam for lam in entries if isinstance(lam, Lam) and self.by_type.position(lam.type) is not None]
        return [lam for lam in returning if lam in self.in_cps]


def choose_conventions(world: World) -> Returns:
    frames = _plain_frames(world)
    in_cps = find_cuts(frames)
    if not in_cps:
        return _find_returns(world) if link_far_values(frames.flow) else Returns(world, frames.by_type, {}, frames.flow)
    exits = choose_exits(frames, in_cps)
    reasons = {(lam.span, lam.name): why for lam, why in find_cuts(exits.frames).items() if isinstance(lam, Lam)}
    if exits.origins:
        unwind(exits)
        prepare(world)
    returns = _find_returns(world) if exits.origins else Returns(world, frames.by_type, in_cps, None)
    if make_cells(returns.flow, returns.by_type, returns.in_cps):
        returns = _find_returns(world)
    if entries := returns.entries_in_cps():
        add_shells(world, entries)
        returns = _find_returns(world)
    if link_far_values(returns.flow):
        returns = _find_returns(world)
    # Only the first look knew why a continuation is no exit. A lambda keeps its span and its name.
    returns.in_cps |= {lam: reasons.get((lam.span, lam.name), why) for lam, why in returns.in_cps.items()}
    return returns


def _find_returns(world: World) -> Returns:
    frames = _plain_frames(world)
    return Returns(world, frames.by_type, find_cuts(frames), None)


def _plain_frames(world: World) -> Frames:
    by_type = world.analysis(Census).returns
    return Frames(Flow(world, lambda callee: by_type.position(callee.type)), by_type, exits=set())
