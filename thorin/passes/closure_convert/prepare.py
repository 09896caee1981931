"""Gives control flow a plain shape.

- A lambda that only forwards its parameter goes, so a call that leaves no work to do is a tail call.
- A choice among callees, or among return continuations, becomes a branch. So does one among new records.
- Each arm and each return point is a lambda with no other use.
- A C function that is used as a value gets a wrapper.
"""

from __future__ import annotations

from collections.abc import Sequence

from thorin.analysis.calls import choices_of, forwarded, param_position, param_types
from thorin.analysis.census import Census
from thorin.ir.nodes import Def, Lam, argument_of
from thorin.ir.rewrite import Rewriter
from thorin.ir.world import World
from thorin.passes.closure_convert.selections import branch_first
from thorin.passes.cps import call, continuation


def prepare(world: World) -> None:
    preparation = _Preparation(world)
    if not preparation.is_plain():
        preparation.run()
    branch_first(world)


class _Preparation(Rewriter):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.census = world.analysis(Census)
        self.by_type, self.uses = self.census.returns, self.census.uses

    def is_plain(self) -> bool:
        census = self.census
        for _, callee, args in census.bodies.values():
            position = self.by_type.position(callee.type)
            if choices := choices_of(callee):
                if args or not (
                    self._is_unshared(callee) and all(self.uses[arm] == 1 and arm in census.bodies for arm in choices)
                ):
                    return False
            elif position is not None and not self._is_plain_return(args[position]):
                return False
        foreign = [node for node in census.graph if isinstance(node, Lam) and node.foreign]
        return all(self.uses[lam] == len(census.callers.get(lam, ())) for lam in foreign)

    def _is_plain_return(self, after: Def) -> bool:
        is_point = after in self.census.bodies and self.uses[after] == 1
        return isinstance(forwarded(self.world, after), Lam) if is_point else bool(param_position(after))

    def _is_unshared(self, choice: Def) -> bool:
        return self.uses[choice] == 1 and self.uses[choice.ops[0]] == 1

    def visit(self, old: Def) -> Def:
        if not old.marks:
            return old
        if function := argument_of(old, "%ffi.address"):
            return self.world.call("%ffi.address", self._callee(function))
        return super().visit(old)

    def visit_lam(self, old: Lam) -> Def:
        target = forwarded(self.world, old)
        if target is not old:
            return self.rewrite(target)
        return self._wrapper(self._callee(old), old.name) if old.foreign else super().visit_lam(old)

    def fill(self, old: Lam, new: Lam) -> None:
        world = self.world
        callee, arg = old.body.ops
        if not choices_of(callee) and not self._needs_care(callee, arg):
            world.define(new, self.app(self._callee(callee), self.rewrite(arg), at=old.body))
            return
        mem, *args = world.parts(arg)
        world.define(new, self._call(callee, self.rewrite(mem), args, True, old.body))

    def _needs_care(self, callee: Def, arg: Def) -> bool:
        return self.by_type.position(callee.type) is not None or forwarded(self.world, callee) is not callee

    def _call(self, callee: Def, mem: Def, args: list[Def], only: bool, site: Def) -> Def:
        """`callee` and `args` are old nodes. `only` says that no other call is made of them."""
        world, callee = self.world, forwarded(self.world, callee)
        if choices := choices_of(callee):
            private = only and not args and self._is_unshared(callee)
            return self._branch(callee, mem, [(choice, args) for choice in choices], private, site)
        position = self.by_type.position(callee.type)
        after = None if position is None else forwarded(world, args[position])
        if position is not None and after and (choices := choices_of(after)):
            calls = [(callee, [*args[:position], choice, *args[position + 1 :]]) for choice in choices]
            return self._branch(after, mem, calls, False, site)
        new_args = [self.rewrite(arg) for arg in args]
        if position is not None and isinstance(after, Lam) and not (only and self._is_private(args[position])):
            new_args[position] = self._wrapper(new_args[position], None)
        target = self._callee(callee)
        world.here = site.span
        return call(world, target, mem, new_args)

    def _branch(self, choice: Def, mem: Def, calls: Sequence[tuple[Def, list[Def]]], private: bool, site: Def) -> Def:
        world, index = self.world, self.rewrite(choice.ops[1])
        arms: dict[tuple[Def, ...], Def] = {}
        for callee, args in calls:
            if private and self._is_private(callee):
                arms[(callee,)] = self.rewrite(callee)
            elif (callee, *args) not in arms:
                world.here = site.span
                arm, own, _ = continuation(world, [], "arm")
                arms[(callee, *args)] = world.define(arm, self._call(callee, own, args, False, site))
        world.here = site.span
        return world.app(world.extract(world.tuple([arms[(callee, *args)] for callee, args in calls]), index), mem)

    def _is_private(self, node: Def) -> bool:
        return (
            isinstance(node, Lam) and not node.foreign and self.uses[node] == 1 and forwarded(self.world, node) is node
        )

    def _callee(self, old: Def) -> Def:
        """A C function needs no wrapper where it is called, or where its address is taken."""
        return old if isinstance(old, Lam) and old.foreign else self.rewrite(old)

    def _wrapper(self, target: Def, name: str | None) -> Lam:
        world = self.world
        wrapper, mem, params = continuation(world, param_types(world, target.type), name)
        return world.define(wrapper, call(world, target, mem, params))
