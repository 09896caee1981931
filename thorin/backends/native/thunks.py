"""Small LLVM functions between C signatures and a single one that ctypes handles well: `(ptr params, ptr result)`.

ctypes cannot pass half floats, return a struct from a callback or place every struct rightly, and `CSignature` can.
"""

from __future__ import annotations

from thorin.backends.c.types import Array, Float, Function, Int, Struct, Type, bare, flatten, is_empty, layout
from thorin.backends.llvm.abi import CSignature, memory
from thorin.backends.llvm.targets import Target
from thorin.backends.llvm.text import ModuleText
from thorin.backends.llvm.types import Types
from thorin.ir.nodes import Def, Sigma
from thorin.ir.world import World
from thorin.passes.cps import continuation_type

JUMP_BUFFER = 1024  # more bytes than a `jmp_buf` has on any target

_CALLER = """
declare i32 @_setjmp(ptr) returns_twice

define void @thunk(ptr %function, ptr %params, ptr %result, ptr %escape) {{
  %jumped = call i32 @_setjmp(ptr %escape) returns_twice
  %first = icmp eq i32 %jumped, 0
  br i1 %first, label %call, label %done
call:
  call void @call(ptr %function, ptr %params, ptr %result)
  br label %done
done:
  ret void
}}

define internal void @call(ptr %function, ptr %params, ptr %result) {{
{body}
  ret void
}}
"""

_CALLBACK = """
declare void @_longjmp(ptr, i32) noreturn

define internal void @handle(ptr %params, ptr %result) {{
  %escape = call ptr inttoptr (i64 {handler} to ptr)(ptr %params, ptr %result)
  %fine = icmp eq ptr %escape, null
  br i1 %fine, label %done, label %failed
failed:
  call void @_longjmp(ptr %escape, i32 1)
  unreachable
done:
  ret void
}}

define {header} {{
{body}
}}
"""


class Thunks:
    """For one signature. `params` points to all its parameters, laid out as one struct."""

    def __init__(self, world: World, target: Target, function: Function) -> None:
        self._world, self._function, self._types = world, function, Types(world)
        self._params = [(offset, self._erase(member.type)) for offset, member in flatten(function.params)]
        self._results = [] if is_empty(function.result) else [self._erase(function.result)]
        type = continuation_type(world, [*[type for _, type in self._params], continuation_type(world, self._results)])
        self._signature = CSignature(world, target, self._types, type.dom)

    def position(self, offset: int) -> int | None:
        """The LLVM parameter for the scalar at an offset into `params`. None for a member of a struct."""
        for index, (start, type) in enumerate(self._params):
            if start == offset and not isinstance(type, Sigma):
                return self._signature.position(index)
        return None

    def caller(self) -> str:
        """`thunk(function, params, result, escape)` calls `function`. A callback can leave it through `escape`."""
        b = _Body(self._types)
        args = [memory.load(b, type, memory.at(b, "%params", offset)) for offset, type in self._params]
        for type, value in zip(self._results, self._signature.call(b, "%function", args), strict=True):
            memory.store(b, type, value, "%result")
        return self._types.definitions() + _CALLER.format(body=b.text()) + b.declarations()

    def callback(self, handler: int) -> str:
        """`thunk` has the C signature, and calls `handler(params, result)`, which returns null or an `escape`."""
        b = _Body(self._types)

        def invoke(args: list[str]) -> list[str]:
            params, result = [
                b.alloca(f"[{layout(type).size} x i8]") for type in (self._function.params, self._function.result)
            ]
            for (offset, type), value in zip(self._params, args, strict=True):
                memory.store(b, type, value, memory.at(b, params, offset))
            b.do(f"call void @handle(ptr {params}, ptr {result})")
            return [memory.load(b, type, result) for type in self._results]

        header = self._signature.entry(b, "@thunk", invoke)
        text = _CALLBACK.format(handler=handler, header=header, body=b.text())
        return self._types.definitions() + text + b.declarations()

    def _erase(self, type: Type) -> Def:
        """A Thorin type that travels the same way."""
        world = self._world
        match bare(type):
            case Int(size):
                return world.idx(world.nat_lit((1 << 8 * size) % (1 << 64)))
            case Float(size):
                return world.annex(f"%math.F{8 * size}")
            case Array(element, int(length)):
                return world.arr(world.nat_lit(length), self._erase(element))
            case Struct() as struct:
                fields = [self._erase(member.type) for member in struct.present]
                return world.sigma(fields, nominal=world.nominal(Sigma, world.star, struct.name))
        return world.call("%mem.Ptr0", world.unit_type)


class _Body:
    """A function of one basic block."""

    def __init__(self, types: Types) -> None:
        self._types = types
        self._lines: list[str] = []
        self._module = ModuleText()

    def type(self, type: Def) -> str:
        return self._types.of(type)

    def declare(self, symbol: str, text: str) -> str:
        return self._module.declare(symbol, text)

    def instr(self, text: str) -> str:
        name = f"%t.{len(self._lines)}"
        self.do(f"{name} = {text}")
        return name

    def do(self, text: str) -> None:
        self._lines.append(f"  {text}")

    def alloca(self, type: str) -> str:
        return self.instr(f"alloca {type}, align 8")

    def text(self) -> str:
        return "\n".join(self._lines)

    def declarations(self) -> str:
        return "\n".join(self._module.items.values())
