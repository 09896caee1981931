"""The tape: a stack of records in a list of chunks, and a row of records for each run of a counted loop.

Everything here is made of ordinary loads and stores, so a derivative can be differentiated in turn.
"""

from __future__ import annotations

from collections.abc import Callable

from attrs import frozen

from thorin.dialects.base import Number, holds_reference
from thorin.dialects.base.layout import layout
from thorin.dialects.buffer import is_buffer
from thorin.dialects.mem import pointer_to
from thorin.ir.nodes import Def, Pi
from thorin.ir.types import holds_function
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.autodiff.values import address, word
from thorin.passes.cps import Thread, continuation

WORD = 8
HEADER = 2 * WORD
CHUNK, MAX_CHUNK = 16 << 10, 1 << 20
MAX_BYTES = 1 << 60


def bytes_type(world: World) -> Def:
    return pointer_to(world, world.arr(world.top(world.nat), world.idx(world.nat_lit(256))))


def is_counted(type: Def) -> bool:
    return holds_function(type) or holds_reference(type)


def _leads_to_buffer(type: Def) -> bool:
    return any(map(is_buffer, reachable([type], lambda part: () if isinstance(part, Pi) else part.ops)))


def _word(world: World, value: int) -> Def:
    return world.lit(world.idx(world.top(world.nat)), value)


def field(world: World, base: Def, offset: Def | int, type: Def) -> Def:
    """The pointer of the given `type` to what lies `offset` bytes after `base`."""
    moved = address(world, base, [_word(world, offset) if isinstance(offset, int) else offset])
    return world.call("%core.bitcast", type, moved)


def cell(world: World, base: Def, offset: Def | int, type: Def) -> Def:
    """The same, for the type of what lies there."""
    return field(world, base, offset, pointer_to(world, type))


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

    def retain(self, thread: Thread, *values: Def) -> None:
        """The reverse sweep reaches buffers by plain pointers, so those among `values` must live as long as it does."""
        for value in dict.fromkeys(values):
            if holds_reference(value.type) and _leads_to_buffer(value.type):
                thread.perform(self._operation(thread, "retain", value.type), [self.owner, value])

    def hold(self, thread: Thread) -> None:
        thread.perform(self._operation(thread, "hold"), [self.owner])

    def _operation(self, thread: Thread, name: str, *types: Def) -> Def:
        return thread.world.call(f"%autodiff.{name}", thread.world.tuple([self.owner.type, *types]))


class Record:
    """Room for values that the forward sweep saves. Unless it `is_packed`, each takes whole words."""

    def __init__(self, world: World, is_packed: bool = False) -> None:
        self.world = world
        self.saved: dict[Def, int] = {}  # with their offsets
        self.tags: dict[Def, int] = {}  # for each gate
        self._end, self._is_packed, self._align = 0, is_packed, 1 if is_packed else WORD

    @property
    def size(self) -> int:
        return self._end + -self._end % self._align

    def reserve(self, type: Def) -> int:
        room = layout(type)
        if room is None:
            raise self.world.error(f"cannot differentiate a `{self.world.show(type)}`, which has no size")
        self._align = max(self._align, room.align)
        offset = self._end + -self._end % (room.align if self._is_packed else WORD)
        self._end = offset + room.size
        return offset

    def add(self, value: Def) -> int:
        if value not in self.saved:
            self.saved[value] = self.reserve(self.world.nat if is_counted(value.type) else value.type)
        return self.saved[value]

    def add_tag(self, gate: Def, type: Def) -> None:
        if gate not in self.tags:
            self.tags[gate] = self.reserve(type)

    def read(self, thread: Thread, base: Def, value: Def) -> Def:
        world, offset = self.world, self.add(value)
        if not is_counted(value.type):
            return thread.load(cell(world, base, offset, value.type))
        kept = thread.load(cell(world, base, offset, pointer_to(world, world.idx(world.nat_lit(256)))))
        return thread.result(world.call("%autodiff.recall", value.type), kept)

    def write(self, thread: Thread, base: Def, value: Def, now: Def, arena: Arena) -> None:
        """`now` is what `value` has become in the forward sweep."""
        stored = arena.keep(thread, now) if is_counted(now.type) else now
        thread.store(cell(self.world, base, self.saved[value], stored.type), stored)


@frozen
class Frame:
    """Memory that starts as zeros, for what there is one of in each run. Closures may outlive any slot."""

    base: Def
    record: Record

    def variable(self, type: Def) -> Def:
        return cell(self.record.world, self.base, self.record.reserve(type), type)


class Rows:
    """Hands out the records of all turns of a loop at once. Nothing is given back before the arena dies."""

    def __init__(self, frame: Frame, arena: Arena) -> None:
        self.world, self.arena = frame.record.world, arena
        self.chunk = frame.variable(bytes_type(self.world))
        self.used, self.capacity = [frame.variable(word(self.world, 0).node.type) for _ in range(2)]

    def reserve(self, thread: Thread, turns: Number, record: Record) -> Def:
        world = self.world
        most = MAX_BYTES // record.size  # so that the product cannot wrap around
        size = _lower(turns, word(world, most)) * record.size + (WORD - 1)
        size = size.apply("%core.bit2.and_", word(world, -WORD))

        def grow(rare: Thread) -> None:
            usual = _lower(Number(world, rare.load(self.capacity)) * 2 + CHUNK, word(world, MAX_CHUNK))
            capacity = size.choose(size.test("ug", usual), size, usual).node
            bytes = world.call("%core.bitcast", world.nat, capacity)
            rare.store(self.chunk, self.arena.take(rare, bytes_type(world), bytes, "raw"))
            rare.store(self.capacity, capacity)
            rare.store(self.used, word(world, 0).node)

        when(
            thread,
            (Number(world, thread.load(self.used)) + size).test("ug", Number(world, thread.load(self.capacity))),
            grow,
        )
        chunk, used = thread.load(self.chunk), thread.load(self.used)
        thread.store(self.used, (Number(world, used) + size).node)
        return field(world, chunk, used, chunk.type)


def _lower(x: Number, y: Number) -> Number:
    return x.choose(x.test("ul", y), x, y)


@frozen
class Tape:
    """A position on the stack, in two cells. A chunk starts with the position at which the one before ended."""

    chunk: Def
    used: Def

    @staticmethod
    def empty(thread: Thread, frame: Frame) -> Tape:
        """It has no chunk yet, and counts as full."""
        full = _word(thread.world, 1 << 62)
        tape = Tape(frame.variable(bytes_type(thread.world)), frame.variable(full.type))
        thread.store(tape.used, full)
        return tape

    def position(self, thread: Thread) -> list[Def]:
        return [thread.load(self.chunk), thread.load(self.used)]

    def push(self, thread: Thread, size: int, chunk_size: int, arena: Arena) -> Def:
        """Room for a record."""
        world = thread.world

        def grow(rare: Thread) -> None:
            chunk = arena.take(rare, bytes_type(world), world.nat_lit(chunk_size), "raw")
            for offset, value in zip((0, WORD), self.position(rare), strict=True):
                rare.store(cell(world, chunk, offset, value.type), value)
            rare.store(self.chunk, chunk)
            rare.store(self.used, _word(world, HEADER))

        when(thread, Number(world, thread.load(self.used)).test("ug", chunk_size - size), grow)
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

        when(thread, used.test("e", HEADER), shrink)
        return field(world, chunk, used.node, chunk.type)

    def peek(self, thread: Thread, type: Def) -> Def:
        """The last word of the last record."""
        world, (chunk, end) = thread.world, self.position(thread)
        return thread.load(cell(world, chunk, (Number(world, end) - WORD).node, type))


def when(thread: Thread, condition: Def, action: Callable[[Thread], None]) -> None:
    """Go on in a new continuation, after running `action` if `condition` holds."""
    world = thread.world
    (skip, rare, join) = [Thread(world, continuation(world, [], name)[0]) for name in ("skip", "rare", "join")]
    thread.branch([skip.lam, rare.lam], condition)
    action(rare)
    skip.jump(join.lam, [])
    rare.jump(join.lam, [])
    thread.lam, thread.mem = join.lam, join.mem
