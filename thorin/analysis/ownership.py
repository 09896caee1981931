"""Who holds a reference to a closure, and for how long.

A *reference* is a closure value that its function must give up exactly once: a new heap record, a call's result, or a
parameter that is owned. Every other closure value is a view of some references, and keeps them alive where it is used.
A function's parameter is borrowed, which costs no count, unless a call that leaves for good passes a reference in it.
"""

from __future__ import annotations

from collections import Counter

from thorin.analysis.call_graph import CallGraph
from thorin.analysis.calls import operands_of, param_position, result_of
from thorin.analysis.escape import Parameter, holds_closure, is_cast
from thorin.dialects import clos
from thorin.dialects.base import Effect, is_effect, meaning_of
from thorin.dialects.clos.record import is_closure
from thorin.ir.nodes import App, Def, Extract, Lam, Var, is_op, is_type
from thorin.ir.walk import reachable

Refs = dict[Def, None]  # an ordered set
Use = tuple[Def, bool]  # a value, and whether the user takes it over


def is_counted(effect: Def) -> bool:
    """Whether an effect keeps no hold of the closures that it is given, other than by counting."""
    meaning = meaning_of(effect)
    return isinstance(meaning, Effect) and meaning.counts


def makes_reference(effect: Def) -> bool:
    return is_op(effect, "%clos.pack.heap") or is_counted(effect)


class Ownership:
    def __init__(self, calls: CallGraph) -> None:
        self.calls = calls
        self.flow = flow = calls.flow
        self.world = flow.world
        self.last_read_of_taken: dict[Lam, App] = {}
        self._taken: Refs = {}  # captures that become references when their record is given up
        self._origins: dict[Def, Refs] = {}
        self._casts = any(is_cast(n) and _holds(n.ops[1]) for n in flow.values)
        self._slot_of: dict[Def, Parameter] = {}  # for a function's parameter, where its convention is decided
        for function in flow.functions:
            for position, param in enumerate(flow.data_params(function)):
                self._slot_of[param] = Parameter(calls.closure_type.get(function) or function, position)
        self._owned = self._infer_owned()
        self._find_taken()
        self._live_in: dict[Lam, Refs] = {}
        for block in flow.bodies:
            for reference in self.use_counts(block):
                self._make_live(reference, block)

    def is_owned(self, value: Def) -> bool:
        if value in self._slot_of:
            return self._slot_of[value] in self._owned
        return value in self._taken or bool(param_position(value)) or makes_reference(value.ops[0])

    def is_uncounted(self, value: Def) -> bool:
        """Whether `value` is known to be a record that is never freed."""
        return (
            is_op(value, "%clos.static") or is_op(value.ops[0], "%clos.pack.stack") or is_op(value.ops[0], "%mem.load")
        )

    def behind(self, value: Def) -> list[Def]:
        """The references that must be alive where `value` is used."""
        return [origin for origin in self._origins_of(value) if self.is_owned(origin)]

    def inside(self, value: Def) -> list[Def]:
        """The counted closures that `value` is made of."""
        inside = reachable([value], lambda node: () if is_closure(node.type) else self._operands(node))
        return [node for node in inside if is_closure(node.type) and not self.is_uncounted(node)]

    # Uses

    def uses_by_effect(self, effect: App) -> list[Use]:
        if clos.is_pack(effect):
            values, consumes = clos.captures(self.world, effect), is_op(effect, "%clos.pack.heap")
        else:
            values = operands_of(self.world, effect)
            consumes = is_op(effect, "%clos.run") and Parameter(self.calls.types.of(values[0].type), 0) in self._owned
        return [(value, consumes) for value in values if _holds(value) or self._casts]

    def uses_by_call(self, block: Lam) -> list[Use]:
        """Blocks and returns take over what they are given."""
        target = self._convention(block)
        args = enumerate(self.calls.arguments(block))
        return [
            (arg, not target or Parameter(target, i) in self._owned) for i, arg in args if _holds(arg) or self._casts
        ]

    def use_counts(self, block: Lam) -> dict[Def, int]:
        uses = [use for effect in self.flow.bodies[block].effects for use in self.uses_by_effect(effect)]
        return Counter(reference for value, _ in uses + self.uses_by_call(block) for reference in self.behind(value))

    # Liveness

    def held_on_entry(self, block: Lam) -> Refs:
        params = [param for param in self.flow.data_params(block) if is_closure(param.type)]
        before = self.flow.predecessors(block)
        # Only an arm or a return point, which has one predecessor, can be handed more than it needs.
        inherited = self.held_on_exit(before[0]) if len(before) == 1 else self._live_in.get(block, {})
        return inherited | {param: None for param in params if self.is_owned(param)}

    def held_on_exit(self, block: Lam) -> Refs:
        """What later blocks need, and what the callee borrows."""
        held: Refs = {}
        for successor in self.flow.successors(block):
            held |= self._live_in.get(successor, {})
        for value, consumes in self.uses_by_call(block):
            if not consumes or self._borrows(value):
                held |= dict.fromkeys(self.behind(value))
        return held

    def _make_live(self, reference: Def, user: Lam) -> None:
        definer, pending = self.world.free.of(reference).var.lam, [user]
        while pending:
            block = pending.pop()
            if block is not definer and reference not in self._live_in.setdefault(block, {}):
                self._live_in[block][reference] = None
                pending += self.flow.predecessors(block)

    # Conventions

    def _convention(self, block: Lam) -> Def | None:
        target = self.calls.target.get(block)
        return self.calls.closure_type.get(target) or target if isinstance(target, Lam) else target

    def _infer_owned(self) -> dict[Parameter | None, None]:
        passes_on: dict[Parameter | None, list[Parameter | None]] = {}  # None stands for what is owned in any case
        for block in self.calls.tail_calls:
            if self.calls.leaves_for_good(block):
                for position, arg in enumerate(self.calls.arguments(block)):
                    for origin in self._origins_of(arg) if is_closure(arg.type) else ():
                        passes_on.setdefault(self._slot_of.get(origin), []).append(
                            Parameter(self._convention(block), position)
                        )
        return reachable([None], lambda slot: passes_on.get(slot, ()))

    def _find_taken(self) -> None:
        """A function that owns its record and wants only what is in it can free the record at once."""
        world, bodies = self.world, self.flow.bodies
        for function, blocks in self.flow.functions.items():
            reads = [effect for effect in bodies[function].effects if is_op(effect, "%clos.read")]
            record = operands_of(world, reads[0])[0] if reads else None
            if record is None or record not in self._slot_of or not self.is_owned(record):
                continue
            children = [result_of(world, read) for read in reads if is_closure(read.type.ops[1])]
            others = [value for block in blocks for value, _ in self.uses_by_call(block)]
            others += [
                v for b in blocks for e in bodies[b].effects if e not in reads for v, _ in self.uses_by_effect(e)
            ]
            whole = len(children) == sum(map(is_closure, clos.captured_types(world, reads[0])))
            if (
                whole
                and reads == bodies[function].effects[: len(reads)]
                and record not in reachable(others, self._operands)
            ):
                self.last_read_of_taken[function] = reads[-1]
                self._taken |= dict.fromkeys(children)
        self._origins.clear()

    # Views

    def _origins_of(self, value: Def) -> Refs:
        """The values behind `value` that are references if they are owned."""
        origins = self._origins.get(value)
        if origins is None:
            maker = value.ops[0] if isinstance(value, Extract) else value
            if value in self._taken or isinstance(maker, Var) or makes_reference(maker):
                origins = {value: None} if is_closure(value.type) else {}
            else:
                origins = {}
                for source in self._viewed(value, maker):
                    origins |= self._origins_of(source)
            self._origins[value] = origins
        return origins

    def _viewed(self, value: Def, maker: Def) -> list[Def]:
        if isinstance(maker, App) and clos.is_pack(maker):
            return [capture for capture in clos.captures(self.world, maker) if _holds(capture)]
        if isinstance(maker, App) and is_op(maker, "%clos.read"):
            return operands_of(self.world, maker) if is_closure(value.type) else []
        return self._operands(value)

    def _borrows(self, value: Def) -> bool:
        """Whether `value` may be a record on the stack, which does not count what it captures."""
        return any(is_op(op, "%clos.pack.stack") for node in reachable([value], self._operands) for op in node.ops[:1])

    def _operands(self, node: Def) -> list[Def]:
        if isinstance(node, Var | Lam) or is_effect(node) or is_type(node):
            return []
        return [op for op in node.ops if op.marks and not is_effect(op) and (self._casts or _holds(op))]


def _holds(value: Def) -> bool:
    return holds_closure(value.type)
