"""The rule that tells Make and Ninja what an output depends on."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from pathlib import Path

from thorin.ir.source import ThorinError

_SYNTAX = re.compile(r"[=;|]|\)$")  # Make has no escape for these that holds on both sides of a rule


def rule(output: str, inputs: Sequence[Path]) -> str:
    """Each input is also a target without a recipe, so that Make goes on when one has been deleted."""
    names = [_escape(os.path.relpath(path) if _SYNTAX.search(str(path)) else str(path)) for path in inputs]
    return "\n".join([" \\\n  ".join([_target(_escape(output)), *names]), *map(_target, names), ""])


def _target(name: str) -> str:
    return name.replace("%", r"\%") + ":"


def _escape(name: str) -> str:
    """What cannot be escaped is left to a wildcard."""
    if "\n" in name:
        raise ThorinError(f"a depfile cannot name {name!r}, which contains a line break")
    return re.sub(r"(\\*)([ \t#:])", r"\1\1\\\2", _SYNTAX.sub("?", name)).replace("$", "$$")
