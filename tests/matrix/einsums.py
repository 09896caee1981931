"""Random calls of `%matrix.map_reduce`, run natively and compared with `numpy.einsum`.

python tests/matrix/einsums.py FIRST_SEED COUNT
"""

import ctypes
import random
import sys
from typing import NamedTuple

import numpy as np

import thorin

BATCH = 50  # calls in one module
TYPES = {".I32": np.int32, ".I64": np.int64, "%math.F32": np.float32, "%math.F64": np.float64}


def group(parts):
    return f"({', '.join(map(str, parts))})"


class Call(NamedTuple):
    """The result has the labels below `rank`. It is the sum of the products of the inputs, as `.I64`."""

    rank: int
    extents: dict  # by label
    dynamic: set  # the labels whose extents are parameters
    inputs: list  # the labels and the element type of each

    @staticmethod
    def random(seed):
        r = random.Random(seed)
        rank = r.randrange(4)
        labels = [*range(rank), *r.sample(range(rank, rank + 5), r.randrange(4))]
        extents = {label: r.choice([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 5, 7]) for label in labels}
        ranks = [r.randrange(4) if labels else 0 for _ in range(r.choice([0, 1, 1, 2, 2, 2, 3]))]
        inputs = [(r.choices(labels, k=n) if n else [], r.choice(list(TYPES))) for n in ranks]
        return Call(rank, extents, {label for label in labels if r.random() < 0.5}, inputs)

    def text(self, name):
        def shape(labels):
            return group(f"e{label}" if label in self.dynamic else self.extents[label] for label in labels)

        params, elements, product = [f"e{label}: .Nat" for label in self.extents], [], "1I64"
        for i, (labels, type) in enumerate(self.inputs):
            params.append(f"m{i}: %matrix.Mat ({len(labels)}, {shape(labels)}, {type})")
            elements.append(f"x{i}: {type}")
            convert = "%core.conv.s" if type.startswith(".I") else "%math.conv.f2s"
            product = f"%core.wrap.mul 0 ({product}, {convert} .i64 x{i})"
        result = f"{self.rank}, {shape(range(self.rank))}, .I64"
        rows = [(len(labels), type, shape(labels)) for labels, type in self.inputs]
        columns = ", ".join(group(row[i] for row in rows) for i in range(3))
        inputs = group(f"({group(labels)}, m{i})" for i, (labels, _) in enumerate(self.inputs))
        return f"""
            .fun .extern {name}{group(["mem: %mem.M", *params])}: [%mem.M, %matrix.Mat ({result})] =
                .fun comb(mem: %mem.M, acc: .I64, {group(elements)}): [%mem.M, .I64] =
                    return (mem, %core.wrap.add 0 (acc, {product}));
                return (%matrix.map_reduce ({result}, {len(self.inputs)}, {columns}) (mem, 0I64, comb, {inputs}));"""

    def agrees(self, function, seed):
        numbers, outputs = np.random.default_rng(seed), list(range(self.rank))
        arrays = [numbers.integers(-9, 10, self._shape(labels)) for labels, _ in self.inputs]
        operands = [x for array, (labels, _) in zip(arrays, self.inputs, strict=True) for x in (array, labels)]
        expected = np.einsum(np.ones(self._shape(outputs), np.int64), outputs, *operands, outputs)
        typed = [np.array(array, TYPES[type]) for array, (_, type) in zip(arrays, self.inputs, strict=True)]
        address = function(*self.extents.values(), *typed)
        return elements(address, np.int64, expected.size).tolist() == expected.ravel().tolist()

    def _shape(self, labels):
        return [self.extents[label] for label in labels]


def elements(pointer, type, count):
    """What a function has returned a pointer to."""
    return np.frombuffer(ctypes.string_at(pointer, count * np.dtype(type).itemsize), type)


def disagreements(seeds, level):
    calls = {seed: Call.random(seed) for seed in seeds}
    exports = thorin.parse("".join(call.text(f"f{seed}") for seed, call in calls.items())).jit(level)
    return [seed for seed, call in calls.items() if not call.agrees(exports[f"f{seed}"], seed)]


if __name__ == "__main__":
    first, count = map(int, sys.argv[1:])
    seeds = range(first, first + count)
    wrong = [seed for i in range(0, count, BATCH) for seed in disagreements(seeds[i : i + BATCH], 2 * (i // BATCH % 2))]
    print(f"{count - len(wrong)} of {count} agree", *wrong)
    sys.exit(bool(wrong))
