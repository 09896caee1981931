"""Loads LLVM IR into this process."""

from thorin.backends.llvm.targets import find_target
from thorin.backends.native.build import Build


def load(world, code, level, exports):
    """The result has the `addresses` of `exports`, which are valid as long as it lives."""
    return Build(world, code, find_target(None), level).load(exports)
