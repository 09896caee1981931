"""The warnings about a program, whether it was read or built."""

from __future__ import annotations

from thorin.analysis.pointer_widths import changed_widths
from thorin.analysis.stale_tokens import stale_tokens
from thorin.dialects.base import is_effect
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam
from thorin.ir.source import Note
from thorin.ir.walk import nodes
from thorin.ir.world import World


def warn(world: World, written: dict[Lam, list[Def]]) -> None:
    """`written` has each lambda, with the nodes that were made for its body, used or not."""
    live, known = nodes(written), set(world.reading.warnings)
    found: list[Note] = [*stale_tokens(world, written, live), *changed_widths(world, live)]
    world.reading.warnings.extend([warning for warning in found if warning not in known])


def built_since(world: World, gid: int) -> dict[Lam, list[Def]]:
    """The lambdas that Python code has built after node number `gid`, with the effects that it has made in each."""
    graph = nodes(world.exports.values())
    written: dict[Lam, list[Def]] = {n: [] for n in graph if isinstance(n, Lam) and n.gid > gid and not n.foreign}
    for effect in filter(is_effect, world.calls_since(gid)):
        free = world.free.of(effect)
        if free is not EMPTY and free.var.lam in written:
            written[free.var.lam].append(effect)
    return written
