"""A slot of a function in CPS is a counted cell, which is freed with the last continuation that can reach it.

A pointer has no count. So each parameter that may point into a cell, by its type, gets a second one for the cell's
*owner*, and each access holds that. A closure then captures the owner with the pointer. Where no owner can follow a
pointer, as into memory, the cell is pinned.
"""

from __future__ import annotations

from collections.abc import Container, Sequence

from thorin.analysis.call_graph import callee_operand
from thorin.analysis.calls import Body, choices_of, operands_of, param_types, params_of, pure_operands, result_of
from thorin.analysis.flow import Flow
from thorin.analysis.returns import ReturnsByType
from thorin.dialects import mem
from thorin.dialects.base import meaning_of_effect, value_type
from thorin.ir.nodes import App, Bot, Def, Lam, is_op
from thorin.ir.types import holds
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.closure_convert.retyping import Retyping
from thorin.passes.cps import Thread

_holds_pointer = holds(mem.is_pointer)


def make_cells(flow: Flow, by_type: ReturnsByType, in_cps: Container[Def]) -> bool:
    """Returns whether there were any to make. A slot that only its own function accesses can stay in the frame."""
    world, slots, leaving = flow.world, dict[Def, Lam](), set[Def]()
    for block, body in flow.bodies.items():
        if flow.function_of[block] in in_cps:
            slots |= {result_of(world, effect): flow.function_of[block] for effect in filter(mem.is_slot, body.effects)}
    for function, blocks in flow.functions.items() if slots else ():
        used, passed = list[Def](), list[Def]()
        for effects, callee, args in map(flow.bodies.__getitem__, blocks):
            used += callee, *args
            passed += [] if _is_c(callee) else args
            for effect in effects:
                used += operands_of(world, effect)
                passed += meaning_of_effect(effect).keeps(operands_of(world, effect))
        leaving.update([slot for slot in reachable(used, pure_operands) if slots.get(slot, function) is not function])
        leaving.update(slots.keys() & reachable(passed, pure_operands))
    if leaving:
        _Cells(flow, by_type, leaving).run()
    return bool(leaving)


def _is_c(callee: Def) -> bool:
    return (isinstance(callee, Lam) and callee.foreign) or bool(callee_operand(callee, "%ffi.call"))


def _operands(world: World, node: Def) -> Sequence[Def]:
    """Like `pure_operands`, but for the tuples that only spell an address or a selection."""
    if is_op(node, "%mem.lea"):
        return world.parts(node.ops[1])
    return [*choices_of(node), node.ops[1]] if choices_of(node) else pure_operands(node)


def _bases(world: World, pointer: Def) -> list[Def]:
    """The pointers that a pointer is computed from."""
    return [base for base in _operands(world, pointer) if mem.is_pointer(base.type) and mem.is_pointer(pointer.type)]


class _Cells(Retyping):
    def __init__(self, flow: Flow, by_type: ReturnsByType, slots: set[Def]) -> None:
        super().__init__(flow.world, by_type)
        self.slots = slots
        self.nobody = self.world.bot(self.world.annex("%heap.Owner"))
        self.owners: dict[Def, Def] = {}  # for old pointers
        self._straying: dict[Def, list[Def]] = {}
        derived: dict[Def, list[Def]] = {}
        for pointer in flow.values:
            for base in _bases(self.world, pointer):
                derived.setdefault(by_type.classes.of(base.type), []).append(by_type.classes.of(pointer.type))
        self.types = reachable([by_type.classes.of(slot.type) for slot in slots], lambda type: derived.get(type, ()))

    def _has_owner(self, type: Def) -> bool:
        return mem.is_pointer(type) and self.by_type.classes.of(type) in self.types

    def signature(self, old: Def) -> list[Def]:
        """The owners come first, so that the return stays last."""
        types = param_types(self.world, old.type if isinstance(old, Lam) else old)
        return [self.nobody.type for type in types if self._has_owner(type)] + [self.rewrite(type) for type in types]

    def adapt(self, thread: Thread, old: Lam, params: list[Def]) -> None:
        world, types, position = self.world, param_types(self.world, old.type), self.by_type.position(old.type)
        nobodies = [self.nobody for type in types if self._has_owner(type)]
        if position is None:
            return thread.jump(self.code(old), [*nobodies, *params])
        results = thread.call(self.code(old), [*nobodies, *params[:-1]], self.signature(types[position]))
        count = len(results) - len(param_types(world, types[position]))
        for owner in results[:count]:
            thread.perform("%heap.pin", [owner])
        return thread.jump(params[-1], results[count:])

    def begin(self, old: Lam) -> None:
        params, new_params = params_of(self.world, old), params_of(self.world, self.thread.lam)
        pointers = [param for param in params if self._has_owner(param.type)]
        self.owners.update(zip(pointers, new_params, strict=False))
        for param, new in zip(params, new_params[len(pointers) :], strict=True):
            self.done[param], new.name = new, param.name

    def effect(self, old: App) -> Def | None:
        world, meaning, operands = self.world, meaning_of_effect(old), operands_of(self.world, old)
        if isinstance(meaning, mem.Slot) and (slot := result_of(world, old)) in self.slots:
            type, size = self.rewrite(value_type(old)), self.rewrite(meaning.size(world, old))
            self.owners[slot] = self.thread.result(world.call("%heap.cell", mem.pointee(world, type)), size, at=old)
            return world.call("%heap.address", type, self.owners[slot])
        self._each("%heap.pin", [*meaning.keeps(operands), *self._strays(operands)])
        result = super().effect(old)
        self._each("%heap.count.hold", operands)
        return result

    def finish(self, old: Lam, body: Body) -> None:
        self._each("%heap.pin", self._strays([body.callee, *body.args]))
        callee, args = self.rewrite(body.callee), [self.rewrite(arg) for arg in body.args]
        position = self.by_type.position(body.callee.type)
        if not _is_c(body.callee):
            owners = [self._owner(arg) for arg in body.args if self._has_owner(arg.type)]
            return self.thread.jump(callee, [*owners, *args], at=old.body)
        # C gets no owners. They are held until it returns, and for ever if it may hand a pointer back.
        types = None if position is None else param_types(self.world, body.args[position].type)
        if types is None or any(map(_holds_pointer, types)):
            self._each("%heap.pin", body.args)
        is_held = any(self._has_owner(arg.type) and not isinstance(self._owner(arg), Bot) for arg in body.args)
        if types is None or not (is_held or any(map(self._has_owner, types))):
            return self.thread.jump(callee, args, at=old.body)
        results = self.thread.call(callee, args[:-1], [self.rewrite(type) for type in types], at=old.body)
        self._each("%heap.count.hold", body.args)
        return self.thread.jump(args[-1], [*[self.nobody for type in types if self._has_owner(type)], *results])

    def _owner(self, pointer: Def) -> Def:
        if pointer not in self.owners:
            owners = [self._owner(base) for base in _bases(self.world, pointer)] or [self.nobody]
            if choices_of(pointer) and len(set(owners)) > 1:
                owners = [self.world.extract(self.world.tuple(owners), self.rewrite(pointer.ops[1]))]
            self.owners[pointer] = owners[0]
        return self.owners[pointer]

    def _strays(self, values: Sequence[Def]) -> list[Def]:
        """The pointers within `values` that become something other than a pointer."""
        for value in values:
            if value not in self._straying:
                operands = _operands(self.world, value)
                own = [] if mem.is_pointer(value.type) else [x for x in operands if self._has_owner(x.type)]
                self._straying[value] = own + self._strays(operands)
        return list({pointer: None for value in values for pointer in self._straying[value]})

    def _each(self, operation: str, values: Sequence[Def]) -> None:
        owners = [self._owner(value) for value in values if self._has_owner(value.type)]
        for owner in dict.fromkeys(owners):
            if not isinstance(owner, Bot):
                self.thread.perform(operation, [owner])
