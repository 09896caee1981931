"""Which continuations are *exits*, and which stack frame each block runs in.

    .fun attempt(n: .I32): .I32 =
        .con handler(code: .I32) = return code;
        evaluate ((n, handler), return);

`handler` has no return, and is only passed down. So it is a second way back into the frame of `attempt`, and need be no
more than a block of that function. The same goes for a return that an inner function captures.
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property

from thorin.analysis.calls import choices_of, is_known, param_position
from thorin.analysis.flow import Flow
from thorin.analysis.returns import ReturnsByType
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam, is_op
from thorin.passes.closure_convert.reasons import Reason


class Frames:
    """`exits` are continuations, and types whose values all are exits. `refused` says why others are not."""

    def __init__(
        self, flow: Flow, by_type: ReturnsByType, exits: set[Def], refused: Mapping[Def, Reason] | None = None
    ) -> None:
        self.flow = flow
        self.world = flow.world
        self.by_type = by_type
        self.exits = exits
        self.refused = refused or {}
        self.of: dict[Lam, Lam] = flow.function_of.copy() if exits else flow.function_of
        for handler in sorted(filter(self.is_handler, flow.functions if exits else ()), key=lambda lam: lam.var.gid):
            self.of |= dict.fromkeys(flow.functions[handler], self._frame_around(handler))

    def unit(self, continuation: Def) -> Def:
        """What decides whether a continuation is an exit. All values of one type must look alike."""
        is_named = isinstance(continuation, Lam) or self.returns_from(continuation)
        is_value = continuation in (self.values if isinstance(continuation, Lam) else self.flow.values)
        return continuation if is_named and not is_value else self.by_type.classes.of(continuation.type)

    def is_exit(self, continuation: Def) -> bool:
        return bool(self.exits) and self.unit(continuation) in self.exits

    def why_no_exit(self, continuation: Def) -> Reason | None:
        return self.refused.get(self.unit(continuation)) if self.refused else None

    def is_handler(self, node: Def) -> bool:
        """Whether `node` is an exit that becomes a block. A closed one stays a function, which any frame may call."""
        return node in self.flow.functions and self.is_exit(node) and self.world.free.of(node) is not EMPTY

    def is_abroad(self, target: Def, frame: Lam) -> bool:
        """Whether a jump from `frame` to `target`, which is not its return, goes through an exit."""
        if isinstance(target, Lam):
            return self.is_handler(target) and self.of[target] is not frame
        return not is_known(target) and self.is_exit(target)

    def home(self, exit: Def) -> Lam | None:
        """The block in whose scope a handler or a return is."""
        free = self.world.free.of(exit)
        return None if free is EMPTY else free.var.lam

    def returns_from(self, node: Def) -> Lam | None:
        """The function whose return `node` is."""
        param = param_position(node)
        return param[0] if param and self.by_type.position(param[0].type) == param[1] else None

    def own_return(self, block: Lam) -> Def | None:
        return self.flow.own_return(self.of[block])

    @cached_property
    def values(self) -> dict[Lam, None]:
        return lambdas_as_values(self.flow)

    @cached_property
    def closures(self) -> dict[Def, list[Lam]]:
        """The functions that are values, by their types."""
        found: dict[Def, list[Lam]] = {}
        for lam in self.values:
            if not self.is_exit(lam):
                found.setdefault(self.by_type.classes.of(lam.type), []).append(lam)
        return found

    @cached_property
    def targets(self) -> dict[Lam, Def]:
        """For each block that ends in a call, the function or the type of closure that it calls."""
        flow, found = self.flow, dict[Lam, Def]()
        for block, (_, callee, _) in flow.bodies.items():
            if is_known(callee):
                if callee in flow.functions and not self.is_handler(callee):
                    found[block] = callee
            elif flow.return_of[block] and not choices_of(callee):
                found[block] = self.by_type.classes.of(callee.type)
        return found

    def _frame_around(self, handler: Lam) -> Lam:
        function = self.flow.function_of[self.home(handler) or handler]
        return (
            self._frame_around(function)
            if self.is_handler(function) and self.of[function] is function
            else self.of[function]
        )


def lambdas_as_values(flow: Flow) -> dict[Lam, None]:
    """Taking the C address of a lambda is no use of it as a value."""
    addresses = {node for node in flow.values if is_op(node, "%ffi.address")}
    lams = {node: None for node in flow.values if isinstance(node, Lam) and not node.foreign}
    if addresses:
        used = {op for node in flow.values if node not in addresses and not isinstance(node, Lam) for op in node.ops}
        used.update(arg for block in flow.bodies for arg in flow.data_args(block))
        used.update(op for effect in flow.effects for op in effect.arg.ops)
        lams = {lam: None for lam in lams if lam in used}
    return lams
