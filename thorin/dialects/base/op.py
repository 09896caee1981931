"""Operations. Each states its own meaning and properties, so no pass needs a table of their names."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import Any, ClassVar, NamedTuple

from thorin.dialects.base.protocols import Builder, Machine, Transfer
from thorin.ir.nodes import App, Def, Lit, Pack, Top, Tuple, idx_size, is_type
from thorin.ir.types import holds
from thorin.ir.world import World

# A derivative has an entry for each operand. From the tangent `s` of the result, the operands and the result `r`, all
# as `Number`s, it gives that operand's share of `s`. The entry is None if the operand has none.
Partials = Sequence[Callable[..., Any] | None]


class Undefined(Exception):
    """Raised by `Op.evaluate` for an undefined result, and by `Effect.execute` to stop the program. It says why."""


class Op:
    """The meaning of a pure operation. Each method gets the curried arguments, implicit ones included."""

    commutative: bool = False
    partials: Partials | None = None  # empty if it passes no gradient on; None if a gradient through it is an error
    is_costly: bool = False  # a pullback had better save its result than compute it again
    cheap: ClassVar[bool] = False  # better computed again than kept in a closure
    copies: ClassVar[bool] = False  # it only moves its operands, so the interpreter lets undefined ones through

    def __init__(self, sub: str) -> None:
        self.sub = sub  # the proper subtag, or ""

    def evaluate(self, *args: Any) -> Any:
        """The result, from ints, floats, tuples of those, and `Def`s for types. Also folds literal operands."""
        raise NotImplementedError

    def transfer(self, machine: Machine, then: Any, *args: Any) -> Transfer:
        """For an operation that is control flow: where the interpreter goes on. `then` waits for a result, if any."""
        raise NotImplementedError

    def simplify(self, world: World, call: App) -> Def | None:
        """A simpler node for a call that `evaluate` cannot fold. A commutative operation has its literal first."""
        return None

    def lower(self, world: World, call: App) -> Def | None:
        """What replaces the call in the `lower` pass, if anything."""
        return None

    def emit(self, b: Builder, call: App) -> str | None:
        """Append LLVM instructions, and return the result without its token."""
        assert call.axiom
        raise b.world.error(f"`{call.axiom.name}` cannot be compiled to code")

    def why_stuck(self, world: World, call: App) -> str | None:
        """Why `call`, which is meant to fold to a type, has not."""
        return None

    def is_polynomial(self, call: App) -> bool:
        """Whether `call` is a polynomial in floats: cheap to compute again, and with finite slopes."""
        return False

    def members(self, type: Def) -> tuple[Def, ...]:
        """For an operation that makes a type: the types that its values may hold, other than behind a pointer."""
        return ()

    def fold(self, world: World, call: App) -> Def | None:
        arg = call.ops[1]
        if self.commutative and arg.__class__ is Tuple:
            first, second = arg.ops
            if (first.__class__ is not Lit, first.gid) > (second.__class__ is not Lit, second.gid):
                return world.app(call.callee, world.tuple([second, first]))
        return (None if arg.marks else self.constant(world, call, call.type, arg)) or self.simplify(world, call)

    def constant(self, world: World, call: App, type: Def, operands: Def) -> Def | None:
        """The result as a literal, if `operands` and the leading arguments are literals."""
        leading = [0 if isinstance(arg, Top) else to_python(arg) for arg in call.args[:-1]]
        args = [*leading, to_python(operands)]
        if any(arg is None for arg in args):
            return None
        try:
            return from_python(world, type, self.evaluate(*args))
        except (Undefined, NotImplementedError):
            return None  # left for the interpreter to report, should it ever run


class Counting(Enum):
    """What an effect does with the counted references among its operands, and whose its result is."""

    UNKNOWN = auto()  # what it `keeps` is pinned, and its result is not counted
    BORROWS = auto()  # it leaves its operands to the caller, and yields new references
    CONSUMES = auto()  # the same, but it takes over its last operand
    VIEWS = auto()  # its result is a part of its operand, and lives as long as that


class Effect(Op):
    """An operation whose last argument starts with a token, and whose result is `%mem.M` or `[%mem.M, T]`."""

    counting: ClassVar[Counting] = Counting.UNKNOWN
    uses_heap: bool = False  # it makes or frees a record

    def execute(self, machine: Machine, *args: Any) -> Any:
        """The result without its token. The token among the arguments is None."""
        raise NotImplementedError

    def keeps(self, operands: list[Def]) -> list[Def]:
        """Those of the operands after the token whose addresses may be used after this effect has ended."""
        return operands

    def fold(self, world: World, call: App) -> Def | None:
        return self.simplify(world, call)


class Layout(NamedTuple):
    size: int
    align: int


class TypeOp(Op):
    """The meaning of an axiom that makes a type. By default, its values are pointers."""

    def layout(self, type: Def) -> Layout | None:
        """None if values of this type cannot exist at run time, or the type is not yet known well enough."""
        return Layout(8, 8)

    def is_counted(self, type: Def) -> bool:
        """Whether a value is null or points to a record of `%heap`."""
        return False

    def has_references(self, type: Def) -> bool:
        """Whether a value is or has a reference, apart from those in its `members`."""
        return self.is_counted(type)

    def llvm_type(self, type: Def) -> str:
        return "ptr"

    def llvm_literal(self, type: Def, bits: int) -> str:
        return f"inttoptr (i64 {bits} to {self.llvm_type(type)})" if bits else "null"

    def decode(self, type: Def, bits: int) -> Any:
        """The Python value of a literal; None if it has none."""
        return None

    def encode(self, type: Def, value: Any) -> int | None:
        return None


class PointerOp(TypeOp):
    """A type whose values are pointers to C, and have shadows in a derivative."""

    def pointee(self, world: World, type: Def) -> Def | None:
        """What a value points to. None if the type is not yet known well enough."""
        raise NotImplementedError


def meaning_of(node: Def) -> Op | None:
    """The meaning of an operation that has all its arguments, or of an axiom that takes none."""
    axiom: Any = node.axiom if isinstance(node, App) else node if getattr(node, "arity", None) == 0 else None
    meaning: Op | None = axiom and axiom.meaning
    return meaning


def is_effect(node: Def) -> bool:
    return isinstance(node, App) and node.axiom is not None and isinstance(node.axiom.meaning, Effect)


def meaning_of_effect(effect: Def) -> Effect:
    meaning = meaning_of(effect)
    assert isinstance(meaning, Effect)
    return meaning


def is_reference(type: Def) -> bool:
    meaning = meaning_of(type)
    return isinstance(meaning, TypeOp) and meaning.is_counted(type)


def is_address(type: Def) -> bool:
    """Whether `type` is a `%mem.Ptr`, or is like one."""
    return isinstance(meaning_of(type), PointerOp)


def pointee_of(world: World, type: Def) -> Def | None:
    meaning = meaning_of(type)
    return meaning.pointee(world, type) if isinstance(meaning, PointerOp) else None


holds_reference = holds(lambda type: isinstance(meaning := meaning_of(type), TypeOp) and meaning.has_references(type))


def value_type(effect: App) -> Def:
    """The `T` of an effect that yields `[%mem.M, T]`."""
    return effect.type.ops[1]


def to_python(node: Def) -> Any:
    """A constant as `Op.evaluate` takes it; None for any other node."""
    if isinstance(node, Lit):
        meaning = meaning_of(node.type)
        return meaning.decode(node.type, node.value) if isinstance(meaning, TypeOp) else node.value
    if isinstance(node, Tuple) or (isinstance(node, Pack) and isinstance(node.size, Lit) and node.size.value < 32):
        parts = [to_python(op) for op in node.ops]
        if None in parts:
            return None
        return tuple(parts) if isinstance(node, Tuple) else (parts[1],) * parts[0]
    return node if is_type(node) else None


def from_python(world: World, type: Def, value: Any) -> Def | None:
    """The literal for a value; None if `type` has none."""
    meaning = meaning_of(type)
    if isinstance(meaning, TypeOp):
        bits = meaning.encode(type, value)
        return None if bits is None else world.lit(type, bits)
    if isinstance(value, tuple):
        parts = [from_python(world, field, part) for field, part in zip(world.fields(type), value, strict=True)]
        return None if None in parts else world.tuple([part for part in parts if part])
    return world.lit(type, int(value)) if idx_size(type) else None
