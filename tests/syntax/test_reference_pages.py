"""The reference pages keep up with the product."""

import re
import runpy
from pathlib import Path

import pytest

from thorin.cli.main import COMMANDS, main

ROOT = Path(__file__).parents[2]


def test_the_tables_of_operations_are_current():
    tool = runpy.run_path(str(ROOT / "tools/dialect_tables.py"))
    assert tool["PAGE"].read_text(encoding="utf-8") == tool["page"](), "run `python tools/dialect_tables.py`"


@pytest.mark.parametrize("command", COMMANDS)
def test_every_command_and_flag_is_in_the_manual(command, capsys):
    with pytest.raises(SystemExit):
        main([command, "--help"])
    flags = set(re.findall(r"^  (--?[\w-]+)", capsys.readouterr().out, re.MULTILINE)) - {"-h"}
    manual = (ROOT / "docs/cli.md").read_text(encoding="utf-8")
    assert [word for word in [command, *sorted(flags)] if f"`{word}" not in manual] == []
