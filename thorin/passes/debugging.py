"""Readies a program for a compilation with debug information. It changes names only."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

from thorin.dialects.base.layout import is_large, layout, member_at
from thorin.ir.bindings import Binding, Piece, Variable, find_values, mark, pieces_of
from thorin.ir.nodes import Arr, Def, Extract, Lam, Pack, Tuple, Var
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.mem_normalize.shapes import MAX_FLAT_ARRAY


@contextmanager
def debugging(world: World) -> Iterator[None]:
    """Within, the passes keep track of inlined calls and unused parameters."""
    with ExitStack() as undo:
        undo.callback(setattr, world, "debug", False)
        world.debug = True
        _Marking(world, undo).run()
        yield


class _Marking:
    """Marks what `bind` must leave alone: values without names, and the members of tuples, which will fall apart."""

    def __init__(self, world: World, undo: ExitStack) -> None:
        self.world = world
        self.undo = undo
        self.graph = nodes(world.exports.values())
        self.copies = find_values(self.graph)  # a binding's own `value` may be from before the graph was copied

    def run(self) -> None:
        marked = [(node, piece) for node in self.graph for piece in pieces_of(node)]
        for lam in self.graph:
            if isinstance(lam, Lam) and not lam.foreign:
                marked += self._bound(lam) if lam.bindings else self._parameters(lam)
        for value, piece in dict.fromkeys(marked):
            self._mark(value, piece)

    def _bound(self, lam: Lam) -> Iterator[tuple[Def, Piece]]:
        for binding in lam.bindings:
            value = binding.value
            if value and binding.variable.parameter_of:
                value = self._same_parameter(lam, value)
            if value:
                yield value, Piece(binding)

    def _parameters(self, lam: Lam) -> Iterator[tuple[Def, Piece]]:
        """A lambda that was built by hand has only names."""
        self.undo.callback(setattr, lam, "bindings", ())
        for param in self.world.parts(lam.var) if _falls_apart(self.world, lam.var) else [lam.var]:
            if param.name and param.name != "return" and not pieces_of(param):
                lam.bindings += (Binding(Variable(param.name, lam.span), lam.span),)
                yield param, Piece(lam.bindings[-1])

    def _same_parameter(self, lam: Lam, old: Def) -> Def | None:
        """What stands for a parameter in a copy of its lambda, which has lost the names of the unused ones."""
        new: Def | None = None
        if isinstance(old, Var) and old.lam and old.lam.span is lam.span:
            new = lam.var
        elif isinstance(old, Extract) and (whole := self._same_parameter(lam, old.tuple)):
            new = self.world.extract(whole, old.index) if self.world.count(whole.type) else None
        is_alike = new and new.name in (None, old.name) and self.world.count(new.type) == self.world.count(old.type)
        return new if is_alike else None

    def _mark(self, value: Def, piece: Piece) -> None:
        if _falls_apart(self.world, value):
            for position, part in enumerate(self.world.parts(value)):
                offset = piece.offset + member_at(value.type, position)[1]
                self._mark(part, Piece(piece.binding, offset, piece.whole or value.type))
            return
        copies = [copy for own in pieces_of(value)[:1] for copy in self.copies.get(own.binding, {}).get(own, ())]
        for node in [value] if value in self.graph else [value, *copies]:
            if piece not in pieces_of(node):
                self.undo.callback(setattr, node, "name", node.name)
                mark(node, piece)


def _falls_apart(world: World, value: Def) -> bool:
    """Whether `value` is a tuple that may never be put together: a written one, or a parameter."""
    count, root = world.count(value.type) or 0, value
    if count < 2 or not layout(value.type) or is_large(value.type):
        return False
    while isinstance(root, Extract):
        root = root.tuple
    stays_whole = isinstance(value.type, Arr) and count > MAX_FLAT_ARRAY
    return isinstance(value, Tuple | Pack) or (isinstance(root, Var) and not stays_whole)
