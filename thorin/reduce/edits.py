"""What can be done to a program. Any number of edits are carried out in one copy, which the `World` checks."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import NamedTuple

from thorin.ir.handmade import defect
from thorin.ir.nodes import App, Def, Extract, Lam, Pi
from thorin.ir.rewrite import Rewriter
from thorin.ir.walk import nodes
from thorin.reduce.program import Path, Program, weight
from thorin.reduce.values import Values
from thorin.syntax.printer import print_program


class Replace(NamedTuple):
    """Everywhere. `new` is made of nodes of the old graph too."""

    old: Def
    new: Def


class Inline(NamedTuple):
    """The only call of a lambda."""

    call: App


class DropParameter(NamedTuple):
    """Of one lambda, or of all that have a type, and the arguments with it. Uses get `value`, or else a constant."""

    owner: Lam | Pi
    path: Path
    value: Def | None = None


class EraseType(NamedTuple):
    """It becomes `.I32`, and what makes a value of it becomes 0."""

    type: Def


class DropRoot(NamedTuple):
    lam: Def


class ExportOnly(NamedTuple):
    lam: Lam


class Unname(NamedTuple):
    """A value without a name needs no line of its own."""

    node: Def


Edit = Replace | Inline | DropParameter | EraseType | DropRoot | ExportOnly | Unname
Gone = dict[Path, Def | None]  # the parameters that a function loses, each with its value


def edited(program: Program, edits: Sequence[Edit]) -> str | None:
    """The text after the edits; None if that is heavier, or has a variable out of its scope. Raises if ill typed."""
    world, editing = program.world, _Editing(program, edits)
    with ExitStack() as undo:
        undo.callback(world.checkpoint())
        for node in editing.unnamed:
            undo.callback(setattr, node, "name", node.name)
            node.name = None
        editing.run()
        graph = nodes([*world.exports.values(), *world.reading.declared])
        return None if defect(world) or weight(world, graph) > program.size.weight else print_program(world)


class _Editing(Rewriter):
    def __init__(self, program: Program, edits: Sequence[Edit]) -> None:
        super().__init__(program.world)
        self.exports, self.unused = program.world.exports, program.unused
        self.replaced: dict[Def, Def] = {}
        self.inlined: set[Def] = set()
        self.dropped: dict[Def, Gone] = {}
        self.erased: set[Def] = set()
        self.unnamed: list[Def] = []
        for edit in reversed(edits):  # of two for one place, the first wins
            self._plan(edit)

    def _plan(self, edit: Edit) -> None:
        match edit:
            case Replace(old, new):
                self.replaced[old] = new
            case Inline(call):
                self.inlined.add(call)
            case DropParameter(owner, path, value):
                self.dropped.setdefault(owner, {})[path] = value
            case EraseType(type):
                # The values of `.rec T = %data.Sum …` have either type.
                self.erased |= {type, *self.world.fields(type)} if self.world.count(type) == 1 else {type}
            case DropRoot(lam):
                self.exports = {name: export for name, export in self.exports.items() if export is not lam}
                self.unused = [other for other in self.unused if other is not lam]
            case ExportOnly(lam):
                self.exports, self.unused = {lam.name or "f": lam}, []
            case Unname(node):
                self.unnamed.append(node)

    def run(self) -> None:
        self.world.exports = self.exports
        unused = [self.rewrite(lam) for lam in self.unused]
        super().run()
        self.world.reading.declared[:] = unused

    def visit(self, old: Def) -> Def:
        world = self.world
        if old in self.replaced:
            return self.rewrite(self.replaced.pop(old))  # which may hold `old` itself
        if old in self.erased:
            return world.idx(world.nat_lit(1 << 32))
        if old.type in self.erased and not isinstance(old, Extract):
            return world.index(0, 1 << 32)
        if isinstance(old, Pi) and old in self.dropped:
            return self._narrowed(old, self.dropped[old])
        if isinstance(old, App) and isinstance(old.callee, Lam) and old in self.inlined:
            self.done[old.callee.var] = self.rewrite(old.arg)
            return self.rewrite(old.callee.body)
        if isinstance(old, App) and (gone := self._gone(old.callee)):
            return world.app(self.rewrite(old.callee), _without(self.rewrite(old.arg), gone, world.parts, world.tuple))
        return super().visit(old)

    # Parameters

    def visit_lam(self, old: Lam) -> Def:
        if not (gone := self._gone(old)):
            return super().visit_lam(old)
        new = self.stub(old, self._narrowed(old.type, gone))
        self.queue.append((old, new))
        return new

    def fill(self, old: Lam, new: Lam) -> None:
        if gone := self._gone(old):
            self.done[old.var] = self._padded(old.var, new.var, gone)
        super().fill(old, new)

    def _gone(self, function: Def) -> Gone:
        return self.dropped.get(function) or self.dropped.get(function.type, {})

    def _narrowed(self, type: Pi, gone: Gone) -> Pi:
        world = self.world
        return world.pi(_without(self.rewrite(type.dom), gone, world.fields, world.sigma), self.rewrite(type.codom))

    def _padded(self, old: Def, new: Def, gone: Gone) -> Def:
        """What the parameter `old` stands for, now that only `new` is left of it."""
        world = self.world
        if () in gone:
            return self.rewrite(gone[()] or Values(world).of(old.type))
        if not gone:
            return new
        parts = world.parts(old)
        kept = [position for position in range(len(parts)) if (position,) not in gone]
        left = dict(zip(kept, [new] if len(kept) == 1 else world.parts(new), strict=True))
        return world.tuple([self._padded(part, left.get(i, new), _within(gone, i)) for i, part in enumerate(parts)])


def _without(whole: Def, gone: Gone, split: Callable[[Def], list[Def]], join: Callable[[list[Def]], Def]) -> Def:
    """A tuple, or a tuple type, less the parts that are `gone`."""
    if () in gone:
        return join([])
    if not gone:
        return whole
    kept = [(position, part) for position, part in enumerate(split(whole)) if (position,) not in gone]
    return join([_without(part, _within(gone, position), split, join) for position, part in kept])


def _within(gone: Gone, position: int) -> Gone:
    return {path[1:]: value for path, value in gone.items() if path[0] == position}
