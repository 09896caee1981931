"""`--print-after`, `--dump-dir`, `--time-passes` and the progress line."""

import io
import threading
from pathlib import Path

import pytest

import thorin
from thorin.cli.main import main
from thorin.cli.timing import Progress

ADDER = str(Path(__file__).parents[2] / "examples/adder.thorin")
BUGGY = """
import thorin

def forget(world):
    world.exports["main"] = world.lam(world.exports["main"].type, "main")

FORGET = thorin.Pass("forget", forget, needs=(thorin.MEM_FIRST,))
CRASH = thorin.Pass("crash", lambda world: 1 / 0, needs=(thorin.MEM_FIRST,))
"""


@pytest.fixture
def buggy(tmp_path):
    (tmp_path / "buggy.py").write_text(BUGGY)
    return ["--load", str(tmp_path / "buggy.py")]


def test_watching_does_not_change_the_output(tmp_path, capfd):
    main(["compile", ADDER, "-O0"])
    plain = capfd.readouterr()
    main(["compile", ADDER, "-O0", "--time-passes", "--print-after", "all", "--dump-dir", str(tmp_path)])
    assert plain.err == "" and capfd.readouterr().out == plain.out


def test_print_after_prints_a_program(capfd):
    assert main(["compile", ADDER, "-O0", "--print-after", "closure-convert"]) == 0
    text = capfd.readouterr().err
    assert text.startswith("// after closure-convert\n") and "%clos.pack" in text
    assert thorin.parse(text).interpret().stdout == "42\n"


def test_print_after_knows_the_passes(capfd):
    assert main(["compile", ADDER, "--print-after", "closure-conver"]) == 1
    assert "did you mean `closure-convert`?" in capfd.readouterr().err


def test_each_dump_runs(tmp_path):
    assert main(["opt", ADDER, "--passes", "reclaim", "--dump-dir", str(tmp_path / "a/b")]) == 0
    texts = sorted((tmp_path / "a/b").glob("*.thorin"))
    assert [text.stem for text in texts] == ["00-elaborate", "01-mem-normalize", "02-closure-convert", "03-reclaim"]
    for text in texts:
        assert thorin.load(text).interpret().stdout == "42\n"
        assert text.with_suffix(".dot").read_text(encoding="utf-8").startswith("digraph")


def test_only_steps_on_the_graph_are_dumped(tmp_path):
    assert main(["compile", ADDER, "-o", str(tmp_path / "adder.o"), "--dump-dir", str(tmp_path)]) == 0
    assert max(tmp_path.glob("*.dot")).stem.endswith("-reclaim")


def test_dumps_outlive_a_crash(buggy, tmp_path):
    assert main(["compile", ADDER, *buggy, "--add-pass", "crash", "--dump-dir", str(tmp_path)]) == 70
    assert sorted(file.stem for file in tmp_path.glob("*.dot")) == ["00-elaborate", "01-mem-normalize"]


def test_a_broken_graph_is_dumped_and_drawn(buggy, tmp_path, capfd):
    assert main(["compile", ADDER, *buggy, "--add-pass", "forget", "--dump-dir", str(tmp_path)]) == 70
    assert "forget: it left a broken graph: `main` has no body" in capfd.readouterr().err
    assert "<unfinished>" in (tmp_path / "02-forget.thorin").read_text(encoding="utf-8")
    assert main(["dot", ADDER, *buggy, "--after", "forget"]) == 70
    assert "no body" in capfd.readouterr().out


def test_a_dump_folder_that_cannot_be_made_is_an_error(capfd):
    assert main(["compile", ADDER, "--dump-dir", ADDER]) == 1
    assert "cannot make the folder" in capfd.readouterr().err


def test_time_passes_has_a_row_for_each_step(capfd):
    main(["compile", ADDER, "--time-passes"])
    header, *rows = [line.split() for line in capfd.readouterr().err.splitlines()]
    assert header == ["step", "seconds", "total", "nodes", "built"]
    assert (rows[0][0], rows[-1][0]) == ("elaborate", "emit")
    assert int(rows[0][3]) == len(thorin.nodes(thorin.load(ADDER).world.exports.values()))


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.written = threading.Event()

    def flush(self):
        self.written.set()


def test_progress_shows_a_long_step_and_is_cleared_even_if_it_fails():
    terminal, threads = Terminal(), threading.active_count()
    slow = thorin.Pass("slow", lambda world: terminal.written.wait(60) / 0)
    with pytest.raises(thorin.InternalError):
        thorin.load(ADDER).run(slow, observers=[Progress(terminal, delay=0)])
    assert "thorin-py: slow, " in terminal.getvalue() and terminal.getvalue().endswith("\x1b[K\r")
    assert threading.active_count() == threads


def test_progress_is_silent_for_a_short_compilation():
    terminal = Terminal()
    thorin.load(ADDER).to_llvm(observers=[Progress(terminal, delay=3600)])
    assert terminal.getvalue() == ""
