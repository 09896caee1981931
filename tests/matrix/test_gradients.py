"""Gradients through each operation agree with central differences, or are refused."""

import numpy as np
import pytest
from support.matrix_programs import program
from support.native_tools import needs, output

import thorin

# Each has an `f` of a k by l matrix `x`, an l by k matrix `y` and a number `c`.
HEAD = ".fun .extern f(mem: M, k l: .Nat, x: Mat (k, l, R), y: Mat (l, k, R), c: R): [M, R] ="
SQUARES = """.lam squares(k l: .Nat)(mem: M, x: Mat (k, l, R)): [M, R] =
    .fun comb(mem: M, acc: R, (a b: R)): [M, R] = return (mem, add (acc, mul (a, %math.tri.sin 0 b)));
    .let (`mem, s) = %matrix.map_reduce (0, (), R, 2, (2, 2), (R, R), ‹2; (k, l)›) (mem, 0.0:R, comb, ‹2; ((0, 1), x)›);
    %matrix.read (0, (), R) (mem, s, ());"""
BODIES = {
    "prod and sum": """.let (`mem, z) = %matrix.prod (k, l, k, f64) (mem, x, y);
        .let (`mem, w) = %matrix.prod (k, k, l, f64) (mem, z, x);
        return (%matrix.sum (2, (k, l), f64) (mem, w));""",
    "transpose and constMat": """.let (`mem, t) = %matrix.transpose ((k, l), R) (mem, x);
        .let (`mem, z) = %matrix.constMat (2, (k, k), R) (mem, c);
        .let (`mem, w) = %matrix.prod (l, k, k, f64) (mem, t, z);
        return (squares (l, k) (mem, w));""",
    "init, read and insert": """.let (`mem, z) = %matrix.init (2, (1, 2), R, mem);
        .let (`mem, a) = %matrix.read (2, (k, l), R) (mem, x, (at (k, 1I64), at (l, 2I64)));
        .let (`mem, `z) = %matrix.insert (2, (1, 2), R) (mem, z, (0_1, 0_2), a);
        .let (`mem, `z) = %matrix.insert (2, (1, 2), R) (mem, z, (0_1, 1_2), c);
        .let (`mem, s) = squares (1, 2) (mem, z);
        .let (`mem, `z) = %matrix.insert (2, (1, 2), R) (mem, z, (0_1, 0_2), mul (s, a));
        return (squares (1, 2) (mem, z));""",
    "a `comb` that captures, and a `zero`": """.fun comb(mem: M, acc: R, (a b: R)): [M, R] =
            return (mem, add (mul (acc, a), mul (b, c)));
        .let (`mem, v) = %matrix.map_reduce (1, k, R, 2, (2, 2), (R, R), ((k, l), (l, k)))
            (mem, c, comb, (((0, 1), x), ((1, 0), y)));
        return (%matrix.sum (1, k, f64) (mem, v));""",
    "a loop and a recursion that carry a matrix": """.let (`mem, z) = %matrix.prod (k, l, k, f64) (mem, x, y);
        .let Z = Mat (k, k, R);
        .fun power(mem: M, n: Int): [M, Z] =
            .con more(mem: M) =
                .ret (`mem, p) = power $ (mem, plus (n, -1I64)); return (%matrix.prod (k, k, k, f64) (mem, p, z));
            (more, .cn mem: M = return (mem, z))#(%core.icmp.e (n, 0I64)) mem;
        .con turn(i: Int, (mem: M, w: Z), next: .Cn [M, Z]) =
            .ret (`mem, p) = power $ (mem, i); next (%matrix.prod (k, k, k, f64) (mem, w, p));
        .con done(mem: M, w: Z) = return (squares (k, k) (mem, w));
        %affine.For (.i64, 2, (M, Z)) (0I64, %core.bitcast Int k, 1I64, (mem, z), turn, done);""",
    "a matrix of matrices": """.let (`mem, z) = %matrix.constMat (2, (k, l), R) (mem, c);
        .let (`mem, all) = vector (mem, l, z);
        .let (`mem, `all) = set (mem, all, 1I64, x);
        .fun comb(mem: M, acc: R, w: Mat (k, l, R)): [M, R] =
            .let (`mem, s) = squares (k, l) (mem, w); return (mem, add (acc, s));
        .let (`mem, v) = %matrix.map_reduce (1, 1, R, 1, 1, Mat (k, l, R), l) (mem, 0.0:R, comb, (1, all));
        return (get (mem, v, 0I64));""",
    "a cast": """.let flat = %core.bitcast (%mem.Ptr0 «2; R») x;
        .let (`mem, (a, b)) = %mem.load (mem, flat);
        .let (`mem, s) = squares (1, 3) (mem, %core.bitcast (Mat (1, 3, R)) y);
        return (mem, mul (a, mul (b, s)));""",
}


def central_differences(function, array, step=1e-6):
    slopes = np.zeros_like(array)
    for index in np.ndindex(array.shape):
        shift = np.zeros_like(array)
        shift[index] = step
        slopes[index] = (function(array + shift) - function(array - shift)) / (2 * step)
    return slopes


@pytest.mark.parametrize("name", BODIES)
def test_gradient(name):
    module, numbers = program(SQUARES + HEAD + BODIES[name]), np.random.default_rng(0)
    f, x, y, c = module.jit().f, numbers.uniform(-1, 1, (2, 3)), numbers.uniform(-1, 1, (3, 2)), 0.7
    value, (_, _, by_x, by_y, by_c) = module.gradient("f")(2, 3, x, y, c)
    assert value == pytest.approx(f(2, 3, x, y, c))
    assert by_x == pytest.approx(central_differences(lambda x: f(2, 3, x, y, c), x), abs=1e-6)
    assert by_y == pytest.approx(central_differences(lambda y: f(2, 3, x, y, c), y), abs=1e-6)
    assert by_c == pytest.approx(central_differences(lambda c: f(2, 3, x, y, float(c)), np.array(c)), abs=1e-6)


def test_a_pullback_by_one_matrix():
    x, y = np.arange(6.0).reshape(2, 3), np.arange(6.0).reshape(3, 2)
    _, pullback = program(HEAD + BODIES["prod and sum"]).gradient("f", wrt="y").vjp(2, 3, x, y, 0.0)
    assert pullback(2.0).tolist() == (2 * np.outer(x.sum(0), x.sum(1))).tolist()


MAIN = ".let V = Vec (2, R); .fun .extern main(mem: M, argc: .I32): [M, .I32] = .let c = real (%core.conv.u .i64 argc);"
SHOW = "return (%io.print.float (mem, slope), 0I32);"
SCALED = """.fun scaled(mem: M, v: V, by: R): [M, V] =
    .fun comb(mem: M, _ a: R): [M, R] = return (mem, mul (by, mul (a, a)));
    return (%matrix.map_reduce (1, 2, R, 1, 1, R, 2) (mem, 0.0:R, comb, (0, v)));"""
# With `c` at 1. No matrix is used again unless the text says so, yet the pullback may need it.
IN_THORIN = {
    "the result has a shadow": (
        """.let (`mem, v) = vector (mem, 2, 3.0:R); .let (`mem, dv) = vector (mem, 2, 0.0:R);
        .ret ((`mem, (w, dw)), pullback) = %autodiff.ad scaled $ (mem, (v, dv), c);
        .let (`mem, _) = set (mem, dw, 1I64, 10.0:R);
        .ret (`mem, _, by_c) = pullback $ (mem, %autodiff.zero V);
        .let (`mem, by_v) = get (mem, dv, 1I64);
        .let slope = add (by_c, by_v);""",
        "150",
    ),
    "nobody else holds an argument, a shadow or a capture": (
        """.let (`mem, v) = vector (mem, 2, 3.0:R); .let (`mem, dv) = vector (mem, 2, 0.0:R);
        .let (`mem, captured) = vector (mem, 2, 5.0:R);
        .fun g(mem: M, v: V, c: R): [M, R] =
            .fun comb(mem: M, acc: R, (a b: R)): [M, R] = return (mem, add (acc, mul (mul (a, b), c)));
            .let (`mem, w) = %matrix.map_reduce (1, 1, R, 2, (1, 1), (R, R), (2, 2))
                (mem, 0.0:R, comb, ((1, v), (1, captured)));
            return (get (mem, w, 0I64));
        .ret ((`mem, _), pullback) = %autodiff.ad g $ (mem, (v, dv), c);
        .ret (`mem, _, slope) = pullback $ (mem, 1.0:R);""",
        "30",
    ),
    "a constant is its own shadow, or is stopped": (
        """.let (`mem, v) = vector (mem, 2, 3.0:R);
        .fun g(mem: M, v: V, c: R): [M, R] =
            .ret (`mem, w) = scaled $ (mem, v, c);
            .ret (`mem, u) = scaled $ (mem, %autodiff.stop w, c);
            return (%matrix.sum (1, 2, f64) (mem, u));
        .ret ((`mem, _), pullback) = %autodiff.ad g $ (mem, (v, v), c);
        .ret (`mem, _, by_c) = pullback $ (mem, 1.0:R);
        .let (`mem, same) = get (mem, v, 0I64);
        .let slope = add (by_c, same);""",
        "165",
    ),
    "a second derivative": (
        """.fun g(mem: M, c: R): [M, R] =
            .let (`mem, v) = vector (mem, 2, c); .ret (`mem, w) = scaled $ (mem, v, c);
            return (%matrix.sum (1, 2, f64) (mem, w));
        .fun first(mem: M, c: R): [M, R] =
            .ret ((`mem, _), pullback) = %autodiff.ad g $ (mem, c); pullback ((mem, 1.0:R), return);
        .ret ((`mem, _), pullback) = %autodiff.ad first $ (mem, c);
        .ret (`mem, slope) = pullback $ (mem, 1.0:R);""",
        "12",
    ),
}


@pytest.mark.parametrize("name", IN_THORIN)
def test_a_derivative_keeps_what_it_needs_and_no_more(name):
    text, expected = IN_THORIN[name]
    module = program(MAIN + SCALED + text + SHOW).run("optimize", "autodiff")
    assert thorin.parse(str(module)).interpret(check_leaks=True).stdout == expected


def test_a_c_function_has_a_rule():
    text = """.let W = Vec (2, R); .cfun norm[M, W]: [M, R];
        .fun .extern internal_diff_norm(mem: M, (v dv: W)): [[M, R], .Fn [M, R] → [M, W]] =
            .fun back(mem: M, s: R): [M, W] = return (set (mem, dv, 0I64, mul (s, 7.0:R)));
            return ((mem, 0.0:R), back);
        .fun g(mem: M, c: R): [M, R] = .let (`mem, v) = vector (mem, 2, c); norm ((mem, v), return);
        .fun .extern f(mem: M, c: R): [M, R] =
            .ret ((`mem, _), pullback) = %autodiff.ad g $ (mem, c); pullback ((mem, 1.0:R), return);"""
    assert program(text).call("f", 1.0) == 7


@needs("cc", "valgrind")
@pytest.mark.parametrize("name", IN_THORIN)
def test_valgrind_finds_nothing(name, tmp_path):
    text, expected = IN_THORIN[name]
    (tmp_path / "program").write_bytes(program(MAIN + SCALED + text + SHOW).build("executable", 0, plain_malloc=True))
    (tmp_path / "program").chmod(0o755)
    assert output(["valgrind", "-q", "--error-exitcode=9", "--leak-check=full", "./program"], tmp_path) == expected


REFUSED = {
    "the C function `norm`": ".ret (`mem, s) = norm $ (mem, v); return (mem, s);",
    "no gradient passes `%data`": """.let (`mem, cell) = %data.array (mem, 1I64, v);
        .let (`mem, w) = %data.read (mem, cell, 0I64); return (get (mem, w, 0I64));""",
    "this store loses a gradient": ".let (`mem, w) = set (mem, captured, 0I64, c); return (get (mem, w, 0I64));",
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusal(message):
    text = f""".cfun norm[M, Vec (2, R)]: [M, R]; .fun .extern f(mem: M, captured: Vec (2, R), c: R): [M, R] =
        .fun g(mem: M, c: R): [M, R] = .let (`mem, v) = vector (mem, 2, c); {REFUSED[message]}
        .ret ((`mem, _), pullback) = %autodiff.ad g $ (mem, c); pullback ((mem, 1.0:R), return);"""
    with pytest.raises(thorin.ThorinError, match=message) as caught:
        program(text).to_llvm()
    assert caught.value.span.line <= 2
