"""The editions of the syntax. Each turns text into the same syntax tree, with whatever lexer and grammar it needs."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from thorin.ir.source import Limits, Source
from thorin.syntax import ast, edition2022, edition2024


class Edition(NamedTuple):
    suffix: str  # of its files, and of those that they import
    parse: Callable[[Source, Limits], ast.Module]
    claims: Callable[[Source, Limits], bool]  # whether a file has words that only this edition has
    respell: Callable[[str], str | None] = lambda _: None  # the native expression for an annex name, if it differs
    ignored_imports: frozenset[str] = frozenset()


EDITIONS = {
    "2024": Edition(".thorin", edition2024.parse, edition2024.claims),
    "2022": Edition(".thorin", edition2022.parse, edition2022.claims, edition2022.respell, frozenset(["tool"])),
}
NATIVE = EDITIONS["2024"]


def candidates(source: Source, limits: Limits) -> list[Edition]:
    """The editions that a file may be written in, the likeliest first. An unknown suffix counts as the native one."""
    suffix = next((each.suffix for each in EDITIONS.values() if source.name.endswith(each.suffix)), NATIVE.suffix)
    editions = [edition for edition in EDITIONS.values() if edition.suffix == suffix]
    return next(([edition] for edition in editions if edition.claims(source, limits)), editions)
