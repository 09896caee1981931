"""The third step: where each tangent adds up, and which block passes it on.

A *step* is a pure node with a tangent of its own. It is reversed in the block that uses it; or in its home, if several
blocks do or if that takes it out of a loop. A tangent that other blocks add to is *shared*. It lives in a slot of the
pullback, unless several instances of it may be pending at once, as in a recursion; then it is a cell on the tape.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from typing import TypeGuard

from thorin.analysis.calls import operands_of, params_of
from thorin.dialects.base import meaning_of
from thorin.ir.nodes import App, Def, Extract, Lam, Lit, Pack, Pi, Tuple, is_op
from thorin.ir.varsets import variables_in
from thorin.ir.walk import components, post_order, reachable
from thorin.passes.autodiff.activity import Activity
from thorin.passes.autodiff.values import is_root


def is_transparent(node: Def) -> bool:
    """Whether `node` only arranges other values, so that its tangent goes straight to them."""
    return isinstance(node, Tuple | Pack) or (
        isinstance(node, Extract) and isinstance(node.index, Lit) and not is_root(node)
    )


def is_polynomial_step(node: Def) -> TypeGuard[App]:
    meaning = meaning_of(node)
    return isinstance(node, App) and meaning is not None and meaning.is_polynomial(node)


class Plan:
    def __init__(self, activity: Activity) -> None:
        self.activity = activity
        self.region = region = activity.region
        self.world = region.world
        self.callers: dict[Def, list[Lam]] = defaultdict(list)  # for each gate
        self.callees: dict[Def, list[Lam]] = defaultdict(list)
        for block in region.bodies:
            self.callers[region.left_by[block]].append(block)
            self.callees[region.entered_by[block]].append(block)
        self.repeats = self._on_cycles()
        self.steps: dict[Lam, list[Def]] = defaultdict(list)  # users before their operands
        self.shared: dict[Lam, list[Def]] = defaultdict(list)  # by home
        self._place()
        self.certain = self._certain()
        self.has_cells = self.repeats & self._captured()

    def positions(self, gate: Def) -> dict[int, Def]:
        """The parameters of a gate that tangents go back through, with their types."""
        if gate in self.region.externals:
            values = self.region.externals[gate].args
        else:
            values = params_of(self.world, self.callees[gate][0]) if self.callees[gate] else []
        return {i: value.type for i, value in enumerate(values) if self.activity.passes(gate, i, value.type)}

    def _on_cycles(self) -> set[Lam]:
        """The blocks that may run more than once."""

        def successors(block: Lam | tuple[Def]) -> list[Lam | tuple[Def]]:
            return [*self.callees[block[0]]] if isinstance(block, tuple) else [(self.region.left_by[block],)]

        roots: list[Lam | tuple[Def]] = [self.region.start]  # a gate is wrapped, since a lambda may be its own
        groups = components(roots, successors)
        return {block for group in groups if group[1:] for block in group if isinstance(block, Lam)}

    def _captured(self) -> set[Lam]:
        """The blocks whose values may outlive their next run, in a closure or a return point."""
        closures = [block for block in self.region.bodies if isinstance(self.region.entered_by[block], Pi)]
        return {var.lam for var in variables_in(map(self.world.free.of, closures)) if var.lam}

    def _place(self) -> None:
        users: dict[Def, dict[Lam, None]] = defaultdict(dict)
        for block in self.region.bodies:
            for value in self.holders(list(self._uses(block))):
                users[value][block] = None

        def operands(node: Def) -> list[Def]:
            return self.holders(self.activity.operands(node))

        for value in reversed(post_order(list(users), operands)):
            home, (first, *others) = self.region.home(value), users[value]
            assert home
            stays = is_root(value) or others or (first in self.repeats and home not in self.repeats)
            place = home if stays else first
            if others or first is not place:
                self.shared[home].append(value)
            if not is_root(value):
                self.steps[place].append(value)
            for operand in operands(value):
                users[operand][place] = None

    def _certain(self) -> set[Def]:
        """The steps that cannot meet an infinite slope on a path that was not taken.

        They are polynomials in roots, and their block passes them on or stores them by way of other such steps.
        """
        polynomials: set[Def] = set()
        steps = [step for steps in self.steps.values() for step in steps]

        def inner(node: Def) -> list[Def]:
            return self.world.parts(node.arg) if is_polynomial_step(node) else []

        for node in post_order(steps, inner):
            if not node.marks or is_root(node) or (is_polynomial_step(node) and polynomials.issuperset(inner(node))):
                polynomials.add(node)
        doubtful = [value for values in self.shared.values() for value in values]
        doubtful += [step for step in steps if not is_polynomial_step(step)]
        return polynomials - reachable(doubtful, self.activity.operands).keys()

    def _uses(self, block: Lam) -> Iterator[Def]:
        body = self.region.bodies[block]
        yield from body.args
        for effect in body.effects:
            if is_op(effect, "%mem.store"):
                yield from operands_of(self.world, effect)
            yield from [operand for operand, _ in self.activity.shares(effect)]

    def holders(self, nodes: list[Def]) -> list[Def]:
        """The active roots and steps that `nodes` are arranged from."""
        found = []
        for node in nodes:
            if node in self.activity:
                found += self.holders(self.activity.operands(node)) if is_transparent(node) else [node]
        return found
