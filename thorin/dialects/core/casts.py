"""From one type to another, by value or by bits."""

from __future__ import annotations

from typing import Any, SupportsInt

from thorin.dialects.base import Builder, Op, TypeOp, Undefined, layout, meaning_of, to_python
from thorin.dialects.base.integers import WORD, Ring, bits, modulus, pattern, resize, signed
from thorin.dialects.base.number import conversion
from thorin.dialects.core.arithmetic import NSW, NUW, mode_of
from thorin.dialects.math import is_float
from thorin.ir.nodes import App, Def, Idx, Lit, idx_size, is_op
from thorin.ir.types import holds, members
from thorin.ir.world import World


class Index(Op):
    cheap = True

    def evaluate(self, size: int, mode: int, n: int) -> int:
        if mode & (NSW | NUW) and n >= modulus(size):
            raise Undefined(f"{n} does not fit `.Idx {size}`")
        return n % modulus(size)

    def emit(self, b: Builder, call: App) -> str:
        ring, n = Ring(b, call.type), b.value(call.arg)
        return resize(b, n, 64, ring.width) if mode_of(call) else ring.reduce(n, 64, is_signed=False)


class Convert(Op):
    cheap = True

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.partials = conversion(f"%core.conv.{sub}")

    def evaluate(self, source: int, target: int, x: int) -> int:
        return (signed(source, x) if self.sub == "s" else x) % modulus(target)

    def simplify(self, world: World, call: App) -> Def | None:
        size = idx_size(call.type)
        # A negative value is another residue where the size is not a power of two.
        same = self.sub == "u" or (size is not None and size.bit_count() == 1)
        return call.arg if call.arg.type is call.type and same else None

    def emit(self, b: Builder, call: App) -> str:
        source, target, x = Ring(b, call.arg.type), Ring(b, call.type), b.value(call.arg)
        if self.sub == "u" and (source.size or WORD) <= (target.size or 0):
            return resize(b, x, source.width, target.width)
        return target.reduce(source.signed(x) if self.sub == "s" else x, source.width, self.sub == "s")


class Bitcast(Op):
    cheap = True

    def evaluate(self, source: Def, target: Def, x: Any) -> Any:
        if source is target or (_is_pointer(source) and _is_pointer(target)):
            return x
        if not (_castable(source, target) and isinstance(x, SupportsInt)):
            raise Undefined("the bits of one type are no value of the other")
        before, after = meaning_of(source), meaning_of(target)
        raw = int(before.encode(source, x) or 0 if isinstance(before, TypeOp) and is_float(source) else x)
        if isinstance(after, TypeOp) and is_float(target):
            return after.decode(target, raw)
        return pattern((idx_size(target) or 0) % WORD, raw)

    def fold(self, world: World, call: App) -> Def | None:
        x, target = call.arg, call.type
        if world.equal(x.type, target):
            return x
        if isinstance(x, Lit) and _castable(x.type, target) and layout.layout(target) and not _is_pointer(target):
            size = idx_size(target) or WORD
            value = x.value % (1 << bits(size))
            return world.lit(target, value) if value < size else None
        if is_op(x, "%core.bitcast") and layout.layout(x.type) and layout.layout(x.ops[1].type):
            origin = x.ops[1]
            if _bits_of(x.type) >= _bits_of(origin.type) and idx_size(x.type) != 1 and _castable(origin.type, target):
                return world.call("%core.bitcast", target, origin)
        return None

    def lower(self, world: World, call: App) -> Def | None:
        """Truncate to a size that is known only at run time, before that size is erased from the type."""
        target, word, mode = call.type, world.idx(world.nat_lit(0)), world.nat_lit(0)
        if not isinstance(target, Idx) or idx_size(target):
            return None

        def apply(name: str, x: Def, y: Def) -> Def:
            return world.call(name, mode, world.tuple([x, y]))

        mask = apply("%core.wrap.sub", world.call("%core.bitcast", word, target.size), world.lit(word, 1))
        for distance in (1, 2, 4, 8, 16, 32):  # set each bit below the highest one
            mask = apply(
                "%core.bit2.or_", mask, world.call("%core.shr.l", world.tuple([mask, world.lit(word, distance)]))
            )
        low = apply("%core.bit2.and_", mask, world.call("%core.bitcast", word, call.arg))
        return world.call("%core.idx", target.size, world.nat_lit(NUW), world.call("%core.bitcast", world.nat, low))

    def emit(self, b: Builder, call: App) -> str:
        x, source, target = b.value(call.arg), call.arg.type, call.type
        before, after = b.type(source), b.type(target)
        if before == after and not (_is_integer(target) or _holds_sum(source) or _holds_sum(target)):
            return x
        if not _castable(source, target):
            raise b.world.error(f"cannot reinterpret `{b.world.show(source)}` as `{b.world.show(target)}`")
        if _is_pointer(source) and _is_pointer(target):
            return b.instr(f"addrspacecast {before} {x} to {after}")
        if not before.startswith("i"):
            x = b.instr(f"{'ptrtoint' if _is_pointer(source) else 'bitcast'} {before} {x} to i{_bits_of(source)}")
        x = resize(b, x, _bits_of(source), _bits_of(target))
        if after.startswith("i"):
            return Ring(b, target).pattern(x)
        return b.instr(f"{'inttoptr' if _is_pointer(target) else 'bitcast'} i{_bits_of(target)} {x} to {after}")


# How a sum is encoded is the compiler's business.
_holds_sum = holds(lambda type: is_op(type, "%data.Sum"))


def _is_integer(type: Def) -> bool:
    return isinstance(type, Idx) or idx_size(type) is not None


def _is_pointer(type: Def) -> bool:
    meaning = meaning_of(type)
    return isinstance(meaning, TypeOp) and not is_float(type) and meaning.layout(type) == (8, 8) and not members(type)


def _bits_of(type: Def) -> int:
    format = to_python(type.ops[1]) if is_float(type) else None
    return 1 + sum(format) if format else layout.width(type)


def _castable(source: Def, target: Def) -> bool:
    if not all(_is_integer(type) or _is_pointer(type) or is_float(type) for type in (source, target)):
        return False
    return _bits_of(source) == _bits_of(target) or not (is_float(source) or is_float(target))
