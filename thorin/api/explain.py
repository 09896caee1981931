"""What became of each function of the source. A lambda keeps its span through all passes, and so do its copies."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from thorin.analysis.calls import operands_of
from thorin.analysis.flow import Flow
from thorin.analysis.foreign import Foreign
from thorin.api.wording import Wording, Written, at
from thorin.dialects import clos
from thorin.dialects.base import value_type
from thorin.ir.nodes import Lam
from thorin.ir.source import Note, Span, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.closure_convert import convert
from thorin.passes.closure_convert.decisions import BLOCK, EXPORTED, HEAP, LIFTED, Decision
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
    history, words = _History(), Wording(world)
    with words.traceable_names():
        Manager(world, PASSES, observers=[history]).compile(stages(level), added)
        if history.decisions is None:
            raise ThorinError("the closures of this program are converted already, so there is nothing to explain")
        copies: dict[Written, list[Decision]] = {function: [] for function in words.functions}
        for lam, decision in history.decisions.items():
            if function := words.original(lam):
                copies[function].append(decision)
        return [row for function, decisions in copies.items() for row in _rows(function, decisions, history, words)]


def _rows(function: Written, decisions: list[Decision], history: _History, words: Wording) -> list[Explanation]:
    """One for each fate of its copies. The first has the reason for CPS."""
    span, name = function
    gone = Explanation(name, span.file, span.line, span.column, "specialized away", 0, (), 0, "", None)
    if not decisions:
        return [gone._replace(reason=history.why_gone(span))]

    def fate(decision: Decision) -> Explanation:
        reason = words.clause(decision.reason, span)
        if decision.form == HEAP and (foreign := history.foreign.get(span)):
            reason += f"; never freed once it is in raw memory, since {foreign.message}{at(foreign.span, span)}"
        captures = tuple([words.capture(node, span) for node in decision.environment.captures])
        return gone._replace(
            form=decision.form, captures=captures, environment_bytes=decision.record_bytes, reason=reason
        )

    decisions = sorted(decisions, key=lambda decision: decision.in_cps is None)
    fates = Counter([fate(decision) for decision in _without_adapters(decisions, span) or decisions])
    first, *others = [row._replace(copies=count) for row, count in fates.items()]
    in_cps = decisions[0].in_cps
    return [first._replace(cps=words.sentence(in_cps, span) if in_cps else None), *others]


def _without_adapters(decisions: list[Decision], span: Span) -> list[Decision]:
    """A pass may put an entry in front of a function, as for C. It has the same name, and the two count as one."""
    is_exported = any(decision.reason is EXPORTED for decision in decisions)

    def is_behind_entry(decision: Decision) -> bool:
        if decision.form == BLOCK:
            return decision.reason.subjects[0].span == span
        return is_exported and decision.form == LIFTED and decision.reason is not EXPORTED

    return [decision for decision in decisions if not is_behind_entry(decision)]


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
