"""For operations on tuples that exist only at compile time."""

from __future__ import annotations

from thorin.dialects.base.op import Op
from thorin.ir.assign import MAX_WRITTEN_OUT
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Lit
from thorin.ir.world import World


class Folded(Op):
    """An operation that has no run-time form."""

    needs = f"a literal length of at most {MAX_WRITTEN_OUT}"

    def lower(self, world: World, call: App) -> Def:
        assert call.axiom
        raise world.error(f"`{call.axiom.name}` needs {self.needs}")


class Concatenate(Folded):
    def fold(self, world: World, call: App) -> Def | None:
        return concatenation(world, call.args[0], *world.parts(call.arg))


def elements(world: World, count: Def, value: Def) -> list[Def] | None:
    """Those of a tuple of `count`, if that is a small enough literal. A lone element may itself be a tuple."""
    if not (isinstance(count, Lit) and count.value <= MAX_WRITTEN_OUT):
        return None
    return [value] if count.value == 1 else world.parts(value)


def concatenation(world: World, counts: Def, first: Def, second: Def) -> Def | None:
    n, m = world.parts(counts)
    left, right = elements(world, n, first), elements(world, m, second)
    if left == [] or right == []:
        return second if left == [] else first
    return world.tuple(left + right) if left and right else None


def characters(world: World, text: Def) -> str | None:
    """What an array of `.I8` spells, if they are all literals."""
    parts = elements(world, world.arity(text.type), text)
    codes = [part.value for part in parts or () if isinstance(part, Lit)]
    return bytes(codes).decode(errors="replace") if parts is not None and len(codes) == len(parts) else None


def is_closed(world: World, node: Def) -> bool:
    return world.free.of(node) is EMPTY
