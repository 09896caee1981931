"""The expressions that mean something else in Mim than in the native edition."""

from __future__ import annotations

from functools import reduce

from thorin.ir.bits import WORD
from thorin.ir.nodes import HOLE, Arr, Def, Hole, Idx, Lit, Sigma, Top
from thorin.ir.source import Note, Span, ThorinError
from thorin.ir.walk import nodes, reachable
from thorin.syntax import ast, literals, spellings
from thorin.syntax.elaborate import Rules
from thorin.syntax.hints import did_you_mean
from thorin.syntax.mim.spellings import SUCCESSORS
from thorin.syntax.mim.tokens import LEXER
from thorin.syntax.mim.unions import Unions


class Elaborator(Unions):
    how_to_rebind = "only `let` and `ret` may bind `{}` anew"

    def decl(self, node: ast.Node) -> None:
        if isinstance(node, ast.Unsupported):
            self._unsupported(node)
        super().decl(node)

    def make_rules(self) -> Rules:
        return super().make_rules() | {ast.Unsupported: self._unsupported}

    def _unsupported(self, node: ast.Unsupported) -> Def:
        raise ThorinError(f"{node.what} are not supported", self.at(node))

    def guess_name(self, name: str, span: Span) -> list[Note]:
        if name in SUCCESSORS:
            return [Note(f"it was in use in 2024; in Mim, {SUCCESSORS[name]}")]
        if constant := spellings.of_2023(name):
            return [Note(f"it was in use in 2023; in Mim, write `{constant[1:]}`")]
        return spellings.outdated_name(name) or super().guess_name(name, span) or did_you_mean(name, LEXER.fixed)

    def ascribed(self, node: ast.Literal, type: Def) -> Def:
        if node.token.type == "INT" and isinstance(type, Idx) and isinstance(type.size, Top):
            return self.world.coerce(type, literals.read(self.world, node.token, self.world.index(0, WORD).type))
        return super().ascribed(node, type)

    def call(self, written: ast.Node, callee: Def, args: list[Def]) -> Def:
        start = self.world.gid
        return self._with_address_spaces(super().call(written, callee, args), callee, start)

    def with_implicits(self, callee: Def, arg: Def) -> Def:
        start = self.world.gid
        return self._with_address_spaces(super().with_implicits(callee, arg), callee, start)

    def _with_address_spaces(self, call: Def, callee: Def, start: int) -> Def:
        """`%mem.M a` forgets `a`. So if a function on tokens has an implicit Nat that is in no type, that is 0."""
        world = self.world
        if not call.marks & HOLE:
            return call
        lost = [hole for hole in _open_holes(call, start) - _open_holes(call.type, start) if hole.type is world.nat]
        if lost and world.annexes.get("%mem.M") in nodes([callee.type]):
            for hole in lost:
                world.equal(hole, world.nat_lit(0))
            return world.resolve(call)
        return call

    def select(self, aggregate: Def, index: Def) -> Def:
        world = self.world
        type, rank = world.resolve(aggregate.type), world.count(index.type)
        if rank is None:
            return self._select_at_any_rank(aggregate, type, index)
        if rank != 1:
            return reduce(self.select, world.parts(index), aggregate)
        if isinstance(type, Sigma) and len(type.ops) > 1 and not isinstance(index, Lit):
            aggregate = world.tuple(self.united(world.parts(aggregate)))
        return world.extract(aggregate, index)

    def _select_at_any_rank(self, array: Def, type: Def, index: Def) -> Def:
        world = self.world
        if not (isinstance(type, Arr) and isinstance(type.size.type, Arr)) or type.bound:
            raise world.error(f"an index of type `{world.show(index.type)}` cannot select from `{world.show(type)}`")
        shape = world.tuple([type.size.type.size, type.size, type.body])
        return world.app(world.app(world.annex("%tuple.at"), shape), world.tuple([array, index]))


def _open_holes(node: Def, start: int) -> set[Def]:
    """Those that are younger than node number `start`."""
    young = reachable([node], lambda part: part.ops if part.marks & HOLE and part.gid > start else ())
    return {part for part in young if isinstance(part, Hole) and part.gid > start and not part.ops}
