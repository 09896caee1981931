"""A rewrite that changes the parameters of functions and of function types alike. C gets an adapter."""

from __future__ import annotations

from abc import ABC, abstractmethod

from thorin.analysis.calls import param_types, params_of
from thorin.analysis.returns import ReturnsByType
from thorin.ir.nodes import Binder, Def, Lam, Pi, argument_of, is_cn, is_op
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter, Thread, continuation_type


class Retyping(BlockRewriter, ABC):
    def __init__(self, world: World, by_type: ReturnsByType) -> None:
        super().__init__(world)
        self.by_type = by_type
        self._code: dict[Lam, Lam] = {}
        self._entries: dict[Lam, Lam] = {}
        self._unfinished: dict[Def, Binder | None] = {}

    @abstractmethod
    def signature(self, old: Def) -> list[Def]:
        """The new parameters of a lambda, or of all values of a function type."""

    @abstractmethod
    def adapt(self, thread: Thread, old: Lam, params: list[Def]) -> None:
        """End `thread` with a call of what `old` has become. `params` are as C passes them."""

    def run(self) -> None:
        self.install({name: self._entry(lam) for name, lam in self.world.exports.items()})

    def visit(self, old: Def) -> Def:
        world = self.world
        if is_op(old, "%ffi.Fn"):
            return world.call("%ffi.Fn", self._c_type(world.cn(old.ops[1])).dom)
        if isinstance(function := argument_of(old, "%ffi.address"), Lam):
            return world.call("%ffi.address", self._entry(function))
        if isinstance(old, Lam):
            return self.code(old)
        if not is_cn(old):
            return super().visit(old)
        if old in self._unfinished:
            knot = self._unfinished[old] = world.nominal(Pi, world.star, old.name or "Rec")
            return knot
        self._unfinished[old] = None
        dom = continuation_type(world, self.signature(old)).dom
        return world.pi(dom, world.never, nominal=self._unfinished.pop(old))

    def code(self, old: Lam) -> Lam:
        if old not in self._code:
            type = self._c_type(old.type) if old.foreign else continuation_type(self.world, self.signature(old))
            self._code[old] = self.stub(old, type)
            self.queue += [] if old.foreign else [(old, self._code[old])]
        return self._code[old]

    def plain_params(self, type: Def) -> list[Def]:
        """The parameters and the results as they were, though the functions among them change."""
        position = self.by_type.position(type)
        return [
            continuation_type(self.world, self.plain_params(param)) if i == position else self.rewrite(param)
            for i, param in enumerate(param_types(self.world, type))
        ]

    def _c_type(self, type: Def) -> Pi:
        return continuation_type(self.world, self.plain_params(type))

    def _entry(self, old: Lam) -> Lam:
        type = self._c_type(old.type)
        if self.world.equal(self.code(old).type, type):
            return self.code(old)
        if old not in self._entries:
            entry = self._entries[old] = self.stub(old, type)
            self.adapt(Thread(self.world, entry), old, params_of(self.world, entry))
        return self._entries[old]
