"""Stack slots to values. What is in a slot or `%data.Ref` that is only loaded and stored travels as a parameter.

That shows which function a slot holds, and frees its owner for inlining. It is done where every lambda between the
slot and its uses is plainly a block; LLVM takes care of the rest.
"""

from __future__ import annotations

from thorin.analysis.calls import Body, choices_of, operands_of, params_of, result_of
from thorin.analysis.census import Census
from thorin.dialects.base.layout import layout
from thorin.dialects.mem import is_slot, pointee
from thorin.ir.nodes import App, Def, Extract, Lam, Tuple, argument_of, is_op
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter, continuation_type

_ACCESSES = "%mem.load", "%mem.store", "%data.get", "%data.swap"
MAX_BYTES = 32
MAX_CARRIED = 8  # slots whose contents one block takes


def promote(census: Census) -> None:
    world = census.world
    slots = {result_of(world, e): lam for lam, body in census.bodies.items() for e in body.effects if _is_cell(e)}
    if not slots:
        return
    accesses: dict[Def, list[Lam]] = {slot: [] for slot in slots}
    for lam, body in census.bodies.items():
        for effect in body.effects:
            # An argument that is no tuple is the slot's whole result, which `uses` does not count.
            if _is_access(effect) and isinstance(effect.arg, Tuple):
                pointer = operands_of(world, effect)[0]
                if pointer in slots:
                    accesses[pointer].append(lam)
    users: dict[Lam, list[Lam]] = {lam: [] for lam in census.bodies}
    for user, mentioned in census.mentions.items():
        for lam in mentioned:
            users[lam].append(user)

    carried: dict[Lam, list[Def]] = {}
    promoted = set()
    for slot, owner in slots.items():
        size = layout(_content(world, slot))
        if size and size.size <= MAX_BYTES and _is_private(census, slot, len(accesses[slot])):

            def before(lam: Lam, owner: Lam = owner) -> list[Lam]:
                return users[lam] if lam is not owner and len(carried.get(lam, ())) < MAX_CARRIED else []

            between = [lam for lam in reachable(accesses[slot], before) if lam is not owner]
            if all(len(carried.get(lam, ())) < MAX_CARRIED and _is_block(census, lam, users[lam]) for lam in between):
                promoted.add(slot)
                for lam in between:
                    carried.setdefault(lam, []).append(slot)
    if promoted:
        _Promotion(census, promoted, carried).run()


def _is_cell(effect: Def) -> bool:
    return is_slot(effect) or is_op(effect, "%data.ref")


def _is_access(effect: App) -> bool:
    return effect.axiom is not None and effect.axiom.name in _ACCESSES


def _content(world: World, cell: Def) -> Def:
    return argument_of(cell.type, "%data.Ref") or pointee(world, cell.type)


def _is_private(census: Census, slot: Def, accesses: int) -> bool:
    effect = slot.ops[0]
    projections = sum(part in census.graph for part in census.world.parts(effect))
    return census.uses[slot] == accesses and census.uses[effect] == projections


def _is_block(census: Census, lam: Lam, users: list[Lam]) -> bool:
    if census.is_known(lam):
        return census.returns.position(lam.type) is None
    if len(users) != 1 or census.uses[lam] != 1:
        return False
    _, callee, args = census.bodies[users[0]]
    if isinstance(callee, Extract) and lam in choices_of(callee):
        return census.uses[callee] == census.uses[callee.tuple] == 1
    return isinstance(callee, Lam) and callee.foreign and args[-1] is lam  # any other callee might return twice


class _Promotion(BlockRewriter):
    """A known block takes the contents as parameters. An arm or a return point sees those of its predecessor."""

    def __init__(self, census: Census, promoted: set[Def], carried: dict[Lam, list[Def]]) -> None:
        super().__init__(census.world)
        self.census = census
        self.promoted = promoted
        self.carried = carried
        self.inherited: dict[Lam, dict[Def, Def]] = {}
        self.contents: dict[Def, Def] = {}

    def _takes(self, lam: Def) -> list[Def]:
        return self.carried.get(lam, []) if isinstance(lam, Lam) and self.census.is_known(lam) else []

    def visit_lam(self, old: Lam) -> Def:
        if not self._takes(old):
            return super().visit_lam(old)
        types = [param.type for param in params_of(self.world, old)]
        types += [_content(self.world, slot) for slot in self._takes(old)]
        new = self.stub(old, continuation_type(self.world, [self.rewrite(type) for type in types]))
        self.queue.append((old, new))
        return new

    def begin(self, old: Lam) -> None:
        params, new_params = params_of(self.world, old), params_of(self.world, self.thread.lam)
        for param, new in zip(params, new_params, strict=False):
            self.done[param], new.name = new, param.name
        self.contents = self.inherited.pop(old, {}) or dict(
            zip(self._takes(old), new_params[len(params) :], strict=True)
        )

    def effect(self, old: App) -> Def | None:
        world = self.world
        if _is_cell(old) and (slot := result_of(world, old)) in self.promoted:
            first = world.bot(_content(world, slot)) if is_slot(old) else operands_of(world, old)[0]
            self.contents[slot] = self.rewrite(first)
            return None
        slot, *stored = operands_of(world, old) if _is_access(old) else [old]
        if slot not in self.promoted:
            return super().effect(old)
        before = self.contents[slot]
        if stored:
            self.contents[slot] = self.rewrite(stored[0])
        return None if is_op(old, "%mem.store") else before

    def finish(self, old: Lam, body: Body) -> None:
        for lam in self.census.mentions[old]:
            if lam in self.carried and not self._takes(lam):
                self.inherited[lam] = {slot: self.contents[slot] for slot in self.carried[lam]}
        callee, args = self.rewrite(body.callee), [self.rewrite(arg) for arg in body.args]
        self.thread.jump(callee, [*args, *[self.contents[slot] for slot in self._takes(body.callee)]], at=old.body)
