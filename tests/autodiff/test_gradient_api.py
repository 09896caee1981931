"""`Module.gradient`, and the two examples against central differences."""

import inspect
import pickle
import warnings
from pathlib import Path

import numpy as np
import pytest
from autodiff.smooth_programs import central_differences, error_of, relative_error
from support.gradient_tools import program

import thorin

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"

DOT = """
.lam at(n: .Nat)(p: %mem.Ptr0 «n; R», i: .I64): P = %mem.lea (n, ‹n; R›, 0) (p, %core.conv.u n i);
.fun .extern dot(mem: M, n: .Nat, scale: R, x y: %mem.Ptr0 «n; R»): [M, R] =
    .con body(i: .I64, (mem: M, total: R), next: .Cn [M, R]) =
        .let (`mem, a) = %mem.load (mem, at n (x, i));
        .let (`mem, b) = %mem.load (mem, at n (y, i));
        next (mem, add (total, mul (scale, mul (a, b))));
    %affine.For (.i64, 2, (M, R)) (0I64, %core.bitcast .I64 n, 1I64, (mem, 0.0:R), body, return);
"""


@pytest.fixture(scope="module")
def dot():
    return program(DOT).gradient("dot")


def test_the_gradient_has_the_shape_of_the_arguments(dot):
    for _ in range(2):  # the second call takes the shortcut
        value, (by_n, by_scale, by_x, by_y) = dot(3, 2.0, np.array([1.0, 2, 3]), np.array([4.0, 5, 6]))
        assert (value, by_n, by_scale, list(by_x), list(by_y)) == (64, None, 32, [8, 10, 12], [2, 4, 6])


def test_gradients_add_up_in_a_given_shadow(dot):
    x, shadow = np.ones(2), np.array([10.0, 20])
    x.flags.writeable = False
    assert dot(2, 1.0, x, np.array([1.0, 2]), seed=3.0, shadows={"x": shadow})[1][2] is shadow
    assert list(shadow) == [13, 26]


def test_an_array_that_is_its_own_shadow_is_constant(dot):
    x = np.array([1.0, 2])
    assert list(dot(2, 1.0, x, np.ones(2), shadows={"x": x})[1][3]) == list(x) == [1, 2]


def test_overlapping_arrays_share_their_gradient(dot):
    x = np.array([1.0, 2, 3])
    dot(2, 1.0, np.ones(2), np.ones(2))  # now a shortcut knows these shapes
    _, (_, _, low, high) = dot(2, 1.0, x[:2], x[1:])
    assert (list(low), list(high)) == ([2, 4], [4, 2])


def test_wrong_calls_are_refused(dot):
    x = np.ones(2)
    for error, message, args, options in [
        (TypeError, "takes 4 arguments", (2, 1.0, x), {}),
        (ValueError, "`y` must have the shape", (2, 1.0, x, np.ones(3)), {}),
        (TypeError, "`y` must hold float64", (2, 1.0, x, np.ones(2, np.float32)), {}),
        (TypeError, "`y` must be an array", (2, 1.0, x, None), {}),
        (ValueError, "`y` must be contiguous", (2, 1.0, x, np.ones(4)[::2]), {}),
        (ValueError, "shadows.*must have the shape", (2, 1.0, x, x), {"shadows": {"x": np.ones(1)}}),
        (TypeError, "no pointer parameter `scale`", (2, 1.0, x, x), {"shadows": {"scale": x}}),
    ]:
        with pytest.raises(error, match=message):
            dot(*args, **options)
    with pytest.raises(thorin.ThorinError, match="exports no function `cross`"):
        program(DOT).gradient("cross")


def test_keywords_and_the_signature(dot):
    assert str(inspect.signature(dot)) == "(n, scale, x, y, *, seed=None, shadows=None)"
    assert dot(1, y=np.array([3.0]), x=np.array([5.0]), scale=2.0)[1][1] == 15
    clash = program(".lam .extern f(seed x: R): R = mul (seed, x);").gradient("f", 0, wrt=[-1, "seed"])
    assert clash(x=2.0, seed_=3.0, seed=10.0) == (6, (30, 20))


def test_wrt_chooses_the_arguments():
    by_y = program(DOT).gradient("dot", wrt="y")
    x = np.array([1.0, 2])
    for _ in range(2):
        value, slopes = by_y(2, 3.0, x, x)
        assert (value, list(slopes)) == (15, [3, 6])
    with pytest.raises(TypeError, match="`wrt` leaves it out"):
        by_y(2, 3.0, x, x, shadows={"x": np.zeros(2)})
    pullback = by_y.vjp(2, 3.0, x, x)[1]
    x[:] = 0  # a constant may change too
    assert list(pullback()) == [3, 6]


def test_what_wrt_leaves_out_is_not_differentiated():
    module = program(".cfun cbrt[R]: R; .fun .extern f(x c: R): R = .ret y = cbrt $ c; return (mul (x, y));")
    assert module.gradient("f", 0, wrt=0)(5.0, 8.0) == (10, 2)
    with pytest.raises(thorin.ThorinError, match="cbrt"):
        module.gradient("f", 0, wrt=1)


@pytest.mark.parametrize(
    "wrt, message", [("z", "no parameter 'z'"), (4, "no parameter 4"), ("n", "no float"), (["x", 2], "twice")]
)
def test_a_wrong_choice_is_refused(wrt, message):
    with pytest.raises(thorin.ThorinError, match=message):
        program(DOT).gradient("dot", wrt=wrt)


SCALE = """.fun .extern scale(mem: M, a: R, x out: P): M =
    .let (`mem, y) = %mem.load (mem, x);
    return (%mem.store (mem, out, mul (a, mul (y, y))));"""


@pytest.fixture(scope="module")
def scale():
    return program(SCALE).gradient("scale", wrt=["x", "a"])


def test_an_output_has_a_shadow_although_wrt_leaves_it_out(scale):
    _, (by_x, by_a) = scale(2.0, np.array([3.0]), np.zeros(1), shadows={"out": np.ones(1)})
    assert (list(by_x), by_a) == ([12], 9)


def test_outputs_without_a_seed_get_a_warning(scale):
    args = 2.0, np.array([3.0]), np.zeros(1)
    for shadows in None, {"x": np.zeros(1)}:
        with pytest.warns(RuntimeWarning, match="gradient is zero") as caught:
            assert scale(*args, shadows=shadows)[1][1] == 0
        assert caught[0].filename == __file__
    with warnings.catch_warnings(action="error"):
        assert scale(*args, shadows={"out": np.zeros(1)})[1][1] == 0


def test_a_short_shadow_is_refused(scale):
    with pytest.raises(ValueError, match=r"shadows\['x'\] must have the shape of its array"):
        scale(2.0, np.ones(3), np.ones(1), shadows={"x": np.zeros(2), "out": np.ones(1)})


def test_a_pullback_outlives_its_inputs(dot):
    x, y = np.array([1.0, 2]), np.array([3.0, 4])
    value, pullback = dot.vjp(2, 2.0, x, y=y)
    other = dot.vjp(2, 1.0, y, y)[1]
    x[:] = y[:] = np.nan
    del x, y
    first, second = pullback(), pullback(10.0)
    assert (value, first[1], list(first[2]), list(second[3]), other()[1]) == (22, 11, [6, 8], [20, 40], 25)
    total = np.ones(2)
    assert pullback(shadows={"x": total})[2] is total and list(total) == [7, 9]
    with pytest.raises(ValueError, match="must have the shape"):
        pullback(shadows={"x": np.ones(1)})
    for value in dot, pullback:
        with pytest.raises(TypeError, match="cannot pickle"):
            pickle.dumps(value)


def test_a_pullback_takes_the_tangents_of_outputs(scale):
    _, pullback = scale.vjp(2.0, np.array([3.0]), np.zeros(1))
    assert [pullback(shadows={"out": np.array([s])})[1] for s in (1.0, 2.0)] == [9, 18]


def test_a_pullback_through_lists_and_captured_arrays():
    text = """.fun .extern f(mem: M, both: %mem.Ptr0 «2; P», c: P): [M, R] =
        .let (`mem, (p, q)) = %mem.load (mem, both);
        .let (`mem, x) = %mem.load (mem, p); .let (`mem, y) = %mem.load (mem, q); .let (`mem, z) = %mem.load (mem, c);
        return (mem, mul (x, mul (y, z)));"""
    gradient, (x, y, c) = program(text).gradient("f", 0, wrt="both"), np.array([[2.0], [3.0], [5.0]])
    with pytest.raises(ValueError, match=r"shadows\['both'\]\[1\] must have the shape"):
        gradient([x, np.ones(2)], c, shadows={"both": [np.zeros(1), np.zeros(1)]})
    _, pullback = gradient.vjp([x, y], c)
    x[0] = y[0] = c[0] = 0
    assert np.concatenate(pullback()).tolist() == [15, 10]


@pytest.mark.skipif(not Path("/proc/self/statm").exists(), reason="needs Linux")
def test_a_tape_is_freed_with_its_pullback(dot):
    def resident():
        return int(Path("/proc/self/statm").read_text().split()[1]) * 4096

    x = np.ones(100_000)  # a tape of more than 1 MB
    for repetitions in 5, 100:
        before = resident()
        for _ in range(repetitions):
            assert dot.vjp(len(x), 1.0, x, x)[1]()[1] == len(x)
    assert resident() - before < 20e6


@pytest.mark.parametrize(
    "text, args, seed, expected",
    [
        (".lam .extern f(x: R): R = mul (x, x);", (3.0,), None, (9, (6,))),
        (".con .extern f(mem: M, x y: R, k: .Cn [M, R]) = k (mem, mul (x, y));", (3.0, 5.0), None, (15, (5, 3))),
        (".fun .extern f(x: R): [R, R] = return (x, mul (x, x));", (3.0,), (1.0, 10.0), ((3, 9), (61,))),
        (
            ".rec S = [a: R, n: .I32, b: %math.F32];"
            ".fun .extern f(s: S): R = return (mul (s#0_3, %math.conv.f2f %math.f64 s#2_3));",
            ((2.0, 1, 4.0),),
            None,
            (8, ((4, None, 2),)),
        ),
        (
            ".fun .extern f(mem: M, x: R, n: %mem.Ptr0 .I32): [M, R] ="
            ".let (`mem, k) = %mem.load (mem, n); return (mem, mul (x, %math.conv.s2f %math.f64 k));",
            (2.0, np.array([7], np.int32)),
            None,
            (14, (7, None)),
        ),
    ],
)
def test_every_kind_of_signature(text, args, seed, expected):
    module = program(text)
    gradient = module.gradient("f", 0)
    value, pullback = gradient.vjp(*args)
    assert gradient(*args, seed=seed) == gradient(*args, seed=seed) == (value, pullback(seed)) == expected
    assert module.jit(0).f(*args) == expected[0]  # the module has not changed


def test_the_brusselator_example():
    module, random = thorin.load(EXAMPLES / "brussel_grad.thorin"), np.random.default_rng(0)
    point, weights = random.uniform(1, 2, 2 * 1024 + 3), random.uniform(-1, 1, (2, 32, 32))
    native, rates = module.jit(), np.zeros((2, 32, 32))

    def objective(x):
        native.rates(*x[:-3].reshape(2, 32, 32), *rates, *x[-3:])
        return np.sum(weights * rates)

    shadows, seeds = np.zeros((2, 32, 32)), weights.copy()
    duals = [*zip(point[:-3].reshape(2, 32, 32), shadows, strict=True), *zip(rates, seeds, strict=True)]
    by_parameters = native.gradient(*duals, *point[-3:])
    expected = central_differences(objective, point, step=1e-2)
    assert relative_error(shadows.ravel(), expected[:-3]) < 1e-6
    assert by_parameters == pytest.approx(expected[-3:], rel=1e-6)
    assert not seeds.any()  # what `rates` overwrites had no effect


def test_the_mixture_example():
    module, (d, k, n) = thorin.load(EXAMPLES / "gmm_grad.thorin"), (2, 3, 10)
    point = np.random.default_rng(0).uniform(-1, 1, k + 2 * k * d + n * d)
    objective, bounds = module.jit().objective, [k, k + k * d, k + 2 * k * d]
    _, (*_, gradient) = module.gradient("objective")(d, k, n, np.split(point, bounds))
    expected = central_differences(lambda x: objective(d, k, n, np.split(x, bounds)), point, step=1e-3)
    assert np.concatenate(gradient) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize("seed", range(6))
def test_a_generated_program(seed):
    assert error_of(seed, depth=1) < 1e-6
