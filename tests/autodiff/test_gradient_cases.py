"""The programs of tests/cases/gradients: walking pointers, copies, scratch space and extreme arguments."""

import re
import resource
import subprocess
import tomllib
from functools import partial

import pytest
from support.native_tools import ROOT, needs

import thorin

FOLDER = ROOT / "tests" / "cases" / "gradients"
SPECS = tomllib.loads((FOLDER / "cases.toml").read_text(encoding="utf-8"))
REFUSED = [name for name, spec in SPECS.items() if spec["expect"] == "error" or spec.get("may_refuse")]


@pytest.mark.parametrize("name", REFUSED)
def test_a_diagnostic(name):
    with pytest.raises(thorin.ThorinError) as caught:
        thorin.load(FOLDER / name).to_llvm()
    assert re.search("cannot differentiate", thorin.diagnostic(caught.value)) and caught.value.span.file.endswith(name)


@needs("cc")
@pytest.mark.parametrize("name", [name for name in SPECS if name not in REFUSED])
def test_the_gradient_is_right_within_its_memory(name, tmp_path):
    program = tmp_path / "case"
    program.write_bytes(thorin.load(FOLDER / name).build("executable", 0, link=[FOLDER.parent / "support.c"]))
    program.chmod(0o755)
    for run in SPECS[name]["runs"]:
        limit = partial(resource.setrlimit, resource.RLIMIT_AS, (run.get("memory_mb", 4096) << 20,) * 2)
        done = subprocess.run([program, *run.get("args", [])], capture_output=True, text=True, preexec_fn=limit)
        assert done.stdout == run["stdout"]
