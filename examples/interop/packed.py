"""Call a kernel that takes its arrays in one array of pointers. A list becomes that array; the data is not copied."""

from pathlib import Path

import numpy as np

import thorin

axpy = thorin.load(Path(__file__).with_suffix(".thorin")).jit().axpy

x = np.arange(5, dtype=np.float32)
y = np.ones(5, dtype=np.float32)
out = np.empty(5, dtype=np.float32)
axpy(5, 2.0, [x, y, out])
print(out)
