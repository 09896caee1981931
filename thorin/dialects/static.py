"""`%static`: globals and C strings. Their addresses are constants, and their operands are never values at run time."""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Builder, Machine, Op, Transfer, Undefined, built_in, holds_reference
from thorin.dialects.base.layout import MAX_CONSTANT_DEPTH, is_large, layout
from thorin.dialects.heap import model
from thorin.ir.nodes import App, Bot, Coerce, Def, Idx, Lit, Pack, Top, Tuple, is_lit, is_op
from thorin.ir.types import depth
from thorin.ir.walk import nodes
from thorin.ir.world import World

dialect = built_in("static", __file__)


def is_static(node: Def) -> bool:
    return isinstance(node, App) and node.axiom is not None and isinstance(node.axiom.meaning, Global | String)


def statics(world: World) -> list[App]:
    """The globals that the program uses."""
    graph = nodes(world.exports.values()) if "%static.var" in world.annexes else ()
    return [node for node in graph if isinstance(node, App) and is_static(node) and not is_op(node, "%static.string")]


def text_of(world: World, text: Def) -> bytes:
    characters = world.parts(text) if world.count(text.type) is not None else [text]
    codes = [character.value for character in characters if isinstance(character, Lit)]
    if len(codes) < len(characters):
        raise world.error("the name of a global and the text of a C string must be literals")
    return bytes(codes)


def is_data(value: Def) -> bool:
    """Whether a value can stand in the executable. Any other is stored into its global as the program starts."""
    if isinstance(value, Tuple):
        return depth(value.type) <= MAX_CONSTANT_DEPTH and all(map(is_data, value.ops))
    if isinstance(value, Pack):  # a long one is quicker to fill than to read from a file
        return _is_blank(value) or (not is_large(value.type) and is_data(value.body))
    if isinstance(value, Coerce) and not isinstance(value.type, Idx):
        return is_static(value.value)
    return isinstance(value, Lit | Bot | Top) or is_static(value)


def _is_blank(value: Def) -> bool:
    return _is_blank(value.body) if isinstance(value, Pack) else is_lit(value, 0) or isinstance(value, Bot | Top)


def _bytes(length: int, text: Any) -> bytes:
    return bytes([text] if length == 1 else list(text))


@dialect.op("var")
class Global(Op):
    cheap = copies = True
    partials = ()
    is_constant = False

    def transfer(self, machine: Machine, then: Any, shape: tuple[int, Def], name: Any, x: Any) -> Transfer:
        machine.require(name)
        (length, type), addresses = shape, machine.state.setdefault(Global, {})
        if (key := _bytes(length, name)) not in addresses:
            if not layout(type):
                raise Undefined("the type has no size")
            address = addresses[key] = machine.reserve(type, x, self.is_constant)
            if holds_reference(type):
                model.mallocs(machine)[address] = model.Record(model.Stored(machine, type, address, 1))
        return then, addresses[key]

    def emit(self, b: Builder, call: App) -> str:
        if not is_data(call.arg):
            raise b.world.error("a converted program must store this value into its global itself")
        numbers = b.state.setdefault(Global, {})
        symbol = f"thorin.static.{numbers.setdefault(text_of(b.world, call.leading), len(numbers))}"
        kind = "constant" if self.is_constant else "global"
        return b.declare(symbol, f"@{symbol} = internal {kind} {b.typed(call.arg)}, align 8")


@dialect.op("const")
class Constant(Global):
    is_constant = True


@dialect.op("string")
class String(Op):
    cheap = copies = True
    partials = ()

    def transfer(self, machine: Machine, then: Any, length: int, text: Any) -> Transfer:
        machine.require(text)
        data, addresses = _bytes(length, text), machine.state.setdefault(String, {})
        if data not in addresses:
            addresses[data] = machine.string(data)
        return then, addresses[data]

    def emit(self, b: Builder, call: App) -> str:
        return b.string(text_of(b.world, call.arg))
