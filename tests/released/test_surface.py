"""What has been released stays. Each `VERSION.json` is what `surface.py` printed for that release: never edit it."""

import json
import re
from pathlib import Path

import pytest
from released import surface

from thorin.cli.main import main

HERE = Path(__file__).parent
RELEASES = {file.stem: json.loads(file.read_text(encoding="utf-8")) for file in sorted(HERE.glob("*.json"))}
each_release = pytest.mark.parametrize("released", RELEASES.values(), ids=RELEASES)
PASSES = """attach-rules lower mem-normalize inline promote-slots prune-params contify simplify optimize autodiff
    closure-convert reclaim initialize-globals""".split()
EXPLAIN_KEYS = "name file line column form copies captures environment_bytes reason cps".split()


def still_takes(old, new):
    """Whether each call that fits the parameters `old` means the same with `new`."""
    positional = [parameter for parameter in old if not parameter.startswith("*, ")]
    added = [parameter for parameter in new if parameter not in old]
    return (
        new[: len(positional)] == positional
        and set(old) <= set(new)
        and all("=" in each or re.match(r"\*\w", each) for each in added)
    )


@pytest.mark.parametrize(
    ("new", "fits"),
    [
        (["a", "b=1", "c=2", "*, e=4", "*, d=3"], True),
        (["a", "c=2", "b=1", "*, d=3"], False),
        (["a", "b=2", "*, d=3"], False),
        (["a", "b=1"], False),
        (["a", "b=1", "*, d=3", "*, e"], False),
    ],
)
def test_only_optional_parameters_may_be_added(new, fits):
    assert still_takes(["a", "b=1", "*, d=3"], new) == fits


@each_release
def test_the_public_names_keep_their_signatures(released):
    names = surface.names()
    assert released["names"].keys() - names.keys() == set()
    for name, old in released["names"].items():
        assert names[name][: len(old)] == old if name.startswith("case ") else still_takes(old, names[name]), name


@each_release
def test_the_commands_keep_their_flags(released):
    flags = surface.commands()
    assert released["commands"].keys() - flags.keys() == set()
    for flag, choices in released["commands"].items():
        assert set(choices) <= set(flags[flag]), flag


def test_the_passes_keep_their_names(capfd):
    main(["passes"])
    assert set(PASSES) <= {line.partition(" ")[0] for line in capfd.readouterr().out.splitlines()}


def test_explain_keeps_its_keys(capfd):
    assert main(["explain", str(HERE.parents[1] / "examples/adder.thorin"), "-O0", "--json"]) == 0
    rows = json.loads(capfd.readouterr().out)
    assert rows and all(set(EXPLAIN_KEYS) <= row.keys() for row in rows)
