"""Which nodes of a function are the values of the source's variables."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from thorin.analysis.calls import operands_of, pure_operands, result_of, result_type
from thorin.analysis.flow import Flow
from thorin.dialects.base.layout import is_large, layout
from thorin.ir.bindings import Binding, Piece, Variable, find_values, pieces_of
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam, Pack, Tuple, is_op
from thorin.ir.source import Call, Span, call_of
from thorin.ir.walk import reachable


class Assignment(NamedTuple):
    """`members` has the whole value, or what is left of a tuple, by offset."""

    variable: Variable
    span: Span | None
    type: Def
    members: dict[int, Def]


def assignments(flow: Flow, function: Lam) -> dict[Lam, list[Assignment]]:
    """For each block, in the order of the source. The captures come first."""
    blocks = flow.functions[function]
    values = find_values(_values(flow, blocks))

    def is_in_scope(node: Def, block: Lam) -> bool:
        free = flow.world.free.of(node)
        return free is EMPTY or (free.var.lam is not None and flow.dominators.dominates(free.var.lam, block))

    def assign(binding: Binding, block: Lam) -> Assignment | None:
        found = values.get(binding, {}).items()
        nodes = {piece: max(copies, key=lambda x: (is_in_scope(x, block), x.gid)) for piece, copies in found}
        return _assignment(flow, binding.variable, binding.span, nodes | binding.literals)

    found = {block: [each for binding in block.bindings if (each := assign(binding, block))] for block in blocks}
    found[function][:0] = _captures(flow, function)
    return {block: list(_without_repeats(own)) for block, own in found.items()}


def _without_repeats(assignments: list[Assignment]) -> Iterator[Assignment]:
    """A front end may bind a parameter to its own name again."""
    latest: dict[tuple[str, Call | None], Assignment] = {}
    for each in assignments:
        key = each.variable.name, call_of(each.span)
        if each.variable.changes or key not in latest or latest[key].members != each.members:
            latest[key] = each
            yield each


def _captures(flow: Flow, function: Lam) -> list[Assignment]:
    """The variables of other functions that come as parameters, or from the closure."""
    own = {binding.variable for block in flow.functions[function] for binding in block.bindings}
    reads = [result_of(flow.world, effect) for effect in flow.bodies[function].effects if is_op(effect, "%clos.read")]
    found: dict[Variable, dict[Piece, Def]] = {}
    for node in *flow.data_params(function), *reads:
        for piece in pieces_of(node):
            variable = piece.binding.variable
            if variable not in own and (variable.name == node.name or not variable.changes):
                found.setdefault(variable, {})[piece] = node
    captures = [_assignment(flow, Variable(variable.name), function.span, nodes) for variable, nodes in found.items()]
    return list({capture.variable.name: capture for capture in reversed(captures) if capture}.values())[::-1]


def _assignment(flow: Flow, variable: Variable, span: Span | None, nodes: dict[Piece, Def]) -> Assignment | None:
    nodes = {piece: node for piece, node in nodes.items() if _has_bits(node) and node.type is not flow.world.univ}
    whole = next((node for piece, node in nodes.items() if not piece.whole), None)
    type = next((piece.whole for piece in nodes if piece.whole), None)
    if whole and not (type and isinstance(whole, Tuple | Pack)):
        return Assignment(variable, span, whole.type, {0: whole})
    members = {piece.offset: node for piece, node in nodes.items() if piece.whole is type}
    return Assignment(variable, span, type, members) if type else None


def _has_bits(node: Def) -> bool:
    known = layout(node.type)
    return known is not None and known.size > 0 and not is_large(node.type)


def _values(flow: Flow, blocks: list[Lam]) -> dict[Def, None]:
    """All that the code has anyway."""
    world, roots = flow.world, list[Def]()
    for block in blocks:
        effects, callee, _ = flow.bodies[block]
        roots += *flow.data_params(block), *flow.data_args(block), *pure_operands(callee)
        for effect in effects:
            roots += operands_of(world, effect)
            roots += [result_of(world, effect)] if result_type(world, effect) else []
    return reachable(roots, pure_operands)
