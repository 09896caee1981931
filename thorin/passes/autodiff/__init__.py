"""Reverse-mode differentiation.

Needs:  mem-first form.
Leaves: the same form, with each `%autodiff.derive f` replaced by a function.

In CPS a run is one sequence of jumps, be they branches, calls or returns. The *forward sweep* is a copy of all that `f`
may run, in which each block writes a record to a tape. The pullback is the *reverse sweep*: one function, with a block
for each of those, that follows the tape backwards. So recursion and closures need no treatment of their own.
After Hascoët and Pascual, "The Tapenade Automatic Differentiation Tool" (2013), with the shadow memory of Moses and
Churavy, "Instead of Rewriting Foreign Code for Machine Learning, Automatically Synthesize Fast Gradients" (2020).
"""

from __future__ import annotations

from thorin.dialects.base import is_effect
from thorin.ir.nodes import App, Def, is_op
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import nodes, reachable
from thorin.ir.world import World
from thorin.passes.manager import Form

_MARKERS = frozenset(f"%autodiff.{name}" for name in ("ad", "derive", "custom", "rule", "stop"))


def autodiff(world: World) -> None:
    """Build the derivatives that `%autodiff.ad` asks for."""
    from thorin.passes.autodiff.derive import derive  # few programs need it

    while requests := [node for node in markers(world) if is_op(node, "%autodiff.derive")]:
        innermost = [request for request in requests if not _differentiates(world, request.arg)]
        if not innermost:
            raise ThorinError("a function cannot be differentiated if it uses its own derivative", requests[0].span)
        _Replacement(world, {request: derive(world, request) for request in innermost}).run()
    if rest := markers(world):
        plain = {node: world.part(node.arg, 0) if is_op(node, "%autodiff.rule") else node.arg for node in rest}
        _Replacement(world, plain).run()


def markers(world: World) -> list[App]:
    """The operations that this pass removes, or that `lower` turns into such."""
    if "%autodiff.ad" not in world.annexes:
        return []
    calls = [node for node in nodes(world.exports.values()) if isinstance(node, App)]
    return [call for call in calls if call.axiom and call.axiom.name in _MARKERS]


def _differentiates(world: World, function: Def) -> bool:
    """Whether running `function` may take a derivative. What it captures has been computed before."""
    captured = set(world.free.of(function).to_list())

    def runs(node: Def) -> tuple[Def, ...]:
        return () if is_effect(node) and world.free.of(node).var in captured else node.ops

    return any(is_op(node, "%autodiff.derive") for node in reachable([function], runs))


class _Replacement(Rewriter):
    def __init__(self, world: World, replacements: dict[App, Def]) -> None:
        super().__init__(world)
        self.replacements = replacements

    def visit(self, old: Def) -> Def:
        if isinstance(old, App) and old in self.replacements:
            return self.rewrite(self.replacements[old])
        return super().visit(old)


def _violation(world: World) -> Note | None:
    return next((Note("a derivative has yet to be built", node.span) for node in markers(world)), None)


DIFFERENTIATED = Form("differentiated", _violation)
