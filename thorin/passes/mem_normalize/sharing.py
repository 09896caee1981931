"""A pure call that is shared becomes a function without parameters, which keeps its result in a cell.

`force` looks into the cell, and fills it if it is empty. `peek` does not fill it, so it can end in a tail call.
"""

from __future__ import annotations

from typing import NamedTuple

from thorin.analysis.calls import param_types
from thorin.analysis.sites import Sites
from thorin.ir.nodes import App, Def, Lam, Tuple, is_cn
from thorin.ir.rewrite import Rewriter
from thorin.ir.world import World
from thorin.passes.cps import Thread, continuation


class Thunk(NamedTuple):
    """Lambdas in direct style. The other two only call `compute`, until `look_up` gives them their bodies."""

    compute: Lam
    force: Lam
    peek: Lam


class Cell(NamedTuple):
    array: Def
    position: Def


def share(sites: Sites, shared: dict[Def, Lam]) -> dict[Lam, list[Thunk]]:
    """Rewrite the program. Returns the thunks whose cells each lambda must make."""
    sharing, kept = _Sharing(sites, shared), dict[Lam, list[Thunk]]()
    sharing.run()
    for node, thunk in sharing.thunks.items():
        kept.setdefault(sharing.lams[shared[node]], []).append(thunk)
    return kept


class _Sharing(Rewriter):
    def __init__(self, sites: Sites, shared: dict[Def, Lam]) -> None:
        super().__init__(sites.world)
        self.sites = sites
        self.shared = shared
        self.thunks: dict[Def, Thunk] = {}
        self.lams: dict[Lam, Lam] = {}

    def visit(self, old: Def) -> Def:
        if old in self.shared:
            return self.app(self._thunk(old).force, self.world.unit, at=old)
        return super().visit(old) if old.marks else old

    def fill(self, old: Lam, new: Lam) -> None:
        self.lams[old], world = new, self.world
        last = _result_of(old)
        if last not in self.shared or not self._is_last(old, self.shared[last]):
            return super().fill(old, new)
        body = peeked = self.app(self._thunk(last).peek, world.unit, at=last)
        if is_cn(old.type):
            parts = [peeked if part is last else self.rewrite(part) for part in _arguments(old)]
            body = self.app(self.rewrite(old.call.callee), world.tuple(parts), at=old.body)
        world.define(new, body)
        return None

    def _thunk(self, old: Def) -> Thunk:
        if old not in self.thunks:
            world, value = self.world, super().visit(old)
            type = world.pi(world.unit_type, value.type)
            compute = world.define(world.lam(type, old.name), value)
            force, peek = [world.define(world.lam(type, old.name), world.app(compute, world.unit)) for _ in range(2)]
            self.thunks[old] = Thunk(compute, force, peek)
        return self.thunks[old]

    def _is_last(self, lam: Lam, keeper: Lam) -> bool:
        """Whether nothing happens after `lam` in the activation of `keeper`."""
        if lam is keeper or is_cn(lam.type):
            return self.sites.once_within(lam, keeper) is lam
        calls, sites = self.sites.calls_of(lam), self.sites.of(lam)
        return len(calls) == len(sites) == 1 and all(
            _result_of(s) is calls[0] and self._is_last(s, keeper) for s in sites
        )


def _result_of(lam: Lam) -> Def:
    """What a lambda returns, or passes to a continuation that is a parameter."""
    if not is_cn(lam.type):
        return lam.body
    is_return = isinstance(lam.body, App) and not isinstance(lam.call.callee, Lam) and _arguments(lam)
    return _arguments(lam)[-1] if is_return else lam.body


def _arguments(lam: Lam) -> tuple[Def, ...]:
    return lam.call.arg.ops if isinstance(lam.call.arg, Tuple) else (lam.call.arg,)


def new_cells(thread: Thread, results: dict[Thunk, list[Def]]) -> dict[Thunk, Cell]:
    """Those of one type are in one array, so that each way out has only that to give up."""
    world, cells, by_type = thread.world, dict[Thunk, Cell](), dict[tuple[Def, ...], list[Thunk]]()
    for thunk, types in results.items():
        by_type.setdefault(tuple(types), []).append(thunk)
    for type, thunks in by_type.items():
        empty = _inject(world, list(type), world.false, world.unit)
        array = thread.result("%data.array", world.index(len(thunks), 1 << 64), empty)
        cells |= {thunk: Cell(array, world.index(position, 1 << 64)) for position, thunk in enumerate(thunks)}
    return cells


def look_up(thread: Thread, cell: Cell, compute: Def, keeps: bool) -> None:
    """End the `thread` of a `force` or a `peek`."""
    world, leave = thread.world, thread.world.part(thread.lam.var, 1)
    types, found = param_types(world, leave.type), thread.result("%data.read", *cell)
    empty, full = [Thread(world, continuation(world, [], "arm")[0]) for _ in range(2)]
    thread.branch([empty.lam, full.lam], world.call("%data.case", found))
    kept = world.call("%data.payload", found, world.true)
    full.jump(leave, [kept] if len(types) == 1 else world.parts(kept))
    if not keeps:
        return empty.jump(compute, [leave])
    results = empty.call(compute, [], types)
    empty.perform("%data.exchange", [*cell, _inject(world, types, world.true, world.tuple(results))])
    return empty.jump(leave, results)


def _inject(world: World, results: list[Def], case: Def, payload: Def) -> Def:
    return world.call("%data.inject", world.tuple([world.unit_type, world.sigma(results)]), case, payload)
