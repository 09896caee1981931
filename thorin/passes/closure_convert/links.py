"""A value that is used far below goes into a linked record once, and not into each closure on the way.

Of a thousand calls in CPS whose results all stay live, each continuation would copy those before it. So every few
functions down, a *landing* puts the far values from above it into a record. That points to the record of the landing
before it, and to one further up (Myers, 1983), so a user finds any of them in logarithmic time.

A record lives as long as those below it. That is why only a program with many such values gets any.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import cached_property

from thorin.analysis.calls import param_position
from thorin.analysis.dominators import Dominators
from thorin.analysis.flow import Flow
from thorin.analysis.schedule import open_operands, uses_of
from thorin.analysis.variables import maker_of
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam
from thorin.ir.walk import reachable
from thorin.passes.closure_convert.captures import OuterValues
from thorin.passes.cps import BlockRewriter

STRIDE = 3  # functions from one landing to the next
MAX_COPIES = 8  # of a value, for each function that uses it
MAX_FAR = 32  # values that a program copies further than that


def link_far_values(flow: Flow) -> bool:
    """Returns whether there were enough of them."""
    inner = [function for function in flow.functions if flow.world.free.of(function) is not EMPTY]
    if len(inner) <= MAX_COPIES:
        return False
    nesting = _Nesting(flow, set(inner))
    far = dict(nesting.far_values())
    if len(far) > MAX_FAR:
        _Linking(nesting, far).run()
    return len(far) > MAX_FAR


class _Nesting:
    """Which functions are made only within another, and what they use from there."""

    def __init__(self, flow: Flow, inner: set[Lam]) -> None:
        self.flow = flow
        self.inner = inner
        self._values = OuterValues(flow.world)
        self._uses = {f: [x for block in blocks for x in uses_of(flow, block)] for f, blocks in flow.functions.items()}

    def function_of(self, node: Def) -> Lam | None:
        """The function that computes a value."""
        free = self.flow.world.free.of(node)
        return self.flow.function_of[free.var.lam] if free is not EMPTY and free.var.lam else None

    def giver(self, user: Lam, node: Def) -> Lam | None:
        """The function that `user` captures a node from, if it does."""
        maker = self.function_of(node)
        return maker if maker is not user and self._values.is_captured_whole(node) else None

    def far_values(self) -> Iterator[tuple[Def, list[Lam]]]:
        """Each with the functions that use it beyond the first landing."""
        users: dict[Def, list[Lam]] = {}

        def onward(use: tuple[Lam, Def]) -> list[tuple[Lam, Def]]:
            user, node = use
            if maker := self.giver(user, node):
                users.setdefault(node, []).append(user)
                return [(maker, node)]
            return [(user, operand) for operand in _operands(node)]

        reachable([(function, node) for function, used in self._uses.items() for node in used], onward)
        for value, functions in users.items() if len(users) > MAX_FAR else ():
            level = self.tree.depth[self.function_of(value)]
            if _is_far(level, [self.tree.depth[user] for user in functions]):
                yield value, [user for user in functions if self.tree.depth[user] // STRIDE > level // STRIDE]

    def landing(self, function: Lam, number: int) -> Lam:
        """The one with this number on the way to a function."""
        return self.tree.highest(function, lambda above: self.tree.depth[above] >= number * STRIDE)

    @cached_property
    def tree(self) -> Dominators[Lam]:
        def mentioned(function: Lam) -> list[Lam]:
            found = reachable(self._uses[function], lambda x: list(filter(self._values.holds_lambda, _operands(x))))
            return [node for node in found if isinstance(node, Lam) and node in self.inner]

        return Dominators([function for function in self._uses if function not in self.inner], mentioned)


def _is_far(level: int, users: list[int]) -> bool:
    return max(users) - level > MAX_COPIES * len(users)


def _operands(node: Def) -> list[Def]:
    return [] if isinstance(node, Lam) or param_position(node) or maker_of(node) else open_operands(node)


class _Linking(BlockRewriter):
    """A record has the record before it, the one further up, and then its values."""

    function: Lam  # that computes the node at hand

    def __init__(self, nesting: _Nesting, far: dict[Def, list[Lam]]) -> None:
        super().__init__(nesting.flow.world)
        self.nesting = nesting
        self.depth = nesting.tree.depth
        self.contents: dict[Lam, dict[Def, int]] = {}  # for each landing, the position of each value
        self.wanted: dict[Lam, dict[Def, Lam]] = {}  # for each user, the landing of each value
        self.fetched: dict[tuple[Lam, Def], Def] = {}  # what a function has for an outer node
        self.records: dict[Lam, Def] = {}
        for value, users in far.items():
            for user in users:
                landing = nesting.landing(user, self.depth[nesting.function_of(value)] // STRIDE + 1)
                positions = self.contents.setdefault(landing, {})
                positions.setdefault(value, 2 + len(positions))
                self.wanted.setdefault(user, {})[value] = landing
        # A record that many functions need is better captured than looked for.
        levels: dict[Lam, list[int]] = {}
        for user, wanted in self.wanted.items():
            for landing in dict.fromkeys(wanted.values()):
                levels.setdefault(landing, []).append(self.depth[user])
        self.captured = {landing for landing in levels if not _is_far(self.depth[landing], levels[landing])}
        self.jumps = [0]  # for each landing, the number of the one further up
        while len(self.jumps) <= max(self.depth.values()) // STRIDE:
            before, far_up = len(self.jumps) - 1, self.jumps[-1]
            self.jumps.append(self.jumps[far_up] if before - far_up == far_up - self.jumps[far_up] else before)
        self.above_users = reachable(self.wanted, lambda f: [p] if (p := nesting.tree.parent[f]) else [])

    def rewrite(self, old: Def) -> Def:
        if isinstance(old, Lam) or not (maker := self.nesting.function_of(old)) or maker is self.function:
            return super().rewrite(old) if old.marks else old
        user = self.function
        if (user, old) not in self.fetched:
            if self.nesting.giver(user, old):
                self.function = maker
                self.fetched[user, old] = super().rewrite(old)
                self.function = user
            else:
                self.fetched[user, old] = self.visit(old)
        return self.fetched[user, old]

    def begin(self, old: Lam) -> None:
        self.function, self.world.here = self.nesting.flow.function_of[old], old.span
        if old not in self.above_users:
            return
        number, opened = self.depth[old] // STRIDE, dict[Def, Def]()
        if self.depth[old] % STRIDE == 0:
            links = [self._record(old, number - 1, above, opened) for above in (number - 1, self.jumps[number])]
            values = [self.rewrite(value) for value in self.contents.get(old, ())]
            self.records[old] = self.thread.result("%data.new", self.world.tuple([*links, *values]))
        for value, landing in self.wanted.get(old, {}).items():
            goal = self.depth[landing] // STRIDE
            content = self._open(self._record(old, goal if landing in self.captured else number, goal, opened), opened)
            self.fetched[old, value] = self.world.part(content, self.contents[landing][value])

    def _record(self, function: Lam, start: int, goal: int, opened: dict[Def, Def]) -> Def:
        """Walk from the landing number `start` up to `goal`."""
        if goal < 1:
            return self.world.unit
        record = self.records[self.nesting.landing(function, start)]
        while start > goal:
            link, start = (1, self.jumps[start]) if self.jumps[start] >= goal else (0, start - 1)
            record = self.world.part(self._open(record, opened), link)
        return record

    def _open(self, record: Def, opened: dict[Def, Def]) -> Def:
        if record not in opened:
            opened[record] = self.thread.result("%data.open", record)
        return opened[record]
