"""The tape: a stack of records, in a list of chunks. A chunk starts with the position at which the one before ended.

Everything here is made of ordinary loads and stores, so a derivative can be differentiated in turn.
"""

from __future__ import annotations

from collections.abc import Callable

from attrs import frozen

from thorin.dialects.base import Number, holds_reference
from thorin.dialects.base.layout import layout
from thorin.dialects.mem import pointer_to
from thorin.ir.nodes import Def
from thorin.ir.types import holds_function
from thorin.ir.world import World
from thorin.passes.autodiff.values import address
from thorin.passes.cps import Thread, continuation

WORD = 8
HEADER = 2 * WORD
CHUNK = 16 << 10


def bytes_type(world: World) -> Def:
    return pointer_to(world, world.arr(world.top(world.nat), world.idx(world.nat_lit(256))))


def is_counted(type: Def) -> bool:
    return holds_function(type) or holds_reference(type)


def _word(world: World, value: int) -> Def:
    return world.lit(world.idx(world.top(world.nat)), value)


def field(world: World, base: Def, offset: Def | int, type: Def) -> Def:
    """The pointer of the given `type` to what lies `offset` bytes after `base`."""
    moved = address(world, base, [_word(world, offset) if isinstance(offset, int) else offset])
    return world.call("%core.bitcast", type, moved)


@frozen
class Arena:
    """Owns the tape, the shadows of what the function allocates, and the pullbacks of custom rules."""

    owner: Def

    @staticmethod
    def open(thread: Thread) -> Arena:
        world = thread.world
        return Arena(thread.result(world.call("%autodiff.arena", world.cn(thread.mem.type))))

    def take(self, thread: Thread, pointer_type: Def, size: Def, how: str = "zeroed") -> Def:
        return thread.result(self._operation(thread, f"take.{how}", pointer_type), self.owner, size)

    def keep(self, thread: Thread, value: Def) -> Def:
        return thread.result(self._operation(thread, "keep", value.type), self.owner, value)

    def hold(self, thread: Thread) -> None:
        thread.perform(self._operation(thread, "hold"), [self.owner])

    def _operation(self, thread: Thread, name: str, *types: Def) -> Def:
        return thread.world.call(f"%autodiff.{name}", thread.world.tuple([self.owner.type, *types]))


class Record:
    """The values that the forward sweep saves for the reverse one. It grows as the reverse sweep asks for them."""

    def __init__(self, world: World) -> None:
        self.world = world
        self.size = 0
        self.saved: dict[Def, int] = {}  # with their offsets

    def reserve(self, type: Def) -> int:
        room = layout(type)
        if room is None:
            raise self.world.error(f"cannot differentiate a `{self.world.show(type)}`, which has no size")
        offset, self.size = self.size, self.size + room.size + -room.size % WORD
        return offset

    def add(self, value: Def) -> int:
        if value not in self.saved:
            self.saved[value] = self.reserve(self.world.nat if is_counted(value.type) else value.type)
        return self.saved[value]

    def read(self, thread: Thread, base: Def, value: Def) -> Def:
        world, offset = self.world, self.add(value)
        if not is_counted(value.type):
            return thread.load(field(world, base, offset, pointer_to(world, value.type)))
        cell_type = pointer_to(world, world.idx(world.nat_lit(256)))
        cell = thread.load(field(world, base, offset, pointer_to(world, cell_type)))
        return thread.result(world.call("%autodiff.recall", value.type), cell)

    def write(self, thread: Thread, base: Def, value: Def, now: Def, arena: Arena) -> None:
        """`now` is what `value` has become in the forward sweep."""
        stored = arena.keep(thread, now) if is_counted(now.type) else now
        thread.store(field(self.world, base, self.saved[value], pointer_to(self.world, stored.type)), stored)


@frozen
class Tape:
    """A position on the tape, in two cells of memory."""

    chunk: Def
    used: Def

    @staticmethod
    def empty(thread: Thread, frame: Def, record: Record) -> Tape:
        """It has no chunk yet, and counts as full. It is in the frame, since closures may outlive any slot."""
        world, cells = thread.world, []
        for initial in world.lit(bytes_type(world), 0), _word(world, 1 << 62):
            cells.append(field(world, frame, record.reserve(initial.type), pointer_to(world, initial.type)))
            thread.store(cells[-1], initial)
        return Tape(*cells)

    def position(self, thread: Thread) -> list[Def]:
        return [thread.load(self.chunk), thread.load(self.used)]

    def push(self, thread: Thread, size: int, chunk_size: int, arena: Arena) -> Def:
        """Room for a record."""
        world = thread.world

        def grow(rare: Thread) -> None:
            chunk = arena.take(rare, bytes_type(world), world.nat_lit(chunk_size), "raw")
            for offset, value in zip((0, WORD), self.position(rare), strict=True):
                rare.store(field(world, chunk, offset, pointer_to(world, value.type)), value)
            rare.store(self.chunk, chunk)
            rare.store(self.used, _word(world, HEADER))

        _when(thread, Number(world, thread.load(self.used)).test("ug", chunk_size - size), grow)
        chunk, used = self.position(thread)
        thread.store(self.used, (Number(world, used) + size).node)
        return field(world, chunk, used, chunk.type)

    def pop(self, thread: Thread, size: int) -> Def:
        """The last record. It stays as it is, so that a pullback can be called again."""
        world, (chunk, end) = thread.world, self.position(thread)
        used = Number(world, end) - size
        thread.store(self.used, used.node)

        def shrink(rare: Thread) -> None:
            for offset, slot in zip((0, WORD), (self.chunk, self.used), strict=True):
                rare.store(slot, rare.load(field(world, chunk, offset, slot.type)))

        _when(thread, used.test("e", HEADER), shrink)
        return field(world, chunk, used.node, chunk.type)

    def peek(self, thread: Thread, type: Def) -> Def:
        """The last word of the last record."""
        world, (chunk, end) = thread.world, self.position(thread)
        return thread.load(field(world, chunk, (Number(world, end) - WORD).node, pointer_to(world, type)))


def _when(thread: Thread, condition: Def, action: Callable[[Thread], None]) -> None:
    """Go on in a new continuation, after running `action` if `condition` holds."""
    world = thread.world
    (skip, rare, join) = [Thread(world, continuation(world, [], name)[0]) for name in ("skip", "rare", "join")]
    thread.branch([skip.lam, rare.lam], condition)
    action(rare)
    skip.jump(join.lam, [])
    rare.jump(join.lam, [])
    thread.lam, thread.mem = join.lam, join.mem
