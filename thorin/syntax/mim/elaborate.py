"""The expressions that mean something else in Mim than in the native edition."""

from __future__ import annotations

from functools import reduce

from thorin.ir.bits import WORD
from thorin.ir.nodes import HOLE, Arr, Def, Idx, Lam, Lit, Sigma, Top
from thorin.ir.source import Note, Span, ThorinError
from thorin.syntax import ast, literals
from thorin.syntax.elaborate import Rules
from thorin.syntax.mim.spellings import SUCCESSORS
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
        return super().guess_name(name, span)

    def ascribed(self, node: ast.Literal, type: Def) -> Def:
        if node.token.type == "INT" and isinstance(type, Idx) and isinstance(type.size, Top):
            return self.world.coerce(type, literals.read(self.world, node.token, self.world.index(0, WORD).type))
        return super().ascribed(node, type)

    def call(self, written: ast.Node, callee: Def, args: list[Def]) -> Def:
        """An address space that only tokens mention leaves no trace to infer it from, and makes no difference."""
        world = self.world
        if isinstance(callee, Lam) and self._ignores_its_implicit(callee):
            callee = world.app(callee, world.nat_lit(0))
        return super().call(written, callee, args)

    def _ignores_its_implicit(self, lam: Lam) -> bool:
        is_nat = lam.type.implicit and lam.type.dom is self.world.nat
        return is_nat and lam.unfolds and not self.world.free.contains(lam.body, lam.var)

    def select(self, aggregate: Def, index: Def) -> Def:
        world = self.world
        type, rank = world.resolve(aggregate.type), world.count(index.type)
        if rank is None:
            return self._select_at_any_rank(aggregate, type, index)
        if rank != 1:
            return reduce(self.select, world.parts(index), aggregate)
        is_mixed = isinstance(type, Sigma) and len(type.ops) > 1 and not type.marks & HOLE
        if is_mixed and type.type is world.star and not isinstance(index, Lit):
            aggregate = world.tuple(self.united(world.parts(aggregate)))
        return world.extract(aggregate, index)

    def _select_at_any_rank(self, array: Def, type: Def, index: Def) -> Def:
        world = self.world
        if not (isinstance(type, Arr) and isinstance(type.size.type, Arr)) or type.bound:
            raise world.error(f"an index of type `{world.show(index.type)}` cannot select from `{world.show(type)}`")
        shape = world.tuple([type.size.type.size, type.size, type.body])
        return world.app(world.app(world.annex("%tuple.at"), shape), world.tuple([array, index]))
