"""Reclaim: a closure on the heap is freed when its last reference dies.

Needs:  closed form.
Leaves: the same, with `%clos.count` operations. A closure that is stored into memory is pinned, and stays alive.
After Reinking et al., "Perceus" (2021), with the borrowed parameters of Ullrich and de Moura, "Counting Immutable
Beans" (2019). Closures are immutable and have no cycles, so counting finds them all.
"""

from __future__ import annotations

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import Body, choices_of, operands_of, result_of
from thorin.analysis.flow import Flow
from thorin.analysis.ownership import Ownership, Refs, is_counted, makes_reference
from thorin.dialects.clos.record import is_closure
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.source import Note
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter, Thread, continuation


def reclaim(world: World) -> None:
    """Count the references to closures on the heap, and free each with its last one."""
    if why_not_counted(world):
        _Counting(Ownership(CallGraph(world.analysis(Flow)))).run()


def why_not_counted(world: World) -> Note | None:
    if "%clos.Closure" not in world.annexes:
        return None
    effects = [effect for body in world.analysis(Flow).bodies.values() for effect in body.effects]
    if any(effect.axiom and effect.axiom.name.startswith("%clos.count.") for effect in effects):
        return None
    return next((Note("a closure on the heap is never freed", e.span) for e in effects if makes_reference(e)), None)


class _Counting(BlockRewriter):
    """Walks each block with the references that it holds. The last use of one moves it, and any other use copies it."""

    def __init__(self, ownership: Ownership) -> None:
        super().__init__(ownership.flow.world)
        self.ownership = ownership
        self.flow = ownership.flow
        self.held: Refs = {}
        self.kept: Refs = {}  # what must still be held after the block's call has begun
        self.remaining: dict[Def, int] = {}  # how many more times the block uses each reference
        self.last_read: Def | None = None

    def visit(self, old: Def) -> Def:
        return super().visit(old) if old.marks else old

    def begin(self, old: Lam) -> None:
        ownership = self.ownership
        self.held, self.kept = ownership.held_on_entry(old), ownership.held_on_exit(old)
        self.remaining, self.last_read = ownership.use_counts(old), ownership.last_read_of_taken.get(old)
        self._drop_unused()

    def effect(self, old: App) -> Def | None:
        ownership = self.ownership
        stores = not (is_counted(old) or (old.axiom and old.axiom.name.startswith("%clos.")))
        for value, consumes in ownership.uses_by_effect(old):
            self._use(value, consumes, stores)
        result = super().effect(old)
        if result and is_closure(result.type) and ownership.is_owned(result_of(self.world, old)):
            self.held[result_of(self.world, old)] = None
        if old is self.last_read:
            record = operands_of(self.world, old)[0]
            self._count("take", record)
            del self.held[record]
        return result

    def finish(self, old: Lam, body: Body) -> None:
        for value, consumes in self.ownership.uses_by_call(old):
            self._use(value, consumes)
        self._drop_unused()
        after = self.flow.return_of[old]
        if not self.held or choices_of(body.callee) or after is None or self.flow.is_block(after):
            return super().finish(old, body)
        # A tail call that borrows from us. It is on no cycle, so it can afford to return here.
        world = self.world
        cleanup, _, results = continuation(world, world.fields(self.rewrite(after).type.ops[0])[1:])
        self.thread.jump(
            self.rewrite(body.callee), [cleanup if arg is after else self.rewrite(arg) for arg in body.args]
        )
        self.thread, self.kept = Thread(world, cleanup), {}
        self._drop_unused()
        return self.thread.jump(self.rewrite(after), results)

    def _use(self, value: Def, consumes: bool, stores: bool = False) -> None:
        if stores or not is_closure(value.type):  # we cannot follow a closure in memory, or in an array
            for closure in self.ownership.inside(value):
                self._count("pin", closure)
        for reference in self.ownership.behind(value):
            self.remaining[reference] -= 1
        if not (consumes and is_closure(value.type)) or self.ownership.is_uncounted(value):
            return
        if value in self.held and not self.remaining[value] and value not in self.kept:
            del self.held[value]
        else:
            self._count("dup", value)

    def _drop_unused(self) -> None:
        for reference in list(self.held):
            if not self.remaining.get(reference) and reference not in self.kept:
                self._count("drop", reference)
                del self.held[reference]

    def _count(self, how: str, closure: Def) -> None:
        self.thread.perform(f"%clos.count.{how}", [self.rewrite(closure)])
