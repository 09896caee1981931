"""Expansion: each node that has no run-time form is replaced by nodes that have one. Filters are dropped."""

from __future__ import annotations

from collections.abc import Iterable

from thorin.dialects.base import meaning_of
from thorin.dialects.direct import makes_call
from thorin.ir.assign import MAX_WRITTEN_OUT
from thorin.ir.nodes import App, Axiom, Def, Extract, Lam, Lit, Pack, Pi, Tuple
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import LimitError, Note, Span, ThorinError
from thorin.ir.world import World
from thorin.passes.lower.specialize import Specializer, is_static


class Expansion(Rewriter):
    """A replacement is made in the old graph, and is then rewritten like any other node."""

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.specializer = Specializer(world)
        self.depths: dict[Def, int] = {}  # how many specializations led to each lambda
        self.depth = 0
        self.body_span: Span | None = None  # of the lambda being filled
        self._calls: dict[Def, bool] = {}

    def run(self) -> None:
        for name, lam in self.world.exports.items():
            if is_static(lam.type):
                raise ThorinError(f"`{name}` is polymorphic, so it has no C signature", lam.span)
        super().run()

    def visit(self, old: Def) -> Def:
        world = self.world
        world.here = old.span
        if _is_partial(old):
            if isinstance(old, Axiom):  # its own position is in its dialect
                world.here = self.body_span
            return self.rewrite(self._as_lambda(old))
        if isinstance(old, App) and old.axiom:
            meaning = meaning_of(old)
            replacement = meaning and meaning.lower(world, old)
            return self.rewrite(replacement) if replacement else self._operation(old)
        if isinstance(old, App):
            return self._call(old)
        if isinstance(old, Extract) and isinstance(old.tuple, Tuple) and makes_call(world, old.tuple, self._calls):
            if not isinstance(self.rewrite(old.index), Lit):
                return self.rewrite(self._as_branch(old))
        elif isinstance(old, Pack) and old.bound:
            if not (isinstance(old.size, Lit) and old.size.value <= MAX_WRITTEN_OUT):
                raise world.error(f"a pack that uses its index needs a constant size of at most {MAX_WRITTEN_OUT}")
            return self.rewrite(world.tuple(world.parts(old)))
        return super().visit(old)

    def visit_lam(self, old: Lam) -> Def:
        if is_static(old.type):
            raise ThorinError(f"the polymorphic `{old.name or 'λ'}` is used where it cannot be specialized", old.span)
        type = self.rewrite(old.type)
        assert isinstance(type, Pi)
        new = self.stub(old, type)
        self.done[old.var] = new.var
        self.depths.setdefault(old, self.depth)
        if not old.foreign:
            self.queue.append((old, new))
        return new

    def fill(self, old: Lam, new: Lam) -> None:
        self.depth, self.body_span = self.depths[old], old.body.span
        body = old.body
        if body.type is self.world.never and not isinstance(body, App | Extract):
            body = self._trap()
        self.world.define(new, self.rewrite(body))

    def _operation(self, old: Def) -> Def:
        """Rewrite the arguments of an operation, and leave its partial applications as they are."""
        if not isinstance(old, App):
            return old
        return self.app(self._operation(old.callee), self.rewrite(old.arg), at=old)

    def _call(self, old: App) -> Def:
        special = self.specializer.reduce(old)
        if special is old:
            return super().visit(old)
        limit = self.world.limits.specialization
        if self.depth >= limit:
            raise LimitError("specializing this polymorphic call does not end", "specialization", limit, old.span)
        for made in self.specializer.take_new():
            self.depths.setdefault(made, self.depth + 1)
        return self.rewrite(special)

    def _as_lambda(self, operation: Def) -> Lam:
        """An operation that is used as a value."""
        assert isinstance(operation.type, Pi)
        lam = self.world.lam(operation.type)
        return self.world.define(lam, self.world.app(operation, lam.var))

    def _as_branch(self, selection: Extract) -> Def:
        """Of the calls in `(f x, g y)#c`, only the selected one is made."""
        world = self.world
        type = world.pi(world.unit_type, selection.type)
        arms = [world.define(world.lam(type, "arm"), choice) for choice in selection.tuple.ops]
        return world.app(world.extract(world.tuple(arms), selection.index), world.unit)

    def _trap(self) -> Def:
        """The body of a continuation that is undefined, as in `⊥:⊥`."""
        world = self.world
        return world.app(world.lam(world.cn(world.unit_type), "abort", foreign=True), world.unit)


def _is_partial(node: Def) -> bool:
    missing = node.missing if isinstance(node, App) else node.arity if isinstance(node, Axiom) else 0
    return missing > 0 and not is_static(node.type)


def _lowers(world: World, operation: App) -> bool:
    meaning, world.here = meaning_of(operation), operation.span
    try:
        return bool(meaning and meaning.lower(world, operation))
    except ThorinError:  # specialization may yet mend it; if not, the pass reports it
        return True


def unexpanded(world: World, graph: Iterable[Def]) -> Note | None:
    for node in graph:
        if isinstance(node, App):
            if node.axiom and _lowers(world, node):
                return Note(f"`{world.show(node)}` has no run-time form", node.span)
            operands = node.ops[1:]
        elif isinstance(node, Lam):
            if node.unfolds or is_static(node.type) or not (node.foreign or isinstance(node.body, App)):
                return Note(f"`{node.name or 'λ'}` has a filter, is polymorphic, or ends in no call", node.span)
            continue
        elif isinstance(node, Pack) and node.bound:
            return Note("a pack uses its index", node.span)
        else:
            operands = node.ops
        for operand in operands:
            if isinstance(operand.type, Pi) and _is_partial(operand):
                return Note("an operation is used as a value", operand.span)
    return None
