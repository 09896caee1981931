"""Assertions for testing passes. They work with pytest, and need nothing from it."""

from __future__ import annotations

import io
from collections.abc import Iterable, Sequence
from difflib import unified_diff
from typing import Any

from thorin.api.module import Module, parse
from thorin.dialects.base import Dialect
from thorin.ir.compare import Comparison
from thorin.ir.process import roomy
from thorin.ir.source import ThorinError
from thorin.passes.manager import Pass

__all__ = ["assert_preserves", "assert_rewrites", "assert_same", "run_passes"]

Passes = str | Pass | Sequence[str | Pass]  # a string may name several, as in "a,b"


def run_passes(program: str | Module, passes: Passes, *, dialects: Iterable[Dialect] = ()) -> Module:
    """Run passes, and check after each that the graph is well typed and in the form that the pass promises."""
    return _module(program, dialects).run(*_listed(passes), verify=True)


def assert_same(actual: str | Module, expected: str, *, dialects: Iterable[Dialect] = ()) -> None:
    """The exports of both programs are equal, up to names and the order of commutative operands."""
    __tracebackhide__ = True
    actual = _module(actual, dialects)
    _assert_equal(_expected(expected, actual), actual)


def assert_rewrites(program: str | Module, passes: Passes, expected: str, *, dialects: Iterable[Dialect] = ()) -> None:
    """The passes turn `program` into `expected`, or into that in the forms which they need."""
    __tracebackhide__ = True
    actual = run_passes(program, passes, dialects=dialects)
    wanted = _expected(expected, actual)
    if _difference(wanted, actual):
        chosen = [actual.find_pass(pass_) if isinstance(pass_, str) else pass_ for pass_ in _listed(passes)]
        wanted.run(*[Pass(pass_.name, lambda world: None, pass_.needs) for pass_ in chosen])
    _assert_equal(wanted, actual)


def assert_preserves(
    program: str | Module,
    passes: Passes,
    args: Sequence[Any] = (),
    *,
    function: str | None = None,
    dialects: Iterable[Dialect] = (),
) -> Module:
    """The interpreter gives the same result and output before and after the passes. Returns what they leave.

    `function` defaults to the only export, or else to `main`. `args` are its numbers, or the command line of `main`.
    """
    __tracebackhide__ = True
    module = _module(program, dialects)
    exports = list(module.world.exports)
    function = function or (exports[0] if len(exports) == 1 else "main")

    def behaviour() -> list[str]:
        if function != "main":
            output = io.BytesIO()
            result = module.call(function, *args, output=output)
            stdout: str | None = output.getvalue().decode(errors="replace")
        else:
            result, stdout = module.interpret([str(arg) for arg in args])
        return [*map(repr, (stdout or "").splitlines(keepends=True)), f"result: {result!r}"]

    before = behaviour()
    run_passes(module, passes)
    try:
        after = behaviour()
    except ThorinError as error:
        after = [f"error: {error}"]
    if before != after:
        lines = unified_diff(before, after, "before", "after", lineterm="")
        raise AssertionError("\n".join([f"`{function}` behaves differently", *lines, "", "in:", str(module)]))
    return module


def _module(program: str | Module, dialects: Iterable[Dialect]) -> Module:
    return parse(program, dialects=dialects) if isinstance(program, str) else program


def _listed(passes: Passes) -> Sequence[str | Pass]:
    if isinstance(passes, str):
        return [name.strip() for name in passes.split(",") if name.strip()]
    return [passes] if isinstance(passes, Pass) else passes


def _expected(text: str, actual: Module) -> Module:
    wanted = parse(text, "<expected>", dialects=actual.dialects)
    if not wanted.world.exports:
        raise AssertionError("there is nothing to compare: mark a function of the expected program `.extern`")
    return wanted


def _assert_equal(wanted: Module, actual: Module) -> None:
    __tracebackhide__ = True
    if difference := _difference(wanted, actual):
        lines = unified_diff(_exported(wanted), _exported(actual), "expected", "actual", lineterm="")
        raise AssertionError("\n".join([difference, *lines]))


def _difference(wanted: Module, actual: Module) -> str | None:
    left, right = wanted.world, actual.world
    if left.exports.keys() != right.exports.keys():
        return f"expected the exports {sorted(left.exports)}, found {sorted(right.exports)}"
    comparison = Comparison()
    with roomy():
        for name, lam in left.exports.items():
            if not comparison.same(lam, right.exports[name]):
                assert comparison.difference
                a, b = comparison.difference
                return f"in `{name}`, expected `{left.show(a)}`, found `{right.show(b)}`"
    return None


def _exported(module: Module) -> list[str]:
    """The text of the exports and of all that they need, in an order that does not depend on the source's."""
    restore = module.world.checkpoint()
    try:
        module.world.set_exports(dict(sorted(module.world.exports.items())))
        return str(module).splitlines()
    finally:
        restore()
