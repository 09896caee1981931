"""What a pass may ask about a program. It is the public face of `thorin/analysis`."""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

from thorin.analysis.call_graph import callee_operand
from thorin.analysis.calls import choices_of, params_of
from thorin.analysis.converted import is_converted
from thorin.analysis.flow import Flow
from thorin.analysis.returns import ReturnsByType, raw_continuation
from thorin.analysis.schedule import open_operands, schedule, uses_of
from thorin.analysis.type_classes import TypeClasses
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Extract, Lam, Lit, Var, is_op
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import nodes, reachable
from thorin.ir.world import World
from thorin.passes.pipeline import MEM_FIRST


class Call(NamedTuple):
    """How a block ends. The `args` leave out the token."""

    callee: Def
    args: list[Def]


class Analysis:
    """Of the program as it is now. Each answer is computed when it is first asked for, and is then kept."""

    def __init__(self, world: World) -> None:
        self._world = world
        self._exports = dict(world.exports)
        self._schedules: dict[Lam, dict[Def, Lam]] = {}

    # In any form

    def uses(self, node: Def) -> list[Def]:
        """The nodes that have `node` as an operand, or the whole tuple that it is an element of."""
        found = list(self._users.get(node, ()))
        if isinstance(node, Extract) and isinstance(node.index, Lit):  # `(t#0_2, t#1_2)` is spelled `t`
            found += [user for user in self.uses(node.tuple) if not _picks_from(user, node.tuple)]
        return found

    def free_variables(self, node: Def) -> list[Var]:
        """The outermost comes first."""
        return sorted(self._world.free.of(node).to_list(), key=lambda var: var.gid)

    def captures(self, lam: Lam) -> list[Def]:
        """The largest nodes that a lambda uses and that depend only on variables from outside."""
        free = self._world.free

        def is_inside(node: Def) -> bool:
            return free.of(node).age >= lam.var.gid

        used = reachable([lam.body], lambda node: node.ops if is_inside(node) else ())
        return [node for node in used if node is not lam and not is_inside(node) and free.of(node) is not EMPTY]

    # Functions

    @property
    def functions(self) -> list[Lam]:
        return list(self._flow.functions)

    def params(self, lam: Lam) -> list[Def]:
        """Those after the token."""
        return params_of(self._world, self._block(lam))

    def return_param(self, function: Lam) -> Def | None:
        return self._flow.own_return(self._block(function))

    def is_value(self, function: Lam) -> bool:
        """Whether it is exported, stored or passed on, so that `callers` may not know all its calls."""
        return function in self._flow.values or function in self._exports.values()

    def callers(self, function: Lam) -> list[Lam]:
        """The blocks that call it by name."""
        return list(self._callers.get(function, ()))

    def callees(self, function: Lam) -> list[Lam]:
        """The functions that it may call, those of C too. A closure may be any function of its type that is a value."""
        found = (callee for block in self.blocks(function) for callee in self._targets(block))
        return list(dict.fromkeys(found))

    # Blocks

    def blocks(self, function: Lam) -> list[Lam]:
        """The function itself comes first, and each block after those that dominate it."""
        return list(self._flow.functions[self.function_of(function)])

    def function_of(self, block: Lam) -> Lam:
        return self._flow.function_of[self._block(block)]

    def effects(self, block: Lam) -> list[App]:
        return list(self._flow.bodies[self._block(block)].effects)

    def call(self, block: Lam) -> Call:
        _, callee, args = self._flow.bodies[self._block(block)]
        return Call(callee, list(args))

    def successors(self, block: Lam) -> list[Lam]:
        """The blocks of the same function that may run next: its target, its arms, or its return point."""
        return self._flow.successors(self._block(block))

    def predecessors(self, block: Lam) -> list[Lam]:
        return list(self._flow.predecessors(self._block(block)))

    def dominator(self, block: Lam) -> Lam | None:
        """The immediate one. A function has none."""
        return self._flow.dominators.parent[self._block(block)]

    def dominates(self, above: Lam, below: Lam) -> bool:
        return self._flow.dominators.dominates(self._block(above), self._block(below))

    def loops(self, function: Lam) -> dict[Lam, list[Lam]]:
        """The header of each natural loop, outer ones first, with its blocks and those of the loops inside."""
        flow, found = self._flow, dict[Lam, list[Lam]]()
        for header in [block for block in self.blocks(function) if flow.loops.get(block) is block]:
            latches = [block for block in flow.predecessors(header) if self.dominates(header, block)]
            inside = {header: None}
            for block in latches:
                if block not in inside:
                    inside[block] = None
                    latches += flow.predecessors(block)
            found[header] = sorted(inside, key=flow.dominators.depth.__getitem__)
        return found

    def block_of(self, node: Def, function: Lam) -> Lam | None:
        """Where a function computes a pure node: as late as can be, but outside of loops. None if it need not."""
        if function not in self._schedules:
            flow = self._flow
            uses = {block: uses_of(flow, block) for block in self.blocks(function)}
            self._schedules[function] = schedule(flow, uses, self._computed_from)
        return self._schedules[function].get(node)

    def _computed_from(self, node: Def) -> list[Def]:
        return self.captures(node) if isinstance(node, Lam) else open_operands(node)

    def _block(self, lam: Lam) -> Lam:
        if lam not in self._flow.bodies:
            raise ThorinError(f"`{self._world.show(lam)}` is no block of the program that was analyzed", lam.span)
        return lam

    def _targets(self, block: Lam) -> list[Lam]:
        flow, found = self._flow, list[Lam]()
        callee = flow.bodies[block].callee
        for choice in choices_of(callee) or [callee]:
            if isinstance(choice, Lam):
                found += [] if flow.is_block(choice) else [choice]
            elif choice is not flow.own_return(block):
                closure = callee_operand(choice, "%clos.call") or choice
                found += self._values.get(self._classes.of(closure.type), ())
        return found

    @cached_property
    def _flow(self) -> Flow:
        world = self._world
        if world.exports != self._exports:
            raise ThorinError("the program has changed since this analysis was made")
        for form in MEM_FIRST.chain:
            if found := form.violation(world):
                hint = Note("give the pass `needs=(thorin.MEM_FIRST,)`, or run `mem-normalize`")
                raise ThorinError(f"blocks exist only in mem-first form, but {found.message}", found.span, hint)
        returns = ReturnsByType(world)
        return Flow(world, raw_continuation if is_converted(world) else lambda callee: returns.position(callee.type))

    @cached_property
    def _users(self) -> dict[Def, list[Def]]:
        users: dict[Def, list[Def]] = {}
        for node in nodes(self._exports.values()):
            for operand in dict.fromkeys(node.ops):
                users.setdefault(operand, []).append(node)
        return users

    @cached_property
    def _callers(self) -> dict[Def, list[Lam]]:
        callers: dict[Def, list[Lam]] = {}
        for block, body in self._flow.bodies.items():
            for callee in dict.fromkeys(choices_of(body.callee) or [body.callee]):
                callers.setdefault(callee, []).append(block)
        return callers

    @cached_property
    def _classes(self) -> TypeClasses:
        return TypeClasses(self._world)

    @cached_property
    def _values(self) -> dict[Def, list[Lam]]:
        """The functions that are values, by the type that they are called through."""
        found: dict[Def, list[Lam]] = {}
        for lam in [node for node in self._flow.values if isinstance(node, Lam)]:
            own = [param for param in params_of(self._world, lam)[:1] if is_op(param.type, "%clos.Closure")]
            found.setdefault(self._classes.of(own[0].type if own else lam.type), []).append(lam)
        return found


def _picks_from(user: Def, whole: Def) -> bool:
    return isinstance(user, Extract) and user.tuple is whole and isinstance(user.index, Lit)
