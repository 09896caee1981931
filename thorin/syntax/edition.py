"""What an edition of the syntax consists of."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from thorin.ir.nodes import Def
from thorin.ir.source import Limits, Source, ThorinError
from thorin.ir.world import World
from thorin.syntax import ast
from thorin.syntax.declarations import Declarations
from thorin.syntax.printer import show

GONE = ""  # the spelling of a name that an edition does not have


class Edition(NamedTuple):
    parse: Callable[[Source, Limits], ast.Module]
    elaborator: type[Declarations]
    respell: Callable[[str], str | None]  # the native expression for an annex name, if it differs
    files_first: frozenset[str]  # dialects that it does not know, so an import of that name may mean a file
    claims: Callable[[Source, Limits], bool] = lambda *_: True  # whether a file has words that only this edition has
    always_imported: tuple[str, ...] = ()
    ignored_imports: frozenset[str] = frozenset()
    show: Callable[[World, Def], str] = show
    reword: Callable[[ThorinError, Source], ThorinError] = lambda error, _: error
