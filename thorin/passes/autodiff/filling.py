"""Whatever fills or copies a run of memory becomes a loop of plain stores, which the sweeps know how to reverse."""

from __future__ import annotations

from collections.abc import Callable

from thorin.analysis.calls import operands_of, param_types
from thorin.dialects.base import Number
from thorin.dialects.base.layout import is_large, runtime_layout
from thorin.dialects.mem import is_pointer, pointer_to
from thorin.ir.nodes import App, Def, Lam, Pack, idx_size, is_cn, is_op
from thorin.ir.world import World
from thorin.passes.autodiff.values import address, word
from thorin.passes.cps import BlockRewriter, Thread, continuation

# The functions of C that have a rule: `p` is a pointer, `n` an integer, and the result follows the colon.
_C_FUNCTIONS = {
    "memcpy": "ppn:p",
    "memmove": "ppn:p",
    "memset": "pnn:p",
    "malloc": "n:p",
    "calloc": "nn:p",
    "free": "p:",
}


def c_function(world: World, callee: Def) -> str | None:
    """The name of such a function, if it is declared as C has it. Its result may be left out."""
    if not (isinstance(callee, Lam) and callee.foreign and callee.name in _C_FUNCTIONS):
        return None
    *params, returns = param_types(world, callee.type) or [world.unit_type]
    if not is_cn(returns):
        return None
    sides = ["".join(map(_letter, side)) for side in (params, param_types(world, returns))]
    return callee.name if _C_FUNCTIONS[callee.name].startswith(":".join(sides)) else None


def _letter(type: Def) -> str:
    return "p" if is_pointer(type) else "n" if idx_size(type) else "?"


class Filling:
    """A call of `memcpy`, `memmove` or `memset`, one `element` at a time. `rest` gets the bytes after the last."""

    def __init__(self, world: World, function: Lam, args: list[Def], element: Def) -> None:
        self.world, self.function, self.element = world, function, element
        self.target, self.source, self.size, self.returns = args
        self.rest = world.lam(function.type, function.name, foreign=True)

    def block(self) -> Lam:
        world, stride = self.world, word(self.world, runtime_layout(self.element).size)
        start = continuation(world, [], self.function.name)[0]
        thread = Thread(world, start)
        count = Number(world, thread.result("%core.div.udiv", world.tuple([word(world, self.size).node, stride.node])))
        if self.function.name == "memmove":
            upwards, downwards = [Thread(world, continuation(world, [], "arm")[0]) for _ in range(2)]
            thread.branch([upwards.lam, downwards.lam], word(world, self.source).test("ul", word(world, self.target)))
            self._finish(downwards, count * stride)
            _repeat(downwards, count, lambda body, i: self._write(body, count - 1 - i))
            self._return(downwards)
            thread = upwards
        _repeat(thread, count, self._write)
        self._finish(thread, count * stride)
        self._return(thread)
        return start

    def _write(self, thread: Thread, index: Number) -> None:
        is_copy = is_pointer(self.source.type)
        value = thread.load(self._at(self.source, self.element, index)) if is_copy else self._pattern()
        thread.store(self._at(self.target, self.element, index), value)

    def _pattern(self) -> Def:
        world = self.world
        byte = world.call("%core.bitcast", world.idx(world.nat_lit(256)), world.call("%autodiff.stop", self.source))
        bits = world.idx(world.nat_lit((1 << 8 * runtime_layout(self.element).size) % (1 << 64)))
        repeated = world.call("%core.bitcast", bits, (word(world, byte) * 0x0101010101010101).node)
        return world.call("%core.bitcast", self.element, repeated)

    def _finish(self, thread: Thread, done: Number) -> None:
        world = self.world

        def advanced(pointer: Def) -> Def:
            return world.call("%core.bitcast", pointer.type, self._at(pointer, world.idx(world.nat_lit(256)), done))

        source = advanced(self.source) if is_pointer(self.source.type) else self.source
        left = world.call("%core.bitcast", self.size.type, (word(world, self.size) - done).node)
        thread.call(self.rest, [advanced(self.target), source, left], param_types(world, self.returns.type))

    def _return(self, thread: Thread) -> None:
        types = param_types(self.world, self.returns.type)
        thread.jump(self.returns, [self.world.call("%core.bitcast", type, self.target) for type in types])

    def _at(self, pointer: Def, element: Def, index: Number) -> Def:
        world = self.world
        row = world.call("%core.bitcast", pointer_to(world, world.arr(world.top(world.nat), element)), pointer)
        return address(world, row, [index.node])


def is_large_fill(world: World, effect: Def) -> bool:
    value = operands_of(world, effect)[1] if isinstance(effect, App) and is_op(effect, "%mem.store") else None
    return isinstance(value, Pack) and is_large(value.type)


class FillLoops(BlockRewriter):
    """Writes out the given stores of large packs."""

    def __init__(self, world: World, stores: set[Def]) -> None:
        super().__init__(world)
        self.stores = stores

    def effect(self, old: App) -> Def | None:
        if old not in self.stores:
            return super().effect(old)
        pointer, value = [self.rewrite(operand) for operand in operands_of(self.world, old)]
        self.world.here = old.span
        self._fill(self.thread, pointer, value)
        return None

    def _fill(self, thread: Thread, pointer: Def, value: Def) -> None:
        world = self.world
        if not (isinstance(value, Pack) and is_large(value.type)):
            return thread.store(pointer, value)

        def write(body: Thread, index: Number) -> None:
            position = world.call("%core.conv.u", value.size, index.node)
            self._fill(body, address(world, pointer, [position]), value.body)

        return _repeat(thread, word(world, value.size), write)


def _repeat(thread: Thread, count: Number, action: Callable[[Thread, Number], None]) -> None:
    world = thread.world
    loop, _, (counter,) = continuation(world, [count.node.type], "loop")
    done, more = [Thread(world, continuation(world, [], name)[0]) for name in ("done", "more")]
    index = Number(world, counter)
    thread.jump(loop, [word(world, 0).node])
    Thread(world, loop).branch([done.lam, more.lam], index.test("ul", count))
    action(more, index)
    more.jump(loop, [(index + 1).node])
    thread.lam, thread.mem = done.lam, done.mem
