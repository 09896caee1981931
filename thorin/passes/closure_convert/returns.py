"""Which functions can use the machine's call and return, and which must stay in CPS.

    .fun f(n: .I32): .I32 =
        .let leave = return;
        .fun escape(x: .I32): .I32 = leave x;
        apply ((escape, n), rest);

`escape` leaves through the return of `f`, past the frame of `apply`. No `ret` instruction can do that.

So a function *cuts*, and stays in CPS, if its return is stored or captured, or if it jumps to a continuation other than
its own return. Its callers follow it, and so do all closures of its type. Only one parameter can be the return: the
last continuation that takes no return itself.
"""

from __future__ import annotations

from thorin.analysis.calls import choices_of, is_known, param_position
from thorin.analysis.census import Census
from thorin.analysis.flow import Flow
from thorin.analysis.returns import ReturnsByType
from thorin.ir.nodes import Def, Lam, Pi, argument_of, is_op
from thorin.ir.source import Note
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.closure_convert.shell import add_shells


class Returns:
    """Every closure of one type has the same convention, so `in_cps` holds both functions and types."""

    def __init__(self, world: World, by_type: ReturnsByType, in_cps: dict[Def, Note], flow: Flow | None) -> None:
        self.by_type = by_type
        self.in_cps = in_cps  # with the reason
        self.flow = flow or Flow(world, self.position)
        self.closures = closure_lambdas(self.flow)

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
    returns = _find_returns(world)
    if entries := returns.entries_in_cps():
        add_shells(world, entries)
        returns = _find_returns(world)
    return returns


def _find_returns(world: World) -> Returns:
    by_type = world.analysis(Census).returns
    flow = Flow(world, lambda callee: by_type.position(callee.type))
    cuts, infects = _cuts(flow, by_type)
    for cutting in reachable(list(cuts), lambda node: infects.get(node, ())):
        name = f"`{cutting.name or 'λ'}`" if isinstance(cutting, Lam) else "a closure"
        for other in infects.get(cutting, ()):
            cuts.setdefault(other, Note(f"it follows {name}, for a cause", cuts[cutting].span))
    return Returns(world, by_type, cuts, None if cuts else flow)


def _cuts(flow: Flow, by_type: ReturnsByType) -> tuple[dict[Def, Note], dict[Def, list[Def]]]:
    """The functions that cut by themselves; and for each function or type, those that cut if it does."""
    cuts: dict[Def, Note] = {}
    infects: dict[Def, list[Def]] = {}

    def escapes(value: Def, reason: Note) -> None:
        param = param_position(value)
        if param and by_type.position(param[0].type) == param[1]:
            cuts.setdefault(param[0], reason)

    closures = closure_lambdas(flow)
    for value in flow.values:
        if isinstance(value.type, Pi):
            escapes(value, Note("a return continuation is used as a value", value.span))
        if value in closures:
            type = by_type.classes.of(value.type)
            infects.setdefault(value, []).append(type)
            infects.setdefault(type, []).append(value)

    for block, body in flow.bodies.items():
        function, callee, after = flow.function_of[block], body.callee, flow.return_of[block]
        own = flow.own_return(block)
        if callee is own or choices_of(callee) or flow.is_block(callee):
            continue
        known = is_known(callee)
        if after is None and not known:
            exit: Def | None = callee
        else:
            exit = None if after is own or flow.is_block(after) else after
            infects.setdefault(callee if known else by_type.classes.of(callee.type), []).append(function)
        if exit:
            cuts.setdefault(function, Note("it may go on in a continuation other than its return", block.body.span))
            escapes(exit, Note("a return continuation is captured by another function", block.body.span))
    return cuts, infects


def closure_lambdas(flow: Flow) -> dict[Lam, None]:
    """The lambdas that are used as values. Taking the C address of one is no such use."""
    addresses = {node for node in flow.values if is_op(node, "%ffi.address")}
    lams = {node: None for node in flow.values if isinstance(node, Lam) and not node.foreign}
    if addresses:
        used = {op for node in flow.values if node not in addresses and not isinstance(node, Lam) for op in node.ops}
        used.update(arg for block in flow.bodies for arg in flow.data_args(block))
        used.update(op for effect in flow.effects for op in effect.arg.ops)
        lams = {lam: None for lam in lams if lam in used}
    return lams
