"""Derivatives of small functions, against values worked out by hand."""

import math

import pytest
from support.gradient_tools import SLOPE, program, results

import thorin

POWER = """
.fun power(x: R, n: .I32): R =
    .con base() = return 1.0:R;
    .con more() = .ret y = power $ (x, %core.wrap.sub 0 (n, 1I32)); return (mul (x, y));
    (more, base)#(%core.icmp.e (n, 0I32)) ();
"""
BOTH = (
    SLOPE
    + """.fun .extern both(x: R): [R, R] =
    .ret (a, back) = %autodiff.ad slope $ x; .ret b = back $ 1.0:R; return (a, b);"""
)
GRAD = ".fun grad(g: Map, x: R): R = .ret (_, back) = %autodiff.ad g $ x; back (1.0:R, return);"

# Each defines `f`, and gives its first two derivatives at 2.
PURE = {
    "direct style": (".lam f(x: R)@.ff: R = mul (x, mul (x, x));", 12, 12),
    "recursion": (POWER + ".fun f(x: R): R = power ((x, 4I32), return);", 32, 48),
    "two recursive calls": (
        """.fun tree(x: R, n: .I32): R =
            .con leaf() = return x;
            .con node() =
                .ret a = tree $ (x, %core.wrap.sub 0 (n, 1I32));
                .ret b = tree $ (add (x, 1.0:R), %core.wrap.sub 0 (n, 1I32));
                return (mul (a, b));
            (node, leaf)#(%core.icmp.e (n, 0I32)) ();
        .fun f(x: R): R = tree ((x, 2I32), return);""",
        102,
        106,
    ),
    "closures that outlive their iteration": (
        """.fun f(x: R): R =
            .fun id(y: R): R = return y;
            .con body(i: .I32, (g: Map, c: R), next: .Cn [Map, R]) =
                .fun h(y: R): R = g (mul (c, y), return);
                next (h, add (c, 1.0:R));
            .con done(g: Map, c: R) = g (1.0:R, return);
            %affine.For (.i32, 2, (Map, R)) (0I32, 3I32, 1I32, (id, x), body, done);""",
        26,
        18,
    ),
    "an early exit from a callback": (
        """.fun apply(g: Map, x: R): R = .ret y = g $ x; g (add (y, 100.0:R), return);
        .fun f(x: R): R =
            .con g(y: R, k: .Cn R) = (k, return)#(%math.cmp.g 0 (y, 50.0:R)) (mul (x, y));
            apply ((g, x), return);""",
        112,
        12,
    ),
    "nested arrays": (
        """.fun f(x: R): R =
            .let i = %math.conv.f2u 20 x;
            .let table = .ins (‹20; (x, 1.0:R)›, i, (mul (x, x), x));
            return (mul (table#i#0_2, table#3_20#0_2));""",
        12,
        12,
    ),
    "an infinite slope on the path not taken": (
        """.fun f(x: R): R =
            .let zero = add (x, -2.0:R);
            return ((mul (x, x), mul (zero, %math.exp.log 0 zero))#(%math.cmp.g 0 (x, 3.0:R)));""",
        4,
        2,
    ),
    "a tangent that is zero by chance": (
        ".fun f(x: R): R = .let y = sin (add (x, -2.0:R)); return (mul (y, y));",
        0,
        2,
    ),
    "stop": (".fun f(x: R): R = return (mul (mul (x, x), %autodiff.stop x));", 8, 4),
    "an inner derivative that captures the argument": (
        """.fun f(x: R): R =
            .fun g(y: R): R = return (mul (mul (x, x), mul (y, y)));
            .ret (_, back) = %autodiff.ad g $ x;
            back (1.0:R, return);""",
        24,
        24,
    ),
    "a custom rule": (
        """.lam .extern internal_diff_math_round_f(pe: «2; .Nat»)(m: .Nat): %autodiff.AD (%math.F pe → %math.F pe) =
            .cn (x: %math.F pe, return: .Cn [%math.F pe, .Fn %math.F pe → %math.F pe]) =
                .fun back(s: %math.F pe): %math.F pe = return (%math.arith.mul m (s, x));
                return (%math.round.f m x, back);
        .fun f(x: R): R =
            .con body(i: .I32, y: R, next: .Cn R) = next (add (y, %math.round.f 0 x));
            %affine.For (.i32, 1, R) (0I32, 3I32, 1I32, 0.0:R, body, return);""",
        6,
        3,
    ),
}


@pytest.mark.parametrize("name", PURE)
def test_first_and_second_derivative(name):
    text, first, second = PURE[name]
    assert program(text + SLOPE).jit(2).slope(2.0) == first
    assert program(text + BOTH).call("both", 2.0) == (first, second)


def test_a_tape_of_many_chunks():
    text = """.fun f(x: R): R =
        .con body(i: .I32, y: R, next: .Cn R) = next (add (y, mul (x, x)));
        %affine.For (.i32, 1, R) (0I32, 100000I32, 1I32, 0.0:R, body, return);"""
    assert program(text + BOTH).jit(0).both(2.0) == (400000, 200000)


UNARY = """tri.sin tri.cos tri.tan tri.sinh tri.cosh tri.tanh tri.asin tri.acos tri.atan tri.asinh tri.acosh tri.atanh
exp.exp exp.exp2 exp.exp10 exp.log exp.log2 exp.log10 rt.sq rt.cb er.f er.fc gamma.t gamma.l round.f round.c round.r
round.t log1p expm1 abs minus rrt slf sgn""".split()
BINARY = """arith.add arith.sub arith.mul arith.div arith.rem pow extrema.fmin extrema.fmax extrema.ieee754min
extrema.ieee754max atan2 hypot""".split()
OPERATIONS = [
    *[f"%math.{name} 0 x" for name in UNARY],
    *[f"%math.{name} 0 {operands}" for name in BINARY for operands in ("(x, 0.5:R)", "(2.0:R, x)")],
    *[f"%math.fma 0 {operands}" for operands in ("(x, 3.0:R, x)", "(x, x, 0.5:R)")],
]


@pytest.fixture(scope="module")
def all_operations():
    """One function selects among all of them, so those outside their domain must not spoil the others."""
    index = f".Idx {len(OPERATIONS)}"
    derivative = f"""(x: R, i: {index}): R =
        .ret (_, back) = %autodiff.ad {{}} $ (x, i); .ret (by_x, _) = back $ 1.0:R; return by_x;"""
    return program(
        f".fun .extern f(x: R, i: {index}): R = return (({', '.join(OPERATIONS)})#i);"
        f".fun .extern slope{derivative.format('f')} .fun .extern bend{derivative.format('slope')}"
    ).jit(0)


@pytest.mark.parametrize("operation", OPERATIONS)
def test_every_math_operation_has_two_derivatives(all_operations, operation):
    native, i = all_operations, OPERATIONS.index(operation)
    points = [x for x in (-1.3, -0.3, 0.3, 0.7, 1.7) if math.isfinite(native.f(x, i))]
    assert points
    for x in points:
        for function, derivative in (native.f, native.slope), (native.slope, native.bend):
            expected = (function(x + 1e-6, i) - function(x - 1e-6, i)) / 2e-6
            assert derivative(x, i) == pytest.approx(expected, rel=1e-6, abs=1e-8)


def test_other_float_formats():
    text = """.fun f(x: R): R =
        .let y = %math.conv.f2f %math.f32 x;
        .let z = %math.conv.f2f %math.f16 (%math.arith.mul 0 (y, y));
        return (%math.conv.f2f %math.f64 (%math.arith.mul 0 (z, z)));"""
    assert results(text + SLOPE, "slope", 2.0) == [32] * 2


def test_integers_wrap_and_pass_through_memory():
    text = """.fun f(mem: M, x y: .I32): [M, .I32] =
        .let (`mem, cells) = %mem.alloc («2; .I32», 0) mem;
        .let (`mem, z) = %mem.load (%mem.store (mem, cells, (x, %core.wrap.mul 0 (x, y))), cells);
        return (%mem.free (mem, cells), %core.wrap.sub 0 (z#0_2, z#1_2));
    .fun .extern slopes(mem: M, x y: .I32): [M, .I32, .I32] =
        .ret ((`mem, _), back) = %autodiff.ad f $ (mem, x, y);
        back ((mem, 1I32), return);"""
    for found in results(text, "slopes", 3, 5):
        assert [slope % 2**32 for slope in found] == [2**32 - 4, 2**32 - 3]


def test_a_pullback_may_escape_and_be_called_often():
    text = (
        POWER
        + """.fun f(x: R): R = power ((x, 3I32), return);
    .fun linearize(x: R): Map = .ret (_, back) = %autodiff.ad f $ x; return back;
    .fun .extern total(x: R): R =
        .ret near = linearize $ x; .ret far = linearize $ (add (x, 1.0:R)); .ret unused = linearize $ x;
        .ret a = near $ 1.0:R; .ret b = far $ 100.0:R; .ret c = near $ 10000.0:R;
        return (add (a, add (b, c)));"""
    )
    assert results(text, "total", 2.0) == [122712] * 2


def test_a_function_argument_comes_as_its_derivative():
    text = """.fun twice(g: Map, x: R): R = .ret y = g $ x; g (y, return);
    .fun square(x: R): R = return (mul (x, x));
    .fun .extern slope(x: R): R =
        .ret (_, back) = %autodiff.ad twice $ (%autodiff.ad square, x);
        .ret (_, by_x) = back $ 1.0:R;
        return by_x;"""
    assert results(text, "slope", 2.0) == [32] * 2


def test_a_curried_function_is_differentiated_by_its_last_argument():
    text = ".lam scale(a: R)(x: R): R = mul (a, mul (x, x));"
    text += ".fun .extern slope(x: R): R = .ret (_, back) = %autodiff.ad scale 5.0:R $ x; back (1.0:R, return);"
    assert results(text, "slope", 2.0) == [20] * 2


MAKE = ".fun scaled(a: R): Map = .fun g(x: R): R = return (mul (a, mul (x, x))); return g;"
CHOSEN_AT_RUN_TIME = {
    "a parameter": (
        GRAD + ".fun .extern slope(x: R): R = .fun g(y: R): R = return (mul (x, y)); grad ((g, x), return);",
        2,
    ),
    "a result": (MAKE + GRAD + ".fun .extern slope(x: R): R = .ret g = scaled $ x; grad ((g, x), return);", 8),
    "captured": (
        MAKE
        + GRAD
        + """.fun .extern slope(x: R): R =
            .ret g = scaled $ x;
            .fun h(y: R): R = .ret z = g $ y; g (z, return);
            grad ((h, x), return);""",
        256,
    ),
    "built by a loop": (
        GRAD
        + """.fun .extern slope(x: R): R =
            .fun id(y: R): R = return y;
            .con body(i: .I32, g: Map, next: .Cn Map) = .fun h(y: R): R = g (mul (y, y), return); next h;
            .con done(g: Map) = grad ((g, x), return);
            %affine.For (.i32, 1, Map) (0I32, 2I32, 1I32, id, body, done);""",
        32,
    ),
    "a derivative": (
        GRAD
        + """.fun cube(x: R): R = return (mul (x, mul (x, x)));
        .fun steepness(x: R): R = grad ((cube, x), return);
        .fun .extern slope(x: R): R = grad ((steepness, x), return);""",
        12,
    ),
}


@pytest.mark.parametrize("name", CHOSEN_AT_RUN_TIME)
def test_a_function_that_is_chosen_at_run_time(name):
    text, expected = CHOSEN_AT_RUN_TIME[name]
    assert results(text, "slope", 2.0) == [expected] * 2


def test_leaving_for_a_continuation_outside():
    text = """.fun .extern slope(x: R): R =
        .con fail(code: R) = return (mul (code, -1.0:R));
        .con f(y: R, k: .Cn R) = (k, fail)#(%math.cmp.l 0 (y, 0.0:R)) (mul (y, y));
        .ret (_, back) = %autodiff.ad f $ x;
        back (1.0:R, return);"""
    assert results(text, "slope", 3.0) + results(text, "slope", -3.0) == [6, 6, -9, -9]


def test_a_returned_allocation_has_a_shadow():
    text = """.rec Pair = [count: .I32, value: R, link: P];
    .fun f(mem: M, x: R): [M, %mem.Ptr0 Pair] =
        .let (`mem, cell) = %mem.alloc (R, 0) mem;
        .let (`mem, pair) = %mem.alloc (Pair, 0) mem;
        return (%mem.store (%mem.store (mem, cell, mul (x, x)), pair, (1I32, x, cell)), pair);
    .fun .extern slope(mem: M, x: R): [M, R] =
        .ret ((`mem, (pair, shadow)), back) = %autodiff.ad f $ (mem, x);
        .let (`mem, (_, _, link)) = %mem.load (mem, shadow);
        back ((%mem.store (%mem.store (mem, link, 1.0:R), shadow, (0I32, 100.0:R, link)), pair), return);"""
    assert results(text, "slope", 3.0) == [106] * 2


def test_a_rule_gets_the_shadows_of_its_pointers():
    text = """.cfun modf[M, R, P]: [M, R];
    .fun .extern internal_diff_modf(mem: M, x: R, (p shadow: P)): [[M, R], .Fn [M, R] → [M, R, P]] =
        .ret (`mem, y) = modf $ (mem, x, p);
        .fun back(mem: M, s: R): [M, R, P] =
            .let (`mem, t) = %mem.load (mem, shadow);
            return (%mem.store (mem, shadow, 0.0:R), add (s, t), shadow);
        return ((mem, y), back);
    .fun g(mem: M, x: R): R =
        .let (`mem, p) = %mem.slot (R, 0) (mem, 0);
        .ret (`mem, y) = modf $ (mem, x, p);
        return (mul (y, (%mem.load (mem, p))#1_2));
    .fun f(x: R): R = g ((%mem.m, x), return);"""
    assert results(text + SLOPE, "slope", 3.25) == [3.25] * 2


def test_a_c_function_with_a_rule():
    text = """.cfun hypot[R, R]: R;
    .fun .extern internal_diff_hypot(x y: R): [R, .Fn R → [R, R]] =
        .ret r = hypot $ (x, y);
        .fun back(s: R): [R, R] = .let t = %math.arith.div 0 (s, r); return (mul (t, x), mul (t, y));
        return (r, back);
    .fun f(x: R): R = hypot ((x, 4.0:R), return);"""
    assert results(text + SLOPE, "slope", 3.0) == [pytest.approx(0.6)] * 2


def test_a_c_function_of_constants_needs_no_rule():
    text = ".cfun floor[R]: R; .fun f(x: R): R = .ret c = floor $ (%autodiff.stop x); return (mul (c, x));"
    assert results(text + SLOPE, "slope", 3.5) == [3] * 2


def test_a_rule_in_the_2022_edition():
    text = """.import core; .import autodiff;
    .let R = %core.Real 64;
    .lam .extern internal_diff_core_rop_mul ![m: .Nat, w: .Nat] ->
        (.Cn [[%core.Real w, %core.Real w],
              .Cn [%core.Real w, .Cn [%core.Real w, .Cn [%core.Real w, %core.Real w]]]]) = {
        .cn rule [[a: %core.Real w, b: %core.Real w],
                  ret: .Cn [%core.Real w, .Cn [%core.Real w, .Cn [%core.Real w, %core.Real w]]]] = {
            .cn back [s: %core.Real w, done: .Cn [%core.Real w, %core.Real w]] = done (s, s);
            ret (%core.rop.mul (m, w) (a, b), back)
        };
        rule
    };
    .cn f [x: R, ret: .Cn R] = ret (%core.rop.mul (0, 64) (x, x));
    .cn .extern slope [x: R, ret: .Cn R] = {
        .cn after [y: R, back: .Cn [R, .Cn R]] = back (1.0:R, ret);
        %autodiff.autodiff (.Cn [R, .Cn R]) f (x, after)
    };"""
    assert thorin.parse(text).call("slope", 5.0) == 2


def test_zero_add_and_sum():
    text = """.fun .extern f(mem: M, x: R, n: .I8): [M, R, .I8, R] =
        .let (`mem, pair) = %autodiff.add ((mem, (x, n)), %autodiff.sum (2, [M, [R, .I8]]) ‹2; (mem, (x, n))›);
        .let large = %autodiff.add (‹40; x›, %autodiff.add (‹40; x›, %autodiff.zero «40; R»));
        return (mem, pair#0_2, pair#1_2, large#7_40);"""
    assert results(text, "f", 1.5, 100) == [(4.5, 44, 3)] * 2


def test_a_derivative_prints_and_reads_back():
    module = program(PURE["a custom rule"][0] + SLOPE)
    lowered = thorin.parse(str(module.run("mem-normalize")))
    assert thorin.parse(str(lowered.run("autodiff"))).jit(0).slope(2.0) == 6


@pytest.mark.parametrize(
    "name", ["recursion", "a custom rule", "an early exit from a callback", "closures that outlive their iteration"]
)
def test_the_tape_is_freed_with_the_pullback(name):
    """On counted code, the interpreter reports each record that is leaked or used after its end."""
    text, first, _ = PURE[name]
    assert program(text + SLOPE).run("reclaim").call("slope", 2.0) == first
