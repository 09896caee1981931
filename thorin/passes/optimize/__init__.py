"""The optimizer: a few small passes, taken in turns.

Needs:  flat form.
Leaves: mem-first form, with fewer functions and closures. What is left is first-order, and LLVM's to improve.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from thorin.analysis.census import Census
from thorin.ir.world import World
from thorin.passes.optimize.inline import Inliner
from thorin.passes.optimize.params import prune
from thorin.passes.optimize.slots import promote

Step = Callable[[Census], None]  # leaves the exports as they are if it finds nothing to do

MAX_ROUNDS = 4


def inline(world: World) -> None:
    """Inline small and once-called functions, and specialize higher-order ones for known functions."""
    _rounds(world, [_specialize], 1)


def contify(world: World) -> None:
    """Turn a function that always returns to one place into a block, and its tail recursion into a loop."""
    # One that has a handler too stays a function until the next round, and a debugger could not step over its call.
    _rounds(world, [partial(prune, only_returns=True)], MAX_ROUNDS if world.debug else 1)


def prune_params(world: World) -> None:
    """Remove the parameters that are dead or always get the same constant or function; this includes `contify`."""
    _rounds(world, [prune], 1)


def promote_slots(world: World) -> None:
    """Turn a slot that is only loaded and stored into values."""
    _rounds(world, [promote], 1)


def simplify(world: World) -> None:
    """One round of `inline`, without specialization, `promote-slots` and `prune-params`."""
    _rounds(world, [lambda census: Inliner(census, specialize=False).run(), promote, prune], 1)


def optimize(world: World) -> None:
    """Repeat `inline`, `promote-slots` and `prune-params` while they find work."""
    _rounds(world, [_specialize, promote, prune], MAX_ROUNDS)


def _specialize(census: Census) -> None:
    Inliner(census, specialize=True).run()


def _rounds(world: World, steps: list[Step], rounds: int) -> None:
    """Take the steps in turns, and stop early once all of them in a row have found nothing to do."""
    idle = 0
    for step in steps * rounds:
        before = world.exports
        step(world.analysis(Census))
        idle = idle + 1 if world.exports is before else 0
        if idle == len(steps):
            return
