"""Whatever fills or copies a run of memory becomes a loop of plain stores, which the sweeps know how to reverse."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from thorin.analysis.calls import operands_of, param_types
from thorin.dialects.autodiff.duals import is_tuple
from thorin.dialects.base import Number
from thorin.dialects.base.layout import is_large, member_at, runtime_layout
from thorin.dialects.mem import is_pointer, pointee, pointer_to
from thorin.ir.nodes import App, Arr, Def, Extract, Lam, Lit, Pack, Tuple, idx_size, is_cn, is_op
from thorin.ir.types import leaves
from thorin.ir.world import World
from thorin.passes.autodiff.tape import when
from thorin.passes.autodiff.values import Path, address, indices, paths, word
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
            self._finish(downwards, count)
            _repeat(downwards, count, lambda body, i: self._write(body, count - 1 - i))
            self._return(downwards)
            thread = upwards
        _repeat(thread, count, self._write)
        self._finish(thread, count)
        self._return(thread)
        return start

    def _write(self, thread: Thread, index: Number, path: Path = ()) -> None:
        """The element at `index`, or the part of it at `path`."""
        world = self.world
        target = address(world, self._at(self.target, self.element, index), path)
        if is_pointer(self.source.type):
            thread.store(target, thread.load(address(world, self._at(self.source, self.element, index), path)))
        else:
            thread.store(target, self._pattern(pointee(world, target.type)))

    def _pattern(self, type: Def) -> Def:
        world = self.world
        if is_tuple(type):
            return world.tuple([self._pattern(field) for field in world.fields(type)])
        constant = self.source if isinstance(self.source, Lit) else world.call("%autodiff.stop", self.source)
        byte = world.call("%core.bitcast", world.idx(world.nat_lit(256)), constant)
        bits = world.idx(world.nat_lit((1 << 8 * runtime_layout(type).size) % (1 << 64)))
        repeated = world.call("%core.bitcast", bits, (word(world, byte) * 0x0101010101010101).node)
        return world.call("%core.bitcast", type, repeated)

    def _finish(self, thread: Thread, count: Number) -> None:
        """The size may end within an element. Its whole fields may have gradients, and C does the rest."""
        world, done = self.world, count * runtime_layout(self.element).size
        for path in paths(world, self.element, leaves(self.element)) if is_tuple(self.element) else ():
            is_inside = (word(world, self.size) - done).test("uge", _end_of(self.element, path))
            when(thread, is_inside, partial(self._write, index=count, path=path))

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


def _end_of(type: Def, path: Path) -> int:
    """The offset just past a field."""
    start = 0
    for index in path:
        type, offset = member_at(type, index.value if isinstance(index, Lit) else 0)
        start += offset
    return start + runtime_layout(type).size


def is_large_store(world: World, effect: Def) -> bool:
    """Whether `effect` stores a large value that is better written in a loop than taken apart."""
    if not (isinstance(effect, App) and is_op(effect, "%mem.store")):
        return False
    value = operands_of(world, effect)[1]
    return is_large(value.type) and (_has_large_pack(value) or _source_of(world, effect) is not None)


def _has_large_pack(value: Def) -> bool:
    if isinstance(value, Tuple):
        return any(map(_has_large_pack, value.ops))
    return isinstance(value, Pack) and is_large(value.type)


def _source_of(world: World, store: App) -> Def | None:
    """The pointer that the stored value has just been loaded from."""
    mem, _, value = world.parts(store.arg)
    load = value.tuple if isinstance(value, Extract) else None
    is_copy = isinstance(load, App) and is_op(load, "%mem.load") and mem is world.part(load, 0)
    return operands_of(world, load)[0] if isinstance(load, App) and is_copy else None


class StoreLoops(BlockRewriter):
    """Writes out the given large stores."""

    def __init__(self, world: World, stores: set[Def]) -> None:
        super().__init__(world)
        self.stores = stores

    def effect(self, old: App) -> Def | None:
        if old not in self.stores:
            return super().effect(old)
        pointer, value = [self.rewrite(operand) for operand in operands_of(self.world, old)]
        source, self.world.here = _source_of(self.world, old), old.span
        if source:
            self._copy(self.thread, pointer, self.rewrite(source))
        else:
            self._fill(self.thread, pointer, value)
        return None

    def _fill(self, thread: Thread, pointer: Def, value: Def) -> None:
        world = self.world

        def fill_part(body: Thread, index: Def) -> None:
            self._fill(body, address(world, pointer, [index]), world.extract(value, index))

        if not _has_large_pack(value):
            thread.store(pointer, value)
        elif isinstance(value, Pack):
            _repeat(thread, word(world, value.size), lambda body, i: fill_part(body, _index(value.size, i)))
        else:
            for index in indices(world, value.type):
                fill_part(thread, index)

    def _copy(self, thread: Thread, target: Def, source: Def) -> None:
        world, type = self.world, pointee(self.world, target.type)

        def copy_part(body: Thread, index: Def) -> None:
            self._copy(body, address(world, target, [index]), address(world, source, [index]))

        if not is_large(type):
            thread.store(target, thread.load(source))
        elif isinstance(type, Arr):
            count, downwards = word(world, type.size), word(world, source).test("ul", word(world, target))
            _repeat(  # as `memmove` does, since the arrays may overlap
                thread, count, lambda body, i: copy_part(body, _index(type.size, i.choose(downwards, count - 1 - i, i)))
            )
        else:
            for index in indices(world, type):
                copy_part(thread, index)


def _index(size: Def, counter: Number) -> Def:
    return counter.world.call("%core.conv.u", size, counter.node)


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
