"""Memory that is allocated at the top of a file.

    .let (_, cell) = %mem.alloc (.I64, 0) %mem.m;

That effect depends on no variable, so it would happen anew in each lambda that uses it. If one top-level function uses
the cell, the allocation moves to that function's entry. If several do, there is no time at which it could happen once.
"""

from __future__ import annotations

from collections.abc import Iterable

from thorin.dialects.base import is_address, is_effect, is_reference
from thorin.dialects.mem import holds_token, is_token
from thorin.ir.nodes import Def, Lam, Sigma
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.types import holds, holds_function
from thorin.ir.walk import nodes, reachable
from thorin.ir.world import World

_holds_address = holds(lambda type: is_address(type) or is_reference(type))


def settle_allocations(world: World) -> None:
    """Give each allocation that a top-level name leads to its function. Runs once, on a program as it was read."""
    cells = {value: _allocations(value) for value in world.reading.constants if _holds_address(value.type)}
    if not any(cells.values()):
        return
    live = nodes(world.exports.values())
    functions = [lam for lam in world.reading.declared if isinstance(lam, Lam) and lam in live and not lam.foreign]
    borders = {*functions, *[value for value in world.reading.constants if _is_finished(value)]}
    regions = {lam: reachable([lam.body], lambda node: () if node in borders else node.ops) for lam in functions}
    owned = {lam: _used(cells, region) for lam, region in regions.items()}
    owners: dict[Def, Lam] = {}
    for lam, allocations in owned.items():
        for allocation in allocations:
            if owners.setdefault(allocation, lam) is not lam:
                raise _shared(allocation, [owners[allocation], lam])
    for lam, allocations in owned.items():
        if allocations and (token := _fresh_token(world, lam, live)):
            _move_into(world, lam, allocations, token, keep=functions)
        elif allocations:
            _require_one_user(lam, allocations, regions[lam], borders)


def _outside_lambdas(root: Def) -> dict[Def, None]:
    return reachable([root], lambda node: () if isinstance(node, Lam) else node.ops)


def _allocations(value: Def) -> list[Def]:
    return [node for node in _outside_lambdas(value) if is_effect(node) and _holds_address(node.type)]


def _is_finished(value: Def) -> bool:
    """Whether `value` is plain data. Memory that went into computing it is nobody's business."""
    return not (_holds_address(value.type) or holds_function(value.type) or holds_token(value.type))


def _used(cells: dict[Def, list[Def]], region: dict[Def, None]) -> list[Def]:
    return list({allocation: None for cell, made in cells.items() if cell in region for allocation in made})


def _shared(allocation: Def, users: Iterable[Lam]) -> ThorinError:
    notes = [Note(f"`{lam.name or 'λ'}` uses it", lam.span) for lam in users]
    notes.append(Note("allocate it in a function, and pass it to the others"))
    return ThorinError(
        "this allocation belongs to no function, so each user would get its own", allocation.span, *notes
    )


def _fresh_token(world: World, lam: Lam, taken: dict[Def, None]) -> Def | None:
    """One that no other effect takes. Two allocations of one type on the same token would be one node."""

    def inside(value: Def) -> list[Def]:
        return world.parts(value) if isinstance(value.type, Sigma) and holds_token(value.type) else []

    whole: Def = lam.var
    token = next((part for part in reachable([whole], inside) if is_token(part.type)), None)
    while token and token in taken:
        token = world.call("%mem.remem", token)
    return token


def _move_into(world: World, lam: Lam, allocations: list[Def], token: Def, keep: list[Lam]) -> None:
    on_token, body = Rewriter(world), Rewriter(world)
    on_token.done = {world.top(token.type): token, world.bot(token.type): token}
    body.done = {function: function for function in keep}
    on_token.done |= body.done
    body.done |= {allocation: on_token.rewrite(allocation) for allocation in allocations}
    new = body.rewrite(lam.body)
    on_token.drain()
    body.drain()
    world.redefine(lam, new, lam.filter)


def _require_one_user(lam: Lam, allocations: list[Def], region: dict[Def, None], borders: set[Def]) -> None:
    """A function without a token has no entry for the allocation to move to."""
    lams = [lam, *[node for node in region if isinstance(node, Lam) and not node.foreign and node not in borders]]
    for allocation in allocations:
        users = [user for user in lams if allocation in _outside_lambdas(user.body)]
        if len(users) > 1:
            raise _shared(allocation, users[:2])
