"""The rewrite. Each old value of a large type stands for a `%large.Value`."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property

from thorin.analysis.call_graph import callee_operand
from thorin.analysis.calls import Body, choices_of, operands_of, result_of
from thorin.analysis.census import Census
from thorin.analysis.copies import copied_values
from thorin.analysis.variables import maker_of
from thorin.dialects import clos
from thorin.dialects.base import value_type
from thorin.dialects.base.layout import check_depth, is_large
from thorin.dialects.heap.visitors import holds_closure
from thorin.dialects.large.native import is_constant
from thorin.dialects.static import is_static
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Lam, Pack, Pi, Tuple, argument_of, is_op, is_type
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.cps import Thread
from thorin.passes.reclaim.large.boundary import boxed, call_c, call_from_c, perform, unboxed
from thorin.passes.reclaim.large.expressions import Expressions, access_of, is_operation, is_read, is_selection, members
from thorin.passes.reclaim.large.types import ValueTypes, is_generic
from thorin.passes.reclaim.placing import Placing

MAX_EARLY_READS = 64  # of one value, before each of its updates


class Boxing(Placing):
    def __init__(self, world: World) -> None:
        super().__init__(world)
        self.expressions = Expressions(world.analysis(Census).uses)
        self.copied = world.analysis(copied_values)
        self.types = ValueTypes(world)
        self.flat = self.types.flat.rewrite
        self._entries: dict[Lam, Lam] = {}
        self._sources: dict[Def, tuple[Def, bool]] = {}  # for a load that is never made: from where, and if foreign

    def run(self) -> None:
        self.install({name: self._entry(lam) for name, lam in self.world.exports.items()})

    # Pure nodes

    def becomes_effect(self, node: Def) -> bool:
        if is_large(node.type):
            check_depth(self.world, node.type)
        return is_operation(node)

    def is_costly(self, node: Def) -> bool:
        return is_large(node.type) and is_operation(node)

    def inputs(self, node: Def) -> Sequence[Def]:
        return self.expressions.inputs(node)

    def visit(self, old: Def) -> Def:
        world = self.world
        if is_type(old) and world.free.of(old) is EMPTY:
            return self.types.rewrite(old)
        if isinstance(function := argument_of(old, "%ffi.address"), Lam):
            return world.call("%ffi.address", self._entry(function))
        if is_static(old):
            return self.flat(old)
        if isinstance(old, App) and old.axiom and not is_generic(old):
            return self.app(self._operation(old.callee), self.rewrite(old.arg), at=old)
        if is_selection(old):
            return world.extract(world.tuple([self.rewrite(x) for x in choices_of(old)]), self.rewrite(old.ops[1]))
        return super().visit(old)

    def perform(self, old: Def) -> Def:
        world = self.world
        if isinstance(old, App):
            return boxed(self.thread, self.app(self._operation(old.callee), self._whole(old.arg), at=old))
        if isinstance(old, Tuple) and is_constant(old):
            return world.call("%large.constant", self._constant(old))
        if isinstance(old, Tuple | Pack):
            return perform(self.thread, "new", self.flat(old.type), self._spelled_out(old), at=old)
        base, indices, value = access_of(old)
        source, is_foreign = self._sources.get(base) or (self.rewrite(base), False)
        path = world.tuple([self.rewrite(index) for index in indices])
        if value is None:
            return self._read(old, source, path, is_foreign)
        parts = self._parts(value)
        for reader in self._readers.get(base, [])[:MAX_EARLY_READS]:
            if self._is_ready(reader):  # after the update, it would keep the old value alive
                self.rewrite(reader)
        return self.thread.result("%large.update", path, parts, source, at=old)

    def _read(self, old: Def, source: Def, path: Def, is_foreign: bool) -> Def:
        tag, sub = "copy" if is_large(old.type) else "read", "foreign" if is_foreign else "counted"
        return perform(self.thread, f"{tag}.{sub}", self.flat(old.type), source, path, at=old)

    def _parts(self, old: Def) -> Def:
        return self._spelled_out(old) if self.expressions.is_spelled_out(old) else self.rewrite(old)

    def _spelled_out(self, old: Def) -> Def:
        parts = [self._parts(member) for member in members(old)]
        return self.world.pack(old.size, parts[0]) if isinstance(old, Pack) else self.world.tuple(parts)

    def _constant(self, old: Def) -> Def:
        return self.world.tuple([self._constant(op) for op in old.ops]) if is_large(old.type) else self.rewrite(old)

    # Reading early

    @cached_property
    def _users(self) -> dict[Def, list[Def]]:
        """Each value that must be made, with the pure nodes and the blocks that need it."""
        users: dict[Def, list[Def]] = {}
        for block in self.flow.bodies:
            for value in self.values_used(block):
                users.setdefault(value, []).append(block)
        for node in reachable(list(users), self.inputs):
            for operand in self.inputs(node):
                users.setdefault(operand, []).append(node)
        return users

    @cached_property
    def _readers(self) -> dict[Def, list[Def]]:
        readers: dict[Def, list[Def]] = {}
        for node in filter(is_read, self._users):
            readers.setdefault(access_of(node).base, []).append(node)
        return readers

    def _is_ready(self, reader: Def, load: Def | None = None) -> bool:
        """Whether a read can be done here, after no other effects than reads and `load`."""

        def missing(nodes: Sequence[Def]) -> list[Def]:
            return [node for node in nodes if not (node in self.done or self.is_at_hand(node) or node is load)]

        free = self.world.free.of(reader)
        if free is not EMPTY and not self.flow.dominators.dominates(free.var.lam or self.block, self.block):
            return False
        needed = reachable(missing([reader]), lambda node: missing(self.inputs(node)))
        return not any(maker_of(node) or (is_operation(node) and not is_read(node)) for node in needed)

    # Effects

    def effect_inputs(self, effect: App) -> Sequence[Def]:
        operands = operands_of(self.world, effect)
        if clos.is_pack(effect):
            return [operands[0], *clos.captures(self.world, effect)]
        return [operands[0], *self.expressions.leaves(operands[1])] if self._is_large_store(effect) else operands

    def effect(self, old: App) -> Def | None:
        operands = operands_of(self.world, old)
        if clos.is_pack(old):
            code, *captures = [self.rewrite(value) for value in self.effect_inputs(old)]
            return self.thread.perform(self.rewrite(old.callee), [code, self.world.tuple(captures)], at=old)
        if is_generic(old):
            return super().effect(old)
        if (is_op(old, "%mem.load") or is_op(old, "%heap.load")) and is_large(value_type(old)):
            return self._load(old, self.rewrite(operands[0]))
        if self._is_large_store(old):
            name = "%large.store.foreign" if is_op(old, "%mem.store") else "%large.store.counted"
            return self.thread.perform(name, [self.rewrite(operands[0]), self._parts(operands[1])], at=old)
        result = self.thread.perform(self._operation(old.callee), [self._whole(x) for x in operands], at=old)
        return result and boxed(self.thread, result)

    def _is_large_store(self, effect: App) -> bool:
        if not (is_op(effect, "%mem.store") or is_op(effect, "%heap.swap")):
            return False
        value = operands_of(self.world, effect)[1]
        has_result = is_op(effect, "%heap.swap") and result_of(self.world, effect) in self.flow.values
        return is_large(value.type) and value not in self.copied and not has_result

    def _load(self, old: App, pointer: Def) -> Def | None:
        """What is only stored, or only looked into, needs no record."""
        value = result_of(self.world, old)
        if value in self.copied:
            return self.thread.result("%mem.load", pointer, at=old)
        is_foreign = is_op(old, "%mem.load") and holds_closure(value.type)
        if not all(is_read(user) and self._is_ready(user, value) for user in self._users.get(value, ())):
            return self._read(value, pointer, self.world.unit, is_foreign)
        self._sources[value] = pointer, is_foreign
        for reader in self._readers.get(value, ()):
            self.rewrite(reader)
        return None

    # C, and the operations that are not generic

    def visit_lam(self, old: Lam) -> Def:
        return self.stub(old, self._c_type(old)) if old.foreign else super().visit_lam(old)

    def finish(self, old: Lam, body: Body) -> None:
        pointer = callee_operand(body.callee, "%ffi.call")
        if not (pointer or (isinstance(body.callee, Lam) and body.callee.foreign)):
            return super().finish(old, body)
        self.place_early(old)
        callee = self.world.call("%ffi.call", self.rewrite(pointer)) if pointer else self.rewrite(body.callee)
        args = [self._whole(arg) for arg in body.args]
        self.world.here = old.body.span
        return call_c(self.thread, callee, args)

    def _entry(self, old: Lam) -> Lam:
        """A function as C calls it."""
        code, type = self.rewrite(old), self._c_type(old)
        assert isinstance(code, Lam)
        if old not in self._entries and not self.world.equal(code.type, type):
            self._entries[old] = self.stub(old, type)
            call_from_c(Thread(self.world, self._entries[old]), code)
        return self._entries.get(old, code)

    def _c_type(self, old: Lam) -> Pi:
        type = self.flat(old.type)
        assert isinstance(type, Pi)
        return type

    def _operation(self, old: Def) -> Def:
        """An operation with its leading arguments. The types among them stay flat."""
        if self.world.free.of(old) is EMPTY:
            return self.flat(old)
        if isinstance(old, App) and old.missing:
            return self.app(self._operation(old.callee), self._operation(old.arg), at=old)
        if isinstance(old, Tuple):
            return self.world.tuple([self._operation(op) for op in old.ops])
        return self.rewrite(old)

    def _whole(self, old: Def) -> Def:
        is_literal = isinstance(old, Tuple) and is_large(old.type) and is_constant(old)
        return self._constant(old) if is_literal else unboxed(self.thread, self.rewrite(old))
