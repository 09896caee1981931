"""The cases of tests/cases/abi, linked in memory and on AArch64."""

import pytest
from interop.native_cases import cases, faults
from support.native_tools import ROOT, needs

CASES = cases(ROOT / "tests" / "cases" / "abi")
each_case = pytest.mark.parametrize("source", CASES, ids=lambda source: source.stem)


@needs("cc")
@each_case
def test_in_the_jit(source, tmp_path):
    spec = CASES[source]
    assert faults(source, spec | {"runs": spec["runs"][-1:]}, tmp_path, in_memory=True) == []


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
@each_case
def test_on_aarch64(source, tmp_path):
    assert faults(source, CASES[source], tmp_path, "aarch64-linux-gnu") == []
