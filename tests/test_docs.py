"""The commands and snippets of the docs work.

A `python` block is executed, an `sh` block is run, and a `thorin` or `mim` block is type-checked, all in one folder.
A block that starts with `file: NAME` in a comment is saved there first. What the README asks of `make` is CI's job.
"""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import thorin

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "examples/ml/README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.DOTALL | re.MULTILINE)
TOOLS = {"cc": r"\bcc\b|make |--link|\.so\b", "dot": r"\.(svg|png|pdf)\b"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_blocks_of_a_page(page, tmp_path, monkeypatch):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    code = "".join(text for language, text in blocks if language in ("sh", "python"))
    for tool, pattern in TOOLS.items():
        if re.search(pattern, code) and not shutil.which(tool):
            pytest.skip(f"needs {tool}")
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    namespace = {"__name__": "page"}
    for language, text in blocks:
        if saved := re.match(r"(?:#|//) file: (\S+)", text):
            Path(saved[1]).parent.mkdir(parents=True, exist_ok=True)
            Path(saved[1]).write_text(text, encoding="utf-8")
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "sh":
            done = subprocess.run(["sh", "-ec", text], capture_output=True, text=True)
            assert done.returncode == 0, text + done.stderr
        elif language in ("thorin", "mim"):
            thorin.parse(text, f"{page.stem}.{language}")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", BLOCK.sub("", page.read_text(encoding="utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []
