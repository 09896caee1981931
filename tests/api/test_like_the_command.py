"""Python can do what the command does."""

import ast
import io
import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import thorin
from thorin.cli.main import main

ROOT = Path(__file__).parents[2]
ADDER, EXAMPLES = ROOT / "examples/adder.thorin", ROOT / "examples/plugins"
PRINTS = ".fun .extern f(mem: %mem.M, x: .I32): [%mem.M, .I32] = return (%io.print.int (mem, x), x);"


@pytest.mark.parametrize(("kind", "suffix"), [("assembly", "s"), ("object", "o")])
def test_build_gives_what_the_command_writes(kind, suffix, tmp_path):
    output, target = tmp_path / f"adder.{suffix}", "aarch64-linux-gnu"
    assert main(["compile", str(ADDER), "-O1", "--target", target, "-o", str(output)]) == 0
    assert thorin.load(ADDER).build(kind, 1, target=target) == output.read_bytes()


@pytest.mark.skipif(not shutil.which("cc"), reason="needs cc")
def test_c_calls_an_export_through_its_header(tmp_path):
    module, program = thorin.parse(PRINTS), tmp_path / "program"
    (tmp_path / "f.h").write_text(module.header())
    (tmp_path / "main.c").write_text('#include "f.h"\nint main(void) { return f(7); }')
    program.write_bytes(module.build("executable", link=[tmp_path / "main.c"]))
    program.chmod(0o755)
    done = subprocess.run([program], capture_output=True)
    assert (done.returncode, done.stdout) == (7, b"7")


def test_build_refuses_what_it_cannot_make():
    with pytest.raises(thorin.ThorinError, match="the kinds are assembly, object, library, executable"):
        thorin.load(ADDER).build("adder.o")
    with pytest.raises(thorin.ThorinError, match="can be linked"):
        thorin.load(ADDER).build("object", link=[ADDER])


def test_explain_gives_the_rows_of_the_command_and_leaves_the_module_alone(capfd):
    main(["explain", str(ADDER), "-O0", "--json"])
    module = thorin.load(ADDER)
    text, rows = str(module), module.explain(0)
    assert all(isinstance(row, thorin.Explanation) for row in rows) and str(module) == text
    assert json.loads(json.dumps([row._asdict() for row in rows])) == json.loads(capfd.readouterr().out)


def test_output_is_captured_or_streamed(capfd):
    assert thorin.load(ADDER).interpret(capture=False) == thorin.Outcome(0, None)
    output = io.BytesIO()
    assert thorin.parse(PRINTS).call("f", 7, output=output) == 7
    assert (capfd.readouterr().out, output.getvalue()) == ("42\n", b"7")


def test_a_stream_is_read_with_plugin_files_and_observers():
    class Steps(thorin.Observer, list):
        def after(self, step, world):
            self.append((step, list(world.exports)))

    steps, stream = Steps(), io.BytesIO((EXAMPLES / "count_bits.thorin").read_bytes())
    module = thorin.load(stream, plugins=[EXAMPLES / "bits.py", EXAMPLES / "strength_reduce.py"], observers=[steps])
    assert steps == [("elaborate", ["main"])] and [dialect.name for dialect in module.dialects] == ["bits"]
    assert module.run(module.find_pass("strength-reduce")).interpret().stdout == "8\n0\n"


def test_every_public_name_imports_without_numpy():
    script = "import sys; sys.modules['numpy'] = None; from thorin import *"
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


def test_nothing_else_uses_the_private_members_of_a_module():
    private = {name for name in dir(thorin.Module()) if name.startswith("_") and not name.endswith("_")}
    for path in {*ROOT.glob("thorin/api/**/*.py"), *ROOT.glob("thorin/cli/*.py"), ROOT / "thorin/testing.py"}:
        uses = [node for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Attribute)]
        foreign = {use.attr for use in uses if ast.unparse(use.value) != "self"}
        assert path.name == "module.py" or not foreign & private, path
