"""Checked memory. A block knows which of its bytes are set, and keeps pointers and functions beside its bytes."""

from __future__ import annotations

import mmap
from bisect import bisect_right, insort
from operator import attrgetter
from typing import Any

from attrs import define, field, frozen

from thorin.backends.interpreter.values import Lifetime, Poison, Repeated
from thorin.dialects.base import TypeOp, Undefined, is_address, meaning_of
from thorin.dialects.base.integers import WORD
from thorin.dialects.base.layout import layout, struct_layout, unboxed
from thorin.dialects.math import is_float
from thorin.ir.nodes import Arr, Def, Sigma, idx_size
from thorin.ir.source import Note, Span, ThorinError
from thorin.ir.world import World

UNSET, DATA, OBJECT = b"\0", b"\1", b"\2"  # the state of a byte
LARGE = 1 << 20  # from this size on, the pages of a block are made when they are touched
NULL_PAGE = 4096


@define(eq=False)
class Block:
    size: int
    data: Any
    states: Any
    span: Span | None
    lifetime: Lifetime
    on_stack: bool
    memory: Memory
    objects: dict[int, Any] = field(factory=dict)  # by offset
    address: int = 0  # set once C or an integer may refer to the block
    is_static: bool = False
    is_constant: bool = False


@frozen
class Pointer:
    """A pointer that comes from C or from an integer is a plain int instead."""

    block: Block
    offset: int
    owner: Any = field(default=None, eq=False)  # the record that counts it, if it is a buffer

    def owned_by(self, owner: Any) -> Pointer:
        return Pointer(self.block, self.offset, owner)

    def __add__(self, distance: int) -> Pointer:
        return Pointer(self.block, (self.offset + distance + WORD // 2) % WORD - WORD // 2)

    def __int__(self) -> int:
        return (self.block.memory.expose(self.block) + self.offset) % WORD


class Memory:
    """Errors are raised as `Undefined`, or at `world.here`. With `trusting`, an unknown address belongs to C."""

    def __init__(self, world: World, trusting: bool) -> None:
        self.world = world
        self.trusting = trusting
        self._exposed: list[Block] = []  # by address
        self._layouts: dict[Def, tuple[int, list[int]]] = {}

    def allocate(self, size: int, lifetime: Lifetime | None = None) -> Pointer:
        """A heap block, or a slot that has a `lifetime`."""
        try:
            data, states = (mmap.mmap(-1, size) if size >= LARGE else bytearray(size) for _ in range(2))
        except (OSError, OverflowError):
            raise Undefined(f"there is no room for {size} bytes") from None
        return Pointer(Block(size, data, states, self.world.here, lifetime or Lifetime(), bool(lifetime), self), 0)

    def reserve(self, type: Def, value: Any, is_constant: bool) -> Pointer:
        pointer = self.allocate(self._layout(type)[0])
        self.store(type, pointer, value)
        pointer.block.is_static, pointer.block.is_constant = True, is_constant
        return pointer

    def free(self, pointer: Any) -> None:
        if isinstance(pointer, int) and (pointer == 0 or (self.trusting and not self._lookup(pointer))):
            return  # null, or C's own memory
        block, offset = self._locate(pointer, 0, "free")
        if block.on_stack or block.is_static or offset:
            what = "a slot" if block.on_stack else "static memory" if block.is_static else "a pointer into a block"
            raise self._error(block, f"free of {what}")
        block.lifetime.ended = True
        block.data = block.states = None

    def load(self, type: Def, pointer: Any) -> Any:
        return self._read(type, *self._locate(pointer, self._layout(type)[0], "load"))

    def store(self, type: Def, pointer: Any, value: Any) -> None:
        block, offset = self._locate(pointer, self._layout(type)[0], "store")
        if block.is_constant:
            raise self._error(block, "store into a constant")
        self._write(type, block, offset, value)

    def string(self, text: bytes) -> Pointer:
        pointer = self.allocate(len(text) + 1)
        pointer.block.data[:], pointer.block.states[:] = text + b"\0", DATA * (len(text) + 1)
        return pointer

    def lend(self, pointer: Pointer) -> int:
        """The address for C, which may set any byte that it can reach from there."""
        self._locate(pointer, 0, "call")
        blocks = [pointer.block]
        for block in blocks:
            if not block.lifetime.over:
                held = [(at, value) for at, value in block.objects.items() if block.states[at : at + 1] == OBJECT]
                block.states[:], block.objects = block.states[:].replace(UNSET, DATA), {}
                for at, value in held:
                    if isinstance(value, Pointer):
                        self._write_bits(block, at, 8, int(value))
                        blocks.append(value.block)
                    else:
                        block.objects[at] = value
        return int(pointer)

    def expose(self, block: Block) -> int:
        """Give a block a real address, from `malloc`, since C may free it."""
        if not block.address:
            import ctypes

            block.address = ctypes.CFUNCTYPE(ctypes.c_size_t, ctypes.c_size_t)(("malloc", ctypes.CDLL(None)))(
                block.size + 1  # so that the end of one block is not the start of another
            )
            if not block.address:
                raise Undefined(f"there is no room for {block.size} bytes")
            if not block.lifetime.over:
                data, block.data = block.data, _view(block.address, block.size)
                block.data[:] = data
            insort(self._exposed, block, key=attrgetter("address"))
        return block.address

    def _lookup(self, address: int) -> Block | None:
        position = bisect_right(self._exposed, address, key=attrgetter("address"))
        block = self._exposed[position - 1] if position else None
        return block if block and address <= block.address + block.size else None

    def _locate(self, pointer: Any, size: int, access: str) -> tuple[Block, int]:
        if isinstance(pointer, Pointer):
            block, offset = pointer.block, pointer.offset
        elif isinstance(pointer, Poison):
            raise pointer.error(self.world.here)
        elif found := self._lookup(pointer):
            block, offset = found, pointer - found.address
        elif self.trusting and pointer >= NULL_PAGE:
            return Block(
                size, _view(pointer, size), bytearray(DATA * size), None, Lifetime(), False, self, {}, pointer
            ), 0
        else:
            raise Undefined(f"{access} through {'a null' if pointer < NULL_PAGE else 'an invalid'} pointer")
        if block.lifetime.over:
            what = "of a slot whose function has returned" if block.on_stack else "of memory that has been freed"
            raise self._error(block, f"use after free: {access} {what}")
        if not 0 <= offset <= block.size - size:
            raise self._error(block, f"out of bounds: {access} of {size} bytes at offset {offset} of {block.size}")
        return block, offset

    def _error(self, block: Block, message: str) -> ThorinError:
        return ThorinError(message, self.world.here, *[Note("it was allocated here", block.span)] * bool(block.span))

    def _layout(self, type: Def) -> tuple[int, list[int]]:
        """The size, and the offsets of a struct's fields."""
        if type not in self._layouts:
            whole = layout(type)
            if whole is None:
                raise Undefined(f"`{self.world.show(type)}` has no size")
            parts = [layout(op) or whole for op in type.ops] if isinstance(type, Sigma) else []
            self._layouts[type] = whole.size, struct_layout(parts)[1]
        return self._layouts[type]

    def _parts(self, type: Def, offset: int) -> list[tuple[Def, int]]:
        size, offsets = self._layout(type)
        if isinstance(type, Sigma):
            return [(op, offset + at) for op, at in zip(type.ops, offsets, strict=True)]
        count = self.world.count(type) or 1
        return [(type.ops[1], offset + size // count * position) for position in range(count)]

    def _read(self, type: Def, block: Block, offset: int) -> Any:
        type = unboxed(type)
        if isinstance(type, Arr) and not self._layout(type)[0]:  # however many elements it has
            return Repeated(self.world.count(type) or 0, self._read(type.body, block, offset))
        if isinstance(type, Sigma | Arr):
            return tuple([self._read(part, block, at) for part, at in self._parts(type, offset)])
        size = self._layout(type)[0]
        states, meaning = block.states[offset : offset + size], meaning_of(type)
        held = block.objects.get(offset) if states == OBJECT * size else None
        is_number = bool(idx_size(type)) or is_float(type)
        if states == DATA * size:
            bits = int.from_bytes(block.data[offset : offset + size], "little")
        elif isinstance(held, Pointer) and is_number:
            bits = int(held) % (1 << 8 * size)
        elif isinstance(held, Poison) or (held and not is_number and is_address(type) == isinstance(held, Pointer)):
            return held
        else:
            what = "uninitialized memory" if UNSET in states else "a pointer or function as another type"
            return Poison(f"a load of {what}", self.world.here)
        if isinstance(meaning, TypeOp) and (decoded := meaning.decode(type, bits)) is not None:
            return decoded
        if bits >= (idx_size(type) or WORD):
            return Poison(f"the loaded {bits} does not fit `{self.world.show(type)}`", self.world.here)
        return bits if size else None

    def _write(self, type: Def, block: Block, offset: int, value: Any) -> None:
        type, size = unboxed(type), self._layout(type)[0]
        if not size:
            return
        if isinstance(value, Repeated) and isinstance(value.element, int | float) and not value.changes:
            step = size // value.size
            self._write(type.ops[1], block, offset, value.element)
            block.data[offset : offset + size] = bytes(block.data[offset : offset + step]) * value.size
            block.states[offset : offset + size] = DATA * size
        elif isinstance(type, Sigma | Arr):
            for position, (part, at) in enumerate(self._parts(type, offset)):
                self._write(part, block, at, value if isinstance(value, Poison) else value[position])
        elif isinstance(value, int) or (isinstance(value, Pointer) and block.address):
            self._write_bits(block, offset, size, int(value))
        elif isinstance(value, float) and isinstance(meaning := meaning_of(type), TypeOp):
            self._write_bits(block, offset, size, meaning.encode(type, value) or 0)
        else:
            block.objects[offset], block.states[offset : offset + size] = value, OBJECT * size

    def _write_bits(self, block: Block, offset: int, size: int, bits: int) -> None:
        block.data[offset : offset + size] = bits.to_bytes(size, "little")
        block.states[offset : offset + size] = DATA * size


def _view(address: int, size: int) -> memoryview:
    import ctypes

    return memoryview((ctypes.c_ubyte * size).from_address(address)).cast("B")
