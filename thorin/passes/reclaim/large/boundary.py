"""C takes and gives large values whole. They are copied into a record on the way in, and out of it on the way out."""

from __future__ import annotations

from thorin.analysis.calls import param_types, params_of
from thorin.analysis.returns import raw_continuation
from thorin.dialects.base.layout import is_large
from thorin.ir.nodes import Def, Lam, argument_of
from thorin.passes.cps import Thread


def perform(thread: Thread, name: str, type: Def, *operands: Def, at: Def | None = None) -> Def:
    """An operation of `%large` that takes the type of its result, and then those of its operands."""
    types = thread.world.tuple([type, *[operand.type for operand in operands]])
    return thread.result(thread.world.call(f"%large.{name}", types), *operands, at=at)


def boxed(thread: Thread, whole: Def) -> Def:
    return perform(thread, "new", whole.type, whole) if is_large(whole.type) else whole


def unboxed(thread: Thread, value: Def) -> Def:
    type = argument_of(value.type, "%large.Value")
    return perform(thread, "read.counted", type, value, thread.world.unit) if type else value


def call_c(thread: Thread, callee: Def, args: list[Def]) -> None:
    """End `thread` with a call of C. The arguments are whole already, but the return takes records."""
    position = raw_continuation(callee)
    if position is None or not any(map(is_large, _results(thread, callee, position))):
        return thread.jump(callee, args)
    results = thread.call(callee, args[:position], _results(thread, callee, position))
    return thread.jump(args[position], [boxed(thread, result) for result in results])


def call_from_c(thread: Thread, code: Lam) -> None:
    """End the `thread` of an entry with a call of the function behind it."""
    args, position = [boxed(thread, param) for param in params_of(thread.world, thread.lam)], raw_continuation(code)
    if position is None:
        return thread.jump(code, args)
    results = thread.call(code, args[:position], _results(thread, code, position))
    return thread.jump(args[position], [unboxed(thread, result) for result in results])


def _results(thread: Thread, function: Def, position: int) -> list[Def]:
    return param_types(thread.world, param_types(thread.world, function.type)[position])
