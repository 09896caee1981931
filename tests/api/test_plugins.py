"""Passes and dialects from a file and from an entry point."""

import ast
import importlib.metadata
import runpy
import sys
from pathlib import Path

import pytest

import thorin
from thorin.cli.main import main
from thorin.testing import assert_preserves, assert_rewrites, assert_same

EXAMPLES = Path(__file__).parents[2] / "examples/plugins"
SCALE, COUNT_BITS = str(EXAMPLES / "scale.thorin"), str(EXAMPLES / "count_bits.thorin")
REDUCE = runpy.run_path(EXAMPLES / "strength_reduce.py")["STRENGTH_REDUCE"]
BITS = runpy.run_path(EXAMPLES / "bits.py")["bits"]


def function(result, type=".I32"):
    return f".fun .extern f(x: {type}): {type} = return ({result});"


@pytest.mark.parametrize("name", ["bits.py", "strength_reduce.py"])
def test_an_example_is_short_and_uses_only_public_names(name):
    text = (EXAMPLES / name).read_text(encoding="utf-8")
    imports = [node for node in ast.walk(ast.parse(text)) if isinstance(node, ast.Import | ast.ImportFrom)]
    assert len(text.splitlines()) < 80
    assert all(node.module == "thorin" and alias.name in thorin.__all__ for node in imports for alias in node.names)


def test_the_example_pass():
    assert_rewrites(function("%core.wrap.mul 0 (x, 8I32)"), REDUCE, function("%core.wrap.shl 0 (x, 3I32)"))
    assert_preserves(function("%core.wrap.mul 0 (128I8, x)", ".I8"), REDUCE, [3])
    for kept in function("%core.wrap.mul 0 (x, 6I32)"), function("%core.wrap.mul 0 (x, 4_10)", ".Idx 10"):
        assert_rewrites(kept, REDUCE, kept)


def test_the_example_dialect_folds_simplifies_runs_and_compiles():
    assert_same(function("%bits.count 7I32"), function("3I32"), dialects=[BITS])
    assert_same(function("%bits.parity (%bits.parity x)"), function("%bits.parity x"), dialects=[BITS])
    for operation, expected in ("count", 5), ("parity", 1):
        module = thorin.parse(function(f"%bits.{operation} x"), dialects=[BITS])
        assert module.call("f", 0b1101101) == module.jit().f(0b1101101) == expected


def test_load_works_for_each_command(capfd):
    load = ["--load", str(EXAMPLES / "bits.py"), "--load", str(EXAMPLES / "strength_reduce.py")]
    for command, expected in [
        (["run", COUNT_BITS, "--interpret"], "8\n0\n"),
        (["compile", COUNT_BITS], "@llvm.ctpop.i32"),
        (["compile", SCALE, "--add-pass", "strength-reduce"], "shl i32"),
        (["opt", SCALE, "--passes", "strength-reduce"], "%core.wrap.shl"),
        (["dot", SCALE, "--after", "strength-reduce"], "%core.wrap.shl"),
        (["explain", COUNT_BITS], "exported"),
        (["passes"], "Turn multiplication by a power of two into a shift."),
    ]:
        assert main([*command, *load]) == 0
        assert expected in capfd.readouterr().out


def test_passes_lists_contracts(capfd):
    main(["passes"])
    row = next(line for line in capfd.readouterr().out.splitlines() if line.startswith("mem-normalize"))
    assert " ".join(row.split()).startswith("mem-normalize lowered lowered, mem-first, flat Move")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (None, "No such file"),
        ("x = 1\ny = (", "plugin.py:2:1: error: cannot load the plugin"),
        ("def f():\n    import absent\nf()", "plugin.py:2:5: error: cannot load the plugin"),
        ("raise SystemExit(0)", "SystemExit"),
        ("x = 1", "defines no `Pass` and no `Dialect`"),
        ("import thorin\np = thorin.Pass('lower', print)", "another pass named `lower`"),
        ("import thorin\nd = thorin.Dialect('core', '')", "another dialect named `core`"),
        ("import thorin\nd = thorin.Dialect('bits', '\\n.ax %bits.count: Word;')", "<dialect bits>:2:18: error"),
    ],
)
def test_a_bad_plugin_is_a_clean_error(text, expected, tmp_path, capfd):
    if text:
        (tmp_path / "plugin.py").write_text(text)
    assert main(["check", COUNT_BITS, "--load", str(tmp_path / "plugin.py")]) == 1
    errors = capfd.readouterr().err
    assert expected in errors and "Traceback" not in errors


def test_a_type_error_in_a_pass_points_at_its_line():
    def wrong(world):
        world.app(world.true, world.true)

    with pytest.raises(thorin.ThorinError) as failure:
        thorin.load(SCALE).run(thorin.Pass("wrong", wrong))
    message, span = failure.value.notes[-1]
    assert (message, span.file, span.line) == ("in the pass `wrong`", __file__, wrong.__code__.co_firstlineno + 1)


@pytest.fixture
def installed(tmp_path, monkeypatch):
    info = tmp_path / "extras-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: extras\nVersion: 1.0\n")
    entries = ["bits = bits", "strength-reduce = strength_reduce:STRENGTH_REDUCE", "broken = absent"]
    (info / "entry_points.txt").write_text("\n".join(["[thorin.plugins]", *entries]))
    monkeypatch.setattr(sys, "path", [str(tmp_path), str(EXAMPLES), *sys.path])
    monkeypatch.setattr(sys, "dont_write_bytecode", True)


def test_entry_points_are_found_by_name(installed):
    assert thorin.load(COUNT_BITS).interpret().stdout == "8\n0\n"
    assert "%core.wrap.shl" in str(thorin.load(SCALE).run("strength-reduce"))
    with pytest.raises(thorin.ThorinError, match="cannot load the plugin `broken`"):
        thorin.load(SCALE).run("broken")


def test_a_broken_entry_point_does_not_hide_the_others(installed, capfd):
    assert main(["passes"]) == 1
    out, errors = capfd.readouterr()
    assert "strength-reduce" in out and "dialects from plugins: bits" in out and "`broken`" in errors


def test_built_in_names_need_no_search(monkeypatch):
    monkeypatch.delattr(importlib.metadata, "entry_points")
    assert "define" in thorin.load(SCALE).run("inline").to_llvm()
