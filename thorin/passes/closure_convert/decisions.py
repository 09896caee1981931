"""The form of each lambda. `Conversion` obeys these decisions, and `explain` prints them."""

from __future__ import annotations

from typing import NamedTuple

from thorin.dialects import clos
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.source import Note
from thorin.ir.world import World
from thorin.passes.closure_convert.captures import NOTHING, Environment, find_environments
from thorin.passes.closure_convert.reasons import Reason
from thorin.passes.closure_convert.returns import Returns

BLOCK, RETURN_POINT, LIFTED = "block", "return point", "lifted"
STATIC, STACK, HEAP = "static closure", "stack closure", "heap closure"
EXPORTED = Reason("exported")


class Decision(NamedTuple):
    form: str
    reason: Reason
    in_cps: Reason | None  # the convention: why the function stays in CPS, or None for direct style
    environment: Environment = NOTHING
    record_bytes: int = 0  # header included

    def stored(self, world: World, packs: list[App], on_heap: dict[Def, Note]) -> Decision:
        """The decision once it is known where the records that `packs` make can be."""
        size = clos.record_size(world, packs[0])
        if why := next((on_heap[pack] for pack in packs if pack in on_heap), None):
            return self._replace(form=HEAP, reason=Reason(why.message, (), why.span), record_bytes=size)
        return self._replace(form=STACK, reason=Reason("does not outlive the frame that makes it"), record_bytes=size)


def decide(returns: Returns) -> dict[Lam, Decision]:
    """Each function comes before its blocks."""
    flow = returns.flow
    environments, exported = find_environments(flow, returns.closures), set(flow.world.exports.values())
    call_before = {after: block.body for block, after in flow.return_of.items()}

    def form_of_function(function: Lam) -> tuple[str, Reason]:
        captures, leader, _ = environments[function]
        if function in returns.closures and not captures:
            return STATIC, Reason("used as a value, but captures nothing")
        if function in returns.closures or function is leader:
            return HEAP, Reason("needs a record")
        if function in exported:
            return LIFTED, EXPORTED
        if captures and leader:
            return LIFTED, Reason("only called; it reads the record of {}", (leader,))
        return LIFTED, Reason("only called; captures are extra arguments" if captures else "only called")

    def form_of_block(block: Lam) -> tuple[str, Reason]:
        if block in call_before:
            return RETURN_POINT, Reason("follows the call", (), call_before[block].span)
        return BLOCK, Reason("only jumped to, within {}", (flow.function_of[block],))

    decisions = {}
    in_cps = returns.in_cps  # a function in CPS has no return, so it may well be a block
    for function, (_, *blocks) in flow.functions.items():
        decisions[function] = Decision(*form_of_function(function), in_cps.get(function), environments[function])
        decisions |= {block: Decision(*form_of_block(block), in_cps.get(block)) for block in blocks}
    return decisions
