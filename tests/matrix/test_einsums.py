"""A few of the random calls of `map_reduce`."""

import pytest
from matrix.einsums import disagreements


@pytest.mark.parametrize("level", [0, 2])
def test_map_reduce_agrees_with_numpy(level):
    assert disagreements(range(20 * level, 20 * level + 20), level) == []
