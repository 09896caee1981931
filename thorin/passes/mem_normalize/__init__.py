"""Mem normalization: every continuation takes `mem` first.

Needs:  a lowered program.
Leaves: every continuation takes one token, first, and its other parameters flat. Each effect belongs to exactly one
        continuation, in one chain from that token to the call that ends it. No other token exists, not even in a type.
"""

from __future__ import annotations

from thorin.analysis.calls import effects_of
from thorin.analysis.converted import is_converted
from thorin.dialects.base import is_effect
from thorin.dialects.mem import holds_token, is_token
from thorin.ir.nodes import Arr, Def, Lam, Pi, is_cn
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.manager import Form
from thorin.passes.mem_normalize.sequence import Sequencer
from thorin.passes.mem_normalize.shapes import CTypes, FlatTypes


def mem_normalize(world: World) -> None:
    """Move or insert `mem` first in every function and type, and chain each continuation's effects."""
    if not is_converted(world):
        Sequencer(world).run()
    elif violation := _violation(world):
        raise ThorinError(f"a program that uses `%clos` must be mem-first, but {violation.message}", violation.span)


def _violation(world: World) -> Note | None:
    graph = nodes(world.exports.values())
    for node in graph:
        if isinstance(node, Pi) and not _takes_mem_first(world, node):
            return Note(f"`{world.show(node)}` does not take one `mem`, first", node.span)
    chained: set[Def] = set()
    lams = [node for node in graph if isinstance(node, Lam)]
    for lam in lams:
        if not lam.foreign:
            effects, start = effects_of(world, lam)
            if start is not world.part(lam.var, 0):
                return Note(f"`{lam.name or 'λ'}` ends with a token that does not come from its own", lam.span)
            chained.update(effects)
    for node in graph:
        if is_effect(node) and (node not in chained or any(map(holds_token, world.fields(node.type)[1:]))):
            return Note("an effect is outside the chain of its continuation", node.span)
    c_types = CTypes(FlatTypes(world))
    for lam in [*world.exports.values(), *[lam for lam in lams if lam.foreign]]:
        world.here = lam.span
        if not world.equal(c_types.function(lam.type), lam.type):
            return Note(f"the parameters of `{lam.name}` are not those of its C signature", lam.span)
    return None


def _takes_mem_first(world: World, type: Pi) -> bool:
    if not is_cn(type) or isinstance(type.dom, Arr) or type.dom is world.unit_type:
        return False
    first, *rest = world.fields(type.dom)
    return is_token(first) and not any(map(holds_token, rest))


MEM_FIRST = Form("mem-first", _violation)
