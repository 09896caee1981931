"""Grow a Turing pattern with a Thorin kernel, check it against NumPy, and plot it if matplotlib is installed."""

import argparse
from pathlib import Path

import numpy as np

import thorin

A, B, DIFFUSION_U, DIFFUSION_V = MODEL = 3.0, 8.0, 2.0, 16.0
DT = 0.005


def with_thorin(u, v, steps):
    step = thorin.load(Path(__file__).with_suffix(".thorin")).jit().step
    now, later = (u.copy(), v.copy()), (np.empty_like(u), np.empty_like(v))
    for _ in range(steps):
        step(len(u), MODEL, DT, *now, *later)
        now, later = later, now
    return now


def with_numpy(u, v, steps):
    def laplacian(x):
        return (np.roll(x, 1, 0) + np.roll(x, -1, 0)) + (np.roll(x, 1, 1) + np.roll(x, -1, 1)) - 4 * x

    for _ in range(steps):
        reaction = u * u * v - B * u
        du, dv = A - u + reaction + DIFFUSION_U * laplacian(u), DIFFUSION_V * laplacian(v) - reaction
        u, v = u + DT * du, v + DT * dv
    return u, v


def plot(u, path):
    try:
        from matplotlib.figure import Figure
    except ImportError:
        print("no plot: matplotlib is not installed")
        return
    figure = Figure()
    axes = figure.subplots()
    axes.set_title("The Brusselator: concentration of u")
    figure.colorbar(axes.imshow(u))
    figure.savefig(path)
    print(f"plotted in {path}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--size", type=int, default=96)
    parser.add_argument("--steps", type=int, default=4000)
    parser.add_argument("--plot", default="brusselator.png")
    args = parser.parse_args()

    noise = np.random.default_rng(0).normal(0, 0.1, (2, args.size, args.size))
    u, v = A + noise[0], B / A + noise[1]
    result = with_thorin(u, v, args.steps)
    np.testing.assert_allclose(result, with_numpy(u, v, args.steps), rtol=1e-9, equal_nan=False)
    print(f"Thorin and NumPy agree after {args.steps} steps")
    plot(result[0], args.plot)


if __name__ == "__main__":
    main()
