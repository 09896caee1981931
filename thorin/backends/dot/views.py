"""The three views. Each draws some functions, and can tell beforehand how many boxes and edges one of them takes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from math import isqrt

from thorin.backends.dot.canvas import (
    BROKEN,
    BROKEN_FILL,
    CAPTURE,
    CAPTURE_FILL,
    FAINT,
    FUNCTION,
    FUNCTION_FILL,
    INK,
    MEM,
    MEM_FILL,
    Canvas,
    left_aligned,
    tinted,
)
from thorin.backends.dot.labels import escape
from thorin.dialects import clos
from thorin.dialects.base import is_effect
from thorin.dialects.mem import is_token
from thorin.ir.nodes import App, Def, Lam, is_cn, is_op
from thorin.ir.walk import post_order

IN_A_ROW = 4  # functions; more of them are stacked in columns
REACH = 5  # the ranks that an edge of the calls view may span; a use further off is written out
LINES = 10  # steps that the flow view lists in one block


class View(Canvas):
    budget: int  # boxes and edges that still read well, and that `dot` lays out in a few seconds

    def cost(self, lam: Lam) -> int:
        raise NotImplementedError

    def draw(self, functions: dict[Lam, list[Lam]]) -> None:
        """Draw these blocks of these functions."""
        raise NotImplementedError

    def stack(self, functions: dict[Lam, list[Lam]], bottom: Callable[[Lam], object]) -> None:
        """Put many functions into columns. Graphviz's own packing loses clusters and edge labels."""
        if len(functions) <= IN_A_ROW:
            return
        columns: list[list[Lam]] = [[] for _ in range(max(isqrt(len(functions)), IN_A_ROW - 1))]
        for function in functions:
            column = min(columns, key=lambda column: sum([self.cost(b) for f in column for b in functions[f]]))
            above = {block: rank for rank, block in enumerate(functions[column[-1]] if column else ())}
            for block, rank in above.items():
                if all(above.get(exit.target, 0) <= rank for exit in self.outline.exits[block]):
                    self.edge(bottom(block), function, style="invis", minlen="2")
            column.append(function)


class GraphView(View):
    """The nodes of each lambda. A value from another block of the same function is only named."""

    budget = 900

    def cost(self, lam: Lam) -> int:
        size = sum([1 + len(self.outline.inputs[node]) for node in [lam, *self.outline.steps[lam]]])
        return 2 + size + size**2 // 200  # the edges within one block cross, and the layout takes long

    def draw(self, functions: dict[Lam, list[Lam]]) -> None:
        self.graph.attr(newrank="true")
        self._links = len(functions) <= IN_A_ROW  # edges between functions; among more they would be a tangle
        drawn = {block for blocks in functions.values() for block in blocks}
        for function, blocks in functions.items():
            with self.function(function):
                for block in blocks:
                    with self.cluster(block, color="#d8dee4", fillcolor="white"):
                        self._block(block, drawn)
        self.stack(functions, lambda block: ("end", block))

    def _block(self, lam: Lam, drawn: set[Lam]) -> None:
        outline, labels = self.outline, self.labels
        is_function = lam in outline.functions
        header = f"<b>{escape(labels.name(lam))}</b> {escape(f'({labels.bound(lam)})')}"
        self.node(lam, header, lam, color=FUNCTION, fillcolor=FUNCTION_FILL if is_function else "white")
        for step in outline.steps[lam]:
            style = {"color": MEM, "fillcolor": MEM_FILL} if is_effect(step) else {}
            self.node(step, _assignment(self, step), step, **style)
            self._inputs(step, step, lam, drawn)
        end = "end", lam
        style = {"color": INK} if lam.complete else {"color": BROKEN, "fillcolor": BROKEN_FILL}
        self.node(end, escape(labels.end(lam)), lam.body if lam.complete else lam, style="filled", **style)
        self._inputs(end, lam, lam, drawn)
        used = {outline.origin.get(value) for value in outline.used_by(lam)}
        for step in outline.steps[lam]:
            if step not in used:  # it is for later blocks, but the end still comes last
                self.edge(step, end, style="invis")
        for target, kind, label in outline.exits[lam]:
            if target in drawn and target not in outline.functions:
                self.edge(end, target, label, penwidth="1.4", **_exit_style(kind))

    def _inputs(self, key: object, user: Def, lam: Lam, drawn: set[Lam]) -> None:
        outline = self.outline
        sources: dict[object, bool] = {}  # whether a token comes from there
        for value in outline.inputs[user]:
            origin = outline.origin.get(value, value)
            if isinstance(value, Lam):
                is_other_function = value in outline.functions and value is not outline.function_of[lam]
                if self._links and is_other_function and value in drawn:
                    self.edge(key, value, color=FUNCTION, style="dotted", arrowhead="empty", constraint="false")
            elif outline.is_unbound(value) or outline.is_captured(value, lam):
                sources[self._outer(value, lam, drawn)] = is_token(value.type)
            elif outline.home[origin] is lam and not (origin is lam and is_cn(value.type)):
                sources[origin] = sources.get(origin, False) or is_token(value.type)
        for source, token in sources.items():
            self.edge(source, key, **({"color": MEM, "penwidth": "2", "weight": "4"} if token else {}))
        if not sources:
            self.edge(lam, key, style="invis")

    def _outer(self, value: Def, lam: Lam, drawn: set[Lam]) -> object:
        """The mark in `lam` for a value that its function does not bind."""
        outline, key, name = self.outline, (value, lam), f"<b>{escape(self.labels.name(value))}</b>"
        if key in self._ids:
            return key
        if outline.is_unbound(value):
            self.node(key, f"unbound {name}", value, color=BROKEN, fillcolor=BROKEN_FILL)
            return key
        home = outline.home[outline.origin[value]]
        if self._links and home in drawn:
            self.edge(outline.origin[value], key, color=CAPTURE, style="dashed", penwidth="1.4", constraint="false")
        else:
            name += escape(f" of {self.labels.name(outline.function_of[home])}")
        self.node(key, f"captured {name}", value, color=CAPTURE, fillcolor=CAPTURE_FILL)
        return key


class FlowView(View):
    """The blocks of each function, and the jumps between them."""

    budget = 600

    def cost(self, lam: Lam) -> int:
        return 1 + len(self.outline.exits[lam])

    def draw(self, functions: dict[Lam, list[Lam]]) -> None:
        for function, blocks in functions.items():
            with self.function(function):
                for block in blocks:
                    self._block(block, block is function)
            rank = {block: position for position, block in enumerate(blocks)}
            for block in blocks:
                for target, kind, label in self.outline.exits[block]:
                    if target in rank and rank[target] > rank[block]:
                        self.edge(block, target, label, **_exit_style(kind))
                    elif target in rank:
                        self.edge(block, target, label, color=FUNCTION, penwidth="1.6")
        self.stack(functions, lambda block: block)

    def _block(self, lam: Lam, is_entry: bool) -> None:
        labels, steps = self.labels, self.outline.steps[lam]
        shown = steps if len(steps) <= LINES else steps[: LINES - 1]
        lines = [f"<b>{escape(labels.header(lam))}</b>"]
        lines += [f'<font color="{MEM if is_effect(s) else INK}">{_assignment(self, s, False)}</font>' for s in shown]
        lines += [tinted(f"… {len(steps) - len(shown)} more", FAINT)] if len(shown) < len(steps) else []
        lines += [tinted(labels.end(lam), INK if lam.complete else BROKEN)]
        style = {"color": FUNCTION, "fillcolor": FUNCTION_FILL} if is_entry else {}
        self.node(lam, left_aligned(lines), lam, margin="0.08,0.03", **style)


class CallsView(View):
    """The functions with their environments: who calls whom, and who uses whom as a value."""

    budget = 300

    def cost(self, lam: Lam) -> int:
        return 1 + len(self.outline.references[lam]) if lam in self.outline.functions else 0

    def draw(self, functions: dict[Lam, list[Lam]]) -> None:
        outline = self.outline
        records = self._records()
        uses = {f: [other for other in outline.references[f] if other in functions] for f in functions}
        depth = _depths(uses)
        self.graph.attr(rankdir="LR" if max(depth.values(), default=0) <= REACH else "TB", ranksep="0.5")
        for function in functions:
            far = [other for other in uses[function] if abs(depth[other] - depth[function]) > REACH]
            self._function(function, records.get(function), far)
            exits = [exit for block in outline.functions[function] for exit in outline.exits[block]]
            called = {exit.target for exit in exits if exit.kind != "then"}
            steps = [step for block in outline.functions[function] for step in outline.steps[block]]
            called |= {step.callee for step in steps if isinstance(step, App) and isinstance(step.callee, Lam)}
            for other in [other for other in uses[function] if other not in far]:
                if other in called:
                    self.edge(function, other, color=INK)
                else:
                    self.edge(function, other, "as a value", color=CAPTURE, fontcolor=CAPTURE, style="dashed")

    def _function(self, function: Lam, record: str | None, far: list[Lam]) -> None:
        lines = [f"<b>{escape(self.labels.name(function))}</b>"]
        lines += [tinted(remark, FAINT)] if (remark := self.remark(function)) else []
        lines += [escape(f"also uses {', '.join([self.labels.name(other) for other in far])}")] if far else []
        captures = ", ".join([self.labels.name(value) for value in self._captures(function)])
        environment = record or (captures and f"captures {captures}")
        style = {"style": "filled"} if function.foreign else {"color": FUNCTION, "fillcolor": FUNCTION_FILL}
        if environment:
            lines.append(tinted(environment, CAPTURE))
            style = {"color": CAPTURE, "fillcolor": CAPTURE_FILL}
        if not all(block.complete for block in self.outline.functions[function]):
            lines.append(tinted("unfinished", BROKEN))
        self.node(function, left_aligned(lines), function, margin="0.08,0.03", **style)

    def _captures(self, function: Lam) -> Sequence[Def]:
        """Those of the functions inside it count too."""
        outline = self.outline
        inside = outline.with_local([function]) if outline.world.free.of(function).age >= 0 else []
        homes = {value: home for inner in inside for value, home in outline.captures[inner].items()}
        return [value for value, home in homes.items() if home.var.gid < function.var.gid]

    def _records(self) -> dict[Def, str]:
        """After closure conversion: for the code of each closure, what its record holds."""
        world, records = self.outline.world, {}
        for step in self.outline.home:
            if isinstance(step, App) and clos.is_pack(step) and world.count(world.part(step.arg, 2).type) is not None:
                size = clos.record_size(world, step)
                held = ", ".join([self.labels.inline(value) for value in clos.captures(world, step)])
                place = "heap" if is_op(step, "%clos.pack.heap") else "stack"
                records[world.part(step.arg, 1)] = f"{place} closure, {size} bytes: {held}"
            elif is_op(step, "%clos.static"):
                records[step.ops[1]] = "static closure"
        return records


def _exit_style(kind: str) -> dict[str, str]:
    return {"color": INK, "style": "dashed" if kind == "then" else "solid"}


def _depths(uses: dict[Lam, list[Lam]]) -> dict[Lam, int]:
    """The longest path to each function, which is about the rank that Graphviz gives it."""
    depth: dict[Lam, int] = dict.fromkeys(uses, 0)
    done = set()
    for function in reversed(post_order(uses, uses.__getitem__)):
        done.add(function)
        for other in uses[function]:
            if other not in done:
                depth[other] = max(depth[other], depth[function] + 1)
    return depth


def _assignment(canvas: Canvas, step: Def, bold: bool = True) -> str:
    bound, operation = escape(canvas.labels.bound(step), 32), escape(canvas.labels.operation(step))
    return f"{f'<b>{bound}</b>' if bold else bound} = {operation}" if bound else operation
