"""Pictures of a program, through Graphviz. They work at every stage, and on a graph that a pass has left broken."""

from __future__ import annotations

from typing import NamedTuple

import graphviz

from thorin.backends.dot.canvas import FAINT, tinted
from thorin.backends.dot.outline import Outline
from thorin.backends.dot.views import CallsView, FlowView, GraphView, View
from thorin.ir.nodes import Lam
from thorin.ir.source import Note, ThorinError
from thorin.ir.world import World
from thorin.syntax import hints

VIEWS: dict[str, type[View]] = {"graph": GraphView, "flow": FlowView, "calls": CallsView}  # each coarser than the last


class Picture(NamedTuple):
    graph: graphviz.Digraph
    hint: str | None  # what it leaves out; it also says so itself


def draw(world: World, view: str = "graph", function: str | None = None) -> Picture:
    """One view of the program, or of a function and those inside it. If that is too large, a coarser one."""
    if view not in VIEWS:
        raise ThorinError(f"unknown view `{view}`", None, Note(f"the views are {', '.join(VIEWS)}"))
    outline = Outline(world)
    chosen = list(outline.functions) if function is None else _select(outline, function, view)
    coarsest = "flow" if function is not None and view != "calls" else "calls"
    names = list(VIEWS)
    for name in names[names.index(view) : names.index(coarsest) + 1]:
        canvas = VIEWS[name](outline)
        functions = [lam for lam in chosen if name == "calls" or not lam.foreign]
        shown = _fitting(canvas, functions)
        missing = sum([len(outline.functions[f]) - len(shown.get(f, ())) for f in functions])
        if not missing:
            break
    canvas.draw(shown)
    remarks = [f"too large for the {view} view, so this is the {name} view"] if name != view else []
    if missing:
        left_out = f"{len(functions) - len(shown)} functions" if name == "calls" else f"{missing} blocks"
        remarks.append(f"{left_out} are left out")
    if remarks and function is None:
        remarks.append("pick one function with --function")
    if remarks:
        canvas.graph.attr(label=f"<{'<br/>'.join([tinted(line, FAINT) for line in remarks])}>", labelloc="t")
    return Picture(canvas.graph, "; ".join(remarks) or None)


def render(graph: graphviz.Digraph, format: str) -> bytes:
    """Lay out a picture with the program `dot`."""
    try:
        data: bytes = graph.pipe(format=format, quiet=True)
    except graphviz.ExecutableNotFound:
        note = Note("install Graphviz, or write a .dot file, which needs no program")
        raise ThorinError(f"a .{format} file needs the program `dot`, which is not on the PATH", None, note) from None
    except graphviz.CalledProcessError as error:
        raise ThorinError(f"`dot` failed: {error.stderr.decode(errors='replace').strip()}") from None
    return data


def _select(outline: Outline, name: str, view: str) -> list[Lam]:
    """The functions with this name, or with a block of this name, and what goes with them."""
    exported = outline.world.exports.get(name)
    found = list({outline.function_of[lam]: None for lam in outline.lams if lam.name == name or lam is exported})
    if not found:
        similar = hints.did_you_mean(name, [lam.name for lam in outline.lams if lam.name])
        raise ThorinError(f"the program has no function `{name}` at this point", None, *similar)
    if view != "calls":
        return outline.with_local(found)
    callers = [other for other in outline.functions if not set(found).isdisjoint(outline.references[other])]
    return list(dict.fromkeys([*found, *[other for f in found for other in outline.references[f]], *callers]))


def _fitting(view: View, functions: list[Lam]) -> dict[Lam, list[Lam]]:
    """The blocks that stay within the budget of a view, from the first on."""
    shown: dict[Lam, list[Lam]] = {}
    room = view.budget
    for function in functions:
        for block in view.outline.functions[function]:
            room -= view.cost(block)
            if room < 0:
                return shown
            shown.setdefault(function, []).append(block)
    return shown
