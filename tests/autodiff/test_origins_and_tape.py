"""Which memory a gradient passes, and what the tape holds."""

import ctypes
import gc

import numpy as np
import pytest
from support.gradient_tools import program

import thorin
from thorin.analysis.min_cut import min_cut
from thorin.passes.autodiff.saves import Saves

ROWS = """.let Row = %mem.Ptr0 «⊤:.Nat; R»;
.lam at(p: Row, i: .I64): P = %mem.lea (⊤:.Nat, ‹⊤:.Nat; R›, 0) (p, i);"""


def summing(term, store="mem"):
    """`term` may use `v`, which is element `i` of `x`."""
    return f"""{ROWS} .fun .extern f(mem: M, n: .I64, x: Row, c: R): [M, R] =
        .con body(i: .I64, (mem: M, total: R), next: .Cn [M, R]) =
            .let (`mem, v) = %mem.load (mem, at (x, i));
            next ({store}, add (total, {term}));
        %affine.For (.i64, 2, (M, R)) (0I64, n, 1I64, (mem, 0.0:R), body, return);"""


@pytest.mark.parametrize(
    ("text", "size"),
    [
        (summing("mul (c, mul (v, v))"), 0),
        (summing("%math.exp.exp 0 (mul (v, c))"), 8),
        (summing("mul (mul (v, v), add (v, c))", store="%mem.store (mem, at (x, i), c)"), 8),
    ],
    ids=["unchanged inputs are read again", "a costly result is saved", "one load stands for all that follows from it"],
)
def test_the_bytes_for_each_turn_of_a_loop(text, size, monkeypatch):
    sizes, choose = [], Saves.choose

    def noting(saves, needs):
        choose(saves, needs)
        sizes.extend(saves.record(loop.header).size for loop in saves.loops.by_header.values())

    monkeypatch.setattr(Saves, "choose", noting)
    program(text).gradient("f", 0)
    assert sizes == [size]


def test_the_cheapest_cut_nearest_to_the_start():
    graph = {"a": ["x"], "b": ["x"], "c": ["y", "z"], "d": ["w"], "x": None, "y": None, "z": None, "w": None}
    assert sorted(min_cut("abcd", graph.get, lambda node: 1)) == ["c", "d", "x"]


def test_memory_of_one_type_is_told_apart_by_its_origin():
    module = program(""".cfun frexp[M, R, P]: [M, R];
        .fun .extern f(mem: M, x: R): [M, R] =
            .let (`mem, ours) = %mem.alloc (R, 0) mem;
            .let (`mem, theirs) = %mem.alloc (R, 0) mem;
            .ret (`mem, _) = frexp $ (%mem.store (mem, ours, mul (x, x)), 1.0:R, theirs);
            .let (`mem, y) = %mem.load (mem, ours);
            return (%mem.free (%mem.free (mem, ours), theirs), y);""")
    assert module.gradient("f")(3.0) == (9.0, (6.0,))


STOPPED = """.fun .extern f(mem: M, p q: P, n: .Bool): [M, R] =
    .let (`mem, x) = %mem.load (mem, p);
    .let `mem = %mem.store (mem, {}, mul (x, x));
    .let (`mem, y) = %mem.load (mem, q);
    .let (`mem, z) = %mem.load (mem, %autodiff.stop p);
    return (mem, add (mul (x, z), y));"""


def test_a_read_through_stop_is_constant_and_a_write_clears():
    _, (by_p, by_q, _) = program(STOPPED.format("%autodiff.stop q")).gradient("f")(np.full(1, 3.0), np.ones(1), True)
    assert (by_p[0], by_q[0]) == (3.0, 0.0)


def test_a_write_that_may_or_may_not_be_stopped_is_refused():
    with pytest.raises(thorin.ThorinError, match="may or may not"):
        program(STOPPED.format("(q, %autodiff.stop q)#n")).gradient("f")


def test_a_rule_that_captures_a_varied_number_is_refused():
    module = program(""".fun .extern f(x: R): R =
        .fun scale(y: R): R = return (mul (x, y));
        .fun derivative(y: R): [R, Map] = return (mul (x, y), scale);
        %autodiff.custom Map (scale, derivative) (x, return);""")
    with pytest.raises(thorin.ThorinError, match="a custom rule captures"):
        module.gradient("f")


def test_a_float_that_is_copied_byte_by_byte_is_refused():
    module = program(""".lam byte(p: P, i: .I64): %mem.Ptr0 .I8 =
            %mem.lea (⊤:.Nat, ‹⊤:.Nat; .I8›, 0) (%core.bitcast (%mem.Ptr0 «⊤:.Nat; .I8») p, i);
        .fun .extern f(mem: M, p: P): [M, R] =
            .let (`mem, q) = %mem.slot (R, 0) (mem, 0);
            .con body(i: .I64, mem: M, next: .Cn M) =
                .let (`mem, b) = %mem.load (mem, byte (p, i)); next (%mem.store (mem, byte (q, i), b));
            %affine.For (.i64, 1, M) (0I64, 8I64, 1I64, mem, body, .cn mem: M = return (%mem.load (mem, q)));""")
    with pytest.raises(thorin.ThorinError, match="read as another type"):
        module.gradient("f")


def test_own_memory_that_is_reached_through_data_is_not_read_again():
    module = program(""".fun .extern f(mem: M, n: .I64, x: R): [M, R] =
        .let (`mem, p) = %mem.alloc (R, 0) mem;
        .let (`mem, holder) = %data.array (mem, 1I64, p);
        .con body(i: .I64, (mem: M, total: R), next: .Cn [M, R]) =
            .let (`mem, q) = %data.read (%mem.store (mem, p, %math.conv.s2f %math.f64 i), holder, 0I64);
            .let (`mem, v) = %mem.load (mem, q);
            next (mem, add (total, mul (v, x)));
        .con done(mem: M, total: R) = return (%mem.free (mem, p), total);
        %affine.For (.i64, 2, (M, R)) (0I64, n, 1I64, (mem, 0.0:R), body, done);""")
    assert module.gradient("f")(4, 1.0) == (6.0, (None, 6.0))


def bytes_in_use():
    class Info(ctypes.Structure):
        _fields_ = [(name, ctypes.c_size_t) for name in "a b c d mapped e f used g h".split()]

    info = ctypes.CFUNCTYPE(Info)(("mallinfo2", ctypes.CDLL(None)))()
    return info.mapped + info.used


@pytest.mark.skipif(not hasattr(ctypes.CDLL(None), "mallinfo2"), reason="needs glibc")
def test_a_tape_is_kept_between_calls_and_freed_with_its_library():
    gradient, x = program(summing("%math.exp.exp 0 (mul (v, c))")).gradient("f"), np.zeros(4_000_000)
    for n in range(100):
        gradient(n, x[:100], 1.0)
    before = bytes_in_use()
    for n in range(10_000):
        gradient(n % 100, x[:100], 1.0)
    assert bytes_in_use() - before < 100_000
    gradient(len(x), x, 1.0)
    assert bytes_in_use() - before > 30_000_000
    del gradient
    gc.collect()
    assert bytes_in_use() - before < 1_000_000
