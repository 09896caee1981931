"""`%io`: printing, through C's `printf`."""

from __future__ import annotations

import math
from typing import Any

from thorin.dialects.base import Builder, Effect, Machine, built_in, places
from thorin.dialects.base.integers import Ring, resize, signed
from thorin.ir.nodes import App, Lit, Tuple

dialect = built_in("io", __file__)


def _printf(b: Builder, format: bytes, *args: str) -> None:
    printf = b.declare("printf", "declare i32 @printf(ptr, ...)")
    b.instr(f"call i32 (ptr, ...) {printf}({', '.join([f'ptr {b.string(format)}', *args])})")


@dialect.op("print.int", "print.uint")
class PrintInteger(Effect):
    partials = ()

    def execute(self, machine: Machine, size: int, arg: tuple[None, int]) -> None:
        machine.write(b"%d" % (signed(size, arg[1]) if self.sub == "int" else arg[1]))

    def emit(self, b: Builder, call: App) -> None:
        number = b.world.part(call.arg, 1)
        ring, x = Ring(b, number.type), b.value(number)
        if self.sub == "int":
            _printf(b, b"%lld", "i64 " + resize(b, ring.signed(x), ring.width, 64, "sext"))
        else:
            _printf(b, b"%llu", "i64 " + resize(b, x, ring.width, 64))


@dialect.op("print.float")
class PrintFloat(Effect):
    partials = ()

    def execute(self, machine: Machine, pe: tuple[int, int], arg: tuple[None, float]) -> None:
        x = arg[1]
        machine.write(b"-nan" if math.isnan(x) and math.copysign(1, x) < 0 else b"%.15g" % x)

    def emit(self, b: Builder, call: App) -> None:
        x = b.typed(b.world.part(call.arg, 1))
        _printf(b, b"%.15g", x if x.startswith("double") else "double " + b.instr(f"fpext {x} to double"))


@dialect.op("print.str")
class PrintString(Effect):
    partials = ()

    def execute(self, machine: Machine, length: int, arg: tuple[None, Any]) -> None:
        machine.write(bytes([arg[1]] if length == 1 else list(arg[1])).partition(b"\0")[0])

    def emit(self, b: Builder, call: App) -> None:
        string = b.world.part(call.arg, 1)
        if isinstance(string, Tuple) and all(isinstance(character, Lit) for character in string.ops):
            text = b.string(bytes(character.value for character in string.ops if isinstance(character, Lit)))
        else:
            text = b.alloca(b.type(string.type))
            places.write(b, string.type, string, text)
        _printf(b, b"%.*s", f"i32 {b.world.count(string.type)}", f"ptr {text}")
