"""Graphs that a user's Python code has built, which nothing but the `World` has checked."""

from __future__ import annotations

import sys
from functools import cache
from pathlib import Path
from types import FrameType

from thorin.ir.nodes import Binder, Def, Lam
from thorin.ir.source import Note, Source, Span
from thorin.ir.walk import nodes
from thorin.ir.world import World


def defect(world: World) -> Note | None:
    """What keeps the exports from being a program. The `World` sees one node at a time, so it cannot prevent these."""
    for name, lam in world.exports.items():
        if not isinstance(lam, Lam):
            return Note(f"the export `{name}` is not a lambda")
        if not is_symbol(name):
            return Note(f"{name!r} cannot be a symbol", lam.span)
    for node in nodes(world.exports.values()):
        if isinstance(node, Binder) and not node.complete:
            return Note(f"`{node.name or 'λ'}` has no body", node.span)
        if isinstance(node, Lam) and node.foreign and not is_symbol(node.name):
            return Note(f"{node.name!r} cannot be a symbol", node.span)
    for name, lam in world.exports.items():
        if free := world.free.of(lam).to_list():
            made = f", and is made at {free[0].span}" if free[0].span else ""
            return Note(f"`{name}` is exported, but `{world.show(free[0])}` is free in it{made}", lam.span)
    return None


def is_symbol(name: object) -> bool:
    return isinstance(name, str) and name.isprintable() and name != ""


def misuse(error: AttributeError) -> TypeError | None:
    """The `World` takes its operands for nodes unchecked, since it is the compiler's inner loop."""
    if isinstance(error.obj, Def) or not hasattr(Def, error.name or "") or _is_users(_raised_in(error)):
        return None
    return TypeError(f"expected a node, found {error.obj!r}; `world.lit` and `world.nat_lit` make one of a number")


def _raised_in(error: BaseException) -> str:
    import traceback

    return traceback.extract_tb(error.__traceback__)[-1].filename


class PythonLines:
    """Positions in the user's Python code."""

    def __init__(self) -> None:
        self._sources: dict[str, Source] = {}
        self._spans: dict[tuple[str, int], Span] = {}

    def running(self) -> Span | None:
        """The innermost line that is under way."""
        frame: FrameType | None = sys._getframe(1)
        while frame and not _is_users(frame.f_code.co_filename):
            frame = frame.f_back
        return self.span(frame.f_code.co_filename, frame.f_lineno) if frame else None

    def span(self, file: str, number: int) -> Span:
        if (file, number) not in self._spans:
            import linecache

            if file not in self._sources:
                self._sources[file] = Source(file, "".join(linecache.getlines(file)))
            line = linecache.getline(file, number).rstrip()
            column = len(line) - len(line.lstrip()) + 1
            self._spans[file, number] = self._sources[file].span(number, column, len(line.lstrip()))
        return self._spans[file, number]


def python_span(error: BaseException) -> Span | None:
    """The last line of the user's Python code that `error` came through."""
    import traceback

    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    spans = (PythonLines().span(file, number) for file, number in reversed(places) if number and _is_users(file))
    return next((span for span in spans if span.source.text), None)


@cache
def _is_users(file: str) -> bool:
    import sysconfig

    path = Path(file)
    is_standard = path.is_relative_to(sysconfig.get_path("stdlib")) and "site-packages" not in path.parts
    is_generated = file.startswith(("<frozen ", "<attrs "))
    return not (is_standard or is_generated or path.is_relative_to(Path(__file__).parents[1]))
