"""The editions of the syntax. Each turns text into the same syntax tree, and loads when it is first used."""

from __future__ import annotations

from importlib import import_module

from thorin.ir.source import Limits, Source
from thorin.syntax.edition import Edition
from thorin.syntax.edition2024 import EDITION as NATIVE

__all__ = ["NATIVE", "SUFFIXES", "candidates", "edition"]

SUFFIXES = {"2024": ".thorin", "2022": ".thorin", "mim": ".mim"}  # of its files, and of those that they import
_MODULES = {"2024": "edition2024", "2022": "edition2022", "mim": "mim"}


def edition(name: str) -> Edition:
    found: Edition = import_module(f"thorin.syntax.{_MODULES[name]}").EDITION
    return found


def candidates(source: Source, limits: Limits) -> list[str]:
    """The editions that a file may be written in, the likeliest first. An unknown suffix counts as the native one."""
    suffix = next((suffix for suffix in SUFFIXES.values() if source.name.lower().endswith(suffix)), SUFFIXES["2024"])
    names = [name for name in SUFFIXES if SUFFIXES[name] == suffix]
    return next(([name] for name in names if edition(name).claims(source, limits)), names)
