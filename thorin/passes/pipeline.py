"""The forms, the built-in passes, and the order in which a compilation runs them."""

from __future__ import annotations

from functools import wraps

from thorin.analysis.converted import is_converted
from thorin.ir.source import ThorinError
from thorin.ir.world import World
from thorin.passes.autodiff import DIFFERENTIATED, autodiff
from thorin.passes.autodiff.custom import RULES_ATTACHED, attach_rules
from thorin.passes.closure_convert import closure_convert
from thorin.passes.closure_convert.closed import why_not_closed
from thorin.passes.lower import lower, why_not_lowered
from thorin.passes.manager import Form, Pass, Stage
from thorin.passes.mem_normalize import mem_normalize, why_not_flat, why_not_mem_first
from thorin.passes.optimize import contify, inline, optimize, promote_slots, prune_params, simplify
from thorin.passes.reclaim import reclaim, why_not_counted
from thorin.passes.statics import INITIALIZED, initialize_globals

LOWERED = Form("lowered", why_not_lowered)
MEM_FIRST = Form("mem-first", why_not_mem_first, builds_on=LOWERED)
FLAT = Form("flat", why_not_flat, builds_on=MEM_FIRST)
CLOSED = Form("closed", why_not_closed, builds_on=MEM_FIRST)
COUNTED = Form("counted", why_not_counted, builds_on=CLOSED)


def _before_conversion(pass_: Pass) -> Pass:
    """For a pass that does not know `%clos`. A program that uses it skips the pass, so it must be in form already."""

    @wraps(pass_.run)
    def run(world: World) -> None:
        if not is_converted(world):
            pass_.run(world)
            return
        for form in pass_.leaves:
            if found := form.violation(world):
                raise ThorinError(f"a program that uses `%clos` must be {form.name}, but {found.message}", found.span)

    return pass_._replace(run=run)


ATTACH_RULES = Pass("attach-rules", attach_rules, (), (RULES_ATTACHED,))
LOWER = Pass("lower", lower, (RULES_ATTACHED,), LOWERED.chain)
MEM_NORMALIZE = _before_conversion(Pass("mem-normalize", mem_normalize, (LOWERED,), FLAT.chain))
# No other pass promises `FLAT`: a slot that holds a tuple, for one, becomes a parameter that does.
INLINE = _before_conversion(Pass("inline", inline, (FLAT,), MEM_FIRST.chain))
PROMOTE_SLOTS = _before_conversion(Pass("promote-slots", promote_slots, (FLAT,), MEM_FIRST.chain))
PRUNE_PARAMS = _before_conversion(Pass("prune-params", prune_params, (FLAT,), MEM_FIRST.chain))
CONTIFY = _before_conversion(Pass("contify", contify, (FLAT,), MEM_FIRST.chain))
SIMPLIFY = _before_conversion(Pass("simplify", simplify, (FLAT,), MEM_FIRST.chain))
OPTIMIZE = _before_conversion(Pass("optimize", optimize, (FLAT,), MEM_FIRST.chain))
INITIALIZE_GLOBALS = Pass("initialize-globals", initialize_globals, (FLAT,), (*MEM_FIRST.chain, INITIALIZED))
AUTODIFF = Pass("autodiff", autodiff, (FLAT,), (*MEM_FIRST.chain, DIFFERENTIATED))
CLOSURE_CONVERT = Pass("closure-convert", closure_convert, (FLAT, INITIALIZED, DIFFERENTIATED), CLOSED.chain)
RECLAIM = Pass("reclaim", reclaim, (CLOSED,), COUNTED.chain)

OPTIMIZERS = CONTIFY, SIMPLIFY, OPTIMIZE  # for each level

PASSES = (
    *(ATTACH_RULES, LOWER, MEM_NORMALIZE, INITIALIZE_GLOBALS),
    *(INLINE, PROMOTE_SLOTS, PRUNE_PARAMS, *OPTIMIZERS),
    *(AUTODIFF, CLOSURE_CONVERT, RECLAIM),
)


def stages(level: int) -> list[Stage]:
    """Everything up to emission. A converted program, from another run or by hand, gets only the last stage."""
    if level not in range(len(OPTIMIZERS)):
        raise ThorinError(f"there is no optimization level {level}; the levels are 0, 1 and 2")
    optimizer = OPTIMIZERS[level]
    return [
        Stage(MEM_NORMALIZE, _is_unconverted),  # its need brings in `attach-rules` and `lower`, where they have work
        Stage(INITIALIZE_GLOBALS, _has_globals_to_fill),  # early, so that the optimizer cannot make a constant
        Stage(OPTIMIZE, _asks_for_derivatives),  # at any level, since a loop that calls nothing needs little tape
        Stage(AUTODIFF, _asks_for_derivatives),  # while a call still shows which function it calls
        Stage(optimizer, _is_unconverted),  # even -O0 contifies, so that a loop body is a block and not a function
        Stage(CLOSURE_CONVERT, _is_unconverted),  # late: a function that is inlined needs no closure
        Stage(RECLAIM),  # last: the counts hold only for the code as it is
    ]


def _is_unconverted(world: World) -> bool:
    return not is_converted(world)


def _has_globals_to_fill(world: World) -> bool:
    return _is_unconverted(world) and INITIALIZED.violation(world) is not None


def _asks_for_derivatives(world: World) -> bool:
    return DIFFERENTIATED.violation(world) is not None
