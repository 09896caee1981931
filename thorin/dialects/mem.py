"""`%mem`: memory, and the token that orders effects."""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import (
    Builder,
    Effect,
    Layout,
    Machine,
    Op,
    PointerOp,
    TypeOp,
    Undefined,
    built_in,
    holds_reference,
    places,
    pointee_of,
    value_type,
)
from thorin.dialects.base.integers import resize
from thorin.dialects.base.layout import (
    alignment,
    is_large,
    layout,
    offset_node,
    runtime_layout,
    size_node,
    struct_layout,
    width,
)
from thorin.ir.nodes import App, Arr, Axiom, Bot, Def, Lit, Pack, Tuple, is_lit, is_op
from thorin.ir.source import ThorinError
from thorin.ir.types import holds
from thorin.ir.world import World

dialect = built_in("mem", __file__)

MAX_FRAME = (1 << 32) - 1  # bytes; LLVM's limit
NARROW_SPACES = 270, 271
THREAD_SEGMENT = "ptr addrspace(257)"  # on x86-64 its addresses count from the register `fs`

Where = tuple[Def, int]  # a type and an address space


def is_token(type: Def) -> bool:
    return isinstance(type, Axiom) and type.name == "%mem.M"


holds_token = holds(is_token)


def is_pointer(type: Def) -> bool:
    return is_op(type, "%mem.Ptr")


def pointer_to(world: World, type: Def) -> Def:
    return world.call("%mem.Ptr", world.tuple([type, world.nat_lit(0)]))


def is_slot(node: Def) -> bool:
    return isinstance(node, App) and node.axiom is not None and isinstance(node.axiom.meaning, Slot)


def pointee(world: World, pointer_type: Def) -> Def:
    content = pointee_of(world, pointer_type)
    assert content
    return content


def address_space(world: World, pointer_type: Def) -> Def:
    return world.part(pointer_type.ops[1], 1)


def element_at(world: World, pointer: Def, index: Def) -> Def:
    """The address of a member of the array or struct at `pointer`."""
    type = pointee(world, pointer.type)
    types = world.pack(type.size, type.body) if isinstance(type, Arr) else world.tuple(type.ops)
    shape = world.tuple([world.arity(type), types, address_space(world, pointer.type)])
    return world.call("%mem.lea", shape, world.tuple([pointer, index]))


def _bytes(world: World, type: Def) -> Def:
    size = size_node(world, type, final=True)
    if size is None:
        raise world.error(f"cannot make room for `{world.show(type)}`, which has no size")
    return size


def _layout(type: Def) -> Layout:
    known = layout(type)
    if known is None:
        raise Undefined("the type has no size")
    return known


def cast(b: Builder, pointer: str, source: str, target: str) -> str:
    if source != target and THREAD_SEGMENT in (source, target):
        raise b.world.error("ordinary memory is not in the address space 257, which LLVM takes for the segment `fs`")
    return pointer if source == target else b.instr(f"addrspacecast {source} {pointer} to {target}")


def address(b: Builder, pointer: Def) -> str:
    """A pointer in the ordinary address space."""
    return cast(b, b.value(pointer), b.type(pointer.type), "ptr")


@dialect.op("M")
class Token(TypeOp):
    def layout(self, type: Def) -> Layout:
        return Layout(0, 1)

    def llvm_type(self, type: Def) -> str:
        return "{}"


@dialect.op("Ptr")
class Pointer(PointerOp):
    def pointee(self, world: World, type: Def) -> Def:
        return world.part(type.ops[1], 0)

    def layout(self, type: Def) -> Layout | None:
        arg = type.ops[1]
        return Layout(8, 8) if isinstance(arg, Tuple) and isinstance(arg.ops[1], Lit) else None

    def llvm_type(self, type: Def) -> str:
        space = type.ops[1].ops[1]
        assert isinstance(space, Lit)
        if space.value >= 1 << 24:
            raise ThorinError(f"the address space {space.value} is too large; LLVM has 2^24 of them")
        if space.value in NARROW_SPACES:
            raise ThorinError(f"the address space {space.value} is LLVM's, for pointers of 32 bits")
        return f"ptr addrspace({space.value})" if space.value else "ptr"


@dialect.op("load")
class Load(Effect):
    def keeps(self, operands: list[Def]) -> list[Def]:
        return []

    def execute(self, machine: Machine, where: Where, arg: tuple[None, Any]) -> Any:
        return machine.load(where[0], arg[1])

    def emit(self, b: Builder, call: App) -> str | None:
        type, pointer = b.world.fields(call.type)[1], b.typed(b.world.part(call.arg, 1))
        if is_large(type):
            places.copy(b, b.room_for(call), address(b, b.world.part(call.arg, 1)), runtime_layout(type).size)
            return None
        if stored := places.stored_width(type):
            return resize(b, b.instr(f"load i{stored}, {pointer}"), stored, width(type))
        return b.instr(f"load {b.type(type)}, {pointer}")


@dialect.op("store")
class Store(Effect):
    copies = True

    def keeps(self, operands: list[Def]) -> list[Def]:
        _pointer, value = operands
        return [value]

    def execute(self, machine: Machine, where: Where, arg: tuple[None, Any, Any]) -> None:
        machine.store(where[0], arg[1], arg[2])

    def simplify(self, world: World, call: App) -> Def | None:
        mem, _, value = world.parts(call.arg)
        # An undefined reference is null, which whoever loads it may rely on.
        return mem if isinstance(value, Bot) and not holds_reference(value.type) else None

    def emit(self, b: Builder, call: App) -> None:
        _, pointer, value = b.world.parts(call.arg)
        if is_large(value.type):
            places.write(b, value.type, value, address(b, pointer))
        else:
            places.store(b, value.type, value, b.value(pointer), b.type(pointer.type))


@dialect.op("alloc")
class Alloc(Effect):
    partials = ()

    def execute(self, machine: Machine, where: Where, mem: None) -> Any:
        return machine.allocate(_layout(where[0]).size)

    def lower(self, world: World, call: App) -> Def:
        where = call.leading
        return world.call("%mem.malloc", where, world.tuple([call.arg, _bytes(world, world.part(where, 0))]))


@dialect.op("malloc")
class Malloc(Effect):
    partials = ()

    def execute(self, machine: Machine, where: Where, arg: tuple[None, int]) -> Any:
        return machine.allocate(arg[1])

    def emit(self, b: Builder, call: App) -> str:
        pointer = b.call("ptr", "malloc", b.typed(b.world.part(call.arg, 1)), attributes=" noalias")
        return cast(b, pointer, "ptr", b.type(value_type(call)))


@dialect.op("free")
class Free(Effect):
    partials = ()

    def keeps(self, operands: list[Def]) -> list[Def]:
        return []

    def execute(self, machine: Machine, where: Where, arg: tuple[None, Any]) -> None:
        machine.free(arg[1])

    def emit(self, b: Builder, call: App) -> None:
        b.call("void", "free", f"ptr {address(b, b.world.part(call.arg, 1))}")


@dialect.op("slot", "mslot")
class Slot(Effect):
    partials = ()

    def execute(self, machine: Machine, where: Where, arg: tuple[Any, ...]) -> Any:
        sized = len(arg) == 3 and not layout(where[0])
        return machine.allocate(arg[1] if sized else _layout(where[0]).size, on_stack=True)

    def lower(self, world: World, call: App) -> Def | None:
        where = call.leading
        if is_op(call, "%mem.mslot") or layout(world.part(where, 0)):
            return None
        mem, id = world.parts(call.arg)
        return world.call("%mem.mslot", where, world.tuple([mem, _bytes(world, world.part(where, 0)), id]))

    def size(self, world: World, call: App) -> Def:
        type = pointee(world, value_type(call))
        return _bytes(world, type) if layout(type) else world.part(call.arg, 1)

    def emit(self, b: Builder, call: App) -> str:
        type, size = pointee(b.world, value_type(call)), self.size(b.world, call)
        if isinstance(size, Lit) and size.value > MAX_FRAME:
            raise b.world.error(f"a slot of {size.value} bytes does not fit into a stack frame; use `%mem.alloc`")
        if layout(type) and not b.outlives_iteration(call):
            cell = b.alloca(b.type(type))
        else:
            cell = b.grow_stack(b.typed(size), alignment(type) or 8)
        return cast(b, cell, "ptr", b.type(value_type(call)))


@dialect.op("lea")
class Lea(Op):
    cheap = True

    def evaluate(self, shape: tuple[int, Any, int], arg: tuple[Any, int]) -> Any:
        (count, types, _), (pointer, index) = shape, arg
        if not isinstance(types, tuple):  # one element, or many of one type
            return pointer + index * _layout(types if count == 1 else types[index]).size if index else pointer
        if index >= count:
            raise Undefined(f"the index {index} is out of bounds for {count} elements")
        last = Layout(0, alignment(types[index]) or 1)  # it need not have a size
        return pointer + struct_layout([*map(_layout, types[:index]), last])[1][index]

    def fold(self, world: World, call: App) -> Def | None:
        count, pointer = world.part(call.leading, 0), world.part(call.arg, 0)
        if is_lit(count, 0):
            return world.bot(call.type)
        return pointer if is_lit(count, 1) and pointer.type is call.type else None

    def lower(self, world: World, call: App) -> Def | None:
        """Count in bytes where the offset depends on a size that is known only at run time."""
        count, types, space = world.parts(call.leading)
        pointer, index = world.parts(call.arg)
        if isinstance(types, Pack) and not types.bound:
            if layout(types.body):
                return self._at(world, types.body, space, pointer, index) if count.marks else None
            steps = world.tuple([world.call("%core.bitcast", world.nat, index), _bytes(world, types.body)])
            offset: Def | None = world.call("%core.nat.mul", steps)
        elif not isinstance(index, Lit):
            raise world.error("the field of a struct must be selected by a literal")
        elif layout(pointee(world, pointer.type)):
            return None
        else:
            offset = offset_node(world, tuple(world.parts(types)), index.value, final=True)
        if offset is None:
            raise world.error("this field follows one that has no size")
        top, byte = world.top(world.nat), world.idx(world.nat_lit(256))
        base = world.call("%core.bitcast", world.call("%mem.Ptr", world.tuple([world.arr(top, byte), space])), pointer)
        moved = self._at(world, byte, space, base, world.call("%core.bitcast", world.idx(top), offset))
        return world.call("%core.bitcast", call.type, moved)

    def _at(self, world: World, element: Def, space: Def, pointer: Def, index: Def) -> Def:
        top = world.top(world.nat)
        pointer = world.retype(world.call("%mem.Ptr", world.tuple([world.arr(top, element), space])), pointer)
        return world.call(
            "%mem.lea", world.tuple([top, world.pack(top, element), space]), world.tuple([pointer, index])
        )

    def emit(self, b: Builder, call: App) -> str:
        types = b.world.part(call.leading, 1)
        pointer, index = b.world.parts(call.arg)
        if isinstance(types, Pack):
            step = resize(b, b.value(index), width(index.type), 64)
            return b.instr(f"getelementptr inbounds {b.type(types.body)}, {b.typed(pointer)}, i64 {step}")
        assert isinstance(index, Lit)
        struct = b.type(pointee(b.world, pointer.type))
        return b.instr(f"getelementptr inbounds {struct}, {b.typed(pointer)}, i32 0, i32 {index.value}")


@dialect.op("remem")
class Remem(Effect):
    partials = ()

    def execute(self, machine: Machine, mem: None) -> None:
        return None

    def emit(self, b: Builder, call: App) -> None:
        return None
