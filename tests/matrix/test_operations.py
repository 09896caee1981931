"""What the operations compute, at each rank and in odd places, and what they refuse."""

import pytest
from support.matrix_programs import program, result, with_main

import thorin
from thorin.passes.pipeline import PASSES

# In each, `n` is 3, which the compiler does not know.
PROGRAMS = {
    "a product, transposed and summed": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let k = nat n;
            .let (`mem, x) = %matrix.constMat (2, (2, k), R) (mem, 1.0:R);
            .let (`mem, `x) = %matrix.insert (2, (2, k), R) (mem, x, (1_2, at (k, 2I64)), 5.0:R);
            .let (`mem, y) = %matrix.transpose ((2, k), R) (mem, x);
            .let (`mem, z) = %matrix.prod (2, k, 2, f64) (mem, x, y);
            .let (`mem, total) = %matrix.sum (2, (2, 2), f64) (mem, z);
            .let (`mem, corner) = %matrix.read (2, (2, 2), R) (mem, z, (1_2, 1_2));
            return (mem, whole (add (mul (total, 100.0:R), corner)));""",
        4427,
    ),
    "rank 0, and extents of 0 and 1": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, scalar) = %matrix.init (0, (), R, mem);
            .let (`mem, `scalar) = %matrix.insert (0, (), R) (mem, scalar, (), real n);
            .let (`mem, a) = %matrix.sum (0, (), f64) (mem, scalar);
            .let (`mem, x) = %matrix.constMat (2, (1, 0), R) (mem, a);
            .let (`mem, y) = %matrix.transpose ((1, 0), R) (mem, x);
            .let (`mem, z) = %matrix.prod (1, 0, 1, f64) (mem, x, y);
            .let (`mem, b) = %matrix.read (2, (1, 1), R) (mem, z, (0_1, 0_1));
            .let (`mem, one) = vector (mem, 1, a);
            .let (`mem, c) = %matrix.sum (1, 1, f64) (mem, one);
            return (mem, whole (add (add (a, b), c)));""",
        6,
    ),
    "a shape": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, x) = %matrix.init (3, (4, nat n, 7), .I8, mem);
            .lam extent(i: .Idx 3): Int = %core.bitcast Int (%matrix.shape (3, (4, nat n, 7), .I8) (x, i));
            return (mem, plus (extent 1_3, extent (at (3, plus (n, -1I64)))));""",
        10,
    ),
    "the smallest label is outermost": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, x) = %matrix.constMat (2, (2, 2), Int) (mem, 1I64);
            .let (`mem, `x) = %matrix.insert (2, (2, 2), Int) (mem, x, (0_2, 1_2), n);
            .fun digits(mem: M, acc x: Int): [M, Int] = return (mem, plus (%core.wrap.mul 0 (acc, 10I64), x));
            .let (`mem, y) = %matrix.map_reduce (0, (), Int, 1, 2, Int, (2, 2)) (mem, 9I64, digits, ((7, 4), x));
            return (%matrix.read (0, (), Int) (mem, y, ()));""",
        91131,
    ),
    "`comb` has effects, and leaves early": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, count) = %data.ref (mem, 0I64);
            .let (`mem, v) = vector (mem, 100, n);
            .let leave = return;
            .fun comb(mem: M, _ x: Int): [M, Int] =
                .let (`mem, sum) = %data.get (mem, count);
                .let `mem = %data.set (mem, count, plus (sum, x));
                (.cn mem: M = return (mem, x), .cn mem: M = leave (mem, sum))#(%core.icmp.ug (sum, 10I64)) mem;
            .let (`mem, _) = %matrix.map_reduce (1, 100, Int, 1, 1, Int, 100) (mem, 0I64, comb, (0, v));
            return (mem, 0I64);""",
        12,
    ),
    "a function that is polymorphic in the rank and the type": (
        """.fun fold(n: .Nat, S: «n; .Nat», T: *)(mem: M, x: %matrix.Mat (n, S, T), zero: T, op: .Fn [M, T, T] → [M, T])
                : [M, T] =
            .let labels = ‹i: n; %core.bitcast .Nat i›;
            .let (`mem, y) = %matrix.map_reduce (0, (), T, 1, n, T, S) (mem, zero, op, (labels, x));
            return (%matrix.read (0, (), T) (mem, y, ()));
        .fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, x) = %matrix.constMat (2, (nat n, 2), Int) (mem, 5I64);
            .let (`mem, y) = vector (mem, nat n, 0.5:R);
            .ret (`mem, a) = fold (2, (nat n, 2), Int)
                $ (mem, x, 0I64, .fn (mem: M, a b: Int): [M, Int] = return (mem, plus (a, b)));
            .ret (`mem, b) = fold (1, nat n, R)
                $ (mem, y, 8.0:R, .fn (mem: M, a b: R): [M, R] = return (mem, mul (a, b)));
            return (mem, plus (a, whole b));""",
        31,
    ),
    "a recursion with growing extents": (
        """.con grow(mem: M, n: .Nat, v: Vec (n, R), limit: .Nat, k: .Cn [M, Int]) =
            .let (`mem, sum) = %matrix.sum (1, n, f64) (mem, v);
            .con more(mem: M) =
                .let next = %core.nat.add (n, 1);
                .let (`mem, w) = vector (mem, next, sum);
                grow (mem, next, w, limit, k);
            (.cn mem: M = k (mem, whole sum), more)#(%core.ncmp.le (n, limit)) mem;
        .fun f(mem: M, n: Int): [M, Int] = .let (`mem, v) = vector (mem, 1, 1.0:R); grow (mem, 1, v, nat n, return);""",
        24,
    ),
    "a cast to other extents": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, x) = %matrix.constMat (2, (2, 3), Int) (mem, 0I64);
            .let (`mem, `x) = %matrix.insert (2, (2, 3), Int) (mem, x, (1_2, 1_3), n);
            return (get (mem, %core.bitcast (Vec (⊤:.Nat, Int)) x, 4I64));""",
        3,
    ),
    "a cast to a pointer and back": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, v) = vector (mem, 2, n);
            .let pair = %core.bitcast (%mem.Ptr0 «2; Int») v;
            .let (`mem, _) = vector (mem, 2, 0I64);
            .let (`mem, (a, b)) = %mem.load (mem, pair);
            .let (`mem, slot) = %mem.slot («2; Int», 0) (mem, 0);
            .let (`mem, w) = set (%mem.store (mem, slot, (a, 0I64)), %core.bitcast (Vec (2, Int)) slot, 1I64, b);
            .let (`mem, (c, d)) = %mem.load (mem, slot);
            return (mem, plus (c, d));""",
        6,
    ),
    "tokens are dropped": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let (_, v) = vector (%mem.m, 2, n);
            .let (_, w) = set (%mem.m, v, 0I64, 4I64);
            return (mem, plus (%mem.ignore (get (%mem.m, w, 0I64)), %mem.ignore (get (%mem.m, w, 1I64))));""",
        7,
    ),
    "the size of the elements is a parameter": (
        """.con g(mem: M, n: .Nat, v: Vec (n, «n; Int»), k: .Cn [M, Int]) =
            .let (`mem, row) = get (mem, v, 1I64); k (mem, row#(at (n, 1I64)));
        .fun f(mem: M, n: Int): [M, Int] = .let (`mem, v) = vector (mem, 3, ‹3; n›); g (mem, 3, v, return);""",
        3,
    ),
    "odd elements": (
        """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, units) = vector (mem, nat n, ());
            .let (`mem, _) = get (mem, units, 1I64);
            .let (`mem, flags) = vector (mem, nat n, .tt);
            .let (`mem, flag) = get (mem, flags, 2I64);
            .let (`mem, pairs) = %matrix.constMat (2, (2, nat n), [.I8, Int]) (mem, (1I8, n));
            .let (`mem, `pairs) = %matrix.transpose ((2, nat n), [.I8, Int]) (mem, pairs);
            .let (`mem, (_, x)) = %matrix.read (2, (nat n, 2), [.I8, Int]) (mem, pairs, (at (nat n, 2I64), 1_2));
            .let (`mem, rows) = %matrix.constMat (2, (2, 2), «100; Int») (mem, ‹100; x›);
            .let (`mem, `rows) = %matrix.transpose ((2, 2), «100; Int») (mem, rows);
            .let (`mem, row) = %matrix.read (2, (2, 2), «100; Int») (mem, rows, (1_2, 0_2));
            .let (`mem, indices) = vector (mem, 5, at (nat n, 2I64));
            .let (`mem, i) = get (mem, indices, 4I64);
            return (mem, (0I64, plus (row#(at (100, n)), %core.bitcast Int i))#flag);""",
        5,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_result(name):
    text, expected = PROGRAMS[name]
    assert result(text) == expected


@pytest.mark.parametrize("name", list(PROGRAMS)[::2])
def test_each_pass_prints_what_parses_back(name):
    text, expected = PROGRAMS[name]
    module = with_main(text)
    for pass_ in PASSES:
        module = thorin.parse(str(module)).run(pass_.name)
    assert int(thorin.parse(str(module)).interpret(check_leaks=True).stdout) == expected


def test_a_sum_starts_from_plus_zero():
    module = program(""".fun .extern f(mem: M, x: R): [M, R] =
        .let (`mem, v) = vector (mem, 1, x); return (%matrix.sum (1, 1, f64) (mem, v));""")
    assert repr(module.jit().f(-0.0)) == repr(module.call("f", -0.0)) == "0.0"


KEEP = ".fun keep(mem: M, acc x: R): [M, R] = return (mem, x);"
REFUSED = {
    "the rank of a matrix must be a literal": "%matrix.constMat (n, ‹n; 2›, R) (mem, 0.0:R)",
    "at most 32 axes": "%matrix.constMat (33, ‹33; 1›, R) (mem, 0.0:R)",
    "a label must be a literal": "%matrix.map_reduce (1, 3, R, 1, 1, R, 3) (mem, 0.0:R, keep, (n, v))",
    "label 0 is on axes of the extents 4 and 3": "%matrix.map_reduce (1, 4, R, 1, 1, R, 3) (mem, 0.0:R, keep, (0, v))",
    "the extent of the label 0 is `⊤`": "%matrix.sum (1, ⊤:.Nat, f64) (mem, v)",
    "an extent is `⊤`": "%matrix.init (1, ⊤:.Nat, R, mem)",
    "length of its rows": "%matrix.read (2, (1, ⊤:.Nat), R) (mem, %core.bitcast (Mat (1, ⊤:.Nat, R)) v, (0_1, 0_1))",
    "cannot make room": "%matrix.init (1, 2, «n; R», mem)",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusal(message):
    text = f"""{KEEP} .fun .extern f(mem: M, n: .Nat, v: Vec (3, R)): M =
        .let (`mem, _) = {REFUSED[message]};
        return mem;"""
    with pytest.raises(thorin.ThorinError, match=message) as caught:
        program(text).to_llvm()
    assert caught.value.span.line == 2


@pytest.mark.parametrize(
    ("message", "index"), [("out of bounds", "%core.bitcast (.Idx 3) n"), ("uninitialized", "0_3")]
)
def test_the_interpreter_checks_a_read(message, index):
    text = f""".fun .extern f(mem: M, n: .Nat): [M, R] =
        .let (`mem, v) = %matrix.init (1, n, R, mem);
        return (%matrix.read (1, 3, R) (mem, %core.bitcast (Vec (3, R)) v, {index}));"""
    with pytest.raises(thorin.ThorinError, match=message) as caught:
        program(text).call("f", 2)
    assert caught.value.span.line == 3
