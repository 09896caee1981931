"""The calls of a closure-converted program. A call of a closure may reach the code of every closure of its type."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from thorin.analysis.calls import choices_of
from thorin.analysis.flow import Flow
from thorin.analysis.type_classes import TypeClasses
from thorin.dialects.base import meaning_of_effect
from thorin.dialects.clos import is_closure
from thorin.ir.nodes import App, Def, Lam, uncurry
from thorin.ir.walk import components, reachable


def callee_operand(callee: Def, operation: str) -> Def | None:
    """The `f` of a callee such as `%clos.call f`."""
    return callee.arg if isinstance(callee, App) and uncurry(callee)[0].name == operation else None


class CallGraph:
    """Its nodes, the *targets*, are functions and closure types."""

    def __init__(self, flow: Flow) -> None:
        self.flow = flow
        self.types = TypeClasses(flow.world)
        # For the code of each closure, the closure's type.
        self.closure_type = {lam: self._self_type(lam) for lam in flow.functions if lam in flow.values}
        self.target: dict[Lam, Def] = {}  # for each block that ends in a call, other than one of C
        self.tail_calls: dict[Lam, None] = {}
        for block, body in flow.bodies.items():
            closure = callee_operand(body.callee, "%clos.call")
            if closure or (isinstance(body.callee, Lam) and body.callee in flow.functions):
                self.target[block] = self.types.of(closure.type) if closure else body.callee
                if not flow.is_block(flow.return_of[block]):
                    self.tail_calls[block] = None

        edges: dict[Def, list[Def]] = {}
        for block in self.tail_calls:
            edges.setdefault(flow.function_of[block], []).append(self.target[block])
        for code, type in self.closure_type.items():
            if type:
                edges.setdefault(type, []).append(code)
        cycles = components(edges, lambda target: edges.get(target, ()))
        cycle_of = {target: number for number, cycle in enumerate(cycles) for target in cycle}
        # The tail calls that can repeat without end, and so must not grow the stack.
        self.cyclic = {b: None for b in self.tail_calls if cycle_of[flow.function_of[b]] == cycle_of[self.target[b]]}

    @cached_property
    def heap_users(self) -> dict[Def, None]:
        return self.reaching(lambda effect: meaning_of_effect(effect).uses_heap)

    def reaching(self, is_wanted: Callable[[App], bool]) -> dict[Def, None]:
        """The targets that may perform a wanted effect, themselves or through calls."""
        flow, callers = self.flow, dict[Def, list[Def]]()
        performers = [
            flow.function_of[block] for block, body in flow.bodies.items() if any(map(is_wanted, body.effects))
        ]
        for block, target in self.target.items() if performers else ():
            callers.setdefault(target, []).append(flow.function_of[block])
        for code, type in self.closure_type.items():
            callers.setdefault(code, []).append(type or code)
        return reachable(performers, lambda target: callers.get(target, ()))

    def leaves_for_good(self, block: Lam) -> bool:
        """Whether `block` ends in a call that nothing in its frame can be sure to outlast."""
        return block in self.cyclic or (block in self.tail_calls and self.flow.return_of[block] is None)

    def arguments(self, block: Lam) -> list[Def]:
        """The data that a block passes. A closure is passed to its own code, first."""
        body = self.flow.bodies[block]
        closure = None if choices_of(body.callee) else callee_operand(body.callee, "%clos.call")
        return [closure, *self.flow.data_args(block)] if closure else self.flow.data_args(block)

    def _self_type(self, lam: Lam) -> Def | None:
        """None for a function that is given to C."""
        params = self.flow.data_params(lam)
        return self.types.of(params[0].type) if params and is_closure(params[0].type) else None
