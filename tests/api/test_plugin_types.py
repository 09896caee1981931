"""A plugin defines a type: 16-bit fixed-point numbers, with eight bits after the point."""

import pytest

import thorin
from thorin.testing import assert_same

FIXED = thorin.Dialect(
    "fixed",
    """.ax %fixed.Q: *;
    .ax %fixed.quarters: .I16 → %fixed.Q;
    .ax %fixed.add: [%fixed.Q, %fixed.Q] → %fixed.Q;
    .ax %fixed.floor: %fixed.Q → .I16;""",
)


@FIXED.op("Q")
class Q(thorin.TypeOp):
    def layout(self, type):
        return thorin.Layout(2, 2)

    def llvm_type(self, type):
        return "i16"

    def llvm_literal(self, type, bits):
        return str(bits)

    def decode(self, type, bits):
        return bits / 256

    def encode(self, type, value):
        return int(value * 256) % 2**16


@FIXED.op("quarters")
class Quarters(thorin.Op):
    def evaluate(self, count):
        return count / 4 % 256

    def emit(self, b, call):
        return b.instr(f"shl {b.typed(call.arg)}, 6")


@FIXED.op("add")
class Add(thorin.Op):
    def evaluate(self, pair):
        return sum(pair) % 256

    def emit(self, b, call):
        return b.instr(f"add i16 {', '.join(b.values(call.arg))}")


@FIXED.op("floor")
class Floor(thorin.Op):
    def evaluate(self, number):
        return int(number)

    def emit(self, b, call):
        return b.instr(f"lshr {b.typed(call.arg)}, 8")


PROGRAM = """
.let Q = %fixed.Q;
.fun adder(x: Q): .Fn Q → Q = .fun add(y: Q): Q = return (%fixed.add (x, y)); return add;
.fun .extern f(mem: %mem.M, n: .I16): [%mem.M, .I16] =
    .let (`mem, cell) = %mem.alloc ([.I8, Q, Q], 0) mem;
    .let `mem = %mem.store (mem, cell, (1I8, %fixed.quarters n, %fixed.quarters 3I16));
    .let (`mem, (_, x, y)) = %mem.load (mem, cell);
    .ret add = adder $ x;
    .ret sum = add $ y;
    return (%mem.free (mem, cell), %fixed.floor sum);
"""


def test_its_values_pass_through_memory_and_closures():
    module = thorin.parse(PROGRAM, dialects=[FIXED])
    assert module.call("f", 9) == module.jit(0).f(9) == module.jit(2).f(9) == 3
    assert module.run("reclaim", verify=True).call("f", 8) == 2
    assert thorin.parse(str(module), dialects=[FIXED]).jit().f(8) == 2


def test_its_literals_fold_and_its_layout_counts():
    function = ".fun .extern f(): [.I16, .Nat] = return ({}, {});"
    folded = function.format("%fixed.floor (%fixed.quarters 9I16)", "%core.trait.size [.I8, %fixed.Q]")
    assert_same(folded, function.format("2I16", "4"), dialects=[FIXED])


def test_it_has_no_c_signature():
    module = thorin.parse(".fun .extern f(x: %fixed.Q): %fixed.Q = return x;", dialects=[FIXED])
    with pytest.raises(thorin.ThorinError, match=r"%fixed\.Q"):
        module.header()


def test_a_dialect_without_declarations_says_so():
    with pytest.raises(thorin.ThorinError, match="`empty` has no declarations"):
        thorin.parse(".let x = %empty.x;", dialects=[thorin.Dialect("empty")])
