"""Which roots a function *owns*, and so must give up exactly once.

It owns what effects and calls yield. A parameter is *borrowed*, which costs no count, unless

- a tail call that leaves for good, or a jump, passes an owned value in it, since nobody else could give that up; or
- the callee allocates, and some caller is done with what it passes. Borrowing must not keep garbage alive meanwhile.
"""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import operands_of, param_position
from thorin.analysis.dominators import Dominators
from thorin.analysis.escape import Parameter
from thorin.analysis.liveness import Liveness
from thorin.analysis.variables import Variables, maker_of, on_stack
from thorin.dialects.base import Counting, holds_reference, meaning_of_effect
from thorin.ir.nodes import App, Def, Lam, is_op
from thorin.ir.varsets import EMPTY
from thorin.ir.walk import reachable

# Where it is decided whether a root is owned: by a convention, or for one parameter of a block. None if it always is.
Decider = Parameter | Def | None


class Use(NamedTuple):
    value: Def
    consumes: bool  # the user takes the value over


class Ownership:
    def __init__(self, calls: CallGraph) -> None:
        self.calls = calls
        self.flow = flow = calls.flow
        self.world = flow.world
        self.variables = Variables(flow)
        self.liveness = Liveness(calls, self.variables)
        self._jumps = {b: body.callee for b, body in flow.bodies.items() if flow.is_block(body.callee)}
        self._joins = set(self._jumps.values())
        self._allocating = calls.reaching(_allocates)
        self._find_cursors()
        self._owned = self._infer_owned()

    def is_owned(self, value: Def) -> bool:
        """Whether `value` is a root that brings references of its own."""
        is_root = holds_reference(value.type) and value not in self.variables.parent and not on_stack(value)
        return is_root and self._decider(value) in self._owned

    def uses_by_effect(self, effect: App) -> list[Use]:
        operands = operands_of(self.world, effect)
        if is_op(effect, "%clos.run"):
            return [Use(operands[0], Parameter(self.calls.types.of(operands[0].type), 0) in self._owned)]
        consumes = meaning_of_effect(effect).counting is Counting.CONSUMES and not is_op(effect, "%clos.pack.stack")
        uses = [Use(value, consumes and i == len(operands)) for i, value in enumerate(operands, 1)]
        return [use for use in uses if holds_reference(use.value.type)]

    def uses_by_call(self, block: Lam) -> list[Use]:
        return [Use(arg, receiver in self._owned) for arg, receiver in self._passed(block)]

    def _passed(self, block: Lam) -> Iterator[tuple[Def, Decider]]:
        """The arguments that hold references, each with the parameter that it goes to. A return takes over all."""
        target, callee = self.calls.target.get(block), self.flow.bodies[block].callee
        for position, arg in enumerate(self.calls.arguments(block)):
            if not holds_reference(arg.type):
                continue
            if target:
                yield arg, Parameter(self._convention(target), position)
            else:
                yield arg, self.flow.data_params(callee)[position] if isinstance(callee, Lam) else None

    def _convention(self, target: Def) -> Def:
        """All closures of one type share theirs."""
        return self.calls.closure_type.get(target) or target if isinstance(target, Lam) else target

    def _decider(self, root: Def) -> Decider:
        if param := param_position(root):
            lam = param[0]
            if lam in self.flow.functions:
                return Parameter(self._convention(lam), self.flow.data_params(lam).index(root))
            return root if lam in self._joins else None
        maker = maker_of(root)
        return root if maker and meaning_of_effect(maker).counting is Counting.UNKNOWN else None

    def _find_cursors(self) -> None:
        """A parameter of a join or a loop that only walks through a variable is a child of that, and needs no counts.

        The variable must stay alive meanwhile: it does so anyway, or nothing is allocated on the way.
        """
        flows: dict[Def, list[Def]] = {}
        sources: dict[Def, list[Def]] = {}
        for block in self._jumps:
            for arg, param in self._passed(block):
                assert isinstance(param, Def)
                source = self.variables.lineage(arg)[-1] if self.variables.is_variable(arg) else self.world.unit
                flows.setdefault(source, []).append(param)
                sources.setdefault(param, []).append(source)
        # What flows into a child must be one too, since nobody would give it up.
        merging = reachable([param for param in sources if sources[param][1:]], lambda node: sources.get(node, ()))
        tree = Dominators([source for source in flows if source not in sources], lambda node: flows.get(node, ()))
        for param in tree.order:
            origin, place = tree.parent[param], param_position(param)
            if origin and place and param in merging and self.variables.is_variable(origin):
                root = self.variables.lineage(origin)[-1]
                if not any(map(self._allocates, self.liveness.needed_for(root, place[0]))):
                    self.liveness.make_live(root, place[0])
                    self.variables.link(param, root)

    def _allocates(self, block: Lam) -> bool:
        return self.calls.target.get(block) in self._allocating or any(map(_allocates, self.flow.bodies[block].effects))

    def _infer_owned(self) -> dict[Decider, None]:
        calls, variables = self.calls, self.variables
        passes_on: dict[Decider, list[Decider]] = {}
        for block in self.flow.bodies:
            passed = [(arg, to) for arg, to in self._passed(block) if to not in variables.parent]
            must = block in self._jumps or calls.leaves_for_good(block)
            live = self.liveness.on_exit(block) if passed and not must else EMPTY
            for arg, receiver in passed:
                if must or (
                    isinstance(receiver, Parameter) and receiver.target in self._allocating and not on_stack(arg)
                ):
                    for line in map(variables.lineage, variables.behind(arg)):
                        if not any(variable in live for variable in line):
                            passes_on.setdefault(self._decider(line[-1]), []).append(receiver)
        return reachable([None], lambda decider: passes_on.get(decider, ()))


def _allocates(effect: App) -> bool:
    return meaning_of_effect(effect).uses_heap or is_op(effect, "%mem.malloc")
