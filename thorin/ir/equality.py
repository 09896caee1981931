"""Equality of normal forms, up to the names of bound variables. It also solves holes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from thorin.ir import inference
from thorin.ir.nodes import (
    HOLE,
    App,
    Arr,
    Binder,
    Coerce,
    Def,
    Extract,
    Hole,
    Lam,
    Lit,
    Pack,
    Pi,
    Sigma,
    Top,
    Tuple,
    Var,
    is_type,
)
from thorin.ir.walk import reachable

if TYPE_CHECKING:
    from thorin.ir.world import World


class Equality:
    """One comparison. If `lenient`, `⊤` equals every term of its type."""

    def __init__(self, world: World, lenient: bool = False) -> None:
        self.world = world
        self.lenient = lenient
        self.differences: list[tuple[Def, Def]] = []  # after a failure; innermost first
        self._renamed: dict[Def, Def] = {}
        self._known: dict[tuple[Def, Def], bool] = {}

    def equal(self, a: Def, b: Def) -> bool:
        if a is b:
            return True
        known = self._known.get((a, b))
        if known is None:
            self._known[a, b] = True  # a recursive pair is equal unless its parts differ
            known = self._known[a, b] = self._compare(a, b)
            if not known:
                self.differences.append((a, b))
        return known

    def may_equal(self, a: Def, b: Def) -> bool:
        """False if no solution of their holes makes the two equal. It solves none, since that cannot be undone."""
        if not (a.marks | b.marks) & HOLE:
            return True
        trial = _Trial(self.world)
        trial._renamed, trial._known = dict(self._renamed), dict(self._known)
        return trial.equal(a, b)

    def _compare(self, a: Def, b: Def) -> bool:
        if (a.marks | b.marks) & HOLE:
            a, b = self.world.resolve(a), self.world.resolve(b)
            if a is b:
                return True
            if isinstance(a, Hole) or isinstance(b, Hole):
                return self._solve(a, b) if isinstance(a, Hole) else self._solve(b, a)
            for array, other in (a, b), (b, a):
                if (pairs := inference.guess(self.world, array, other)) is None:
                    return False
                if pairs:
                    return self._all_equal(*zip(*pairs, strict=True))
        if self.lenient and (isinstance(a, Top) or isinstance(b, Top)):
            return self.equal(a.type, b.type)
        if a.__class__ is not b.__class__:
            return self._compare_forms(a, b)
        if isinstance(a, Var):
            return self._renamed.get(a) is b
        if not a.ops or len(a.ops) != len(b.ops) or _tag(a) != _tag(b):
            return all(isinstance(side, Sigma) and side.complete and not side.ops for side in (a, b))
        if isinstance(a, Binder) and isinstance(b, Binder):
            if not (a.complete and b.complete):
                return False
            self._renamed.update(zip(a.bound, b.bound, strict=False))
        if (left := set_members(self.world, a)) and (right := set_members(self.world, b)):
            return self.equal(a.ops[0], b.ops[0]) and self._same_members(left, right)
        if self._all_equal(a.ops, b.ops):
            return True
        return self._commutes(a, b)

    def _compare_forms(self, a: Def, b: Def) -> bool:
        """Nodes of different classes may still be two spellings of one value."""
        if isinstance(a, Coerce) or isinstance(b, Coerce):
            return self.equal(a.value, b) if isinstance(a, Coerce) else self.equal(a, b.ops[1])
        if isinstance(a, App) and _names_operation(b):
            return self.equal(a, b.ops[0])
        if isinstance(b, App) and _names_operation(a):
            return self.equal(a.ops[0], b)
        for array, other in (a, b), (b, a):
            if (
                self.lenient
                and isinstance(array, Arr)
                and isinstance(other, Extract)
                and isinstance(other.tuple, Tuple)
            ):
                return self._all_equal([array] * len(other.tuple.ops), other.tuple.ops)  # `«(m, n)#i; T»`
            if isinstance(array, Arr) and isinstance(array.size, Hole):  # it may yet become `[]` or a lone element
                return self.equal(array.size, self.world.arity(other)) and self.equal(self.world.resolve(array), other)
        if isinstance(a, Sigma | Arr) and isinstance(b, Sigma | Arr):
            sigma, array = (a, b) if isinstance(a, Sigma) else (b, a)
            assert isinstance(array, Arr)
            count = len(sigma.ops)
            if count < 2 or not self.equal(array.size, self.world.nat_lit(count)):
                return False
            elements = [self.world.instance(array, self.world.index(i, count)) for i in range(count)]
            return self._all_equal(*((a.ops, elements) if a is sigma else (elements, b.ops)))
        written = a if isinstance(a, Tuple) else b
        if isinstance(written, Tuple) and written.ops:
            count = len(written.ops)
            if self.world.count(a.type) == count == self.world.count(b.type):
                other = b if written is a else a
                if isinstance(other, Pack) or written.marks & HOLE or self.lenient:
                    return self._all_equal(self.world.parts(a), self.world.parts(b))
        return False

    def _commutes(self, a: Def, b: Def) -> bool:
        """The canonical order of commutative operands follows node numbers, which renaming changes."""
        if not (isinstance(a, App) and a.axiom and a.axiom.meaning and a.axiom.meaning.commutative):
            return False
        left, right = a.arg, b.ops[1]
        return (
            isinstance(left, Tuple)
            and isinstance(right, Tuple)
            and self.equal(a.callee, b.ops[0])
            and self._all_equal(left.ops, right.ops[::-1])
        )

    def _same_members(self, left: list[Def], right: list[Def]) -> bool:
        """`⊤` is of no help, since the members of a union must be told apart. Holes get what is left over."""
        if self.lenient:
            strict = Equality(self.world)
            strict._renamed = self._renamed
            return strict._same_members(left, right)
        unmatched = sorted(right, key=_vagueness)
        for member in sorted(left, key=_vagueness):
            for other in unmatched:
                assumed = len(self._known)
                if self.may_equal(member, other) and self.equal(member, other):
                    unmatched.remove(other)
                    break
                while len(self._known) > assumed:
                    self._known.popitem()
            else:
                self.differences.clear()
                return False
        return not unmatched

    def _all_equal(self, left: Sequence[Def], right: Sequence[Def]) -> bool:
        for a, b in zip(left, right, strict=True):  # noqa: SIM110 (a generator would recurse on the C stack)
            if not self.equal(a, b):
                return False
        return True

    def _solve(self, hole: Def, solution: Def) -> bool:
        if hole in reachable([solution], lambda node: node.ops if node.marks & HOLE else ()):
            return False
        hole.ops = (solution,)
        self.world.free.finished(hole)
        if hole.type.marks & HOLE:
            self.equal(hole.type, solution.type)  # if they differ, the place of the hole reports it
        return True


class _Trial(Equality):
    def _solve(self, hole: Def, solution: Def) -> bool:
        return True


def _vagueness(node: Def) -> int:
    return 2 if isinstance(node, Hole) else node.marks & HOLE


def set_members(world: World, type: Def) -> list[Def]:
    """The operands of a type in which they have no order, as in a union. Any other node has none."""
    meaning = isinstance(type, App) and type.axiom and type.axiom.meaning
    if meaning and meaning.commutative and is_type(type) and (world.count(type.ops[1].type) or 0) > 1:
        return world.parts(type.ops[1])
    return []


def _names_operation(type: Def) -> bool:
    """Whether `type` is a `.rec` that stands for a type such as `%data.Sum Ts`. That is its only field."""
    return isinstance(type, Sigma) and len(type.ops) == 1 and isinstance(type.ops[0], App)


def _tag(node: Def) -> object:
    """What a node holds besides its operands."""
    if isinstance(node, Lit):
        return node.value
    if isinstance(node, Pi):
        return node.implicit
    return node.name if isinstance(node, Lam) and node.foreign else None
