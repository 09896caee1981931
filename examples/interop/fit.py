"""Fit a damped oscillation to noisy samples. With one name in `wrt`, a gradient is what SciPy wants for `jac=True`."""

from pathlib import Path

import numpy as np
from scipy.optimize import minimize

import thorin

loss = thorin.load(Path(__file__).with_suffix(".thorin")).gradient("loss", wrt="theta")

times = np.linspace(0, 5, 200)
values = 2.0 * np.exp(-0.5 * times) * np.cos(3.0 * times) + np.random.default_rng(0).normal(0, 0.02, len(times))
fit = minimize(loss, x0=[1.0, 1.0, 2.5], args=(len(times), times, values), jac=True, method="L-BFGS-B")
print("amplitude {:.1f}, damping {:.1f}, frequency {:.1f}".format(*fit.x))
