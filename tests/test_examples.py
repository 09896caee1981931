import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def run(name, *flags):
    return subprocess.check_output([sys.executable, "-m", "thorin", "run", *flags, EXAMPLES / name], text=True)


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("adder.thorin", "42\n"),
        ("calculator.mim", "42\n"),
        ("early_exit.thorin", "8\n"),
        ("hello.thorin", "Hello, 42\n"),
        ("lists.thorin", "385\n"),
        ("loop.thorin", "5050\n"),
        ("polymorphism.thorin", "81\n1.5\n"),
    ],
)
def test_a_short_example(name, printed):
    assert run(name) == run(name, "--interpret") == printed


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_the_brusselator_agrees_with_numpy(level):
    x, y = np.meshgrid(np.arange(32) / 32, np.arange(32) / 32, indexing="ij")
    u, v = 22 * (y * (1 - y)) ** 1.5, 27 * (x * (1 - x)) ** 1.5
    source = 5.0 * ((x - 0.3) ** 2 + (y - 0.6) ** 2 <= 0.01)

    def spread(grid):
        return 0.1 * 32**2 * (sum(np.roll(grid, shift, axis) for shift in (1, -1) for axis in (0, 1)) - 4 * grid)

    for step in range(2000):
        du = 1 + u * u * v - 4.4 * u + spread(u) + source * (step * 0.001 >= 1.1)
        u, v = u + 0.001 * du, v + 0.001 * (3.4 * u - u * u * v + spread(v))
    printed = [float(number) for number in re.findall(r"= (\S+)", run("brussel.thorin", level, "--verify-each"))]
    assert printed == pytest.approx([u.mean(), v.mean()], rel=1e-9)
