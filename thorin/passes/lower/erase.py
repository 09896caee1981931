"""Erasure: a size that is known only at run time leaves the types, where `⊤` takes its place.

An operation such as `%core.wrap.add @n` still computes modulo `n`; its operands and its result are coerced. An opaque
type that is indexed by a function becomes `⊤` as a whole, since later passes change the types of functions.
"""

from __future__ import annotations

from collections.abc import Collection

from thorin.analysis.calls import choices_of
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Arr, Axiom, Coerce, Def, Extract, Idx, Lam, Lit, Pack, Pi, Sigma, Var, is_type, uncurry
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.types import holds_function, leaves
from thorin.ir.world import World
from thorin.passes.lower.specialize import is_static


class Erasure(Rewriter):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.types = _TypeErasure(world)

    def visit(self, old: Def) -> Def:
        if not old.marks:
            return old
        self.world.here = old.span
        if is_type(old) or (isinstance(old, Pack) and is_static(old.type)):
            return self.types.rewrite(old)
        new = super().visit(old)
        for leaf in filter(_is_indexed_by_function, leaves(old.type.dom if isinstance(old, Lam) else old.type)):
            raise ThorinError(f"a value of type `{self.world.show(leaf)}` cannot exist at run time", old.span)
        if is_static(old.type) or isinstance(old, Axiom) or (isinstance(old, App) and old.missing > 0):
            return new
        self.world.here = old.span
        return self.world.coerce(self.types.rewrite(old.type), new)


class _TypeErasure(Rewriter):
    def rebind(self, old: Var, type: Def) -> Var:
        return self.world.var(type)  # which nothing will mention

    def visit(self, old: Def) -> Def:
        world, user = self.world, self.world.here
        if not old.marks:
            return old
        if old.type is world.nat or _is_indexed_by_function(old):
            return world.top(old.type)
        if isinstance(old, Arr) and old.bound and isinstance(old.size, Lit):
            return self.rewrite(world.sigma(world.fields(old)))
        if choices := choices_of(old):  # `«(a, b)#c; T»`
            elements = {self.rewrite(choice.body) if isinstance(choice, Arr) else None for choice in choices}
            if len(elements) == 1 and (element := elements.pop()):
                return world.arr(world.top(world.nat), element)
        if isinstance(old, Var | Extract):
            raise world.error(f"a type here depends on `{world.show(old)}`, which is known only at run time")
        new = super().visit(old)
        world.here = user
        return new


def _is_indexed_by_function(type: Def) -> bool:
    if not (isinstance(type, App) and type.marks and type.axiom and is_type(type)):
        return False
    return not type.axiom.meaning and any(holds_function(arg.type) for arg in uncurry(type)[1])


def unerased(world: World, graph: Collection[Def]) -> Note | None:
    def is_open(type: Def) -> bool:
        return bool(type.marks) and world.free.of(type) is not EMPTY

    suspects = [node for node in graph if node.type.marks or (node.marks and is_type(node))]
    for node in suspects:
        if _is_indexed_by_function(node) or (
            is_type(node)
            and not isinstance(node, Idx)
            and (is_open(node) or (isinstance(node, Pi | Sigma) and node.bound))
        ):
            return Note(f"the type `{world.show(node)}` depends on a value", node.span)
    # What is left of `.Idx n` is a result that is coerced at once, and an operand that has just been.
    results: set[Def] = {node for node in suspects if isinstance(node, App | Extract) and is_open(node.type)}
    results = {node for node in results if not (isinstance(node, App) and node.missing > 0)}
    results |= {node for node in suspects if isinstance(node, Idx) and is_open(node)}
    for node in graph if results else ():
        if not isinstance(node, Coerce | Extract | Lit) and not results.isdisjoint(node.ops):
            return Note("the size of an integer depends on a value", node.span)
    return None
