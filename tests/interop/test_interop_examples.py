"""The programs in examples/interop."""

import shlex
import shutil
import sys
from importlib.util import find_spec

import pytest
from support.native_tools import ROOT, THORIN, call, needs, output

EXAMPLES = ROOT / "examples" / "interop"
needs_numpy = pytest.mark.skipif(not find_spec("numpy"), reason="needs NumPy")


@needs_numpy
def test_brusselator(tmp_path):
    printed = output([sys.executable, EXAMPLES / "brusselator.py", "--size", 24, "--steps", 300], tmp_path)
    assert "agree after 300 steps" in printed
    assert (tmp_path / "brusselator.png").exists() == bool(find_spec("matplotlib"))


@needs_numpy
def test_packed_arrays(tmp_path):
    assert output([sys.executable, EXAMPLES / "packed.py"], tmp_path) == "[1. 3. 5. 7. 9.]\n"


@pytest.mark.skipif(not find_spec("scipy"), reason="needs SciPy")
def test_fitting_with_scipy(tmp_path):
    assert output([sys.executable, EXAMPLES / "fit.py"], tmp_path) == "amplitude 2.0, damping 0.5, frequency 3.0\n"


@needs("make", "cc")
def test_c_program(tmp_path):
    folder = shutil.copytree(EXAMPLES / "from_c", tmp_path / "from_c")
    output(["make", f"THORIN={shlex.join(THORIN)}"], folder)
    assert output(["./main"], folder) == "midpoint: (2.5, 5)\ncircumference: 6.2832\n"
    assert call(["make", "-q"], folder).returncode == 0
    assert call(["make", "-q", "-W", (folder / "vectors.thorin").resolve()], folder).returncode == 1
