"""Time a jitted call against bare ctypes, and a small gradient against NumPy.

The exit status is 1 if a ratio misses the target.
"""

import ctypes
import sys
import time
import timeit
from collections.abc import Callable

import numpy as np

import thorin

TARGET = 3
PROGRAM = """
.let Real = %math.F64;
.lam mul(x y: Real): Real = %math.arith.mul 0 (x, y);

.lam .extern square(x: Real): Real = mul (x, x);
.lam .extern scaled(n: .I32, x y: Real): Real = mul (%math.conv.s2f %math.f64 n, mul (x, y));

.fun .extern triple(mem: %mem.M, n: .Nat, a b c: %mem.Ptr0 «n; Real»): [%mem.M, Real] =
    .con body(i: .I64, (mem: %mem.M, total: Real), next: .Cn [%mem.M, Real]) =
        .lam at(p: %mem.Ptr0 «n; Real»): %mem.Ptr0 Real = %mem.lea (n, ‹n; Real›, 0) (p, %core.conv.u n i);
        .let (`mem, x) = %mem.load (mem, at a);
        .let (`mem, y) = %mem.load (mem, at b);
        .let (`mem, z) = %mem.load (mem, at c);
        next (mem, %math.arith.add 0 (total, mul (x, mul (y, z))));
    %affine.For (.i64, 2, (%mem.M, Real)) (0I64, %core.bitcast .I64 n, 1I64, (mem, 0.0:Real), body, return);
"""


def by_hand(a: np.ndarray, b: np.ndarray, c: np.ndarray) -> tuple[float, tuple[np.ndarray, ...]]:
    return np.sum(a * b * c), (b * c, a * c, a * b)


def compare(label: str, ours: Callable[[], object], theirs: Callable[[], object]) -> float:
    """The best processor time of each, from rounds that take turns."""
    calls = 2000
    rounds = [[timeit.timeit(f, timer=time.process_time, number=calls) for f in (ours, theirs)] for _ in range(15)]
    mine, other = np.min(rounds, axis=0) / calls * 1e6
    print(f"{label:42} {mine:6.2f} µs against {other:5.2f} µs: {mine / other:.1f} times")
    return float(mine / other)


def main() -> int:
    module, real = thorin.parse(PROGRAM), ctypes.c_double
    lib, gradient = module.jit(), module.gradient("triple")
    square, scaled = lib.square, lib.scaled
    bare_square = ctypes.CFUNCTYPE(real, real)(square._address)
    bare_scaled = ctypes.CFUNCTYPE(real, ctypes.c_int32, real, real)(scaled._address)
    a, b, c = np.random.default_rng(0).normal(size=(3, 10))
    assert np.allclose(gradient(10, a, b, c)[1][1:], by_hand(a, b, c)[1])
    ratios = [
        compare("one scalar, and ctypes", lambda: square(1.5), lambda: bare_square(1.5)),
        compare("three scalars, and ctypes", lambda: scaled(2, 1.5, 2.5), lambda: bare_scaled(2, 1.5, 2.5)),
        compare("gradient by three arrays of 10, and NumPy", lambda: gradient(10, a, b, c), lambda: by_hand(a, b, c)),
    ]
    return int(max(ratios) > TARGET)


if __name__ == "__main__":
    sys.exit(main())
