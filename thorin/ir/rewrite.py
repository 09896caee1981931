"""The one rewriter, and substitution, its first use."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from thorin.ir.nodes import (
    HOLE,
    App,
    Arr,
    Bot,
    Coerce,
    Def,
    Extract,
    Hole,
    Idx,
    Insert,
    Lam,
    Lit,
    Pack,
    Pi,
    Sigma,
    Sort,
    Top,
    Tuple,
    Var,
    is_lit,
)
from thorin.ir.source import ThorinError
from thorin.ir.walk import reachable

if TYPE_CHECKING:
    from thorin.ir.world import World

MAX_NAMED_PARTS = 32


class Rewriter:
    """Copies a graph, each node once. A subclass overrides `visit` for the nodes that it changes.

    The bodies of continuations wait in a queue, so the depth of recursion does not follow the program's nesting.
    """

    def __init__(self, world: World) -> None:
        self.world = world
        self.done: dict[Def, Def] = {}
        self.queue: list[tuple[Lam, Lam]] = []

    def run(self) -> None:
        """Rewrite the whole program."""
        self.install({name: self.rewrite(lam) for name, lam in self.world.exports.items()})

    def install(self, exports: Mapping[str, Def]) -> None:
        """Finish the new exports, and make them the program."""
        self.drain()
        self.world.set_exports(exports)
        if self.world.debug:
            for old, new in self.done.items():
                if isinstance(old, Var) and old.lam:
                    self._name_parts(old, new)

    def rewrite(self, old: Def) -> Def:
        """The new node for `old`. It inherits the name."""
        new = self.done.get(old)
        if new is None:
            try:
                new = self.done[old] = self.visit(old)
            except ThorinError as error:
                if error.span is None or error.span.source.builtin:  # a node that a dialect has built first
                    error.span = old.span
                raise
            if new.name is None and new.marks and old.name and not _is_type_argument(old, new):
                new.name = old.name
        return new

    def visit(self, old: Def) -> Def:
        """Build `old` again from its rewritten operands."""
        world, ops, kind = self.world, old.ops, old.__class__
        if kind is App:
            callee, arg = self.rewrite(ops[0]), self.rewrite(ops[1])
            world.here = old.span
            return world.app(callee, arg)
        if kind is Tuple:
            return world.tuple([self.rewrite(op) for op in ops])
        if kind is Extract:
            index = self.rewrite(ops[1])
            # Only the chosen element is visited: nothing else ends a recursion that unfolds.
            if ops[0].__class__ is Tuple and isinstance(index, Lit) and index.value < len(ops[0].ops):
                return self.rewrite(ops[0].ops[index.value])
            aggregate = self.rewrite(ops[0])
            world.here = old.span
            if aggregate.type is world.unit_type:  # an array has turned out to be empty, so this cannot be reached
                return world.top(self.rewrite(old.type))
            return world.extract(aggregate, index)
        if isinstance(old, Lam):
            return self.visit_lam(old)
        if isinstance(old, Pi | Sigma):
            return self._structure(old)
        if isinstance(old, Arr | Pack):
            size = self.rewrite(old.size)
            if is_lit(size, 0):  # without an index, the body may have no meaning
                return world.unit_type if kind is Arr else world.unit
            var = self.rebind(old.bound[0], world.index_type(size)) if old.bound else None
            return (world.arr if kind is Arr else world.pack)(size, self.rewrite(old.body), var)
        return self._leaf(old, [self.rewrite(op) for op in ops]) if ops and kind is not Var else old

    def visit_lam(self, old: Lam) -> Def:
        type = self.rewrite(old.type)
        assert isinstance(type, Pi)
        if old.foreign:
            return old if type is old.type else self.stub(old, type)
        new = self.done[old] = self.stub(old, type)
        self.done[old.var] = new.var
        if old.unfolds:
            # A call unfolds only a function that is finished to its full depth.
            waiting, self.queue = self.queue, []
            filter, body = self.rewrite(old.filter), self.rewrite(old.body)
            self.drain()
            self.queue = waiting
            self.world.define(new, body, filter)
        else:
            self.queue.append((old, new))
        return new

    def fill(self, old: Lam, new: Lam) -> None:
        """Give `new` its body. Called for each entry of the queue."""
        self.world.define(new, self.rewrite(old.body))

    def drain(self) -> None:
        while self.queue:
            old, new = self.queue.pop()  # a call with `*` would recurse on the C stack
            self.fill(old, new)

    def stub(self, old: Lam, type: Pi) -> Lam:
        """A lambda without a body, to stand for `old`."""
        self.world.here = old.span
        new = self.world.lam(type, old.name, foreign=old.foreign, fixed=old.fixed)
        new.var.name, new.bindings = old.var.name, old.bindings
        return new

    def app(self, callee: Def, arg: Def, at: Def) -> Def:
        """A call at the position of an old node."""
        self.world.here = at.span
        return self.world.app(callee, arg)

    def rebind(self, old: Var, type: Def) -> Var:
        new = self.done[old] = self.world.var(type, old.name)
        return new

    def leaves_hole_in(self, old: Pi | Sigma) -> bool:
        """Whether the copy of a recursive type may hold a hole."""
        return False

    def _name_parts(self, old: Def, new: Def) -> None:
        """No rewrite meets a parameter that is unused, or only passed on with the others."""
        world, count = self.world, self.world.count(old.type) or 0
        if 1 < count <= MAX_NAMED_PARTS and count == world.count(new.type):
            for old_part, part in zip(world.parts(old), world.parts(new), strict=True):
                part.name = part.name or (old_part.name if part.marks else None)
                self._name_parts(old_part, part)

    def _structure(self, old: Pi | Sigma) -> Def:
        world = self.world
        nominal = None
        if old.nominal:
            nominal = self.done[old] = world.nominal(old.__class__, old.type, old.name)
            nominal.marks |= HOLE * self.leaves_hole_in(old)  # before its parts, which inherit that
        ops, bound = [], []
        for position, op in enumerate(old.ops):
            ops.append(self.rewrite(op))
            if position < len(old.bound):
                bound.append(self.rebind(old.bound[position], ops[-1]))
        if isinstance(old, Pi):
            return world.pi(ops[0], ops[1], bound[0] if bound else None, old.implicit, nominal)
        return world.sigma(ops, bound, old.fields, nominal)

    def _leaf(self, old: Def, ops: list[Def]) -> Def:
        world = self.world
        world.here = old.span
        match old:
            case Lit(value):
                return world.lit(ops[0], value)
            case Idx():
                return world.idx(ops[0])
            case Top():
                return world.top(ops[0])
            case Bot():
                return world.bot(ops[0])
            case Insert():
                return ops[0] if ops[0].type is world.unit_type else world.insert(ops[0], ops[1], ops[2])
            case Coerce() if isinstance(ops[0], App) and not world.equal(ops[0], ops[1].type):
                return world.retype(ops[0], ops[1])  # unchecked, since `«n; T»` is no array once `n` is 0 or 1
            case Coerce():
                return world.coerce(ops[0], ops[1])
        assert isinstance(old, Hole)
        return ops[0]


class Substitution(Rewriter):
    """Replaces the variables of one binder, and returns untouched whatever they cannot reach.

    Every variable younger than those is bound further in, by something that is being copied. So one look at the
    youngest of a node's free variables decides.
    """

    def __init__(self, world: World, values: dict[Var, Def]) -> None:
        super().__init__(world)
        self.done.update(values.items())
        self.oldest = min([var.gid for var in values])
        self.values = values

    def rewrite(self, old: Def) -> Def:
        if (old.free or self.world.free.of(old)).age < self.oldest:
            return old
        return Rewriter.rewrite(self, old)

    def stub(self, old: Lam, type: Pi) -> Lam:
        self.oldest = min(self.oldest, old.var.gid)  # a graph built by hand may have made an inner lambda first
        return super().stub(old, type)

    def leaves_hole_in(self, old: Pi | Sigma) -> bool:
        return any(node.marks & HOLE for node in (old, *self.values.values()))


class Resolution(Rewriter):
    """Replaces solved holes, outside of lambdas."""

    rebound: tuple[Var, ...] = ()  # what mentions one of these changes, even if it has no hole

    def rebind(self, old: Var, type: Def) -> Var:
        self.rebound += (old,)
        return super().rebind(old, type)

    def rewrite(self, old: Def) -> Def:
        if not old.marks or isinstance(old, Lam):
            return old
        if not old.marks & HOLE:
            is_stale = True in [self.world.free.contains(old, var) for var in self.rebound]
            return Rewriter.rewrite(self, old) if is_stale else old
        if isinstance(old, Pi | Sigma) and old.nominal and old not in self.done and not _has_news(old):
            return old  # a copy would be a new node each time
        if isinstance(old, Hole) and not old.ops:
            old.type = self.rewrite(old.type)
        elif isinstance(old, Extract | Arr | Pack) and isinstance(self.rewrite(old.ops[0]), Hole):
            self._split(old.ops[0])
        return Rewriter.rewrite(self, old)

    def _split(self, old: Def) -> None:
        """A tuple or a shape whose length has turned out to be a literal gets one hole for each part."""
        hole = self.rewrite(old)
        if isinstance(hole.type, Arr | Sigma) and not isinstance(parts := self.world.hole(hole.type), Hole):
            hole.ops = (parts,)
            self.done[old] = self.done[hole] = parts
            self.world.free.finished(hole)

    def leaves_hole_in(self, old: Pi | Sigma) -> bool:
        return any(not hole.ops for hole in _holes(old))


def _is_type_argument(old: Def, new: Def) -> bool:
    """The name of its parameter would stand for such a type in every diagnostic."""
    return old.__class__ is Extract and old.type.__class__ is Sort and new.__class__ is not Extract


def _has_news(type: Pi | Sigma) -> bool:
    """Whether a recursive type has a solved hole, or turns out to have none."""
    holes = _holes(type)
    return type.complete and (not holes or any(hole.ops for hole in holes))


def _holes(type: Def) -> list[Hole]:
    parts = reachable([type], lambda node: node.ops if node.marks & HOLE and not isinstance(node, Lam) else ())
    return [part for part in parts if isinstance(part, Hole)]
