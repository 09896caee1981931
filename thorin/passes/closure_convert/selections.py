"""`(f, g, h, k)#i` would make four closures and drop three. A branch makes only the one, and so it does for boxes."""

from __future__ import annotations

from thorin.analysis.calls import Body, branch_of, choices_of, operands_of, pure_operands
from thorin.analysis.census import Census
from thorin.dialects.base.layout import is_large
from thorin.ir.nodes import App, Def, Insert, Lam, Tuple, is_op
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter, Thread, continuation


def branch_first(world: World) -> None:
    selections = _Selections(world.analysis(Census))
    if any(map(selections.is_costly, selections.census.graph)):
        selections.run()


class _Selections(BlockRewriter):
    def __init__(self, census: Census) -> None:
        super().__init__(census.world)
        self.census = census

    def is_costly(self, node: Def) -> bool:
        """Whether `node` is a selection, with one use, that would make a record in vain."""
        choices, uses = choices_of(node), self.census.uses
        return bool(choices) and uses[node] == uses[node.ops[0]] == 1 and any(map(self._allocates, choices))

    def _allocates(self, value: Def) -> bool:
        census = self.census
        if census.uses[value] > 1:
            return False
        if isinstance(value, Lam):
            return bool(census.parent(value)) and census.returns.position(value.type) is not None
        is_large_update = isinstance(value, Insert) and is_large(value.type)  # it would copy what another choice keeps
        return (
            is_large_update
            or is_op(value, "%data.box")
            or self.is_costly(value)
            or any(map(self._allocates, self._parts(value)))
        )

    def _parts(self, value: Def) -> list[Def]:
        is_built = isinstance(value, Tuple) or is_op(value, "%data.inject") or is_op(value, "%data.box")
        return list(pure_operands(value)) if is_built else []

    def effect(self, old: App) -> Def | None:
        self._split(self.thread, operands_of(self.world, old))
        return super().effect(old)

    def finish(self, old: Lam, body: Body) -> None:
        self._split(self.thread, body.args)
        super().finish(old, body)

    def _split(self, thread: Thread, values: list[Def]) -> None:
        """Go on in a join that takes the value, for each costly selection that only this place uses."""
        for value in values:
            if (branch := branch_of(value)) and self.is_costly(value):
                self.world.here = value.span
                arms = {choice: continuation(self.world, [], "arm")[0] for choice in branch.arms}
                join, mem, (self.done[value],) = continuation(self.world, [self.rewrite(value.type)], "selected")
                thread.branch([arms[choice] for choice in branch.arms], self.rewrite(branch.selector))
                for choice, lam in arms.items():
                    arm = Thread(self.world, lam)
                    self._split(arm, [choice])
                    arm.jump(join, [self.rewrite(choice)])
                thread.lam, thread.mem = join, mem
            elif self.census.uses[value] == 1:
                self._split(thread, self._parts(value))
