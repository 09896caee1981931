"""A record that dies while it is unique gives its room to the next box of that size.

Room is handed down to arms and return points, but not into a join, where the paths would disagree.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from attrs import define, field

from thorin.analysis.flow import Flow
from thorin.dialects.heap.record import record_layout
from thorin.ir.nodes import App, Def, Lam, is_op
from thorin.passes.cps import Thread


def wanted_rooms(flow: Flow) -> dict[Lam, Counter[int]]:
    """For each block, the most boxes of each size that a path from its start makes before it meets a join."""
    wanted: dict[Lam, Counter[int]] = {}
    for block in reversed(flow.dominators.order):
        sizes = Counter[int]()
        for successor in flow.successors(block):
            if successor in wanted and len(flow.predecessors(successor)) == 1:
                sizes |= wanted[successor]
        sizes.update([size for effect in flow.bodies[block].effects if (size := _size_made(effect))])
        if sizes:
            wanted[block] = sizes
    return wanted


def _size_made(effect: App) -> int | None:
    return record_layout([effect.leading]).size if is_op(effect, "%data.new") else None


@define
class Rooms:
    """At one point of a block. There is never more room than is wanted, so none is left at the end."""

    wanted: Counter[int] = field(factory=Counter)
    spare: dict[int, list[Def]] = field(factory=dict)  # by size

    def narrowed(self, thread: Thread, wanted: Counter[int] | None) -> Rooms:
        """The rooms for a successor, which frees those that only other paths want."""
        rooms = Rooms(Counter(wanted))
        for size, spare in self.spare.items():
            for room in spare:
                rooms._keep(thread, room, size)
        return rooms

    def wants(self, fields: Sequence[Def]) -> bool:
        return self._has_use_for(record_layout(fields).size)

    def offer(self, thread: Thread, room: Def, fields: Sequence[Def]) -> None:
        self._keep(thread, room, record_layout(fields).size)

    def claim(self, effect: App) -> Def | None:
        """Room for the box that `effect` makes, if there is any."""
        size = _size_made(effect)
        if size is None:
            return None
        self.wanted[size] -= 1
        return self.spare[size].pop() if self.spare.get(size) else None

    def _has_use_for(self, size: int) -> bool:
        return len(self.spare.get(size, ())) < self.wanted[size]

    def _keep(self, thread: Thread, room: Def, size: int) -> None:
        if self._has_use_for(size):
            self.spare.setdefault(size, []).append(room)
        else:
            thread.perform(thread.world.call("%heap.discard", thread.world.nat_lit(size)), [room])
