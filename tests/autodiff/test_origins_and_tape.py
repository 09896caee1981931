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


MEMORY = f"""{ROWS} .let Bytes = %mem.Ptr0 «⊤:.Nat; .I8»;
.cfun memcpy[M, Bytes, Bytes, .I64]: [M, Bytes]; .cfun memmove[M, Bytes, Bytes, .I64]: [M, Bytes];
.cfun memset[M, Bytes, .I32, .I64]: [M, Bytes];"""


def slopes(text, *args):
    return program(MEMORY + text).gradient("f", 0)(*args)[1]


def test_a_copy_routine_that_is_passed_as_a_value_is_refused():
    text = """.fun .extern f(mem: M, p q: P, n: .I64): M =
        .con loop(i: .I64, copy: .Fn [M, Bytes, Bytes, .I64] → [M, Bytes]) =
            .con more() = loop (%core.wrap.add 0 (i, 1I64), memmove);
            .con done() = .ret (`mem, _) = copy $ (mem, %core.bitcast Bytes q, %core.bitcast Bytes p, 8I64); return mem;
            (done, more)#(%core.icmp.ul (i, n)) ();
        loop (0I64, memcpy);"""
    with pytest.raises(thorin.ThorinError, match="it has no rule"):
        slopes(text, np.ones(1), np.ones(1), 1)


def test_a_write_through_two_stops_clears():
    text = """.fun .extern f(mem: M, p: Row, i j: .I64): [M, R] =
        .let q = %autodiff.stop (at (%autodiff.stop p, i));
        return (%mem.load (%mem.store (mem, q, 1.0:R), at (p, j)));"""
    assert slopes(text, np.ones(1), 0, 0)[0] == [0]


def test_a_write_through_a_stopped_pointer_from_a_number_is_refused():
    text = """.fun .extern f(mem: M, p: P, offset: .I64): [M, R] =
        .let q = %core.bitcast P (%core.wrap.add 0 (%core.bitcast .I64 p, offset));
        return (%mem.load (%mem.store (mem, %autodiff.stop q, 1.0:R), p));"""
    with pytest.raises(thorin.ThorinError, match="without a shadow"):
        slopes(text, np.ones(1), 0)


@pytest.mark.parametrize(
    "body",
    [
        ".ret `mem = put $ (mem, outside, x); return (%mem.load (mem, outside))",
        ".ret (`mem, p) = boxed $ (mem, x); return (%mem.load (mem, p))",
        ".ret (`mem, handle) = pack $ (mem, x); unpack ((mem, handle), return)",
    ],
    ids=["captured", "made by C", "opaque"],
)
def test_a_float_that_c_keeps_in_memory_without_a_shadow_is_refused(body):
    text = f""".cfun put[M, P, R]: M; .cfun boxed[M, R]: [M, P];
        .cfun pack[M, R]: [M, Bytes]; .cfun unpack[M, Bytes]: [M, R];
        .fun .extern slope(mem: M, outside: P, x: R): [M, R] =
            .fun f(mem: M, x: R): [M, R] = {body};
            .ret ((`mem, _), pullback) = %autodiff.ad f $ (mem, x);
            pullback ((mem, 1.0:R), return);"""
    with pytest.raises(thorin.ThorinError, match="it has no rule"):
        program(MEMORY + text).jit(0)


@pytest.mark.parametrize(
    "clearing",
    [
        ".let `mem = %mem.store (mem, rows, ‹2; %core.bitcast P 0I64›)",
        ".ret (`mem, _) = memset $ (mem, %core.bitcast Bytes rows, 0I32, 16I64)",
    ],
)
def test_a_null_pointer_points_to_nothing(clearing):
    text = f""".fun .extern f(mem: M, x: R, i j: .Bool): [M, R] =
        .let (`mem, rows) = %mem.slot («2; P», 0) (mem, 0);
        .let (`mem, p) = %mem.slot (R, 0) (mem, 1);
        {clearing};
        .let `mem = %mem.store (mem, %mem.lea (2, ‹2; P›, 0) (rows, i), p);
        .let (`mem, q) = %mem.load (mem, %mem.lea (2, ‹2; P›, 0) (rows, j));
        return (%mem.load (%mem.store (mem, q, mul (x, x)), p));"""
    assert slopes(text, 3.0, True, True)[0] == 6


def test_structs_that_mix_types_are_copied_and_cleared_field_by_field():
    module = program(f"""{MEMORY} .let Item = [R, .I32, R];
        .fun .extern f(mem: M, x y: R, copied cleared: .I64, i: .Bool): [M, R] =
            .let (`mem, p) = %mem.slot («2; Item», 0) (mem, 0);
            .let (`mem, q) = %mem.slot («2; Item», 0) (mem, 1);
            .let `mem = %mem.store (%mem.store (mem, p, ‹2; (x, 1I32, x)›), q, ‹2; (y, 2I32, y)›);
            .ret (`mem, _) = memcpy $ (mem, %core.bitcast Bytes q, %core.bitcast Bytes p, copied);
            .ret (`mem, _) = memset $ (mem, %core.bitcast Bytes q, 0I32, cleared);
            .let (`mem, (a, _, b)) = %mem.load (mem, %mem.lea (2, ‹2; Item›, 0) (q, i));
            return (mem, add (a, b));""")
    gradient = module.gradient("f", 0)
    for sizes, value, expected in [((48, 0), 2, (2, 0)), ((32, 24), 11, (1, 1)), ((24, 32), 10, (0, 1))]:
        assert gradient(1.0, 10.0, *sizes, True) == (value, (*expected, None, None, None))


def test_large_aggregates_are_stored_and_copied_in_loops():
    text = """.let Big = «70000; R»; .let Pair = [.I64, Big];
        .fun .extern f(mem: M, x: R, i: .I64): [M, R] =
            .let (`mem, p) = %mem.alloc (Pair, 0) mem;
            .let (`mem, q) = %mem.alloc (Pair, 0) mem;
            .lam row(pair: %mem.Ptr0 Pair): Row = %mem.lea (2, (.I64, Big), 0) (pair, 1_2);
            .let `mem = %mem.store (%mem.store (mem, p, (i, ‹70000; x›)), at (row p, i), mul (x, x));
            .let (`mem, all) = %mem.load (mem, p);
            .let (`mem, y) = %mem.load (%mem.store (mem, q, all), at (row q, 5I64));
            return (%mem.free (%mem.free (mem, p), q), y);"""
    gradient = program(MEMORY + text).gradient("f", 0)
    assert [gradient(3.0, i)[1][0] for i in (5, 6)] == [6, 1]


def test_a_rule_does_not_get_the_shadow_of_a_stopped_pointer():
    text = """.fun read(mem: M, p: P): [M, R] = return (%mem.load (mem, p));
        .fun .extern f(mem: M, p: P, q: Row): [M, R] =
            .ret (`mem, y) = %autodiff.custom (.Fn [M, P] → [M, R]) (read, %autodiff.ad read) $ (mem, %autodiff.stop p);
            return (%mem.store (mem, %autodiff.stop p, 0.0:R), y);"""
    with pytest.raises(thorin.ThorinError, match="a custom rule cannot take"):
        slopes(text, np.ones(1), np.ones(1))
