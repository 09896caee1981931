"""Sizes and alignments, as in C on a 64-bit target."""

from __future__ import annotations

from collections.abc import Iterable

from thorin.dialects.base.op import Layout, TypeOp, meaning_of
from thorin.ir.nodes import Arr, Axiom, Def, Extract, Idx, Lit, Pi, Sigma, Top, Tuple, idx_size
from thorin.ir.types import bottom_up, depth
from thorin.ir.world import World

WORD_LAYOUT = Layout(8, 8)
MAX_DEPTH = 4096  # LLVM and ctypes walk a type by recursion, on a stack of fixed size
MAX_CONSTANT_DEPTH = 64  # each level of a constant repeats the text of those inside it
MAX_SCALARS = 32  # in a value that travels in registers


def check_depth(world: World, type: Def) -> None:
    if depth(type) > MAX_DEPTH:
        raise world.error(f"a type that is nested more than {MAX_DEPTH} deep cannot be compiled")


def is_large(type: Def) -> bool:
    """Whether the values of a type live in memory. A list of parameters, which starts with `mem`, is no value."""
    if type.__class__ not in (Arr, Sigma) or scalars(type) <= MAX_SCALARS:
        return False
    return layout(type) is not None and not (isinstance(type.ops[0], Axiom) and type.ops[0].name == "%mem.M")


@bottom_up
def scalars(type: Def, inside: list[int]) -> int:
    """How many registers a value would take."""
    if isinstance(type, Arr) and isinstance(type.size, Lit):
        return type.size.value * max(inside[0], 1)  # LLVM takes time even for an empty element
    return sum(inside) if isinstance(type, Sigma) else -(-runtime_layout(type).size // 8)


def width(type: Def) -> int:
    """The bits of an integer type. One whose size is known only at run time has 64."""
    return max(((idx_size(type) or 1 << 64) - 1).bit_length(), 1)


@bottom_up
def layout(type: Def, inside: list[Layout | None]) -> Layout | None:
    """None if the size is not a constant."""
    known = [member for member in inside if member]
    if len(known) < len(inside):
        return None
    if idx_size(type):
        size = 1 << ((width(type) - 1) // 8).bit_length()
        return Layout(size, size)
    if isinstance(type, Pi):
        return WORD_LAYOUT
    if isinstance(type, Arr) and isinstance(type.size, Lit) and not type.bound:
        return Layout(known[0].size * type.size.value, known[0].align)
    if isinstance(type, Sigma) and type.complete:
        return struct_layout(known)[0]
    meaning = meaning_of(type)
    return meaning.layout(type) if isinstance(meaning, TypeOp) else None


def runtime_layout(type: Def) -> Layout:
    """The room for a value in compiled code. An index whose bound is known only at run time takes a word."""
    return layout(type) or WORD_LAYOUT


def struct_layout(fields: Iterable[Layout]) -> tuple[Layout, list[int]]:
    """The layout of a struct, and the offset of each field."""
    offsets, end, align = [], 0, 1
    for field in fields:
        offsets.append(end + -end % field.align)
        end, align = offsets[-1] + field.size, max(align, field.align)
    return Layout(end + -end % align, align), offsets


def member_at(type: Def, position: int) -> tuple[Def, int]:
    """The type and the offset of a member of a struct or an array. Past the end, those of the last one."""
    if isinstance(type, Arr) and isinstance(type.size, Lit):
        return type.body, min(position, type.size.value - 1) * runtime_layout(type.body).size
    position = min(position, len(type.ops) - 1)
    return type.ops[position], _offsets(type)[position]


@bottom_up
def _offsets(type: Def, _: list[list[int]]) -> list[int]:
    return struct_layout(map(runtime_layout, type.ops))[1] if isinstance(type, Sigma) else []


@bottom_up
def alignment(type: Def, inside: list[int | None]) -> int | None:
    if isinstance(type, Extract) and isinstance(type.tuple, Tuple):  # a choice among types
        inside = [alignment(choice) for choice in type.tuple.ops]
    elif not isinstance(type, Sigma | Arr):
        known = layout(type)
        return known.align if known else None
    return max([align for align in inside if align], default=1) if all(inside) else None


def size_node(world: World, type: Def, final: bool = False) -> Def | None:
    """The size in bytes, which may depend on run-time values. If `final`, no index type will get a literal size."""
    if known := layout(type):
        if known.size >> 64:
            raise world.error(f"`{world.show(type)}` has {known.size} bytes, more than 64 bits can count")
        return world.nat_lit(known.size)
    if isinstance(type, Idx):
        return world.nat_lit(8) if final else None
    if isinstance(type, Arr) and not type.bound and not isinstance(type.size, Top):
        element = size_node(world, type.body, final)
        return element and world.call("%core.nat.mul", world.tuple([type.size, element]))
    if isinstance(type, Extract) and isinstance(type.tuple, Tuple):
        sizes = [size_node(world, choice, final) for choice in type.tuple.ops]
        return world.extract(world.tuple([size for size in sizes if size]), type.index) if all(sizes) else None
    if isinstance(type, Sigma) and not type.bound and type.complete:
        return offset_node(world, type.ops, len(type.ops), final)
    return None


def offset_node(world: World, fields: tuple[Def, ...], position: int, final: bool) -> Def | None:
    """The offset of a field of a struct; past the last field, the size of the struct."""
    aligns = [alignment(field) or (8 if final else 0) for field in fields]
    sizes = [size_node(world, field, final) for field in fields[:position]]
    if not all(aligns):
        return None
    offset = world.nat_lit(0)
    for size, align in zip(sizes, [*aligns[1:], max(aligns)], strict=False):
        if size is None:
            return None
        padded = world.call("%core.nat.add", world.tuple([offset, size]))
        padded = world.call("%core.nat.add", world.tuple([padded, world.nat_lit(align - 1)]))
        mask = world.index((1 << 64) - align, 1 << 64)
        bits = world.tuple([mask, world.call("%core.bitcast", mask.type, padded)])
        offset = world.call("%core.bitcast", world.nat, world.call("%core.bit2.and_", world.nat_lit(0), bits))
    return offset


def unboxed(type: Def) -> Def:
    """The field of a `.rec` sigma that has only one. No node tells the two apart."""
    return unboxed(type.ops[0]) if isinstance(type, Sigma) and len(type.ops) == 1 else type
