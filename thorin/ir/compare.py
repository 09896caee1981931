"""Whether two programs are the same, up to names and the order of commutative operands."""

from __future__ import annotations

from thorin.ir.nodes import App, Atom, Axiom, Binder, Def, Extract, Lam, Lit, Pi, Sort, Tuple, Var


class Comparison:
    """Unlike type equality, it works across worlds, and tells one shared function from two equal ones."""

    def __init__(self) -> None:
        self.difference: tuple[Def, Def] | None = None  # the innermost one
        self._same: dict[tuple[Def, Def], None] = {}  # proven, or assumed while it is being proven
        self._partner: dict[Def, Def] = {}  # of each lambda, on either side
        self._different: set[tuple[Def, Def]] = set()

    def same(self, a: Def, b: Def) -> bool:
        if (a, b) in self._same:
            return True
        if (a, b) not in self._different and self._compare(a, b):
            return True
        self._different.add((a, b))
        # A parameter is a selection from a variable, and its name says more than either operand.
        if not self.difference or (isinstance(a, Extract) and self.difference in zip(a.ops, b.ops, strict=False)):
            self.difference = a, b
        return False

    def _compare(self, a: Def, b: Def) -> bool:
        if a.__class__ is not b.__class__ or isinstance(a, Var) or (len(a.ops), _tag(a)) != (len(b.ops), _tag(b)):
            return False
        if isinstance(a, Lam) and not a.foreign:
            if self._is_taken(a) or self._is_taken(b):
                return False
            self._partner |= {a: b, b: a}
        self._same[a, b] = None
        if isinstance(a, Binder) and isinstance(b, Binder):
            self._same |= dict.fromkeys(zip(a.bound, b.bound, strict=False))
        if _commutes(a) and _commutes(b):
            return self.same(a.ops[0], b.ops[0]) and self._any_order(a.ops[1].ops, b.ops[1].ops)
        return self._all_same(a.ops, b.ops)

    def _is_taken(self, lam: Def) -> bool:
        partner = self._partner.get(lam)
        return (lam, partner) in self._same or (partner, lam) in self._same

    def _any_order(self, left: tuple[Def, ...], right: tuple[Def, ...]) -> bool:
        if not left:
            return True
        assumed, first = len(self._same), None
        for position, other in enumerate(right):
            self.difference = None
            if self.same(left[0], other) and self._any_order(left[1:], right[:position] + right[position + 1 :]):
                return True
            first = first or self.difference
            while len(self._same) > assumed:
                self._same.popitem()
        self.difference = first
        return False

    def _all_same(self, left: tuple[Def, ...], right: tuple[Def, ...]) -> bool:
        for a, b in zip(left, right, strict=True):  # noqa: SIM110 (a generator would recurse on the C stack)
            if not self.same(a, b):
                return False
        return True


def _commutes(node: Def) -> bool:
    meaning = isinstance(node, App) and isinstance(node.arg, Tuple) and node.axiom and node.axiom.meaning
    return bool(meaning and meaning.commutative)


def _tag(node: Def) -> object:
    """What a node holds besides its operands."""
    match node:
        case Lit(value) | Sort(value):
            return value
        case Pi():
            return node.implicit
        case Atom() | Axiom():
            return node.name
        case Lam(foreign=True):
            return node.name, node.fixed
    return None
