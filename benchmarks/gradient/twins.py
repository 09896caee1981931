"""For each Thorin program in this folder: its arguments, and the same function in JAX."""

from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.scipy.special import logsumexp as log_sum_exp


class Problem(NamedTuple):
    sizes: tuple[int, ...]  # the leading arguments of `objective`
    inputs: tuple[Any, ...]  # the other arguments
    twin: Callable[..., jax.Array]  # takes `inputs`


def logsumexp(random: np.random.Generator, n: int = 1_000_000) -> Problem:
    return Problem((n,), (random.normal(size=n),), log_sum_exp)


def gmm(random: np.random.Generator, d: int = 20, k: int = 25, n: int = 1000) -> Problem:
    def twin(arrays, gamma, m):
        weights, means, factors, points = arrays
        columns, rows = np.triu_indices(d, 1)
        matrices = jnp.zeros((k, d, d)).at[:, rows, columns].set(factors[:, d:])
        matrices += jnp.exp(factors[:, :d, None]) * np.eye(d)
        log_dets = factors[:, :d].sum(1)
        product = jnp.einsum("kij,knj->kni", matrices, points - means[:, None])
        shares = (weights + log_dets)[:, None] - 0.5 * (product**2).sum(2)
        penalty = 0.5 * gamma**2 * (matrices**2).sum() - m * log_dets.sum()
        return log_sum_exp(shares, axis=0).sum() - n * log_sum_exp(weights) - penalty

    arrays = [0.3 * random.normal(size=shape) for shape in (k, (k, d), (k, d * (d + 1) // 2), (n, d))]
    return Problem((d, k, n), (arrays, 1.0, 2.0), twin)


def lstm(random: np.random.Generator, layers: int = 4, steps: int = 4096, width: int = 14) -> Problem:
    def twin(gates, ends, initial, sequence):
        def step(state, rows):
            signal, following = rows[0] * ends[0], []
            for (hidden, memory), (weight, bias) in zip(state, gates.reshape(layers, 2, 4, width), strict=True):
                forget, admit, emit, change = weight * jnp.stack([signal, hidden, signal, hidden]) + bias
                memory = memory * jax.nn.sigmoid(forget) + jax.nn.sigmoid(admit) * jnp.tanh(change)
                signal = jax.nn.sigmoid(emit) * jnp.tanh(memory)
                following.append((signal, memory))
            score = signal * ends[1] + ends[2]
            return following, (rows[1] * (jnp.log(jnp.exp(score).sum() + 2) - score)).sum()

        state = [tuple(layer) for layer in initial]
        return jax.lax.scan(step, state, (sequence[:-1], sequence[1:]))[1].sum() / (steps * width)

    weights = [random.normal(size=shape) for shape in ((layers, 8, width), (3, width), (layers, 2, width))]
    return Problem((layers, steps, width), (*weights, random.integers(2, size=(steps + 1, width)) * 1.0), twin)


def bundle(random: np.random.Generator, n: int = 100_000) -> Problem:
    def twin(cameras, points, weights, features, pairs):
        rotation, centre, focus, principal, first, second = jnp.split(cameras[pairs[:, 0]], [3, 6, 7, 9, 10], 1)
        x, angle = points[pairs[:, 1]] - centre, jnp.linalg.norm(rotation, axis=1, keepdims=True)
        axis = rotation / angle
        along = (axis * x).sum(1, keepdims=True) * (1 - jnp.cos(angle))
        seen = x * jnp.cos(angle) + jnp.cross(axis, x) * jnp.sin(angle) + axis * along
        flat = seen[:, :2] / seen[:, 2:]
        radius = (flat**2).sum(1, keepdims=True)
        miss = flat * focus * (1 + first * radius + second * radius**2) + principal - features
        return ((weights[:, None] * miss) ** 2).sum() + ((1 - weights**2) ** 2).sum()

    cameras, points = 0.1 * random.normal(size=(100, 11)), random.normal(size=(n // 5, 3)) + np.array([0, 0, 10])
    pairs = random.integers([len(cameras), len(points)], size=(n, 2))
    return Problem((n,), (cameras, points, random.random(n), random.normal(size=(n, 2)), pairs), twin)


def brusselator(random: np.random.Generator, n: int = 32, steps: int = 2000) -> Problem:
    def twin(u, v, A, B, diffusion, dt):
        def spread(field):
            return diffusion * (sum(jnp.roll(field, by, axis) for by in (-1, 1) for axis in (0, 1)) - 4 * field)

        def step(_, fields):
            u, v = fields
            reaction = u * u * v - A * u
            return u + dt * (spread(u) + reaction + B - u), v + dt * (spread(v) - reaction)

        return (jax.lax.fori_loop(0, steps, step, (u, v))[0] ** 2).sum()

    return Problem((n, steps), (*(1 + random.random((2, n, n))), 3.4, 1.0, 2.0, 0.002), twin)


def predators(random: np.random.Generator, steps: int = 500_000) -> Problem:
    def twin(observed, birth, hunt, death, feed, dt):
        def rates(s):
            return jnp.stack([s[0] * (birth - hunt * s[1]), s[1] * (feed * s[0] - death)])

        def step(s, prey):
            k1 = rates(s)
            k2 = rates(s + 0.5 * dt * k1)
            k3 = rates(s + 0.5 * dt * k2)
            s += dt / 6 * (k1 + 2 * (k2 + k3) + rates(s + dt * k3))
            return s, (s[0] - prey) ** 2

        return jax.lax.scan(step, jnp.array([2.0, 1.0]), observed)[1].sum()

    return Problem((steps,), (random.random(steps), 1.5, 1.0, 3.0, 1.0, 10 / steps), twin)


def dense(random: np.random.Generator, n: int = 256, d: int = 128) -> Problem:
    inputs = random.normal(size=(n, d)), random.normal(size=(d, d)) / d
    return Problem((n, d), inputs, lambda x, w: (jnp.tanh(x @ w) ** 2).sum())


def molecules(random: np.random.Generator, side: int = 11) -> Problem:
    def twin(positions, depth):
        first, second = np.tril_indices(side**3, -1)
        distance = ((positions[first] - positions[second]) ** 2).sum(1)
        return jnp.where(distance < 36, depth * (distance**-6 - distance**-3), 0).sum()

    grid = np.ascontiguousarray(np.indices((side,) * 3).reshape(3, -1).T)
    return Problem((side**3,), (1.1 * grid + 0.1 * random.random(grid.shape), 4.0), twin)


def markov(random: np.random.Generator, k: int = 32, steps: int = 4000) -> Problem:
    def twin(transitions, emissions, symbols):
        def observe(belief, symbol):
            following = transitions @ belief * emissions[symbol]
            return following / following.sum(), jnp.log(following.sum())

        return jax.lax.scan(observe, jnp.full(k, 1 / k), symbols)[1].sum()

    return Problem((k, steps), (random.random((k, k)), random.random((8, k)), random.integers(8, size=steps)), twin)


PROBLEMS = {
    make.__name__: make for make in (gmm, lstm, bundle, logsumexp, brusselator, predators, dense, molecules, markov)
}
