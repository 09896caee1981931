"""The `World`: it checks, normalizes and interns every node as it is built, so an ill-typed graph cannot exist."""

from __future__ import annotations

import builtins
from collections.abc import Callable, Mapping
from collections.abc import Sequence as Seq
from copy import copy
from typing import NamedTuple, TypeVar, cast

from thorin.ir import tuples
from thorin.ir.assign import SMALL, assign
from thorin.ir.bits import bits_of
from thorin.ir.budget import Budget
from thorin.ir.equality import Equality
from thorin.ir.free import EMPTY, FreeVars
from thorin.ir.insertions import Insertions
from thorin.ir.nodes import (
    HOLE,
    OPEN,
    App,
    Arr,
    Atom,
    Axiom,
    Binder,
    Bot,
    Coerce,
    Def,
    Extract,
    Hole,
    Idx,
    Insert,
    Lam,
    Lit,
    Meaning,
    Pack,
    Pi,
    Sequence,
    Sigma,
    Sort,
    Top,
    Tuple,
    Var,
    idx_size,
)
from thorin.ir.rewrite import Resolution, Substitution
from thorin.ir.source import Limits, Note, Span, ThorinError
from thorin.ir.unfold import Unfolder

A = TypeVar("A")
D = TypeVar("D", bound=Def)
B = TypeVar("B", bound=Binder)
Ops = tuple[Def, ...]

MAX_LEVEL = 16  # the highest sort that a program may write


class Reading(NamedTuple):
    """What the source said beyond its exports. Dumps and diagnostics use it; no pass depends on it."""

    declared: list[Def]  # the top-level functions, until a pass has run
    constants: list[Def]  # the values of the top-level names
    written: dict[Lam, list[Def]]  # every lambda, and what its `.let`s name, used or not
    aliases: dict[Def, str]  # what the user calls a type that a dialect has named
    warnings: list[Note]


class World:
    """One program: its nodes, and the exported lambdas that are its roots."""

    def __init__(self, limits: Limits | None = None) -> None:
        self.limits = limits or Limits()
        self.exports: dict[str, Lam] = {}
        self.reading = Reading([], [], {}, {}, [])
        self.annexes: dict[str, Def] = {}
        self.here: Span | None = None  # the position given to new nodes and to errors
        self.locate: Callable[[], Span | None] | None = None  # stands in for `here` while Python code builds nodes
        self.debug = False  # whether the passes keep what only a debugger needs
        self.folds_sizes = False  # as Mim does, such as `x - x` to 0; off by default, since it changes inference
        self.gid = 0
        self.free = FreeVars()
        self.insertions = Insertions()
        self.unfolder = Unfolder(self)
        self.budget = Budget()  # for the optimizer's copies, however often it runs
        # The upper layers supply these two.
        self.show: Callable[[Def], str] = repr
        self.load_annex: Callable[[str], Def] = self.annexes.__getitem__

        self._analyzed: dict[str, Lam] = {}
        self._analyses: dict[object, object] = {}
        self._table: dict[object, Def] = {}
        self._apps: dict[Ops, Def] = {}
        self._tuples: dict[Ops, Def] = {}
        self._sigmas: dict[Ops, Def] = {}
        self._extracts: dict[Ops, Def] = {}
        self._all_indices: dict[int, list[Def]] = {}
        self._parts: dict[Def, list[Def]] = {}
        self._indices: dict[builtins.tuple[int, int], Def] = {}
        self._equal: dict[Ops, bool] = {}

        self.univ = Atom.__new__(Atom)
        Atom.__init__(self.univ, self.univ, (), 0, 0, None, ".Univ", EMPTY)
        self.sorts: list[Def] = []
        for level in range(MAX_LEVEL + 1, -1, -1):
            sort = self._new(Sort, self.sorts[0] if self.sorts else self.univ, ())
            sort.level = level
            self.sorts.insert(0, sort)
        self.star = self.sorts[0]
        self.nat = self._new(Atom, self.star, ())
        self.nat.name = ".Nat"
        self.bool_type = self.idx(self.nat_lit(2))
        self.false, self.true = self.lit(self.bool_type, 0), self.lit(self.bool_type, 1)
        self.unit_type = self._sigmas[()] = self._binder(Sigma, self.star, (), ())
        self.unit_type.fields = ()
        self.unit = self._tuples[()] = self._new(Tuple, self.unit_type, ())
        self.never = self.bot(self.star)
        self._singleton = self.idx(self.nat_lit(1))

    # The program

    def annex(self, name: str) -> Def:
        """What a name such as `%mem.M` stands for. Its dialect loads on first use."""
        return self.annexes.get(name) or self.load_annex(name)

    def set_exports(self, exports: Mapping[str, Def]) -> None:
        self.exports, self.reading = {}, self.reading._replace(declared=[])
        for name, lam in exports.items():
            assert isinstance(lam, Lam)
            self.exports[name] = lam

    def checkpoint(self) -> Callable[[], None]:
        """A way back to the program as it is now. Passes leave the old graph alone, so only the roots are saved."""
        exports, reading, budget = dict(self.exports), Reading._make(map(copy, self.reading)), copy(self.budget)

        def restore() -> None:
            self.exports, self.reading, self.budget = exports, reading, budget

        return restore

    def analysis(self, analyze: Callable[[World], A]) -> A:
        """`analyze(self)`, computed only once while the exports stay the same."""
        if self._analyzed != self.exports:
            self._analyzed, self._analyses = dict(self.exports), {}
        if analyze not in self._analyses:
            self._analyses[analyze] = analyze(self)
        return cast("A", self._analyses[analyze])

    @property
    def position(self) -> Span | None:
        return self.here or (self.locate() if self.locate else None)

    def error(self, message: str, *notes: Note) -> ThorinError:
        return ThorinError(message, self.position, *notes)

    def calls_since(self, gid: int) -> list[Def]:
        """The applications that are younger than node number `gid`, used or not."""
        return [call for call in self._apps.values() if call.gid > gid]

    # Types

    def idx(self, size: Def) -> Def:
        return self._intern(Idx, self.star, (self.coerce(self.nat, size),))

    def pi(self, dom: Def, codom: Def, var: Var | None = None, implicit: bool = False,
           nominal: Binder | None = None) -> Pi:  # fmt: skip
        """`Π var: dom → codom`. With `nominal`, complete that recursive type instead of making a new node."""
        bound = (var,) if var and self.free.contains(codom, var) else ()
        key = Pi, dom, codom, implicit, bound
        node = None if nominal else self._table.get(key)
        if node is None:
            node = self._binder(Pi, self._sort_of([dom, codom]), (dom, codom), bound, nominal)
            node.implicit = implicit
            if not nominal:
                self._table[key] = node
        assert isinstance(node, Pi)
        return node

    def cn(self, dom: Def) -> Pi:
        return self.pi(dom, self.never)

    def sigma(self, fields: Seq[Def], bound: Seq[Var] = (), names: Seq[str | None] = (),
              nominal: Binder | None = None) -> Def:  # fmt: skip
        """A tuple type. Later fields may mention the variables in `bound`, one for each field."""
        ops = tuple(fields)
        if bound and all(self.free.of(op).age < bound[0].gid for op in ops):
            bound = ()
        if bound or nominal:
            node = self._binder(Sigma, self._sort_of(ops), ops, tuple(bound), nominal)
            node.fields = tuple(names)
            return node
        known = self._sigmas.get(ops)
        if known is None:
            sort = self._sort_of(ops)
            if tuples.is_uniform(self, ops):
                known = self.arr(self.nat_lit(len(ops)), ops[0]) if len(ops) > 1 else ops[0]
            else:
                known = self._binder(Sigma, sort, ops, ())
                known.fields = ()
            self._sigmas[ops] = known
        return known

    def arr(self, size: Def, body: Def, var: Var | None = None) -> Def:
        self._sort_of([body])
        return self._sequence(Arr, size, body, var)

    def nominal(self, kind: type[Pi | Sigma], sort: Def, name: str | None) -> Binder:
        """A recursive type, to be completed by `pi` or `sigma`."""
        node = self._binder(kind, sort, (), ())
        node.nominal, node.complete, node.marks, node.free, node.name = True, False, OPEN, None, name
        return node

    def index_type(self, shape: Def) -> Def:
        count = self.count(shape.type)
        if count is None and isinstance(shape.type, Arr):  # the rank is not known
            axis = self.var(self.idx(shape.type.size))
            return self.arr(shape.type.size, self.idx(self.extract(shape, axis)), axis)
        if count is not None and count != 1:
            return self.sigma([self.idx(size) for size in self.parts(shape)])
        return self.idx(shape)

    # Leaves

    def lit(self, type: Def, value: float) -> Def:
        """An integer is taken for the bits, even of a float."""
        node = self._table.get((type, value)) if value.__class__ is int else None
        if node is None:
            bits = bits_of(self, type, value, warns=self.locate is not None)
            node = self._table.get((type, bits))
            if node is None:
                node = self._table[type, bits] = self._new(Lit, type, (type,))
                node.value = bits
        return node

    def string(self, data: bytes) -> Def:
        return self.tuple([self.index(byte, 256) for byte in data])

    def nat_lit(self, value: int) -> Def:
        return self.lit(self.nat, value)

    def index(self, value: int, size: int) -> Def:
        node = self._indices.get((value, size))
        if node is None:
            node = self._indices[value, size] = self.lit(self.idx(self.nat_lit(size % (1 << 64))), value)
        return node

    def top(self, type: Def) -> Def:
        return self._extremum(Top, type)

    def bot(self, type: Def) -> Def:
        return self._extremum(Bot, type)

    def var(self, type: Def, name: str | None = None) -> Var:
        self._sort_of([type])
        var = self._new(Var, type, (type,), OPEN)
        var.name, var.lam = name, None
        return var

    def hole(self, type: Def) -> Def:
        """A term to be inferred. A tuple gets one hole for each part."""
        count = self.count(type)
        if count is None or count == 1 or count >= SMALL:
            return self._new(Hole, type, (), HOLE)
        parts: list[Def] = []
        for position in range(count):
            parts.append(self.hole(self.field(type, position, count, parts)))
        return self.tuple(parts)

    def axiom(self, name: str, type: Def, meaning: Meaning | None = None) -> Axiom:
        self._sort_of([type])
        axiom = self._new(Axiom, type, ())
        axiom.name, axiom.meaning, axiom.arity = name, meaning, 0
        while isinstance(type, Pi) and not type.nominal:
            axiom.arity += 1
            type = type.codom
        return axiom

    # Functions

    def lam(self, type: Pi, name: str | None = None, var: Var | None = None, foreign: bool = False,
            fixed: int | None = None) -> Lam:  # fmt: skip
        """A lambda that waits for `define`, or a C function. A variadic one has `fixed` parameters before its `...`."""
        if not isinstance(type, Pi):
            raise self.error(f"a lambda needs a function type, not `{self.show(type)}`")
        var = var or self.var(type.dom)
        lam = var.lam = self._binder(Lam, type, (type,), (var,))
        lam.var, lam.name, lam.foreign, lam.unfolds = var, name, foreign, False
        lam.nominal, lam.complete, lam.fixed, lam.bindings = True, foreign, fixed, ()
        return lam

    def define(self, lam: Lam, body: Def, filter: Def | None = None) -> Lam:
        if lam.complete:
            raise self.error(f"`{lam.name or 'λ'}` {'is a C function' if lam.foreign else 'has a body already'}")
        return self.redefine(lam, body, filter)

    def redefine(self, lam: Lam, body: Def, filter: Def | None = None) -> Lam:
        """The new body must have no new free variables, since those of the old one may be cached."""
        if body.type is not lam.type.ops[1]:
            body = self.coerce(self.instance(lam.type, lam.var), body)
        filter = self.false if filter is None else self.coerce(self.bool_type, filter)
        lam.ops = lam.type, filter, body
        lam.complete, lam.unfolds = True, filter is not self.false
        self.free.finished(lam)
        return lam

    def app(self, callee: Def, arg: Def) -> Def:
        """`callee @arg`: no implicit argument is inserted."""
        unfolds = callee.__class__ is Lam and callee.unfolds
        key = callee, arg
        node = self._apps.get(key)
        if node is not None and not unfolds:
            return node
        pi = self.resolve(callee.type) if callee.type.marks else callee.type
        if not (isinstance(pi, Pi) and pi.complete):
            raise self.error(f"a value of type `{self.show(pi)}` cannot be called")
        if arg.type is not pi.ops[0]:
            arg = assign(self, pi.ops[0], arg)
            callee, arg = self.resolve(callee), self.resolve(arg)
            if (callee, arg) != key:
                return self.app(callee, arg)
        if unfolds and isinstance(callee, Lam) and not arg.marks & HOLE and self.unfolder.wanted(callee, arg):
            body = self.unfolder.unfold(callee, arg)
            if body is not None:
                return body
        return node or self._call(pi, callee, arg)

    def call(self, callee: Def | str, *args: Def) -> Def:
        """`callee a b …`, with implicit arguments inferred. A string names an annex."""
        node = self.annex(callee) if isinstance(callee, str) else callee
        key = App, node, args[:-1], args[-1].type
        known = self._table.get(key)
        if known is not None:
            return self.app(known, args[-1])
        for arg in args:
            while isinstance(pi := self.resolve(node.type), Pi) and pi.complete and pi.implicit:
                node = self.app(node, self.hole(pi.dom))
            last, node = node, self.app(node, arg)
        if last.marks & HOLE:
            last = self.resolve(last)
            domain = last.type.ops[0]  # if it is dependent, the same type may give other solutions next time
            if not last.marks & HOLE and (domain is args[-1].type or not domain.marks):
                self._table[key] = last
        return node

    # Tuples

    def tuple(self, parts: Seq[Def]) -> Def:
        ops = tuple(parts)
        node = self._tuples.get(ops)
        if node is None:
            if len(ops) == 1:
                return ops[0]
            types = tuple([op.type for op in ops])
            type = self._sigmas.get(types) or self.sigma(types)
            first = ops[0]
            if first.__class__ is Extract and first.ops[0].type is type and tuples.spells(self, first.ops[0], ops):
                node = first.ops[0]
            elif (first is ops[1] or isinstance(first.type, Sort)) and tuples.is_uniform(self, ops):
                node = self.pack(self.nat_lit(len(ops)), first)
            else:
                node = self._new(Tuple, type, ops)
            self._tuples[ops] = node
        return node

    def pack(self, size: Def, body: Def, var: Var | None = None) -> Def:
        return self._sequence(Pack, size, body, var)

    def extract(self, aggregate: Def, index: Def) -> Def:
        key = aggregate, index
        node = self._extracts.get(key)
        if node is None:
            node = self._extracts[key] = tuples.select(
                self, aggregate, index, lambda type, checked: self._new(Extract, type, (aggregate, checked))
            )
        return node

    def insert(self, aggregate: Def, index: Def, value: Def) -> Def:
        element = self.extract(aggregate, index)
        index = tuples.subscript(self, aggregate.type, index)
        value = self.coerce(element.type, value)
        count = self.count(aggregate.type)
        if count == 1:
            return value
        written = isinstance(aggregate, Tuple) or (isinstance(aggregate, Pack) and (count or SMALL) < SMALL)
        if isinstance(index, Lit) and written:
            parts = self.parts(aggregate)
            parts[index.value] = value
            return self.tuple(parts)
        if isinstance(aggregate, Insert) and aggregate.ops[1] is index:
            aggregate = aggregate.ops[0]
        node = self._intern(Insert, aggregate.type, (aggregate, index, value))
        self.insertions.note(node)
        return node

    def parts(self, value: Def) -> list[Def]:
        """The elements of a value whose arity is a literal."""
        if value.__class__ is Tuple:
            return list(value.ops)
        parts = self._parts.get(value)
        if parts is None:
            parts = self._parts[value] = self._project(value)
        return parts.copy()

    def part(self, value: Def, position: int) -> Def:
        parts = value.ops if value.__class__ is Tuple else self._parts.get(value)
        if parts:
            return parts[position]
        return self.extract(value, self.index(position, self.count(value.type) or 0))

    def arity(self, type: Def) -> Def:
        type = self.resolve(type)
        if isinstance(type, Arr):
            return type.size
        if isinstance(type, Extract) and isinstance(type.tuple, Tuple):
            return self.extract(self.tuple([self.arity(choice) for choice in type.tuple.ops]), type.index)
        return self.nat_lit(len(type.ops) if isinstance(type, Sigma) else 1)

    def count(self, type: Def) -> int | None:
        """The arity of a type, if it is a literal."""
        if type.__class__ is Sigma:
            return len(type.ops)
        if type.__class__ is Axiom:
            return 1
        arity = self.arity(type)
        return arity.value if isinstance(arity, Lit) else None

    def fields(self, type: Def) -> list[Def]:
        """The element types of a type whose arity is a literal and whose fields do not depend on each other."""
        count = self.count(type)
        assert count is not None
        return [self.field(type, position, count, ()) for position in range(count)]

    def field(self, type: Def, position: int, count: int, earlier: Seq[Def]) -> Def:
        """The type of one element, given the elements before it."""
        if isinstance(type, Sigma):
            values = dict(zip(type.bound[:position], earlier, strict=False))
            return self.substitute(type.ops[position], values) if values else type.ops[position]
        return self.instance(type, self.index(position, count)) if isinstance(type, Arr) else type

    # Checking

    def coerce(self, type: Def, value: Def) -> Def:
        """Check that `value` is assignable to `type`."""
        return value if value.type is type else assign(self, type, value)

    def retype(self, type: Def, value: Def) -> Def:
        """`value` at a type that matched its own through `⊤`."""
        if isinstance(value, Coerce) and isinstance(value.type, Top):  # on its way between any two types
            value = value.value
        size = idx_size(type)
        if isinstance(value, Lit) and size is not None and value.value < size:
            return self.lit(type, value.value)
        return self._intern(Coerce, type, (type, value))

    def equal(self, a: Def, b: Def) -> bool:
        """Equality without help from `⊤`."""
        if a is b or not (a.marks or b.marks):
            return a is b
        known = self._equal.get((a, b))
        if known is None:
            known = Equality(self).equal(a, b)
            if known:
                self._equal[a, b] = known
        return known

    def resolve(self, node: Def) -> Def:
        """`node` with its solved holes replaced."""
        if not node.marks & HOLE:
            return node
        here, node = self.here, Resolution(self).rewrite(node)
        self.here = here
        return node

    def substitute(self, node: Def, values: dict[Var, Def]) -> Def:
        """Replace the variables of one binder within a part of it."""
        here = self.here
        substitution = Substitution(self, values)
        try:
            result = substitution.rewrite(node)
            substitution.drain()
        except ThorinError as error:
            if error.span is None or error.span.source.builtin:  # within the type of an operation
                error.span = here
            raise
        self.here = here
        return result

    def instance(self, binder: Pi | Sequence, value: Def) -> Def:
        """The codomain of a `Π`, or the body of an array or pack, at `value`."""
        return self.substitute(binder.ops[1], {binder.bound[0]: value}) if binder.bound else binder.ops[1]

    # Normal forms

    def _call(self, pi: Pi, callee: Def, arg: Def) -> Def:
        node = self._new(App, self.instance(pi, arg) if pi.bound else pi.ops[1], (callee, arg))
        node.axiom = None
        node.missing = (
            callee.missing - 1 if isinstance(callee, App) else callee.arity - 1 if isinstance(callee, Axiom) else -1
        )
        self._apps[node.ops] = node
        if node.missing == 0:
            while not isinstance(callee, Axiom):
                callee = callee.ops[0]
            node.axiom = callee
            if callee.meaning and (not node.marks & HOLE or self._folds_early(node, callee.meaning)):
                folded = self._apps[node.ops] = callee.meaning.fold(self, node) or node
                return folded
        return node

    def _folds_early(self, call: App, meaning: Meaning) -> bool:
        """Sizes are compared while they still have holes, so their sums and products need a normal form even then."""
        return self.folds_sizes and meaning.commutative and call.type is self.nat

    def _project(self, value: Def) -> list[Def]:
        count = self.count(value.type)
        assert count is not None
        if count not in self._all_indices:
            self._all_indices[count] = [self.index(position, count) for position in range(count)]
        indices, type = self._all_indices[count], value.type
        if type.__class__ is not Sigma or type.marks or self._singleton in type.ops or not isinstance(value, Var | App):
            return [self.extract(value, index) for index in indices]
        # The usual case, a parameter or an effect, to which no rule applies.
        parts, known = [], self._extracts
        for field, index in zip(type.ops, indices, strict=True):
            ops = value, index
            parts.append(known.get(ops) or known.setdefault(ops, self._new(Extract, field, ops)))
        return parts

    def _sequence(self, kind: type[Sequence], size: Def, body: Def, var: Var | None) -> Def:
        if var and not self.free.contains(body, var):
            var = None
        if size.type is not self.nat and not isinstance(size.type, Sigma | Arr):
            size = self.coerce(self.nat, size)
        if simpler := tuples.simplify_sequence(self, kind, size, body, var):
            return simpler
        key = kind, size, body, var
        node = self._table.get(key)
        if node is None:
            type = body.type
            if kind is Pack:
                index = self.var(var.type, var.name) if var else None
                type = self.arr(size, self.substitute(type, {var: index}) if var and index else type, index)
            node = self._table[key] = self._binder(kind, type, (size, body), (var,) if var else ())
        return node

    def _extremum(self, kind: type[Top | Bot], type: Def) -> Def:
        self._sort_of([type])
        if isinstance(type, Sigma) and type.complete and not type.bound:
            return self.tuple([self._extremum(kind, field) for field in type.ops])
        if isinstance(type, Arr) and not type.bound:
            return self.pack(type.size, self._extremum(kind, type.body))
        return self._intern(kind, type, (type,))

    def _sort_of(self, types: Seq[Def]) -> Def:
        highest = self.star
        for type in types:
            sort = type.type
            if sort is not highest:
                sort = self.resolve(sort)
                if isinstance(sort, Hole) and self.equal(sort, self.star):
                    continue
                if not isinstance(sort, Sort):
                    raise self.error(f"expected a type, found `{self.show(type)}`, a value of type `{self.show(sort)}`")
                assert isinstance(highest, Sort)
                highest = sort if sort.level > highest.level else highest
        return highest

    # Allocation

    def _new(self, kind: type[D], type: Def, ops: Ops, marks: int = 0) -> D:
        for op in ops:
            marks |= op.marks
        self.gid += 1
        return kind(type, ops, self.gid, marks, self.here or self.position, None, None if marks else EMPTY)

    def _intern(self, kind: type[Def], type: Def, ops: Ops) -> Def:
        node = self._table.get((kind, ops))
        if node is None:
            node = self._table[kind, ops] = self._new(kind, type, ops)
        return node

    def _binder(self, kind: type[B], type: Def, ops: Ops, bound: builtins.tuple[Var, ...],
                nominal: Binder | None = None) -> B:  # fmt: skip
        if nominal is None:
            node = self._new(kind, type, ops, OPEN if bound else 0)
            node.nominal = False
        else:
            assert isinstance(nominal, kind)
            node, nominal.ops = nominal, ops
            self.free.finished(node)
        node.bound, node.complete = bound, True
        return node
