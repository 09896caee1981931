"""Reverse-mode differentiation.

Needs:  mem-first form.
Leaves: the same form, with each `%autodiff.derive f` replaced by a function.

In CPS a run is one sequence of jumps, be they branches, calls or returns. The *forward sweep* is a copy of all that `f`
may run, in which each block writes a record to a tape. The pullback is the *reverse sweep*: one function, with a block
for each of those, that follows the tape backwards. So recursion and closures need no treatment of their own. Only
counted loops get one, for speed.

Read `region`, `isolation`, `origins`, `activity`, `plan`, `loops`, `saves`, `reverse`, `adjoint` and `forward`, in
this order.

After Hascoët and Pascual, "The Tapenade Automatic Differentiation Tool" (2013), with the shadow memory of Moses and
Churavy, "Instead of Rewriting Foreign Code for Machine Learning, Automatically Synthesize Fast Gradients" (2020).
"""

from __future__ import annotations

from collections.abc import Iterable

from thorin.ir.nodes import App, Def, is_op
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.manager import Form

_MARKERS = frozenset(f"%autodiff.{name}" for name in ("ad", "derive", "custom", "rule", "stop"))


def autodiff(world: World) -> None:
    """Build the derivatives that `%autodiff.ad` asks for."""
    from thorin.passes.autodiff.derive import derive  # few programs need these
    from thorin.passes.autodiff.filling import StoreLoops, is_large_store
    from thorin.passes.autodiff.twins import add_twins, runs

    add_twins(world, _requests(markers(world)))
    run = [node for request in _requests(markers(world)) for node in runs(world, request.arg)]
    if stores := {node for node in run if is_large_store(world, node)}:
        StoreLoops(world, stores).run()
    while requests := _requests(markers(world)):
        innermost = [request for request in requests if not _requests(runs(world, request.arg))]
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


def _requests(graph: Iterable[Def]) -> list[App]:
    return [node for node in graph if isinstance(node, App) and is_op(node, "%autodiff.derive")]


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
