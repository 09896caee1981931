"""The three views. Each draws some functions, and can tell beforehand how many boxes and edges one of them takes."""

from __future__ import annotations

from collections.abc import Callable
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
    LEAVE,
    LEAVE_FILL,
    MEM,
    MEM_FILL,
    Canvas,
    left_aligned,
    tinted,
)
from thorin.backends.dot.departures import Departures
from thorin.backends.dot.labels import escape
from thorin.backends.dot.outline import Outline, is_global
from thorin.dialects import clos
from thorin.dialects.base import is_effect
from thorin.dialects.mem import is_token
from thorin.ir.nodes import App, Def, Lam, is_cn, is_op
from thorin.ir.walk import post_order, reachable

IN_A_ROW = 4  # functions; more of them are stacked in columns
REACH = 5  # the ranks that an edge of the calls view may span; a use further off is written out
FAR_EDGES = 8  # from the ways out of functions to where they land; more would be a tangle
LINES = 10  # steps that the flow view lists in one block


class View(Canvas):
    budget: int  # boxes and edges that still read well, and that `dot` lays out in a few seconds

    def __init__(self, outline: Outline) -> None:
        super().__init__(outline)
        self.departures = Departures(outline)

    def cost(self, lam: Lam) -> int:
        raise NotImplementedError

    def draw(self, functions: dict[Lam, list[Lam]]) -> None:
        """Draw these blocks of these functions."""
        raise NotImplementedError

    def ways_out(self, function: Lam, blocks: list[Lam], end: Callable[[Lam], object]) -> list[tuple[object, Lam]]:
        """Draw a mark for each continuation outside of `function` that it jumps to. Returns where those land."""
        outline, labels, landings = self.outline, self.labels, list[tuple[object, Lam]]()
        for block in blocks:
            departures = set(self.departures.of(block))
            for exit in outline.exits[block]:
                target, key = exit.target, (function, "to", exit.target)
                if exit in departures:
                    if key not in self._ids:
                        lams = self.departures.landings(target)
                        landings += [(key, lam) for lam in lams]
                        self.node(key, self._way_out(block, target, lams), target, color=LEAVE, fillcolor=LEAVE_FILL)
                    self.edge(end(block), key, exit.label, **_exit_style(exit.kind) | {"color": LEAVE, "penwidth": "2"})
                elif exit.kind == "arm" and not (isinstance(target, Lam) and outline.function_of[target] is function):
                    self.node((block, "arm", target), escape(labels.inline(target, block)), target)
                    self.edge(end(block), (block, "arm", target), exit.label, color=INK)
        return landings

    def _way_out(self, block: Lam, target: Def, landings: list[Lam]) -> str:
        name = self.labels.inline(target, block)
        title = f"<b>{escape(f'leaves to {name}' if isinstance(target, Lam) else f'leaves through {name}')}</b>"
        places = ", ".join([self.labels.place(lam) for lam in landings if lam is not target])
        return left_aligned([title, escape(f"lands at {places}")] if places else [title])

    def land(self, landings: list[tuple[object, Lam]], functions: dict[Lam, list[Lam]]) -> None:
        for mark, lam in landings if len(landings) <= FAR_EDGES else ():
            if lam in functions.get(self.outline.function_of[lam], ()):
                self.edge(mark, lam, color=LEAVE, penwidth="1.6", constraint="false")

    def constants(self, functions: dict[Lam, list[Lam]]) -> None:
        """One box for the globals and the named constants that these blocks use."""
        outline = self.outline
        used = [value for blocks in functions.values() for block in blocks for value in outline.used_by(block)]
        found = reachable(self._constants_among(used), lambda step: self._constants_among(outline.inputs[step]))
        if steps := [step for step in outline.constants if step in found]:
            lines = [tinted("globals and constants", FAINT), *_listed(self, steps, None)]
            self.node("constants", left_aligned(lines), steps[0], shape="note", style="filled", margin="0.08,0.03")

    def _constants_among(self, values: list[Def]) -> list[Def]:
        return [step for value in values if (step := self.outline.origin.get(value, value)) in self.outline.constants]

    def captured(self, function: Lam) -> str:
        """Those of the functions inside it count too."""
        outline = self.outline
        inside = outline.with_local([function]) if outline.world.free.of(function).age >= 0 else []
        homes = {value: home for inner in inside for value, home in outline.captures[inner].items()}
        values = [value for value, home in homes.items() if home.var.gid < function.var.gid]
        names = ", ".join([self.labels.seen_from(function, value) for value in values])
        return names and f"captures {names}"

    def stack(self, functions: dict[Lam, list[Lam]], bottom: Callable[[Lam], object]) -> None:
        """Put many functions into columns. Graphviz's own packing loses clusters and edge labels."""
        if len(functions) <= IN_A_ROW:
            return
        columns: list[list[Lam]] = [[] for _ in range(max(isqrt(len(functions)), IN_A_ROW - 1))]
        for function in functions:
            column = min(columns, key=lambda column: sum([self.cost(b) for f in column for b in functions[f]]))
            above: dict[Def, int] = {block: rank for rank, block in enumerate(functions[column[-1]] if column else ())}
            for rank, block in enumerate(functions[column[-1]] if column else ()):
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
        landings = []
        for function, blocks in functions.items():
            with self.function(function):
                for block in blocks:
                    with self.cluster(block, color="#d8dee4", fillcolor="white"):
                        self._block(block, drawn)
                landings += self.ways_out(function, blocks, lambda block: ("end", block))
        self.land(landings, functions)
        self.constants(functions)
        self.stack(functions, lambda block: ("end", block))

    def _block(self, lam: Lam, drawn: set[Lam]) -> None:
        outline, labels = self.outline, self.labels
        is_function = lam in outline.functions
        header = f"<b>{escape(labels.name(lam))}</b> {escape(f'({labels.bound(lam)})')}"
        self.node(lam, header, lam, color=FUNCTION, fillcolor=FUNCTION_FILL if is_function else "white")
        for step in outline.steps[lam]:
            style = {"color": MEM, "fillcolor": MEM_FILL} if is_effect(step) else {}
            self.node(step, _assignment(self, step, lam), step, **style)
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
            is_block = target in drawn and target not in outline.functions
            if is_block or (target is outline.function_of[lam] and kind == "arm"):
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
            elif (
                origin not in outline.constants
                and outline.home[origin] is lam
                and not (origin is lam and is_cn(value.type))
            ):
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
        name = f"<b>{escape(self.labels.seen_from(lam, value))}</b>"
        if self._links and home in drawn:
            self.edge(outline.origin[value], key, color=CAPTURE, style="dashed", penwidth="1.4", constraint="false")
        self.edge(lam, key, style="invis")  # below the head of its block
        self.node(key, f"captured {name}", value, color=CAPTURE, fillcolor=CAPTURE_FILL)
        return key


class FlowView(View):
    """The blocks of each function, and the jumps between them."""

    budget = 600

    def cost(self, lam: Lam) -> int:
        return 1 + len(self.outline.exits[lam])

    def draw(self, functions: dict[Lam, list[Lam]]) -> None:
        landings = []
        for function, blocks in functions.items():
            with self.function(function):
                for block in blocks:
                    self._block(block, block is function)
                landings += self.ways_out(function, blocks, lambda block: block)
            rank: dict[Def, int] = {block: position for position, block in enumerate(blocks)}
            for block in blocks:
                for target, kind, label in self.outline.exits[block]:
                    if target in rank and rank[target] > rank[block]:
                        self.edge(block, target, label, **_exit_style(kind))
                    elif target in rank:
                        self.edge(block, target, label, color=FUNCTION, penwidth="1.6")
        self.land(landings, functions)
        self.constants(functions)
        self.stack(functions, lambda block: block)

    def _block(self, lam: Lam, is_entry: bool) -> None:
        labels, span = self.labels, lam.span
        line = f"line {span.line}" if span and not (is_entry or span.source.builtin) else ""
        lines = [f"<b>{escape(labels.header(lam))}</b>" + (line and tinted(f"  {line}", FAINT))]
        lines += [tinted(captured, CAPTURE)] if is_entry and (captured := self.captured(lam)) else []
        lines += _listed(self, self.outline.steps[lam], lam)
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
            targets = {exit.target: None for block in functions[function] for exit in self.departures.of(block)}
            for lam in {lam: None for target in targets for lam in self.departures.landings(target)}:
                other = outline.function_of[lam]
                if other in functions and other is not lam and 0 < abs(depth[other] - depth[function]) <= REACH:
                    label = f"to {self.labels.name(lam)}"
                    self.edge(function, other, label, color=LEAVE, fontcolor=LEAVE, constraint="false")

    def _function(self, function: Lam, record: str | None, far: list[Lam]) -> None:
        lines = [f"<b>{escape(self.labels.name(function))}</b>"]
        lines += [tinted(remark, FAINT)] if (remark := self.remark(function)) else []
        lines += [escape(f"also uses {', '.join([self.labels.name(other) for other in far])}")] if far else []
        lines += self._remarks(function)
        environment = record or self.captured(function)
        style = {"style": "filled"} if function.foreign else {"color": FUNCTION, "fillcolor": FUNCTION_FILL}
        if environment:
            lines.append(tinted(environment, CAPTURE))
            style = {"color": CAPTURE, "fillcolor": CAPTURE_FILL}
        if not all(block.complete for block in self.outline.functions[function]):
            lines.append(tinted("unfinished", BROKEN))
        self.node(function, left_aligned(lines), function, margin="0.08,0.03", **style)

    def _remarks(self, function: Lam) -> list[str]:
        """What it uses that has no box here: closures that it calls, and globals."""
        outline, labels, blocks = self.outline, self.labels, self.outline.functions[function]
        exits = [(block, exit) for block in blocks for exit in outline.exits[block] if exit.kind == "call"]
        closures = [
            labels.inline(to.ops[1] if is_op(to, "%clos.call") else to, block)
            for block, (to, _, _) in exits
            if outline.has_return(to.type) and (to in outline.origin or is_op(to, "%clos.call"))
        ]
        used = [labels.name(value) for block in blocks for value in outline.used_by(block) if is_global(value)]
        ways = [labels.inline(exit.target, block) for block in blocks for exit in self.departures.of(block)]
        kinds = [("calls", closures, INK), ("uses the global", used, MEM), ("leaves through", ways, LEAVE)]
        return [tinted(f"{verb} {', '.join(dict.fromkeys(names))}", color) for verb, names, color in kinds if names]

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


def _listed(canvas: Canvas, steps: list[Def], user: Lam | None) -> list[str]:
    shown = steps if len(steps) <= LINES else steps[: LINES - 1]
    lines = [
        f'<font color="{MEM if is_effect(s) else INK}">{_assignment(canvas, s, user, False)}</font>' for s in shown
    ]
    return lines + ([tinted(f"… {len(steps) - len(shown)} more", FAINT)] if len(shown) < len(steps) else [])


def _assignment(canvas: Canvas, step: Def, user: Lam | None, bold: bool = True) -> str:
    bound, operation = escape(canvas.labels.bound(step), 32), escape(canvas.labels.operation(step, user))
    return f"{f'<b>{bound}</b>' if bold else bound} = {operation}" if bound else operation
