"""The form of each lambda. `Conversion` obeys these decisions, and `explain` prints them."""

from __future__ import annotations

from typing import NamedTuple

from thorin.dialects import clos
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.source import Note
from thorin.ir.world import World
from thorin.passes.closure_convert.captures import NOTHING, Environment, find_environments
from thorin.passes.closure_convert.returns import Returns

BLOCK, RETURN_POINT, LIFTED = "block", "return point", "lifted"
STATIC, STACK, HEAP = "static closure", "stack closure", "heap closure"


class Decision(NamedTuple):
    form: str
    reason: Note
    in_cps: Note | None  # the convention: why the function stays in CPS, or None for direct style
    environment: Environment = NOTHING
    record_bytes: int = 0  # header included

    def stored(self, world: World, packs: list[App], on_heap: dict[Def, Note]) -> Decision:
        """The decision once it is known where the records that `packs` make can be."""
        size = clos.record_size(world, packs[0])
        if reason := next((on_heap[pack] for pack in packs if pack in on_heap), None):
            return self._replace(form=HEAP, reason=reason, record_bytes=size)
        return self._replace(form=STACK, reason=Note("does not outlive the frame that makes it"), record_bytes=size)


def decide(returns: Returns) -> dict[Lam, Decision]:
    """Each function comes before its blocks."""
    flow = returns.flow
    environments, exported = find_environments(flow, returns.closures), set(flow.world.exports.values())
    call_before = {after: block.body for block, after in flow.return_of.items()}

    def form_of_function(function: Lam) -> tuple[str, Note]:
        captures, leader, _ = environments[function]
        if function in returns.closures and not captures:
            return STATIC, Note("used as a value, but captures nothing")
        if function in returns.closures or function is leader:
            return HEAP, Note("needs a record")
        if function in exported:
            return LIFTED, Note("exported")
        if captures and leader:
            return LIFTED, Note(f"only called; it reads the record of `{leader.name or 'λ'}`")
        return LIFTED, Note("only called; captures are extra arguments" if captures else "only called")

    def form_of_block(block: Lam) -> tuple[str, Note]:
        if block in call_before:
            return RETURN_POINT, Note("follows the call", call_before[block].span)
        return BLOCK, Note(f"only jumped to, within `{flow.function_of[block].name or 'λ'}`")

    decisions = {}
    for function, (_, *blocks) in flow.functions.items():
        in_cps = returns.in_cps.get(function)
        decisions[function] = Decision(*form_of_function(function), in_cps, environments[function])
        decisions |= {block: Decision(*form_of_block(block), in_cps) for block in blocks}
    return decisions
