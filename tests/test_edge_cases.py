"""The programs of tests/cases/edges: large values, blow-ups, clashing symbols and limits of the machine."""

import re
import tomllib

import pytest
from support.native_tools import CLANG, ROOT, needs, output

import thorin

FOLDER = ROOT / "tests" / "cases" / "edges"
SPECS = tomllib.loads((FOLDER / "cases.toml").read_text(encoding="utf-8"))
each_level = pytest.mark.parametrize("level", [0, 2])


def expecting(*outcomes):
    return [name for name, spec in SPECS.items() if spec["expect"] in outcomes]


def hosts(name):
    return [*[FOLDER / host for host in SPECS[name].get("link", [])], FOLDER.parent / "support.c"]


@each_level
@pytest.mark.parametrize("name", expecting("error"))
def test_a_diagnostic_at_its_line(name, level):
    with pytest.raises(thorin.ThorinError) as caught:
        thorin.load(FOLDER / name).to_llvm(level)
    assert caught.value.span.line in SPECS[name]["lines"]
    assert not re.search(SPECS[name].get("never_says", "(?!)"), caught.value.message)


@needs(CLANG)
@each_level
@pytest.mark.parametrize("name", expecting("run", "compile"))
def test_built_by_clang(name, level, tmp_path):
    spec, code = SPECS[name], thorin.load(FOLDER / name).to_llvm(level, verify=True)
    assert all(re.search(pattern, code) for pattern in spec.get("ll_has", []))
    (tmp_path / "case.ll").write_text(code)
    rest = [*hosts(name), "-lm"] if "runs" in spec else ["-c"]
    output([CLANG, "-w", f"-O{level}", "-fverify-intermediate-code", "case.ll", *rest, "-o", "case"], tmp_path)
    for run in spec.get("runs", []):
        assert output([tmp_path / "case", *run.get("args", [])], tmp_path) == run["stdout"]


@needs("cc")
@pytest.mark.parametrize("name", [name for name in expecting("run") if SPECS[name].get("interpret", True)])
def test_in_the_interpreter(name):
    run = SPECS[name]["runs"][-1]
    assert tuple(thorin.load(FOLDER / name).interpret(run.get("args", []), link=hosts(name))) == (0, run["stdout"])
