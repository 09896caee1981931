"""Graphs that a user's Python code has built, which nothing but the `World` has checked."""

from __future__ import annotations

from pathlib import Path

from thorin.ir.nodes import Binder, Lam
from thorin.ir.source import Note, Source, Span
from thorin.ir.walk import nodes
from thorin.ir.world import World


def defect(world: World) -> Note | None:
    """What keeps the exports from being a program. The `World` sees one node at a time, so it cannot prevent these."""
    for name, lam in world.exports.items():
        if not isinstance(lam, Lam):
            return Note(f"the export `{name}` is not a lambda")
    for node in nodes(world.exports.values()):
        if isinstance(node, Binder) and not node.complete:
            return Note(f"`{node.name or 'λ'}` has no body", node.span)
    for name, lam in world.exports.items():
        if free := world.free.of(lam).to_list():
            return Note(f"`{name}` is exported, but `{world.show(free[0])}` is free in it", lam.span)
    return None


def python_span(error: BaseException) -> Span | None:
    """The last line of the user's Python code that `error` came through."""
    import linecache
    import traceback

    places = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
    ours = Path(__file__).parents[1]
    standard = Path(linecache.__file__).parent
    for file, number in reversed(places):
        is_standard = Path(file).is_relative_to(standard) and "site-packages" not in Path(file).parts
        lines = [] if is_standard or Path(file).is_relative_to(ours) else linecache.getlines(file)
        if number and number <= len(lines):
            start, line = sum(map(len, lines[: number - 1])), lines[number - 1].rstrip()
            return Span(Source(file, "".join(lines)), start + len(line) - len(line.lstrip()), start + len(line))
    return None
