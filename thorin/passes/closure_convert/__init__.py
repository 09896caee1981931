"""Closure conversion: every function becomes closed, in the cheapest form that is right for it.

Needs:  flat form.
Leaves: closed form, which `closed.py` defines.
"""

from __future__ import annotations

from thorin.analysis.census import Census
from thorin.analysis.converted import is_converted
from thorin.ir.nodes import Lam
from thorin.ir.world import World
from thorin.passes.closure_convert.closed import require_closed, why_not_closed
from thorin.passes.closure_convert.convert import Conversion
from thorin.passes.closure_convert.decisions import Decision, decide
from thorin.passes.closure_convert.prepare import prepare
from thorin.passes.closure_convert.returns import choose_conventions
from thorin.passes.closure_convert.storage import choose_storage


def closure_convert(world: World) -> None:
    """Close every function: make it a block, lift it, or pack what it captures into a closure."""
    if is_converted(world):  # by an earlier run, or by hand
        require_closed(world)
        choose_storage(world)
    elif _needs_conversion(world):
        convert(world)
    else:
        choose_storage(world)


def convert(world: World) -> dict[Lam, Decision]:
    """Convert the program, and tell what became of each lambda."""
    prepare(world)  # each arm and each return point gets a lambda of its own
    returns = choose_conventions(world)  # handlers become exits; function -> direct style, or CPS and why
    decisions = decide(returns)  # lambda -> its form, and what it captures
    conversion = Conversion(returns, decisions)
    conversion.run()  # every record is on the heap for now
    on_heap = choose_storage(world)  # escape analysis needs the records, so it comes last
    for function, packs in conversion.packs.items():
        decisions[function] = decisions[function].stored(world, packs, on_heap)
    return decisions


def _needs_conversion(world: World) -> bool:
    """Often the optimizer has left nothing to convert. An inner function is the quickest sign that it has."""
    prepare(world)
    census = world.analysis(Census)
    if any(census.parent(lam) and census.returns.position(lam.type) is not None for lam in census.bodies):
        return True
    return why_not_closed(world) is not None
