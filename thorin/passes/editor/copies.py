"""Copies of functions: beside the original, or in place of a call."""

from __future__ import annotations

from thorin.ir.nodes import Def, Lam
from thorin.ir.rewrite import Rewriter, Substitution
from thorin.ir.world import World


def clone(world: World, function: Lam, name: str | None) -> Lam:
    world.here = function.span
    copy = world.lam(function.type, name)
    copier = _Clone(world, function, copy)
    world.define(copy, copier.rewrite(function.body))
    copier.drain()
    for old, new in zip(world.parts(function.var), world.parts(copy.var), strict=True):
        new.name = old.name
    return copy


class _Clone(Substitution):
    def __init__(self, world: World, function: Lam, copy: Lam) -> None:
        super().__init__(world, {function.var: copy.var})
        self.function, self.copy = function, copy

    def rewrite(self, old: Def) -> Def:
        return self.copy if old is self.function else super().rewrite(old)


def inline_calls(world: World, blocks: set[Lam]) -> None:
    _Inlining(world, blocks).run()


class _Inlining(Rewriter):
    """The callee's effects start from its token, so they follow those of the block once that is its argument."""

    def __init__(self, world: World, blocks: set[Lam]) -> None:
        super().__init__(world)
        self.blocks = blocks

    def fill(self, old: Lam, new: Lam) -> None:
        callee, body = old.call.callee, old.body
        if old in self.blocks and isinstance(callee, Lam):
            body = self.world.substitute(callee.body, {callee.var: old.call.arg})
        self.world.define(new, self.rewrite(body))
