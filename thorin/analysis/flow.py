"""Control flow: which lambdas are functions, and which are their basic blocks.

Needs mem-first form in which the arms of a branch and the return points are lambdas that have no other use.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property

from thorin.analysis.calls import Body, body_of, choices_of, operands_of, params_of
from thorin.analysis.dominators import Dominators
from thorin.analysis.returns import raw_continuation
from thorin.dialects.base import is_effect
from thorin.ir.nodes import App, Def, Lam, is_type
from thorin.ir.walk import components
from thorin.ir.world import World

# Which argument after `mem` is the return continuation of a callee, if any.
ReturnPosition = Callable[[Def], int | None]


class Flow:
    """A function is exported, used as a value, has a return continuation, or is jumped to from two functions."""

    def __init__(self, world: World, return_position: ReturnPosition = raw_continuation) -> None:
        self.world = world
        self.return_position = return_position
        self.bodies: dict[Lam, Body] = {}
        self.values: dict[Def, None] = {}  # the pure nodes that are used as data, lambdas among them
        self.return_of: dict[Lam, Def | None] = {}  # for each continuation, the return that its call passes
        self._discover()
        self.entries = dict.fromkeys(world.exports.values())
        self.entries |= {lam: None for lam in self.bodies if lam in self.values or return_position(lam) is not None}
        self._jumps = {lam: self._targets(lam) for lam in self.bodies}
        self.dominators = Dominators(self.entries, self._jumps.__getitem__)
        self.function_of = self.dominators.tops()
        self.functions: dict[Lam, list[Lam]] = {lam: [] for lam in self.bodies if self.function_of[lam] is lam}
        for lam in self.dominators.order:  # so each function's blocks come after their dominators
            self.functions[self.function_of[lam]].append(lam)

    def successors(self, block: Lam) -> list[Lam]:
        """The blocks of the same function that may run next."""
        return [target for target in self._jumps[block] if target not in self.functions]

    def predecessors(self, block: Lam) -> list[Lam]:
        return [] if block in self.functions else self.dominators.predecessors[block]

    def is_block(self, node: Def | None) -> bool:
        return isinstance(node, Lam) and node in self.bodies and node not in self.functions

    def own_return(self, block: Lam) -> Def | None:
        """The return continuation of the function that `block` belongs to."""
        function = self.function_of[block]
        position = self.return_position(function)
        return None if position is None else self.world.part(function.var, position + 1)

    def data_params(self, lam: Lam) -> list[Def]:
        """The parameters other than `mem` and the return."""
        position = self.return_position(lam)
        return [param for i, param in enumerate(params_of(self.world, lam)) if i != position]

    def data_args(self, lam: Lam) -> list[Def]:
        """The arguments of the call that ends `lam`, other than `mem` and the return."""
        body = self.bodies[lam]
        position = None if self.return_of[lam] is None else self.return_position(body.callee)
        return [arg for i, arg in enumerate(body.args) if i != position]

    @cached_property
    def effects(self) -> list[App]:
        return [effect for body in self.bodies.values() for effect in body.effects]

    @cached_property
    def loops(self) -> dict[Lam, Lam]:
        """For each block in a natural loop, the header of the innermost one."""
        return self.dominators.loops()

    @cached_property
    def cyclic(self) -> set[Lam]:
        """The blocks that can run again in one activation, irreducible loops included."""
        found = components(self.functions, self.successors)
        return {block for group in found for block in group if group[1:] or block in self.successors(block)}

    def _discover(self) -> None:
        world, values = self.world, self.values
        lams = list(world.exports.values())
        for lam in lams:
            if lam in self.bodies or lam.foreign:
                continue
            body = self.bodies[lam] = body_of(world, lam)
            arms = choices_of(body.callee)
            position = None if arms else self.return_position(body.callee)
            after = self.return_of[lam] = None if position is None else body.args[position]
            lams += [target for target in (body.callee, after, *arms) if isinstance(target, Lam)]
            data = [arg for i, arg in enumerate(body.args) if i != position]
            for effect in body.effects:
                data += effect.ops[0], *operands_of(world, effect)
            # What is called is no data, but what it is made of may be.
            data += body.callee.ops[1:] if arms else [op for x in (body.callee, after) if x for op in _parts(x)]
            for node in data:
                if node.marks and node not in values:
                    values[node] = None
                    if isinstance(node, Lam):
                        lams.append(node)
                    else:
                        data += _parts(node)

    def _targets(self, lam: Lam) -> list[Lam]:
        callee = self.bodies[lam].callee
        targets = dict.fromkeys(choices_of(callee) or (callee, self.return_of[lam]))
        return [
            target
            for target in targets
            if isinstance(target, Lam) and target in self.bodies and target not in self.entries
        ]


def _parts(node: Def) -> tuple[Def, ...]:
    return () if isinstance(node, Lam) or is_effect(node) or is_type(node) else node.ops
