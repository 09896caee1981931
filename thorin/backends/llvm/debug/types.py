"""Types as a debugger shows them: like the C types that have their layout."""

from __future__ import annotations

from collections.abc import Sequence

from thorin.backends.llvm.debug.metadata import Field, Metadata, group, spell, string
from thorin.dialects.base import meaning_of
from thorin.dialects.base.layout import layout, runtime_layout, struct_layout
from thorin.dialects.clos import is_closure
from thorin.dialects.data.encodings import Encoding, Nullable, Tagged, encoding_of
from thorin.dialects.heap.record import ELEMENTS, HEADER, LENGTH, SHAPE_SHIFT
from thorin.dialects.math import is_float
from thorin.dialects.mem import is_pointer, pointee
from thorin.ir.nodes import Arr, Def, Idx, Lit, Pi, Sigma, idx_size, is_op
from thorin.ir.world import World

VOID = "null"
_SIGNED = {1 << bits: f"I{bits}" for bits in (8, 16, 32, 64)}


class DebugTypes:
    def __init__(self, world: World, metadata: Metadata) -> None:
        self.world = world
        self.metadata = metadata
        self._known: dict[Def, str] = {}

    def of(self, type: Def) -> str:
        if type not in self._known:
            self._known[type] = self.metadata.reserve()  # first, since a type may lead back to itself
            self.metadata.fill(self._known[type], self._describe(type))
        return self._known[type]

    def _describe(self, type: Def) -> str:
        size = runtime_layout(type).size
        if isinstance(type, Idx) or type is self.world.nat:
            return self._integer(type, size)
        if is_float(type):
            return _basic(f"F{8 * size}", size, "float")
        if isinstance(type, Sigma) and len(type.ops) == 1 and not any(type.fields):  # a `.rec` that names another type
            return _derived("typedef", self.of(type.ops[0]), name=string(type.name or "Rec"))
        if isinstance(type, Sigma):
            return self._struct(type.name, size, self._fields(type))
        if isinstance(type, Arr) and isinstance(type.size, Lit):
            return self._array(type.body, type.size.value)
        if encoding := encoding_of(type):
            return self._sum(encoding)
        if (size == 8 and meaning_of(type)) or isinstance(type, Pi):
            return _pointer(self._target(type))
        return self._struct(type.name, size, [])  # a token, or a plugin's type

    def _integer(self, type: Def, size: int) -> str:
        """The IR has no signs. Negative numbers are more common than huge ones, so the usual widths get one."""
        count = idx_size(type)
        if type is self.world.nat:
            return _basic("Nat", size, "unsigned")
        if count == 2:
            return _basic("Bool", size, "boolean")
        if count in _SIGNED:
            return _basic(_SIGNED[count], size, "signed_char" if size == 1 else "signed")
        return _basic("Idx", size, "unsigned")

    def _fields(self, type: Sigma) -> list[str]:
        layouts = [runtime_layout(field) for field in type.ops]
        names, offsets = type.fields or [None] * len(layouts), struct_layout(layouts)[1]
        return [
            self._member(names[i] or f"_{i}", self.of(field), offsets[i], layouts[i].size)
            for i, field in enumerate(type.ops)
            if layouts[i].size
        ]

    def _array(self, element: Def, count: int) -> str:
        size = 8 * count * runtime_layout(element).size
        elements = group([spell("DISubrange", count=count if max(count, size) < 1 << 63 else -1)])
        return _composite("array", size % (1 << 64), baseType=self.of(element), elements=elements)

    def _sum(self, encoding: Encoding) -> str:
        cases = {i: case for i, case in enumerate(encoding.cases) if runtime_layout(case).size}
        if isinstance(encoding, Nullable):
            return _derived("typedef", self.of(*cases.values()), name=string("Nullable"))
        if isinstance(encoding, Tagged):
            tag_size, room = encoding.tag_bits // 8, encoding.layout.size - encoding.offset
            members = [self._member(f"_{i}", self.of(c), 0, runtime_layout(c).size) for i, c in cases.items()]
            union = self.metadata.shared(_composite("union", 8 * room, elements=group(members)))
            tag = self._member("tag", self._unsigned(tag_size), 0, tag_size)
            return self._struct(
                None, encoding.layout.size, [tag, self._member("payload", union, encoding.offset, room)]
            )
        bit_fields = [
            _derived("member", self._unsigned(8), name=string(name), offset=start, size=bits, **_BIT_FIELD)
            for name, start, bits in [("address", 0, SHAPE_SHIFT), ("tag", SHAPE_SHIFT, 64 - SHAPE_SHIFT)]
        ]
        return self._struct(None, 8, bit_fields)

    def _target(self, type: Def) -> str:
        """What a value of one word points to."""
        if is_pointer(type):
            target = pointee(self.world, type)
            while isinstance(target, Arr) and not layout(target):  # as in C, the first element stands for the array
                target = target.body
            return self.of(target) if layout(target) else VOID
        if isinstance(type, Pi) or is_closure(type):
            return self._record("Closure", 8, self._member("code", self._code(), HEADER.size, 8))
        if is_op(type, "%ffi.Fn"):
            return self._function()
        if is_op(type, "%data.Array"):
            length = self._member("length", self._unsigned(8), LENGTH, 8)
            elements = self.metadata.shared(self._array(type.ops[1], 0))
            return self._record("Array", 8, length, self._member("elements", elements, ELEMENTS, 0))
        for axiom in "%data.Box", "%data.Ref", "%large.Value":
            if is_op(type, axiom):
                size = runtime_layout(type.ops[1]).size
                value = self._member("value", self.of(type.ops[1]), HEADER.size, size)
                return self._record(axiom.partition(".")[2], size, value)
        return VOID

    def _record(self, name: str, size: int, *members: str) -> str:
        count = self._member("count", self._unsigned(4), 0, 4)
        return self.metadata.shared(self._struct(name, HEADER.size + size, [count, *members]))

    def _function(self) -> str:
        return self.metadata.node("DISubroutineType", types=group([VOID]))

    def _code(self) -> str:
        return self.metadata.shared(_pointer(self._function()))

    def _unsigned(self, size: int) -> str:
        return self.metadata.shared(_basic(f"U{8 * size}", size, "unsigned"))

    def _struct(self, name: str | None, size: int, members: Sequence[str]) -> str:
        return _composite("structure", 8 * size % (1 << 64), name=string(name), elements=group(members))

    def _member(self, name: str, type: str, offset: int, size: int) -> str:
        return _derived("member", type, name=string(name), offset=8 * offset % (1 << 64), size=8 * size % (1 << 64))


_BIT_FIELD = {"flags": "DIFlagBitField", "extraData": "i64 0"}


def _basic(name: str, size: int, encoding: str) -> str:
    return spell("DIBasicType", name=string(name), size=8 * size, encoding=f"DW_ATE_{encoding}")


def _pointer(target: str) -> str:
    return _derived("pointer_type", target, size=64)


def _derived(tag: str, base: str, **fields: Field) -> str:
    return spell("DIDerivedType", tag=f"DW_TAG_{tag}", baseType=base, **fields)


def _composite(kind: str, bits: int, **fields: Field) -> str:
    return spell("DICompositeType", tag=f"DW_TAG_{kind}_type", size=bits, **fields)
