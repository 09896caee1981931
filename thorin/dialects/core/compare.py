"""Comparisons. A subtag lists the relations that two operands can stand in; the upper-case ones make it true."""

from __future__ import annotations

from typing import Any

from thorin.dialects.base import Builder, Op
from thorin.dialects.base.integers import Ring, signed
from thorin.ir.nodes import App, Def, Top
from thorin.ir.world import World

_RELATIONS = {"X": ("ult", "sgt"), "Y": ("ugt", "slt"), "G": ("ugt", "sgt"), "L": ("ult", "slt"), "E": ("eq", "eq")}


class CompareNats(Op):
    cheap = True
    partials = ()
    predicates = {"E": "eq", "L": "ult", "LE": "ule", "G": "ugt", "GE": "uge", "GL": "ne"}  # noqa: RUF012

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self.holds = "".join(letter for letter in sub if letter.isupper())

    def evaluate(self, *args: Any) -> int:
        x, y = args[-1]
        return int(("E" if x == y else "G" if x > y else "L") in self.holds)

    def simplify(self, world: World, call: App) -> Def | None:
        x, y = world.parts(call.arg)
        if (x is y and not isinstance(x, Top)) or self.holds in ("", self.sub):
            return world.true if "E" in self.holds else world.false
        return None

    def emit(self, b: Builder, call: App) -> str:
        ring = Ring(b, call.arg.type.ops[1])
        x, y = (ring.signed(value) for value in b.values(call.arg))
        if self.holds in self.predicates:
            return ring.op(f"icmp {self.predicates[self.holds]}", x, y)
        result = "false"
        for letter in self.holds:
            first, second = (ring.op(f"icmp {predicate}", x, y) for predicate in _RELATIONS[letter])
            result = b.instr(f"or i1 {result}, {b.instr(f'and i1 {first}, {second}')}")
        return result


class Compare(CompareNats):
    predicates = {  # noqa: RUF012
        "E": "eq", "XYGL": "ne", "YL": "slt", "YLE": "sle", "XG": "sgt", "XGE": "sge",
        "XL": "ult", "XLE": "ule", "YG": "ugt", "YGE": "uge",
    }  # fmt: skip

    def evaluate(self, *args: Any) -> int:
        size, (x, y) = args
        if (signed(size, x) < 0) != (signed(size, y) < 0):
            return int(("X" if x < y else "Y") in self.holds)
        return super().evaluate(*args)
