"""`thorin-py reduce`, with a command and with the built-in tests."""

import os
import shlex
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from reducer.bugs import BUGS

import thorin
from thorin.cli.main import main

PROGRAM = """.fun .extern main(mem: %mem.M, argc: .I32): [%mem.M, .I32] =
    .fun square(x: .I32): .I32 = return (%core.wrap.mul 0 (x, x));
    .ret a = square $ (%core.wrap.add 0 (argc, 4I32));
    return (%io.print.int (%io.print.uint (mem, argc), a), 0I32);
"""
PLUGIN = """import os, thorin

def has(world, name):
    return any(getattr(node, "name", None) == name for node in thorin.nodes(world.exports.values()))

def picky(world):
    if has(world, "%core.wrap.mul"):
        {action}
    raise ValueError("another crash")

PICKY = thorin.Pass("picky", picky)
"""
WITH_PLUGIN = ["--crashes", "--load", "a plugin.py", "--add-pass", "picky"]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.thorin").write_text(PROGRAM)


def reduce(*options, output="out.thorin"):
    return main(["reduce", "in.thorin", "-o", output, *options])


def result():
    return Path("out.thorin").read_text()


def script(text):
    return shlex.join(["sh", "-c", text, "sh"])


def test_a_command_gets_each_candidate(capsys):
    assert reduce("--test", "grep -q 'wrap.mul 0 ('") == 0
    assert "%core.wrap.mul" in result() and "square" not in result()
    assert "lines after" in capsys.readouterr().err


def test_no_shell_reads_the_command():
    assert reduce("--test", "true $(touch a) ; touch b", output="in.thorin") == 0
    assert os.listdir() == ["in.thorin"] and Path("in.thorin").read_text() == ""


def test_a_stream_gets_only_the_last_result(capfd):
    assert reduce("--test", "grep -q print.uint", output="-") == 0
    assert capfd.readouterr().out.count(".extern") == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--test", "false"], "the input does not show the failure: the command exits with 1"),
        (["--test", "./absent"], "cannot run ./absent: No such file"),
        (["--crashes"], "the compiler does not crash"),
        (["--disagrees"], "the interpreter and native code agree"),
        (["--disagrees", "--passes", "inline"], "need --crashes"),
        (["--crashes", "--add-pass", "absent"], "unknown pass"),
    ],
)
def test_the_input_survives_an_error(options, message, capsys):
    assert reduce(*options, output="in.thorin") == 1
    assert message in capsys.readouterr().err
    assert Path("in.thorin").read_text() == PROGRAM


@pytest.mark.parametrize(
    "options", [[], ["--test", ""], ["--test", "'"], ["--crashes", "--disagrees"], ["--crashes", "--timeout", "nan"]]
)
def test_wrong_usage(options):
    with pytest.raises(SystemExit, match="2"):
        reduce(*options)


def test_a_plugin_is_not_overwritten(capsys):
    Path("a plugin.py").write_text(PLUGIN.format(action="pass"))
    assert reduce(*WITH_PLUGIN, output="a plugin.py") == 1
    assert "would overwrite" in capsys.readouterr().err


def test_a_timeout_ends_all_that_the_command_has_started(capsys):
    os.mkfifo("held")
    held = os.open("held", os.O_RDONLY | os.O_NONBLOCK)
    assert reduce("--test", script("sleep 1000 > held & wait"), "--timeout", "0.3") == 1
    assert "raise the limit with --timeout" in capsys.readouterr().err
    os.set_blocking(held, True)
    with open(held, "rb") as pipe:
        assert pipe.read() == b""  # which it would wait for, while `sleep` lives


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_the_best_so_far(ending):
    once = f'grep -q mul "$1" || exit 1; test -e best && kill -{ending.value} $PPID && sleep 1000'
    test = script(f'{once}; test -e input && cp "$1" best; touch input')
    done = subprocess.run(
        [sys.executable, "-m", "thorin", "reduce", "in.thorin", "--test", test, "-o", "out.thorin"],
        capture_output=True,
        env=os.environ | {"PYTHONPATH": str(Path(thorin.__file__).parents[1])},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    assert done.returncode == 128 + ending and b"Traceback" not in done.stderr
    assert result() == Path("best").read_text()


@pytest.mark.parametrize(("action", "kind"), [("{}[0]", "KeyError at a plugin.py:8"), ("os.abort()", "Abort")])
def test_a_crash_stays_the_same_crash(action, kind, capsys):
    Path("a plugin.py").write_text(PLUGIN.format(action=action))
    assert reduce(*WITH_PLUGIN) == 0
    assert f"picky: {kind}" in capsys.readouterr().err
    assert "%core.wrap.mul" in result() and "square" not in result()


@pytest.mark.parametrize(
    ("action", "limit"), [("while True: pass", ["--timeout", "0.3"]), ("bytearray(1 << 33)", ["--memory", "4000"])]
)
def test_a_built_in_test_has_limits(action, limit, capsys):
    Path("a plugin.py").write_text(PLUGIN.format(action=action))
    assert reduce(*WITH_PLUGIN, *limit) == 1
    assert f"raise the limit with {limit[0]}" in capsys.readouterr().err


@pytest.mark.parametrize("failing", [["compile", "-O1", "-g", "--add-pass", "picky"], ["opt", "--passes", "picky"]])
def test_the_message_for_a_bug_gives_a_command_that_works(failing, capsys):
    Path("a plugin.py").write_text(PLUGIN.format(action="{}[0]"))
    Path("in.thorin").rename("it's $x.thorin")
    assert main([*failing, "it's $x.thorin", "--load", "a plugin.py"]) == 70
    name, *words = shlex.split(capsys.readouterr().err.splitlines()[-1])
    assert name == "thorin-py" and main(words) == 0
    assert "square" not in Path("it's $x.reduced.thorin").read_text()
    assert main([*failing, "it's $x.reduced.thorin", "--load", "a plugin.py"]) == 70


def test_a_wrong_result_is_reduced_without_undefined_behaviour(capsys):
    with BUGS["native code"].planted():
        assert reduce("--disagrees", "-O0") == 0
        module = thorin.parse(result())
        native = subprocess.run(
            [sys.executable, "-m", "reducer.bugs", "native code", "run", "out.thorin", "-O0"],
            capture_output=True,
            text=True,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, Path(__file__).parents[1:3]))},
        )
    assert "native code: another result" in capsys.readouterr().err
    assert module.interpret() != (native.returncode, native.stdout)
    assert result().count("\n") <= 7


def test_the_pass_that_changes_the_result_is_named(capsys):
    loop = """.fun .extern main(mem: %mem.M, argc: .I32): [%mem.M, .I32] =
        .con body(i: .I32, m: %mem.M, next: .Cn %mem.M) = next (%io.print.int (m, %core.wrap.mul 0 (i, argc)));
        %affine.For (.i32, 1, %mem.M) (0I32, 3I32, 1I32, mem, body, .cn m: %mem.M = return (m, argc));"""
    Path("in.thorin").write_text(loop)
    with BUGS["lower"].planted():
        assert reduce("--disagrees", "-O0") == 0
    assert "lower: another result" in capsys.readouterr().err
    assert "%affine.For" in result() and "%core.wrap.mul" not in result()


def test_undefined_behaviour_is_no_disagreement(capsys):
    Path("in.thorin").write_text(PROGRAM.replace("0I32);", "⊥:.I32);"), encoding="utf-8")
    assert reduce("--disagrees") == 1
    assert "does not show the failure" in capsys.readouterr().err
