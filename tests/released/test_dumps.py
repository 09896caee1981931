"""What releases printed after each pass still runs: `data-*` is from 0.2.0, and the rest from 0.1.0.

Each program prints 42. Never print the dumps anew.
"""

from pathlib import Path

import pytest

import thorin

DUMPS = Path(__file__).with_name("dumps")


@pytest.mark.parametrize("path", sorted(DUMPS.glob("*.thorin")), ids=lambda path: path.stem)
def test_a_dump_runs(path, capfd):
    module = thorin.load(path)
    assert module.interpret() == (0, "42\n")
    for level in 0, 2:
        assert module.jit(level).main(1) == 0
        assert capfd.readouterr().out == "42\n"


def test_the_dumps_have_the_operations_that_only_passes_write():
    text = "".join([path.read_text(encoding="utf-8") for path in DUMPS.glob("*.thorin")])
    for name in "static pack.heap pack.stack read call count.dup count.drop count.take count.pin run halt".split():
        assert f"%clos.{name}" in text
    assert "%autodiff.derive" in text and "%autodiff.arena" in text
