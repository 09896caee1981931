"""Values, with Python's operators. An operation that has no effect is a node at once; any other is a statement."""

from __future__ import annotations

import builtins
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from numbers import Integral, Real
from typing import NoReturn, TypeAlias

from thorin.dialects.base.layout import unboxed, width
from thorin.dialects.math import is_float
from thorin.dialects.mem import is_pointer, pointee
from thorin.frontend.recorder import Origin, Recorder, latest
from thorin.frontend.statements import Call, Perform
from thorin.frontend.types import Type, as_type, integer, signature_of
from thorin.ir.nodes import Arr, Def, Idx, Sigma, argument_of, idx_size, is_op
from thorin.ir.source import Note


class Convertible(ABC):
    @abstractmethod
    def _as_value(self) -> Value: ...


Operand: TypeAlias = "Value | Convertible | Def | float | str | bytes | Sequence[Operand]"
_Binary: TypeAlias = "Callable[[Value, Operand], Value]"


def _operator(symbol: str, on_integers: str | None, on_floats: str | None = None, instead: str = "") -> _Binary:
    """`instead` names the methods for integers, where the sign matters."""

    def apply(self: Value, other: Operand) -> Value:
        recorder = self._recorder
        x, y = convert(recorder, self), convert(recorder, other, self.type)
        if symbol in ("==", "!=") and (kinds := [kind for kind in ("Ref", "Array") if is_op(x.type, f"%data.{kind}")]):
            same = perform(recorder, f"%data.same.{kinds[0].lower()}", [], [x, y])
            return same if symbol == "==" else ~same
        if symbol in ("==", "!=") and is_pointer(x.type):
            x, y = x.bitcast(integer(x._world, 64)), y.bitcast(integer(x._world, 64))
        name = on_floats if is_float(x.type) else on_integers if isinstance(x.type, Idx) else None
        if name is None:
            hints = [Note(f"integers have no sign; write {instead}")] if instead and isinstance(x.type, Idx) else []
            raise recorder.error(f"`{symbol}` does not apply to `{x._world.show(x.type)}`", *hints)
        if name.startswith("%core.div"):
            return perform(recorder, name, [], [join(recorder, [x, y])])
        mode = [] if name.startswith(("%core.icmp", "%core.shr")) else [x._world.nat_lit(0)]
        return compute(recorder, name, mode, [x, y])

    return apply


def _reflected(operator: _Binary) -> _Binary:
    return lambda self, other: operator(convert(self._recorder, other, self.type), self)


class Value:
    """What an expression gives. It can be used in the block that made it, and in all blocks and functions inside."""

    __slots__ = ("_origin", "_recorder", "_world", "node", "type")
    __array_ufunc__ = None  # so that a NumPy scalar on the left defers to us

    def __init__(self, recorder: Recorder, node: Def, origin: Origin | None) -> None:
        self._recorder, self._world = recorder, recorder.world
        self.node, self.type, self._origin = node, node.type, origin

    def __repr__(self) -> str:
        return f"<Value of type {self._world.show(self.type)}>"

    def __bool__(self) -> NoReturn:
        raise TypeError(
            "a Value is known only when the program runs; write `with b.if_(x):`, `b.and_(x, lambda: y)`, "
            "`b.or_(x, lambda: y)` or `~x` in place of `if`, `and`, `or` and `not`"
        )

    def named(self, name: str) -> Value:
        """Give it a name for dumps and diagnostics, unless it has one."""
        if self._origin and self.node.marks:
            self.node.name = self.node.name or name
        return self

    # Numbers

    __add__ = _operator("+", "%core.wrap.add", "%math.arith.add")
    __sub__ = _operator("-", "%core.wrap.sub", "%math.arith.sub")
    __mul__ = _operator("*", "%core.wrap.mul", "%math.arith.mul")
    __truediv__ = _operator("/", None, "%math.arith.div", "`sdiv` or `udiv`")
    __floordiv__ = _operator("//", None, None, "`sdiv` or `udiv`")
    __mod__ = _operator("%", None, "%math.arith.rem", "`srem` or `urem`")
    __pow__ = _operator("**", None, "%math.pow")
    __and__ = _operator("&", "%core.bit2.and_")
    __or__ = _operator("|", "%core.bit2.or_")
    __xor__ = _operator("^", "%core.bit2.xor_")
    __lshift__ = _operator("<<", "%core.wrap.shl")
    __rshift__ = _operator(">>", None, None, "`sshr` or `ushr`")
    __radd__, __rsub__, __rmul__, __rtruediv__ = map(_reflected, [__add__, __sub__, __mul__, __truediv__])
    __rfloordiv__, __rmod__, __rpow__, __rand__ = map(_reflected, [__floordiv__, __mod__, __pow__, __and__])
    __ror__, __rxor__, __rlshift__, __rrshift__ = map(_reflected, [__or__, __xor__, __lshift__, __rshift__])

    __eq__ = _operator("==", "%core.icmp.e", "%math.cmp.e")  # type: ignore[assignment]
    __ne__ = _operator("!=", "%core.icmp.ne", "%math.cmp.une")  # type: ignore[assignment]
    __lt__ = _operator("<", None, "%math.cmp.l", "`slt` or `ult`")
    __le__ = _operator("<=", None, "%math.cmp.le", "`sle` or `ule`")
    __gt__ = _operator(">", None, "%math.cmp.g", "`sgt` or `ugt`")
    __ge__ = _operator(">=", None, "%math.cmp.ge", "`sge` or `uge`")
    __hash__ = object.__hash__

    slt, ult = _operator("slt", "%core.icmp.sl"), _operator("ult", "%core.icmp.ul")
    sle, ule = _operator("sle", "%core.icmp.sle"), _operator("ule", "%core.icmp.ule")
    sgt, ugt = _operator("sgt", "%core.icmp.sg"), _operator("ugt", "%core.icmp.ug")
    sge, uge = _operator("sge", "%core.icmp.sge"), _operator("uge", "%core.icmp.uge")
    sdiv, udiv = _operator("sdiv", "%core.div.sdiv"), _operator("udiv", "%core.div.udiv")
    srem, urem = _operator("srem", "%core.div.srem"), _operator("urem", "%core.div.urem")
    sshr, ushr = _operator("sshr", "%core.shr.a"), _operator("ushr", "%core.shr.l")

    def __neg__(self) -> Value:
        return convert(self._recorder, -0.0 if is_float(self.type) else 0, self.type) - self

    def __invert__(self) -> Value:
        return self._apply("%core.bit1.neg", self._world.nat_lit(0))

    def __abs__(self) -> Value:
        return self._apply("%math.abs", self._world.nat_lit(0)) if is_float(self.type) else self._perform("%core.abs")

    def sconv(self, type: Type) -> Value:
        """The same number in another type. Integers count as signed."""
        return self._conversion("s", as_type(self._world, type))

    def uconv(self, type: Type) -> Value:
        """The same number in another type. Integers count as unsigned."""
        return self._conversion("u", as_type(self._world, type))

    def bitcast(self, type: Type) -> Value:
        return self._apply("%core.bitcast", as_type(self._world, type))

    def _conversion(self, sign: str, type: Def) -> Value:
        if not all(is_float(end) or isinstance(end, Idx) for end in (self.type, type)):
            raise self._recorder.error(f"cannot convert `{self._world.show(self.type)}` to `{self._world.show(type)}`")
        source, target = ["f" if is_float(end) else sign for end in (self.type, type)]
        name = f"%math.conv.{source}2{target}" if "f" in (source, target) else f"%core.conv.{sign}"
        return self._apply(name, type.ops[-1])

    # Functions

    def __call__(self, *args: Operand) -> Value:
        recorder, signature = self._recorder, signature_of(self._world, self.type)
        if signature is None:
            raise recorder.error(f"a value of type `{self._world.show(self.type)}` cannot be called")
        if len(args) != len(signature.params):
            name = f"`{self.node.name}`" if self.node.name else "this function"
            expected = "1 argument" if len(signature.params) == 1 else f"{len(signature.params)} arguments"
            raise recorder.error(f"{name} takes {expected}, but gets {len(args)}")
        operands = [convert(recorder, arg, type).node for arg, type in zip(args, signature.params, strict=True)]
        handler = recorder.handler_for(signature.raises) if signature.raises else None
        result = fresh(recorder, signature.result)
        recorder.add(Call(recorder.span, convert(recorder, self).node, operands, handler, result.node))
        return result

    # Tuples, data and memory

    def __iter__(self) -> Iterator[Value]:
        if is_op(unboxed(self.type), "%data.Array") or is_pointer(self.type):
            hint = Note("go through its elements with `b.for_`")
            raise self._recorder.error(f"`{self._world.show(self.type)}` is no tuple", hint)
        return iter([self._derived(part) for part in self._world.parts(self.node)])

    def __getitem__(self, index: Operand) -> Value:
        if is_op(unboxed(self.type), "%data.Array"):
            return self._perform("%data.read", convert(self._recorder, index, integer(self._world, 64)))
        if is_pointer(self.type):
            return self.at(index).get()
        position = self._position(index, self.type)
        return self._derived(self._world.extract(self.node, position.node), position)

    def __setitem__(self, index: Operand, value: Operand) -> None:
        if element := argument_of(unboxed(self.type), "%data.Array"):
            position = convert(self._recorder, index, integer(self._world, 64))
            self._perform("%data.write", position, convert(self._recorder, value, element))
        elif is_pointer(self.type):
            self.at(index).set(value)
        else:
            raise self._recorder.error(
                f"`{self._world.show(self.type)}` cannot be changed", Note("`replace` copies it")
            )

    def replace(self, index: Operand, value: Operand) -> Value:
        """This tuple with another value in one place."""
        position = self._position(index, self.type)
        part = convert(self._recorder, value, self._world.extract(self.node, position.node).type)
        return self._derived(self._world.insert(self.node, position.node, part.node), position, part)

    def length(self) -> Value:
        return self._perform("%data.length")

    def unbox(self) -> Value:
        return self._apply("%data.unbox")

    def get(self) -> Value:
        """What is in a `Ref`, or behind a pointer."""
        self._content()
        return self._perform("%mem.load" if is_pointer(self.type) else "%data.get")

    def set(self, value: Operand) -> None:
        if is_op(self.node, "%static.const"):
            raise self._recorder.error("a constant cannot be changed")
        content = convert(self._recorder, value, self._content())
        self._perform("%mem.store" if is_pointer(self.type) else "%data.set", content)

    def at(self, index: Operand) -> Value:
        """The address of one element of the tuple or buffer that this points to."""
        world, whole = self._world, self._content()
        if not (is_pointer(self.type) and isinstance(whole, Arr | Sigma)):
            raise self._recorder.error(f"`{world.show(self.type)}` is no pointer to a tuple, and no `Buffer`")
        elements = world.pack(whole.size, whole.body) if isinstance(whole, Arr) else world.tuple(whole.ops)
        shape = world.tuple([world.arity(whole), elements, world.nat_lit(0)])
        return compute(
            self._recorder, "%mem.lea", [shape], [convert(self._recorder, self), self._position(index, whole)]
        )

    def _content(self) -> Def:
        type = (
            pointee(self._world, self.type) if is_pointer(self.type) else argument_of(unboxed(self.type), "%data.Ref")
        )
        if type is None:
            raise self._recorder.error(f"expected a `Ref` or a pointer, found `{self._world.show(self.type)}`")
        return type

    def _position(self, index: Operand, whole: Def) -> Value:
        type = self._world.idx(self._world.arity(whole))
        if isinstance(index, int) and not 0 <= index < (idx_size(type) or 0):
            raise self._recorder.error(f"`{self._world.show(whole)}` has no element {index}")
        position = convert(self._recorder, index)
        return position if self._world.count(whole) is None else position.uconv(type)

    def _derived(self, node: Def, *others: Value) -> Value:
        return Value(
            self._recorder, node, latest([value._origin for value in (convert(self._recorder, self), *others)])
        )

    def _apply(self, name: str, *leading: Def) -> Value:
        return compute(self._recorder, name, leading, [convert(self._recorder, self)])

    def _perform(self, name: str, *others: Value) -> Value:
        return perform(self._recorder, name, [], [convert(self._recorder, self), *others])


def fresh(recorder: Recorder, type: Def, name: str | None = None) -> Value:
    """The result of the statement that comes next."""
    return Value(recorder, recorder.unknown(type, name), recorder.origin())


def join(recorder: Recorder, parts: Sequence[Value]) -> Value:
    return Value(
        recorder, recorder.world.tuple([part.node for part in parts]), latest([part._origin for part in parts])
    )


def compute(recorder: Recorder, operation: str, leading: Sequence[Def], operands: Sequence[Value]) -> Value:
    arg = join(recorder, operands)
    return Value(recorder, recorder.world.call(operation, *leading, arg.node), arg._origin)


def perform(recorder: Recorder, operation: str, leading: Sequence[Def], operands: Sequence[Value]) -> Value:
    world = recorder.world
    token = world.var(recorder.token_type, "mem")
    effect = world.call(operation, *leading, world.tuple([token, *[operand.node for operand in operands]]))
    result = fresh(recorder, world.sigma(world.fields(effect.type)[1:]))
    recorder.add(Perform(recorder.span, token, effect, result.node))
    return result


def convert(recorder: Recorder, operand: Operand, type: Def | None = None) -> Value:
    """An operand as a value that is in scope, and of the `type` if there is one."""
    value = operand if isinstance(operand, Value) else _from_python(recorder, operand, type and unboxed(type))
    if value._recorder is not recorder:
        raise recorder.error("this value belongs to another builder")
    if value._origin:
        recorder.use(value._origin, f"`{value.node.name}`" if value.node.name else "this value")
    if type is None or value.type is type:
        return value
    return Value(recorder, recorder.world.coerce(type, value.node), value._origin)


def _from_python(recorder: Recorder, operand: Operand, type: Def | None) -> Value:
    world = recorder.world
    if isinstance(operand, Convertible):
        return operand._as_value()
    if isinstance(operand, tuple | list):
        fits = type and len(operand) != 1 and world.count(type) == len(operand)
        types: Sequence[Def | None] = world.fields(type) if type and fits else [None] * len(operand)
        return join(recorder, [convert(recorder, part, field) for part, field in zip(operand, types, strict=True)])
    if isinstance(operand, str | bytes):
        return Value(recorder, world.call("%static.string", encoded(recorder, operand)), None)
    if isinstance(operand, Real):
        return Value(recorder, _number(recorder, operand, type), None)
    if isinstance(operand, Def) and not world.free.of(operand).to_list():
        return Value(recorder, operand, None)
    raise recorder.error(f"expected a value, found {operand!r}")


def encoded(recorder: Recorder, string: str | bytes) -> Def:
    try:
        return recorder.world.string(string.encode(errors="surrogateescape") if isinstance(string, str) else string)
    except UnicodeEncodeError:
        raise recorder.error(f"{string!r} cannot be written in UTF-8") from None


def _number(recorder: Recorder, number: Real, type: Def | None) -> Def:
    """A number takes the type that is expected, if it can. Otherwise an `int` has 64 bits, and so has a `float`."""
    world = recorder.world
    if isinstance(number, builtins.bool):
        return world.true if number else world.false
    if not isinstance(number, Integral) or (type and is_float(type)):
        return world.lit(type if type and is_float(type) else world.annex("%math.F64"), float(number))
    return world.lit(type if type and idx_size(type) and width(type) > 1 else integer(world, 64), int(number))
