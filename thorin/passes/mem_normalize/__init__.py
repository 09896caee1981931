"""Mem normalization: every continuation takes `mem` first.

Needs:  a lowered program.
Leaves: every continuation takes one token, first, and its other parameters flat. Each effect belongs to exactly one
        continuation, in one chain from that token to the call that ends it. No other token exists, not even in a type.
"""

from __future__ import annotations

from thorin.analysis.calls import effects_of
from thorin.dialects.base import is_effect
from thorin.dialects.base.layout import unboxed
from thorin.dialects.mem import holds_token, is_token
from thorin.ir.nodes import Arr, Def, Lam, Pi, is_cn
from thorin.ir.source import Note
from thorin.ir.types import holds_function
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.mem_normalize.sequence import Sequencer
from thorin.passes.mem_normalize.shapes import CTypes, FlatTypes


def mem_normalize(world: World) -> None:
    """Move or insert `mem` first in every function and type, and chain each continuation's effects."""
    Sequencer(world).run()


def why_not_flat(world: World) -> Note | None:
    """The later passes find functions by the types of parameters, so none may hide in one that can be taken apart."""
    flat = FlatTypes(world)
    for node in nodes(world.exports.values()):
        if not isinstance(node, Pi):
            continue
        for param in world.fields(node.dom):
            if isinstance(param, Pi) or not holds_function(param):
                continue
            if isinstance(unboxed(param), Pi) or param not in flat.shape(node.dom).leaves:
                return Note(f"the parameter `{world.show(param)}` has a function inside", node.span)
    return None


def why_not_mem_first(world: World) -> Note | None:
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
