"""Calls across the C boundary, in both directions."""

from __future__ import annotations

from collections.abc import Callable

from thorin.analysis.c_signature import check_count, is_aggregate
from thorin.analysis.returns import raw_sides
from thorin.backends.llvm.abi import memory
from thorin.backends.llvm.abi.classify import CONVENTIONS, LARGEST, Address, Convention, Pieces, Shape
from thorin.backends.llvm.abi.memory import Block
from thorin.backends.llvm.targets import Target
from thorin.backends.llvm.types import Types
from thorin.dialects.base.layout import is_large, layout
from thorin.ir.nodes import Def
from thorin.ir.world import World

_PROMOTIONS = {"float": ("fpext", "double"), "i8": ("zext", "i32"), "i16": ("zext", "i32")}


class Scalar:
    """A parameter or a result that is one LLVM value in C too."""

    def __init__(self, types: Types, type: Def) -> None:
        self.type = type
        self.c_types = [memory.whole_bytes(type) if memory.has_spare_bits(type) else types.of(type)]
        self.extension = "zeroext" if self.c_types[0] in ("i8", "i16") else ""
        self.attributes = ""

    def send(self, b: Block, values: list[str]) -> list[str]:
        return [memory.widen(b, self.type, values[0])]

    def receive(self, b: Block, c_values: list[str]) -> list[str]:
        return [memory.narrow(b, self.type, c_values[0])]


class Promoted(Scalar):
    """An argument in the place of `...`, where C widens a `float` to a `double` and a narrow integer to an `int`."""

    def __init__(self, types: Types, type: Def) -> None:
        super().__init__(types, type)
        self._narrow = self.c_types[0]
        self._cast, wide = _PROMOTIONS.get(self._narrow, ("", self._narrow))
        self.c_types, self.extension = [wide], ""

    def send(self, b: Block, values: list[str]) -> list[str]:
        [value] = super().send(b, values)
        return [b.instr(f"{self._cast} {self._narrow} {value} to {self.c_types[0]}") if self._cast else value]


class Struct:
    """Values that travel as one C struct. They take a detour through memory, which LLVM's optimizer removes."""

    def __init__(self, types: Types, fields: list[Def], place: Callable[[Shape], Pieces | Address]) -> None:
        size, self.fields = memory.placed(fields)
        small = self.fields if size <= LARGEST else []
        scalars = [scalar for offset, field in small for scalar in memory.scalars(field, offset)]
        shape = Shape(size, [(offset, types.of(scalar)) for offset, scalar in scalars])
        where = place(shape) if size else Pieces([])
        self.room = f"[{shape.words} x i64]"
        self.by_address = isinstance(where, Address)
        self.c_types, self.attributes = (["ptr"], where.attributes) if isinstance(where, Address) else (where.types, "")
        self.extension = ""

    def send(self, b: Block, values: list[str]) -> list[str]:
        if not self.c_types:
            return []
        room = b.alloca(self.room)
        if not self.by_address:  # C may take a lone narrow member for a scalar, and expect it extended
            b.do(f"store {self.room} zeroinitializer, ptr {room}")
        self.store(b, values, room)
        if self.by_address:
            return [room]
        return [b.instr(f"load {type}, ptr {memory.at(b, room, 8 * i)}") for i, type in enumerate(self.c_types)]

    def receive(self, b: Block, c_values: list[str]) -> list[str]:
        if not self.c_types:
            return ["zeroinitializer"] * len(self.fields)
        if self.by_address:
            room = c_values[0]
        else:
            room = b.alloca(self.room)
            for i, (type, value) in enumerate(zip(self.c_types, c_values, strict=True)):
                b.do(f"store {type} {value}, ptr {memory.at(b, room, 8 * i)}")
        return [memory.load(b, field, memory.at(b, room, offset)) for offset, field in self.fields]

    def store(self, b: Block, values: list[str], pointer: str) -> None:
        for (offset, field), value in zip(self.fields, values, strict=True):
            # An undefined member must not spoil the others that share its register.
            frozen = value if is_large(field) else b.instr(f"freeze {b.type(field)} {value}")
            memory.store(b, field, frozen, memory.at(b, pointer, offset))


class CSignature:
    """The C function for the domain `[M, params..., .Cn [M, results...]]`.

    Values are LLVM text without their types, one for each parameter or result. For a variadic function, which can only
    be called, `fixed` counts the parameters before the `...`.
    """

    def __init__(self, world: World, target: Target, types: Types, dom: Def, fixed: int | None = None) -> None:
        params, returned = raw_sides(world, dom)
        results = returned or []
        check_count(world, params)
        for type in params + results:
            types.of(type)  # reports a type that cannot exist at run time
            if is_aggregate(type) and not layout(type):
                raise world.error(f"`{world.show(type)}` cannot be passed by value, since its size is not a constant")

        convention = CONVENTIONS[target.arch]()
        is_scalar = len(results) == 1 and not is_aggregate(results[0])
        self._result = Scalar(types, results[0]) if is_scalar else Struct(types, results, convention.result)
        self._fixed = fixed
        kinds = [Scalar if fixed is None or position < fixed else Promoted for position in range(len(params))]
        self._params = [_parameter(types, param, convention, kind) for param, kind in zip(params, kinds, strict=True)]
        # A large result is written through a pointer, which comes before the parameters.
        self._hidden = self._result if isinstance(self._result, Struct) and self._result.by_address else None
        self._returned = [] if self._hidden else self._result.c_types

    def declaration(self, symbol: str) -> str:
        params = self._parameter_types(sending=True) if self._fixed is None else self._variadic_types(self._fixed)
        return f"declare {self._result_type()} {symbol}({', '.join(params)})"

    def call(self, b: Block, callee: str, args: list[str]) -> list[str]:
        """Call a C function, and return its results."""
        room = [b.alloca(self._hidden.room)] if self._hidden else []
        sent = [value for param, arg in zip(self._params, args, strict=True) for value in param.send(b, [arg])]
        if self._fixed is not None:
            callee = f"({', '.join(self._variadic_types(self._fixed))}) {callee}"
        call = f"call {self._result_type()} {callee}({_typed(self._parameter_types(sending=True), room + sent)})"
        if not self._returned:
            b.do(call)
            return self._result.receive(b, room)
        whole = b.instr(call)
        if len(self._returned) == 1:
            return self._result.receive(b, [whole])
        return self._result.receive(b, [b.instr(f"extractvalue {self._result_type()} {whole}, {i}") for i in (0, 1)])

    def entry(self, b: Block, symbol: str, invoke: Callable[[list[str]], list[str]]) -> str:
        """Append the body of a function that C can call, around `invoke`. Returns its header, without `define`."""
        types = self._parameter_types(sending=False)
        names = [f"%c.{i}" for i in range(len(types))]
        arrived = iter(names[1:] if self._hidden else names)
        results = invoke([param.receive(b, [next(arrived) for _ in param.c_types])[0] for param in self._params])
        if self._hidden:
            self._hidden.store(b, results, names[0])
        if symbol == "@main" and not self._result.c_types:  # C's start-up code exits with whatever is in the register
            b.do("ret i32 0")
            return f"i32 {symbol}({_typed(types, names)})"
        if self._returned:
            whole = memory.aggregate(b, self._result_type(), self._returned, self._result.send(b, results))
            b.do(f"ret {self._result_type()} {whole}")
        else:
            b.do("ret void")
        return _words(self._result.extension, self._result_type(), f"{symbol}({_typed(types, names)})")

    def position(self, index: int) -> int:
        """Where a parameter starts among those of the LLVM function."""
        return bool(self._hidden) + sum(len(param.c_types) for param in self._params[:index])

    def _result_type(self) -> str:
        if len(self._returned) > 1:
            return f"{{ {', '.join(self._returned)} }}"
        return self._returned[0] if self._returned else "void"

    def _parameter_types(self, sending: bool) -> list[str]:
        """We extend the narrow integers that we send, and do not count on C to do the same."""
        params = [self._hidden, *self._params] if self._hidden else self._params
        return [_words(type, p.attributes, p.extension if sending else "") for p in params for type in p.c_types]

    def _variadic_types(self, fixed: int) -> list[str]:
        return [*["ptr"] * bool(self._hidden), *[type for p in self._params[:fixed] for type in p.c_types], "..."]


def _parameter(
    types: Types, type: Def, convention: Convention, scalar: Callable[[Types, Def], Scalar]
) -> Scalar | Struct:
    if is_aggregate(type):
        return Struct(types, [type], convention.struct)
    convention.scalar(types.of(type))
    return scalar(types, type)


def _typed(types: list[str], values: list[str]) -> str:
    return ", ".join(f"{type} {value}" for type, value in zip(types, values, strict=True))


def _words(*words: str) -> str:
    return " ".join(word for word in words if word)
