"""The nodes of the graph. Terms and types are the same nodes; only a `World` builds them."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, ClassVar, Protocol, cast

from attrs import define

if TYPE_CHECKING:
    from thorin.ir.bindings import Binding
    from thorin.ir.source import Span
    from thorin.ir.varsets import VarSet
    from thorin.ir.world import World

# What a node contains, at any depth. A node without marks is a constant.
HOLE = 1
OPEN = 2  # a variable, a lambda or a recursive type


@define(eq=False, repr=False, weakref_slot=False)
class Def:
    """A node. Nodes are interned, so `a is b` compares structure; only binders and holes have identity."""

    type: Def
    ops: tuple[Def, ...]  # all that the node is built from; the type is among them unless it follows from the rest
    gid: int  # counts up as nodes are built
    marks: int
    span: Span | None  # where the node first appeared
    name: str | None = None  # what the user first called it
    free: VarSet[Var] | None = None  # the cache of `FreeVars.of`
    answers: dict[object, Any] | None = None  # of a type, the cache of `types.bottom_up`

    def __repr__(self) -> str:
        return f"<{self.__class__.__name__} {self.name or ''}#{self.gid}>"


class Atom(Def):
    """`.Univ` or `.Nat`."""

    __slots__ = ()


class Sort(Def):
    """The type of types: `*` at level 0, `□` at level 1."""

    __slots__ = ("level",)
    __match_args__ = ("level",)
    level: int


class Idx(Def):
    """The integers below `size`. Size 0 stands for 2**64."""

    __slots__ = ()
    __match_args__ = ("size",)

    @property
    def size(self) -> Def:
        return self.ops[0]


class Lit(Def):
    """A literal, as its unsigned bit pattern."""

    __slots__ = ("value",)
    __match_args__ = ("value",)
    value: int


class Top(Def):
    """An unknown value."""

    __slots__ = ()


class Bot(Def):
    """An undefined value; as a type, what a continuation returns."""

    __slots__ = ()


class Var(Def):
    """A bound variable. It is younger than every variable that is free in its binder."""

    __slots__ = ("lam",)
    lam: Lam | None  # None if a type or a pack binds it


class Hole(Def):
    """A term that inference has yet to find. Its solution becomes its only operand."""

    __slots__ = ()


class Meaning(Protocol):
    """What a dialect tells the graph about one of its axioms."""

    commutative: bool

    def fold(self, world: World, call: App) -> Def | None:
        """A simpler node for `call`, which has all its arguments."""

    def why_stuck(self, world: World, call: App) -> str | None:
        """Why `call`, which is meant to fold to a type, has not."""

    def members(self, type: Def) -> tuple[Def, ...]:
        """If the axiom makes a type, the types that its values may hold."""


class Axiom(Def):
    """An opaque constant, such as `%core.wrap.add`."""

    __slots__ = ("arity", "meaning")
    __match_args__ = ("name",)
    name: str
    arity: int  # how many curried arguments it takes
    meaning: Meaning | None  # None for a user's own axiom


class App(Def):
    """An application. `axiom` is set once an axiom has all its arguments, which makes the node an operation."""

    __slots__ = ("axiom", "missing")
    __match_args__ = ("callee", "arg")
    axiom: Axiom | None
    missing: int  # arguments that the axiom at the head still waits for

    @property
    def callee(self) -> Def:
        return self.ops[0]

    @property
    def arg(self) -> Def:
        return self.ops[1]

    @property
    def leading(self) -> Def:
        """The argument before the last one, such as the `m` of `%core.wrap.add m (x, y)`."""
        return self.ops[0].ops[1]

    @property
    def args(self) -> list[Def]:
        """The curried arguments, implicit ones included."""
        return uncurry(self)[1]


class Tuple(Def):
    __slots__ = ()
    __match_args__ = ("ops",)


class Extract(Def):
    __slots__ = ()
    __match_args__ = ("tuple", "index")

    @property
    def tuple(self) -> Def:
        return self.ops[0]

    @property
    def index(self) -> Def:
        return self.ops[1]


class Insert(Def):
    """`.ins (tuple, index, value)`."""

    __slots__ = ()
    __match_args__ = ("ops",)


class Coerce(Def):
    """A value seen at a type that equals its own only with the help of `⊤`. An integer keeps its unsigned value."""

    __slots__ = ()
    __match_args__ = ("value",)

    @property
    def value(self) -> Def:
        return self.ops[1]


class Binder(Def):
    """A node that can bind variables. A `nominal` one is not interned, and is made before its operands."""

    __slots__ = ("bound", "complete", "nominal")
    bound: tuple[Var, ...]
    complete: bool
    nominal: bool


class Pi(Binder):
    """A function type. It binds its parameter only if the codomain depends on it."""

    __slots__ = ("implicit",)
    __match_args__ = ("dom", "codom")
    implicit: bool

    @property
    def dom(self) -> Def:
        return self.ops[0]

    @property
    def codom(self) -> Def:
        return self.ops[1]


class Sigma(Binder):
    """A tuple type. A dependent one binds one variable for each field."""

    __slots__ = ("fields",)
    __match_args__ = ("ops",)
    fields: tuple[str | None, ...]  # names, which only dependent and nominal sigmas keep


class Sequence(Binder):
    """`size` instances of `body`, which may depend on the index."""

    __slots__ = ()
    __match_args__: ClassVar = ("size", "body")

    @property
    def size(self) -> Def:
        return self.ops[0]

    @property
    def body(self) -> Def:
        return self.ops[1]


class Arr(Sequence):
    """An array type, `«size; body»`."""

    __slots__ = ()


class Pack(Sequence):
    """An array value, `‹size; body›`."""

    __slots__ = ()


class Lam(Binder):
    """A function or continuation. A `foreign` one is a C function: `name` is its symbol, and it has no body."""

    __slots__ = ("bindings", "fixed", "foreign", "unfolds", "var")
    __match_args__ = ("var", "body")
    type: Pi
    var: Var
    foreign: bool
    fixed: int | None  # of a C function that is declared as variadic, how many C parameters come before the `...`
    unfolds: bool  # it is complete, and its filter is not `.ff`
    bindings: tuple[Binding, ...]  # what the source names in it, for a debugger

    @property
    def filter(self) -> Def:
        return self.ops[1]

    @property
    def body(self) -> Def | Any:
        """None for a C function, which callers rule out by `foreign`."""
        return self.ops[2] if len(self.ops) > 2 else None

    @property
    def call(self) -> App:
        """The body of a lowered continuation."""
        return cast("App", self.ops[2])


def uncurry(node: Def) -> tuple[Def, list[Def]]:
    """Split `f a b` into `f` and `[a, b]`."""
    args = []
    while node.__class__ is App:
        node, arg = node.ops
        args.append(arg)
    args.reverse()
    return node, args


def is_op(node: Def, name: str) -> bool:
    """Whether `node` is the operation `name` with all its arguments."""
    return isinstance(node, App) and node.axiom is not None and node.axiom.name == name


def argument_of(node: Def, name: str) -> Def | None:
    """The last argument of `node`, if it is the operation `name`."""
    return node.ops[1] if is_op(node, name) else None


def is_lit(node: Def, value: int) -> bool:
    return isinstance(node, Lit) and node.value == value


def is_cn(type: Def) -> bool:
    """Whether `type` is the type of a continuation."""
    return isinstance(type, Pi) and isinstance(type.ops[1], Bot)


def is_type(node: Def) -> bool:
    return isinstance(node.type, Sort)


def idx_size(type: Def) -> int | None:
    """How many values an integer type has. None for any other type, and for a size known only at run time."""
    if isinstance(type, Idx):
        size = type.size
        if isinstance(size, Lit):
            return size.value or 1 << 64
        return 1 << 64 if isinstance(size, Top) else None
    return 1 << 64 if isinstance(type, Atom) else None
