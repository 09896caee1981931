"""What became of each function of the source. A lambda keeps its span through all passes, and so do its copies."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from thorin.analysis.calls import operands_of
from thorin.analysis.flow import Flow
from thorin.analysis.foreign import Foreign
from thorin.dialects import clos
from thorin.dialects.base import value_type
from thorin.ir.nodes import Lam
from thorin.ir.source import Note, Span, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.closure_convert import convert
from thorin.passes.closure_convert.decisions import HEAP, Decision
from thorin.passes.manager import Manager, Observer, Pass, step
from thorin.passes.pipeline import CLOSURE_CONVERT, PASSES, stages


class Explanation(NamedTuple):
    """For those copies of one function that share their fate. The fields are the keys of `explain --json`."""

    name: str | None
    file: str
    line: int
    column: int
    form: str
    copies: int
    captures: tuple[str, ...]
    environment_bytes: int
    reason: str
    cps: str | None  # why it stays in CPS, if it does


def explain(world: World, level: int, added: Sequence[Pass]) -> list[Explanation]:
    """Compile `world` in place, and tell of its functions in the order of the source."""
    history = _History()
    Manager(world, PASSES, observers=[history]).compile(stages(level), added)
    if history.decisions is None:
        raise ThorinError("the closures of this program are converted already, so there is nothing to explain")
    copies_at: dict[Span | None, list[Lam]] = {}
    for lam in history.decisions:
        copies_at.setdefault(lam.span, []).append(lam)
    written = {(lam.span, lam.name): 0 for lam in world.reading.written if lam.span and not _is_return_point(lam.span)}
    found = []
    for span, name in sorted(written, key=lambda entry: (entry[0].file, entry[0].start)):
        gone = Explanation(name, span.file, span.line, span.column, "specialized away", 0, (), 0, "", None)
        # A lambda that a pass adds nearby may have the same span.
        copies = [copy for copy in copies_at.get(span, ()) if name in (None, copy.name)]
        fates = Counter([_fate(world, gone, history.decisions[copy], history.foreign.get(span)) for copy in copies])
        found += [fate._replace(copies=count) for fate, count in fates.items()]
        if not fates:
            found.append(gone._replace(reason=history.why_gone(span)))
    return found


def _fate(world: World, function: Explanation, decision: Decision, foreign: Note | None) -> Explanation:
    reason = _with_line(decision.reason)
    if foreign and decision.form == HEAP:
        reason += f"; never freed once it is in raw memory, since {_with_line(foreign)}"
    return function._replace(
        form=decision.form,
        captures=tuple(node.name or world.show(node) for node in decision.environment.captures),
        environment_bytes=decision.record_bytes,
        reason=reason,
        cps=_with_line(decision.in_cps) if decision.in_cps else None,
    )


def _is_return_point(span: Span) -> bool:
    """A `.ret` makes a lambda, but the user wrote none."""
    return re.compile(r"\.ret\b").match(span.source.text, span.start) is not None


class _History(Observer):
    def __init__(self) -> None:
        self.decisions: dict[Lam, Decision] | None = None
        self.foreign: dict[Span | None, Note] = {}  # why raw memory cannot count the closures of a function
        self._last_seen_by: dict[Span | None, str] = {}

    def before(self, name: str, world: World) -> None:
        if self.decisions is None:
            spans = [node.span for node in nodes(world.exports.values()) if isinstance(node, Lam)]
            self._last_seen_by |= dict.fromkeys(spans, name)
        if name == CLOSURE_CONVERT.name:
            with step(name, world):
                self.decisions = convert(world)  # in place of the pass, which keeps no record
                self.foreign = _foreign_closures(world)

    def why_gone(self, span: Span) -> str:
        name = self._last_seen_by.get(span)
        if name == CLOSURE_CONVERT.name:
            return "only passes its arguments on"
        return f"inlined or dropped by `{name}`" if name else "unfolded by its filter, or never used"


def _foreign_closures(world: World) -> dict[Span | None, Note]:
    flow = world.analysis(Flow)
    foreign, packs = Foreign(flow), filter(clos.is_pack, flow.effects)
    return {operands_of(world, pack)[0].span: why for pack in packs if (why := foreign.why(value_type(pack)))}


def _with_line(note: Note) -> str:
    in_source = note.span and not note.span.source.builtin
    return f"{note.message} at line {note.span.line}" if note.span and in_source else note.message
