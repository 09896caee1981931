"""The built-in passes, and the order in which a compilation runs them."""

from __future__ import annotations

from thorin.analysis.converted import is_converted
from thorin.ir.source import ThorinError
from thorin.passes.autodiff import DIFFERENTIATED, autodiff
from thorin.passes.autodiff.custom import RULES_ATTACHED, attach_rules
from thorin.passes.closure_convert import CLOSED, closure_convert
from thorin.passes.lower import LOWERED, lower
from thorin.passes.manager import Manager, Pass
from thorin.passes.mem_normalize import MEM_FIRST, mem_normalize
from thorin.passes.optimize import contify, inline, optimize, promote_slots, prune_params, simplify
from thorin.passes.reclaim import COUNTED, reclaim

_NORMAL = LOWERED, MEM_FIRST

ATTACH_RULES = Pass("attach-rules", attach_rules, (), (RULES_ATTACHED,))
LOWER = Pass("lower", lower, (RULES_ATTACHED,), (LOWERED,))
MEM_NORMALIZE = Pass("mem-normalize", mem_normalize, (LOWERED,), _NORMAL)
INLINE = Pass("inline", inline, _NORMAL, _NORMAL)
PROMOTE_SLOTS = Pass("promote-slots", promote_slots, _NORMAL, _NORMAL)
PRUNE_PARAMS = Pass("prune-params", prune_params, _NORMAL, _NORMAL)
CONTIFY = Pass("contify", contify, _NORMAL, _NORMAL)
SIMPLIFY = Pass("simplify", simplify, _NORMAL, _NORMAL)
OPTIMIZE = Pass("optimize", optimize, _NORMAL, _NORMAL)
AUTODIFF = Pass("autodiff", autodiff, _NORMAL, (*_NORMAL, DIFFERENTIATED))
CLOSURE_CONVERT = Pass("closure-convert", closure_convert, (*_NORMAL, DIFFERENTIATED), (*_NORMAL, CLOSED))
RECLAIM = Pass("reclaim", reclaim, (*_NORMAL, CLOSED), (*_NORMAL, CLOSED, COUNTED))

# For each level. Even -O0 contifies, so that a loop body is a block and not a function.
OPTIMIZERS = CONTIFY, SIMPLIFY, OPTIMIZE

PASSES = (
    *(ATTACH_RULES, LOWER, MEM_NORMALIZE),
    *(INLINE, PROMOTE_SLOTS, PRUNE_PARAMS, *OPTIMIZERS),
    *(AUTODIFF, CLOSURE_CONVERT, RECLAIM),
)


def run(manager: Manager, level: int) -> None:
    """Everything up to emission."""
    if level not in range(len(OPTIMIZERS)):
        raise ThorinError(f"there is no optimization level {level}; the levels are 0, 1 and 2")
    if not is_converted(manager.world):
        manager.ensure(LOWERED)
        manager.run(MEM_NORMALIZE)  # also if `mem` is first already: the optimizer wants flat parameters
        if DIFFERENTIATED.violation(manager.world):
            manager.run(OPTIMIZERS[level])  # fewer blocks make a shorter tape
            manager.run(AUTODIFF)
        manager.run(OPTIMIZERS[level])
        manager.run(CLOSURE_CONVERT)
    manager.run(RECLAIM)
