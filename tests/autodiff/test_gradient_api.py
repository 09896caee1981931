"""`Module.gradient`, and the two examples against central differences."""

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
    assert module.gradient("f", 0)(*args, seed=seed) == expected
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
