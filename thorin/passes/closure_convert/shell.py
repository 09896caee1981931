"""C calls a function that stays in CPS through a *shell*, which runs it until it returns."""

from __future__ import annotations

from collections.abc import Collection

from thorin.analysis.calls import param_types
from thorin.ir.nodes import Def, Lam, argument_of
from thorin.ir.rewrite import Rewriter
from thorin.ir.world import World
from thorin.passes.cps import Thread, continuation


def add_shells(world: World, entries: Collection[Lam]) -> None:
    _Shells(world, entries).run()


class _Shells(Rewriter):
    def __init__(self, world: World, entries: Collection[Lam]) -> None:
        super().__init__(world)
        self.shells: dict[Def, Lam | None] = dict.fromkeys(entries)

    def run(self) -> None:
        self.install({name: self._entry(lam) for name, lam in self.world.exports.items()})

    def visit(self, old: Def) -> Def:
        if function := argument_of(old, "%ffi.address"):
            return self.world.call("%ffi.address", self._entry(function))
        return super().visit(old) if old.marks else old

    def _entry(self, old: Def) -> Def:
        """A function as C sees it."""
        if old not in self.shells:
            return self.rewrite(old)
        shell = self.shells[old] = self.shells[old] or _shell(self.world, self.rewrite(old))
        return shell


def _shell(world: World, function: Def) -> Lam:
    """The return of `function` stores the results and halts, which ends the chain of tail calls."""
    world.here = function.span
    shell, _, (*args, leave) = continuation(world, param_types(world, function.type), function.name)
    thread, result_types = Thread(world, shell), param_types(world, leave.type)
    flag, cells = thread.slot(world.bool_type), [thread.slot(type) for type in result_types]

    halt, _, results = continuation(world, result_types, "halt")
    halting = Thread(world, halt)
    for cell, result in zip(cells, results, strict=True):
        halting.store(cell, result)
    halting.jump(world.annex("%clos.halt"), [flag])

    start = continuation(world, [], "start")[0]
    Thread(world, start).jump(function, [*args, halt])
    thread.perform("%clos.run", [start, flag])
    thread.jump(leave, [thread.load(cell) for cell in cells])
    return shell
