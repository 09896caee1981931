"""How the program's own functions are called.

A tail call on a cycle is `musttail` under `tailcc`, which holds even without optimization. LLVM gets that right only
while everything travels in registers. So where arguments or results do not fit, the first caller lends a *spill*
buffer, and each tail call hands it on. Any other call has such a buffer for a large value, or a long list of them.
"""

from __future__ import annotations

import re
from typing import NamedTuple

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.returns import raw_sides
from thorin.backends.llvm.types import Types
from thorin.dialects.base.layout import MAX_SCALARS, is_large, runtime_layout, scalars
from thorin.ir.nodes import Def, Lam
from thorin.ir.walk import components

INTEGER_REGISTERS, FLOAT_REGISTERS = 6, 8
RESULT_REGISTERS, FLOAT_RESULT_REGISTERS = 3, 2
_FLOATS = "half", "float", "double"
_SMALL_SUM = re.compile(r"{ i8, \[([0-2]) x i\d+\] }")  # LLVM gives the tag a register, and one to each word


class Spot(NamedTuple):
    """Where a value is in the spill buffer."""

    type: Def
    offset: int


class Signature(NamedTuple):
    """Types are LLVM text. The spill buffer, if there is one, is the first argument."""

    convention: str
    params: list[str]
    results: list[str] | None  # None for a function in CPS
    spill_bytes: int = 0
    spilled_params: dict[int, Spot] = {}  # noqa: RUF012 (by position)
    spilled_results: dict[int, Spot] = {}  # noqa: RUF012

    @property
    def result_type(self) -> str:
        if not self.results or self.spilled_results:
            return "void"
        return self.results[0] if len(self.results) == 1 else f"{{ {', '.join(self.results)} }}"


def signatures(calls: CallGraph, types: Types) -> dict[Def, Signature]:
    """The signature of each function, and of each closure type that is called."""
    flow = calls.flow
    # Functions that tail-call each other, and the closures of one type, must agree.
    linked: dict[Def, list[Def]] = {target: [] for target in [*flow.functions, *calls.target.values()]}
    jumping = [(flow.function_of[block], calls.target[block]) for block in calls.cyclic]
    jumping = [(caller, callee) for caller, callee in jumping if caller is not callee]  # those become loops
    for a, b in [*jumping, *[(code, type) for code, type in calls.closure_type.items() if type]]:
        linked[a].append(b)
        linked.setdefault(b, []).append(a)
    jumpers = {caller for caller, _ in jumping}

    found: dict[Def, Signature] = {}
    for family in components(linked, linked.__getitem__):
        sides = {target: _sides(calls, target) for target in family}
        if jumpers.isdisjoint(family):
            found |= {target: _ordinary(types, *sides[target]) for target in family}
            continue
        spill = any(_jumping(types, *sides[target], INTEGER_REGISTERS).spill_bytes for target in family)
        fitted = {target: _jumping(types, *sides[target], INTEGER_REGISTERS - spill) for target in family}
        size = max(signature.spill_bytes for signature in fitted.values())
        found |= {target: signature._replace(spill_bytes=size) for target, signature in fitted.items()}
    return found


def _sides(calls: CallGraph, target: Def) -> tuple[list[Def], list[Def] | None]:
    world = calls.flow.world
    world.here = target.span
    if isinstance(target, Lam):
        return raw_sides(world, target.type.dom)
    params, results = raw_sides(world, target.ops[1])
    return [target, *params], results  # a closure is passed to its own code


def _ordinary(types: Types, params: list[Def], results: list[Def] | None) -> Signature:
    late = [i for i, param in enumerate(params) if i >= MAX_SCALARS or is_large(param)]
    return _signature("fastcc", types, params, results, late, sum(map(scalars, results or ())) > MAX_SCALARS)


def _jumping(types: Types, params: list[Def], results: list[Def] | None, integers: int) -> Signature:
    late = _overflow([types.of(param) for param in params], integers, FLOAT_REGISTERS)
    returned = [types.of(result) for result in results or ()]
    too_many = len(returned) > RESULT_REGISTERS or _overflow(returned, RESULT_REGISTERS, FLOAT_RESULT_REGISTERS)
    return _signature("tailcc", types, params, results, late, bool(too_many))


def _signature(
    convention: str, types: Types, params: list[Def], results: list[Def] | None, late: list[int], spills_results: bool
) -> Signature:
    param_spots, param_bytes = _spots({position: params[position] for position in late})
    result_spots, result_bytes = _spots(dict(enumerate(results or ())) if spills_results else {})
    returned = None if results is None else [types.of(result) for result in results]
    size = max(param_bytes, result_bytes)
    return Signature(convention, [types.of(param) for param in params], returned, size, param_spots, result_spots)


def _overflow(types: list[str], integers: int, floats: int) -> list[int]:
    """The positions of the values that get no registers. Of the aggregates, only a small sum does."""
    late = []
    for position, type in enumerate(types):
        small_sum = _SMALL_SUM.fullmatch(type)
        needed = 1 + int(small_sum[1]) if small_sum else 1
        if type in _FLOATS and floats:
            floats -= 1
        elif (small_sum or type.startswith(("i", "ptr"))) and integers >= needed:
            integers -= needed
        else:
            late.append(position)
    return late


def _spots(values: dict[int, Def]) -> tuple[dict[int, Spot], int]:
    spots, end = {}, 0
    for position, type in values.items():
        spots[position] = Spot(type, end)
        end += (runtime_layout(type).size // 8 + 1) * 8
    return spots, end
