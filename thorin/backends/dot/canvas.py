"""What the three views have in common: colours, boxes and edges."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from graphviz import Digraph, nohtml

from thorin.backends.dot.labels import Labels, escape
from thorin.backends.dot.outline import Outline
from thorin.ir.nodes import Def, Lam

INK, FAINT, PAPER = "#24292f", "#7d8590", "#f6f8fa"
MEM, MEM_FILL = "#0969da", "#ddf0ff"
CAPTURE, CAPTURE_FILL = "#c94f00", "#ffe5cf"
FUNCTION, FUNCTION_FILL = "#6639ba", "#ece3ff"
LEAVE, LEAVE_FILL = "#1a7f37", "#dafbe1"
BROKEN, BROKEN_FILL = "#cf222e", "#ffd8d8"
FONT = "Helvetica,Arial,sans-serif"


class Canvas:
    """One picture in the making. Its nodes are numbered as they come, so it does not depend on the graph's numbers."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self.labels = Labels(outline)
        self.graph = Digraph("thorin")
        self.graph.attr(fontname=FONT, fontcolor=INK, nodesep="0.25", ranksep="0.28", pad="0.15", tooltip=" ")
        self.graph.attr("node", fontname=FONT, fontsize="11", fontcolor=INK, color=FAINT, fillcolor="white")
        self.graph.attr("node", shape="box", style="rounded,filled", height="0.28", width="0.3", margin="0.1,0.04")
        self.graph.attr("edge", fontname=FONT, fontsize="10", color=FAINT, arrowsize="0.6", tooltip=" ")
        self._ids: dict[object, str] = {}
        self._open = [self.graph]

    def id(self, key: object) -> str:
        return self._ids.setdefault(key, f"n{len(self._ids)}")

    def node(self, key: object, label: str, about: Def, **style: str) -> None:
        """`label` is HTML-like. `about` gives the tooltip."""
        lines = [escape(line, 400) for line in self.labels.tooltip(about).split("\n")]
        tooltip = nohtml("&#10;".join(lines).replace("\\", "\\\\"))  # Graphviz unescapes a tooltip twice
        self._open[-1].node(self.id(key), f"<{label}>", tooltip=tooltip, **style)

    def edge(self, tail: object, head: object, label: str = "", **style: str) -> None:
        self.graph.edge(self.id(tail), self.id(head), f"< {escape(label)} >" if label else None, **style)

    @contextmanager
    def cluster(self, key: object, title: str = "", **style: str) -> Iterator[None]:
        """`title` is HTML-like."""
        cluster = Digraph(f"cluster_{self.id(('cluster', key))}")
        cluster.attr(label=f"<{title}>" if title else "", labeljust="l", labelloc="t", style="rounded,filled", **style)
        self._open.append(cluster)
        yield
        self._open.pop()
        self._open[-1].subgraph(cluster)

    def function(self, function: Lam) -> AbstractContextManager[None]:
        title = f"<b>{escape(self.labels.name(function))}</b>  {tinted(self.remark(function), FAINT)}"
        return self.cluster(function, title, fontsize="12", color="#c9d1d9", fillcolor=PAPER)

    def remark(self, function: Lam) -> str:
        """Where a function comes from."""
        span = function.span
        kind = ["C"] if function.foreign else ["exported"] if function in self.outline.world.exports.values() else []
        return ", ".join(
            [*kind, *([f"{Path(span.file).name}:{span.line}"] if span and not span.source.builtin else [])]
        )


def tinted(text: str, color: str) -> str:
    return f'<font color="{color}">{escape(text)}</font>' if text else ""


def left_aligned(lines: list[str]) -> str:
    rows = "".join([f'<tr><td align="left">{line}</td></tr>' for line in lines])
    return f'<table border="0" cellspacing="0" cellpadding="1">{rows}</table>'
