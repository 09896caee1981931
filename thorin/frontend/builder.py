"""`ProgramBuilder`, which `Module.build_program` gives."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack
from itertools import count

from thorin.dialects.mem import is_token, pointer_to
from thorin.dialects.static import statics, text_of
from thorin.frontend.control import Control
from thorin.frontend.functions import Function, Variadic
from thorin.frontend.recorder import Recorder
from thorin.frontend.types import Signature, Type, as_type, buffer_of, integer
from thorin.frontend.values import Operand, Value, compute, convert, encoded, join, perform
from thorin.frontend.variables import Variable
from thorin.frontend.variants import Variant
from thorin.ir.nodes import Def, Pi, Sigma
from thorin.ir.source import Note, Source, ThorinError


class ProgramBuilder(Control):
    """Each call adds to the block that is open. Where a value is expected, Python's numbers, strings and tuples do."""

    def __init__(self, recorder: Recorder, source: Source) -> None:
        self._recorder, self._source = recorder, source
        self._world = world = recorder.world
        self._globals = {text_of(world, static.leading).decode(errors="surrogateescape") for static in statics(world)}
        self._numbers = count(1)
        self.bool, self.unit = world.bool_type, world.unit_type
        self.i8, self.i16, self.i32, self.i64 = [integer(world, bits) for bits in (8, 16, 32, 64)]
        self.f32, self.f64 = world.annex("%math.F32"), world.annex("%math.F64")
        self.cstr = buffer_of(world, self.i8)

    def at(self, line: int, column: int = 1, length: int = 1) -> AbstractContextManager[object]:
        """The position of all that follows. In a `with`, the one before comes back at the end."""
        back = ExitStack()
        back.callback(setattr, self._world, "here", self._world.here)
        self._world.here = self._source.span(line, column, length)
        return back

    def error(self, message: str) -> ThorinError:
        """An error at this position, for a front end to raise."""
        return self._recorder.error(message)

    # Types

    def Fn(self, params: Sequence[Type], result: Type = (), *, raises: Type | None = None) -> Def:
        return self._signature(params, result, raises).type(self._world)

    def Box(self, content: Type) -> Def:
        return self._world.call("%data.Box", self._type(content))

    def Ref(self, content: Type) -> Def:
        return self._world.call("%data.Ref", self._type(content))

    def Array(self, element: Type) -> Def:
        return self._world.call("%data.Array", self._type(element))

    def Ptr(self, content: Type) -> Def:
        return pointer_to(self._world, self._type(content))

    def Buffer(self, element: Type) -> Def:
        """A pointer to any number of elements."""
        return buffer_of(self._world, self._type(element))

    def variant(self, name: str, cases: Mapping[str, Type] | None = None) -> Variant:
        """A sum. One that mentions itself gets its cases from `define`."""
        variant = Variant(self._recorder, name)
        return variant if cases is None else variant.define(cases)

    # Functions

    def function(self, name: str, params: Mapping[str, Type], result: Type = (), *, raises: Type | None = None,
                 export: bool | str = False) -> Function:  # fmt: skip
        """Declare a function. It may use all that is in scope here. `export` can also be the symbol."""
        if not isinstance(params, Mapping):
            raise self.error(f'the parameters of `{name}` need names, as in `{{"x": b.i64}}`')
        signature = self._signature([*params.values()], result, raises)
        symbol = name if export is True else export or None
        return Function(self._recorder, name, list(params), signature, symbol)

    def c_function(
        self, symbol: str, params: Sequence[Type], result: Type = (), *, variadic: bool = False
    ) -> Callable[..., Value]:
        signature = self._signature(params, result, None)
        if variadic:
            return Variadic(self._recorder, symbol, signature)
        return self.value(self._world.lam(signature.type(self._world), symbol, foreign=True))

    # Values

    def value(self, operand: Operand, type: Type | None = None) -> Value:
        """A number, a string, a tuple or a function as a `Value`."""
        return convert(self._recorder, operand, self._optional(type))

    def string(self, text: str | bytes) -> Value:
        """A constant C string, in UTF-8."""
        return self.value(text)

    def undefined(self, type: Type) -> Value:
        """For an expression that gives no value, as after `raise_`."""
        return self.value(self._world.bot(self._type(type)))

    def var(self, initial: Operand | None = None, type: Type | None = None, *, name: str | None = None) -> Variable:
        """A mutable variable. Without a type, it takes that of its first value."""
        return Variable(self._recorder, initial, self._optional(type), name)

    def global_(
        self, initial: Operand, type: Type | None = None, *, name: str = "global", constant: bool = False
    ) -> Value:
        """A pointer to memory that lasts as long as the program."""
        value = self.value(initial, type)
        if value._origin:
            raise self._recorder.error("a global starts with a constant", Note("this is none", value._origin.span))
        unique = name
        while unique in self._globals:
            unique = f"{name}.{next(self._numbers)}"
        self._globals.add(unique)
        operation = "%static.const" if constant else "%static.var"
        return compute(self._recorder, operation, [encoded(self._recorder, unique)], [value])

    def box(self, content: Operand) -> Value:
        return compute(self._recorder, "%data.box", [], [self.value(content)])

    def ref(self, content: Operand) -> Value:
        return perform(self._recorder, "%data.ref", [], [self.value(content)])

    def array(self, length: Operand, element: Operand) -> Value:
        return perform(self._recorder, "%data.array", [], [self.value(length, self.i64), self.value(element)])

    def slot(self, type: Type) -> Value:
        """A pointer to memory that lasts until this function returns."""
        return perform(self._recorder, "%mem.slot", [self._where(type)], [self.value(0, self._world.nat)])

    def alloc(self, type: Type, count: Operand | None = None) -> Value:
        """A pointer from C's `malloc`; with a `count`, a `Buffer`."""
        if count is None:
            return perform(self._recorder, "%mem.alloc", [self._where(type)], [])
        world, element = self._world, self._type(type)
        size = self.value(world.call("%core.trait.size", element)).bitcast(self.i64) * count
        where = self._where(world.arr(world.top(world.nat), element))
        return perform(self._recorder, "%mem.malloc", [where], [size.bitcast(world.nat)])

    def free(self, pointer: Operand) -> None:
        perform(self._recorder, "%mem.free", [], [self.value(pointer)])

    def op(self, name: str, *leading: int | Type) -> Callable[..., Value]:
        """Any operation of a dialect, as in `b.op("%math.pow", 0)(x, y)`. An effect gets its token."""
        world = self._world
        args = [world.nat_lit(arg) if isinstance(arg, int) else self._leading(arg) for arg in leading]
        build = perform if _takes_token(world.annex(name).type, len(args)) else compute

        def apply(*operands: Operand) -> Value:
            like = next((operand.type for operand in operands if isinstance(operand, Value)), None)
            values = [self.value(x, like if isinstance(x, int | float) else None) for x in operands]
            return build(self._recorder, name, args, values if build is perform else [join(self._recorder, values)])

        return apply

    def _type(self, type: Type) -> Def:
        return as_type(self._world, type)

    def _optional(self, type: Type | None) -> Def | None:
        return None if type is None else self._type(type)

    def _leading(self, arg: Type) -> Def:
        return arg if isinstance(arg, Def) else self._type(arg)

    def _where(self, type: Type) -> Def:
        return self._world.tuple([self._type(type), self._world.nat_lit(0)])

    def _signature(self, params: Sequence[Type], result: Type, raises: Type | None) -> Signature:
        if not isinstance(params, Sequence):
            raise self.error("expected a list of parameter types, such as `[b.i64]`")
        return Signature([self._type(param) for param in params], self._type(result), self._optional(raises))


def _takes_token(type: Def, leading: int) -> bool:
    while isinstance(type, Pi) and (type.implicit or leading):
        leading -= 0 if type.implicit else 1
        type = type.codom
    return isinstance(type, Pi) and is_token(
        type.dom.ops[0] if isinstance(type.dom, Sigma) and type.dom.ops else type.dom
    )
