"""The command line when the input, the output or the user does not play along."""

import os
import pty
import re
import signal
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from thorin.cli.main import main

ERRORS = Path(__file__).parents[1] / "cases/errors"
CASES = tomllib.loads((ERRORS / "cases.toml").read_text())
COMMAND = [sys.executable, "-m", "thorin"]
PROGRAM = ".lam .extern f(t: «2; .Nat»): .Nat = t#0_2;".encode()


@pytest.fixture
def program(tmp_path):
    path = tmp_path / "größe.thorin"
    path.write_bytes(PROGRAM)
    return str(path)


def run(*args, **options):
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE} | options
    return subprocess.run([*COMMAND, *args], timeout=120, **options)


@pytest.mark.parametrize("name", CASES)
def test_a_bad_file_gets_a_diagnostic_at_its_line_and_no_output(name, tmp_path, capsys):
    assert main(["compile", str(ERRORS / name), "-o", str(tmp_path / "out.ll"), "--max-unfolding", "5000"]) == 1
    first, source, carets, *_ = capsys.readouterr().err.splitlines()
    line = int(re.match(rf".*{name}:(\d+):\d+: error: ", first)[1])
    assert line in CASES[name]["lines"]
    assert source.lstrip().startswith(f"{line} |") and carets.endswith("^")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(("name", "cause"), [("absent", "No such file"), (".", "Is a directory"), ("x" * 999, "long")])
def test_an_unreadable_input(name, cause, tmp_path, capsys):
    assert main(["check", str(tmp_path / name)]) == 1
    assert re.fullmatch(f"thorin-py: error: cannot read .*{cause}.*\n", capsys.readouterr().err)


@pytest.mark.parametrize("name", ["absent/out", "absent/", ".", "größe.thorin/out"])
def test_an_unwritable_output(name, program, tmp_path, capsys):
    assert main(["opt", program, "-o", f"{tmp_path}/{name}"]) == 1
    assert "cannot write" in capsys.readouterr().err
    assert len(list(tmp_path.iterdir())) == 1


def test_opt_upgrades_a_2022_file_in_place(tmp_path):
    path = tmp_path / "old.thorin"
    path.write_text(".cn k [x: .Nat] = { k x };")
    assert main(["opt", str(path), "-o", str(path)]) == 0
    assert path.read_text() == ".con k(x: .Nat) =\n    k x;\n"


def test_a_huge_limit_is_no_limit(program):
    assert main(["check", program, "--max-file-size", "9" * 30]) == 0


def test_wrong_usage_exits_with_2(program):
    with pytest.raises(SystemExit, match="2"):
        main([program, "--output-ll", "-"])


def test_a_bug_of_ours_exits_with_70_and_names_the_step(program, monkeypatch, capsys):
    monkeypatch.setattr("thorin.api.module.print_program", lambda _: 1 / 0)
    assert main(["opt", program]) == 70
    assert "internal error: print: ZeroDivisionError" in capsys.readouterr().err


def test_an_ascii_locale_changes_no_result():
    environment = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    assert (
        "«3; .Nat»".encode()
        in run("opt", "-", input=".ax %a.b: «3; .Nat»; .lam f() = %a.b;".encode(), env=environment).stdout
    )
    assert b"found `<<2; .Nat>>`" in run("check", "-", input=b".let a: * = (1, 2);", env=environment).stderr


@pytest.mark.parametrize(("no_color", "coloured"), [("", True), ("1", False)])
def test_a_terminal_gets_colour_unless_the_user_objects(no_color, coloured):
    reader, terminal = pty.openpty()
    run("check", "-", input=b"?", stderr=terminal, env=os.environ | {"NO_COLOR": no_color, "TERM": "xterm"})
    assert (b"\x1b[" in os.read(reader, 4096)) == coloured
    os.close(reader)
    os.close(terminal)


def test_a_closed_pipe_ends_quietly(program):
    reader, writer = os.pipe()
    os.close(reader)
    result = run("opt", program, stdout=writer)
    os.close(writer)
    assert (result.returncode, result.stderr) == (128 + signal.SIGPIPE, b"")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_full_disk_is_one_line(program):
    with open("/dev/full", "wb") as full:
        result = run("opt", program, stdout=full)
    assert result.returncode == 1
    assert result.stderr == b"thorin-py: error: cannot write to standard output: No space left on device\n"


def test_an_interrupt_ends_quietly(tmp_path):
    os.mkfifo(fifo := tmp_path / "slow.thorin")
    process = subprocess.Popen(
        [*COMMAND, "check", fifo],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    )
    with fifo.open("wb"):  # returns once the compiler is reading
        process.send_signal(signal.SIGINT)
    assert (process.communicate(timeout=120)[1], process.returncode) == (b"", 128 + signal.SIGINT)
