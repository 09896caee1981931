"""What a printed call leaves to the parser, and the order of commutative operands."""

from __future__ import annotations

from contextlib import suppress
from typing import NamedTuple
from zlib import crc32

from thorin.ir.bits import WORD
from thorin.ir.nodes import HOLE, App, Axiom, Binder, Coerce, Def, Extract, Idx, Lam, Lit, Pack, Top, Tuple, Var
from thorin.ir.source import ThorinError
from thorin.ir.world import World
from thorin.syntax.printer.forms import Argument


class _Shape(NamedTuple):
    """Orders nodes by their structure: literals, then deep expressions, then parameters from left to right."""

    rank: int
    path: tuple[int, ...]
    digest: int


class Arguments:
    def __init__(self, world: World) -> None:
        self.world = world
        self._bare: dict[Def, Def] = {}
        self._shapes: dict[Def, _Shape] = {}
        self._depths: dict[Var, int] = {}

    def shortest(self, call: App, head: Def, args: list[Argument]) -> list[Argument]:
        """`args` without the implicit arguments and the coercions that parsing restores."""
        bare = [Argument(self._without_coercions(arg.node), arg.implicit) for arg in args]
        if any(arg.implicit for arg in args) and not (args[-1].implicit or (isinstance(head, Lam) and head.unfolds)):
            for candidate in (bare, args) if bare != args else (args,):
                explicit = [arg for arg in candidate if not arg.implicit]
                with suppress(ThorinError):
                    again = self.world.call(head, *[arg.node for arg in explicit])
                    if not again.marks & HOLE and self.world.equal(again, call):
                        return explicit
        return [*args[:-1], Argument(self.uncoerced(call), args[-1].implicit)]

    def uncoerced(self, call: App) -> Def:
        """The last argument of `call`, without its coercions if parsing restores them."""
        bare = self._without_coercions(call.arg)
        with suppress(ThorinError):
            if bare is call.arg or self.world.coerce(call.callee.type.ops[0], bare) is call.arg:
                return bare
        return call.arg

    def _without_coercions(self, node: Def) -> Def:
        if isinstance(node, Coerce):
            return node.value
        if isinstance(node, Lit) and isinstance(node.type, Idx) and isinstance(node.type.size, Top):
            return self.world.index(node.value, WORD)
        if not isinstance(node, Tuple):
            return node
        if node not in self._bare:
            self._bare[node] = self.world.tuple([self._without_coercions(op) for op in node.ops])
        return self._bare[node]

    def ordered(self, operands: tuple[Def, ...]) -> list[Def]:
        """The graph orders commutative operands by their node numbers, which the text must not depend on."""
        shapes = {operand: self._shape(operand) for operand in operands}
        return sorted(operands, key=lambda operand: (not isinstance(operand, Lit), shapes[operand]))

    def _shape(self, node: Def) -> _Shape:
        shape = self._shapes.get(node)
        if shape is None:
            shape = self._shapes[node] = self._measure(node)
        return shape

    def _measure(self, node: Def) -> _Shape:
        if isinstance(node, Var):
            return _Shape(0, (self._depth(node),), self._depth(node))
        if isinstance(node, Lit | Axiom):
            return _Shape(0, (), node.value if isinstance(node, Lit) else crc32(node.name.encode()))
        if isinstance(node, Binder) and not (isinstance(node, Pack) and not node.bound):
            return _Shape(0, (), 0)
        ops = (node.callee, *self.ordered(node.arg.ops)) if isinstance(node, App) and commutes(node) else node.ops
        shapes = [self._shape(op) for op in ops]
        digest = hash(tuple([shape.digest for shape in shapes]))  # of integers, so the same in every run
        if isinstance(node, Extract) and isinstance(node.index, Lit):
            return _Shape(shapes[0].rank, (*shapes[0].path[:4], node.index.value), digest)
        return _Shape(min([shape.rank for shape in shapes], default=0) - 1, (), digest)

    def _depth(self, var: Var) -> int:
        """How deeply its lambda is nested. No two parameters within one expression have the same."""
        if var not in self._depths:
            outer = self.world.free.of(var.lam or var.type)
            self._depths[var] = self._depth(outer.var) + 1 if outer.age >= 0 else 0
        return self._depths[var]


def commutes(call: App) -> bool:
    return bool(call.axiom and call.axiom.meaning and call.axiom.meaning.commutative) and isinstance(call.arg, Tuple)
