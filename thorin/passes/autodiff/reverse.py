"""The fourth step: the reverse sweep. Building it shows what the forward sweep has to save.

The reverse of a block takes the tangents of the arguments that the block passed on. It goes through the block's steps
and effects backwards, and hands the tangents of its parameters to the reverse of whichever block ran before it.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable

from thorin.analysis.calls import operands_of, params_of, result_of, result_type
from thorin.dialects.base import is_effect
from thorin.dialects.base.number import Number, select
from thorin.dialects.math import is_float
from thorin.dialects.mem import pointee, pointer_to
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Extract, Insert, Lam, Lit, Pack, Tuple, Var, is_op
from thorin.ir.rewrite import Rewriter
from thorin.passes.autodiff import values
from thorin.passes.autodiff.plan import Plan, is_polynomial_step, is_transparent
from thorin.passes.autodiff.region import External
from thorin.passes.autodiff.tape import Record, Tape, bytes_type, field, is_counted
from thorin.passes.autodiff.values import Path, is_root, plus, tangent_type, zero
from thorin.passes.cps import Thread, continuation

Finish = Callable[[Thread, list[Def]], None]  # gets the tangents of the arguments


class Reverse:
    """`prologue` is the start of the pullback. It stays open, and gains a slot or a load whenever a block needs one."""

    def __init__(self, plan: Plan, prologue: Thread, tape: Tape, frame: Def, once: Record, finish: Finish) -> None:
        self.plan = plan
        self.world = world = plan.world
        self.prologue, self.tape, self.frame, self.finish = prologue, tape, frame, finish
        self.once = once  # at `frame`, for the values of all blocks that run at most once
        self.records: dict[Lam, Record] = defaultdict(lambda: Record(world))
        self.tags: dict[Lam, Def] = {}
        self.slots: dict[Def, Def] = {}
        self.cells: dict[Def, int] = {}  # with their offsets in the record of their home
        self.addresses: dict[Lam, Var] = {}  # stands for the address of a block's record
        for home, shared in plan.shared.items():
            for value in shared:
                if home in plan.has_cells:
                    self.cells[value] = self.records[home].reserve(tangent_type(world, value.type))
                    self.addresses.setdefault(home, world.var(bytes_type(world)))
                else:
                    self.slots[value] = prologue.variable(zero(world, value.type))
        self._gates: dict[Def, Lam] = {}
        self._queue: list[tuple[Lam, Lam]] = []
        self._loaded: dict[Def, Def] = {}
        self._spares: dict[tuple[Def, bool], Def] = {}

    def run(self, tangents: list[Def]) -> None:
        """End the prologue with a jump into the sweep, given the tangents of the results."""
        exit = self.plan.region.exit
        first = self.gate(self.plan.region.entered_by[exit])
        while self._queue:
            _Block(self, *self._queue.pop()).run()
        self.prologue.jump(first, [tangents[i] for i in self.plan.positions(self.plan.region.entered_by[exit])])

    def gate(self, gate: Def) -> Lam:
        """The way back through a gate. If several blocks lead to it, each ends its record with a tag."""
        if gate not in self._gates:
            world, callers = self.world, self.plan.callers[gate]
            types = [tangent_type(world, type) for type in self.plan.positions(gate).values()]
            back = self._gates[gate] = continuation(world, types, "back")[0]
            thread = Thread(world, back)
            if len(callers) == 1:
                self._queue.append((callers[0], back))
            elif callers:
                arms = [continuation(world, types, "back")[0] for _ in callers]
                self._queue += zip(callers, arms, strict=True)
                self.tags |= {caller: world.index(i, len(callers)) for i, caller in enumerate(callers)}
                tag = self.tape.peek(thread, self.tags[callers[0]].type)
                thread.jump(world.extract(world.tuple(arms), tag), params_of(world, back))
            else:
                thread.jump(back, params_of(world, back))  # no run comes this way
        return self._gates[gate]

    def from_frame(self, value: Def) -> Def:
        if value not in self._loaded:
            self._loaded[value] = self.once.read(self.prologue, self.frame, value)
        return self._loaded[value]

    def spare(self, type: Def, stays_zero: bool) -> Def:
        """A slot that stands in for the shadow of a constant."""
        if (type, stays_zero) not in self._spares:
            self._spares[type, stays_zero] = self.prologue.variable(zero(self.world, type))
        return self._spares[type, stays_zero]


class _Certain(Number):
    """A tangent that is zero only by chance, so that its products need no guard."""

    def times(self, factor: Number | float) -> Number:
        return self * factor


class _Primals(Rewriter):
    """The values of the forward sweep, as the reverse of one block sees them: saved, or computed again."""

    def __init__(self, sweep: Reverse, record: Record, thread: Thread, base: Def) -> None:
        super().__init__(sweep.world)
        self.sweep, self.record, self.thread, self.base = sweep, record, thread, base

    def stand_in(self, value: Def) -> Var:
        """A variable for a value of the reverse sweep, to mix it with forward values before `rewrite`."""
        var = self.world.var(value.type)
        self.done[var] = value
        return var

    def visit(self, old: Def) -> Def:
        free = self.world.free.of(old)
        if free is not EMPTY and free.var.lam is None:  # it mentions a stand-in
            return super().visit(old)
        home = self.sweep.plan.region.home(old)
        if home is None:
            return old
        if is_root(old):
            # All of the frame is read up front, but a counted value is there only if its block has run.
            in_frame = home not in self.sweep.plan.repeats and not is_counted(old.type)
            return self.sweep.from_frame(old) if in_frame else self.saved(old)
        return self.saved(old) if is_float(old.type) and len(self._missing(old, 3)) > 1 else super().visit(old)

    def saved(self, value: Def) -> Def:
        if value not in self.done:
            self.done[value] = self.record.read(self.thread, self.base, value)
        return self.done[value]

    def _missing(self, node: Def, depth: int) -> set[Def]:
        """What has to be saved to compute `node` again. What is dear to compute counts twice."""
        if node in self.done or self.sweep.plan.region.home(node) not in self.sweep.plan.repeats:
            return set()
        if is_root(node):
            return {node}
        if not (depth and is_polynomial_step(node)):
            return {node, node.type}
        return set().union(*[self._missing(part, depth - 1) for part in self.world.parts(node.arg)])


class _Block:
    def __init__(self, sweep: Reverse, block: Lam, back: Lam) -> None:
        self.sweep, self.block, self.back = sweep, block, back
        self.plan, self.world = sweep.plan, sweep.world
        self.region, self.activity = sweep.plan.region, sweep.plan.activity
        self.world.here = block.span
        # The size of the record is known only at the end, so it is popped in front of this thread.
        self.body, _, (self.base, *self.incoming) = continuation(
            self.world, [bytes_type(self.world), *[param.type for param in params_of(self.world, back)]], block.name
        )
        self.thread = Thread(self.world, self.body)
        self.primals = _Primals(sweep, sweep.records[block], self.thread, self.base)
        self.tangents: dict[Def, Def] = {}  # of the values that this block reverses

    def run(self) -> None:
        world, body, record = self.world, self.region.bodies[self.block], self.sweep.records[self.block]
        for position, tangent in zip(self.plan.positions(self.region.left_by[self.block]), self.incoming, strict=True):
            self._add(body.args[position], (), tangent)
        for node in self._timeline(body.effects):
            world.here = node.span
            if isinstance(node, App) and is_effect(node):
                self._effect(node)
            else:
                self._step(node, self._total(node))
        world.here = self.block.span
        self._leave()
        if tag := self.sweep.tags.get(self.block):
            record.add(tag)
        thread = Thread(world, self.back)
        base = self.sweep.tape.pop(thread, record.size) if record.size else world.lit(self.base.type, 0)
        thread.jump(self.body, [base, *params_of(world, self.back)])

    def _timeline(self, effects: list[App]) -> list[Def]:
        """The effects, last first. Each step comes before the last effect that it depends on."""
        stage: dict[Def, int] = {}
        for position, effect in enumerate(effects):
            stage[effect] = position
        steps = self.plan.steps[self.block]
        for step in reversed(steps):
            holders = self.plan.holders(self.activity.operands(step))
            origins = [value.tuple if isinstance(value, Extract) and is_root(value) else value for value in holders]
            stage[step] = max([stage.get(origin, -1) for origin in origins], default=-1)
        return sorted([*steps, *reversed(effects)], key=lambda node: -stage[node])

    def _leave(self) -> None:
        gate, params = self.region.entered_by[self.block], params_of(self.world, self.block)
        tangents = [self._total(param) for param in params]
        if self.block is self.region.start:
            return self.sweep.finish(self.thread, tangents)
        positions = self.plan.positions(gate)
        if gate in self.region.externals:
            tangents = self._pull_back(self.region.externals[gate], params[-1:], tangents, bool(positions))
        return self.thread.jump(self.sweep.gate(gate), [tangents[position] for position in positions])

    def _pull_back(self, call: External, last: list[Def], tangents: list[Def], is_wanted: bool) -> list[Def]:
        """The tangents of the arguments of a call with a custom rule."""
        world, has_pointers = self.world, any(values.holds_pointer(arg.type) for arg in call.args)
        if not (call.has_rule and (is_wanted or has_pointers)):
            return []
        seeds = [
            values.widened(world, s, values.blank(world, y.type)) for s, y in zip(tangents, call.results, strict=False)
        ]
        shares = self.thread.call(self.primals.rewrite(last[0]), seeds, [arg.type for arg in call.args])
        return [values.narrowed(world, share) for share in shares]

    # Tangents

    def _add(self, node: Def, path: Path, tangent: Def) -> None:
        """Add to the tangent of the element of `node` that `path` leads to. The indices are in the reverse sweep."""
        world = self.world
        if node not in self.activity or tangent is zero(world, tangent.type):
            return
        if is_transparent(node):
            self._pass_on(node, path, tangent)
        elif node in self.sweep.slots or node in self.sweep.cells:
            self._add_at(values.address(world, self._home_of(node), path), tangent)
        else:
            sofar = self.tangents.get(node) or zero(world, node.type)
            self.tangents[node] = values.updated(
                world, sofar, path, plus(world, values.element(world, sofar, path), tangent)
            )

    def _pass_on(self, node: Def, path: Path, tangent: Def) -> None:
        world = self.world
        if isinstance(node, Extract):
            self._add(node.tuple, [node.index, *path], tangent)
        elif not path:
            for index in values.indices(world, node.type):
                self._add(world.extract(node, index), (), world.extract(tangent, index))
        elif isinstance(node, Pack):
            self._add(node.body, path[1:], tangent)
        elif isinstance(path[0], Lit):
            self._add(node.ops[path[0].value], path[1:], tangent)
        else:
            assert isinstance(node, Tuple)
            for index, part in zip(values.indices(world, node.type), node.ops, strict=True):
                chosen = Number(world, path[0]).test("e", Number(world, index))
                self._add(part, path[1:], select(world, chosen, tangent, zero(world, tangent.type)))

    def _add_at(self, pointer: Def, tangent: Def) -> None:
        self.thread.store(pointer, plus(self.world, self.thread.load(pointer), tangent))

    def _take_from(self, pointer: Def) -> Def:
        """A tangent in memory. Zero stays behind, for the value that was there before."""
        tangent = self.thread.load(pointer)
        self.thread.store(pointer, zero(self.world, tangent.type))
        return tangent

    def _total(self, value: Def) -> Def:
        if value in self.sweep.slots or value in self.sweep.cells:
            return self._take_from(self._home_of(value))
        return self.tangents.get(value) or zero(self.world, value.type)

    def _home_of(self, value: Def) -> Def:
        """Where a shared tangent adds up."""
        world, home = self.world, self.region.home(value)
        if value in self.sweep.slots:
            return self.sweep.slots[value]
        assert home
        base = self.base if home is self.block else self.primals.saved(self.sweep.addresses[home])
        return field(world, base, self.sweep.cells[value], pointer_to(world, tangent_type(world, value.type)))

    # Operations

    def _step(self, node: Def, tangent: Def) -> None:
        world, primal = self.world, self.primals.rewrite
        if tangent is zero(world, node.type):
            return
        if isinstance(node, Extract):
            self._add(node.tuple, [primal(node.index)], tangent)
        elif isinstance(node, Insert):
            aggregate, index, value = node.ops
            self._add(value, (), world.extract(tangent, primal(index)))
            self._add(aggregate, (), world.insert(tangent, primal(index), zero(world, value.type)))
        else:
            assert isinstance(node, App)
            self._chain(node, node, tangent)

    def _chain(self, call: App, value: Def, tangent: Def) -> None:
        """Apply the chain rule. It is written on forward values, of which only those that it uses get saved."""
        assert call.axiom
        world = self.world
        s = (_Certain if call in self.plan.certain else Number)(world, self.primals.stand_in(tangent))
        numbers = [s, *[Number(world, node) for node in (*self.activity.arguments(call), value)]]
        for operand, share_of in self.activity.shares(call):
            if operand not in self.activity:
                continue
            share, type = share_of(*numbers), tangent_type(world, operand.type)
            if not isinstance(share, Number) or share.node.type is not type:
                raise world.error(f"a partial of `{call.axiom.name}` must give a `Number` of type `{world.show(type)}`")
            self._add(operand, (), self.primals.rewrite(share.node))

    def _effect(self, effect: App) -> None:
        world, operands = self.world, operands_of(self.world, effect)
        if is_op(effect, "%mem.store"):
            for path, shadow in self._shadows(operands[0], stays_zero=True):
                self._add(operands[1], path, self._take_from(shadow))
        elif result_type(world, effect) and (value := result_of(world, effect)) in self.activity:
            tangent = self._total(value)
            if not is_op(effect, "%mem.load"):
                self._chain(effect, value, tangent)
            elif tangent is not zero(world, value.type):
                for path, shadow in self._shadows(operands[0], stays_zero=False):
                    self._add_at(shadow, values.element(world, tangent, path))

    def _shadows(self, pointer: Def, stays_zero: bool) -> list[tuple[Path, Def]]:
        """The tangent of each active number behind a pointer. That of a constant goes to a spare slot."""
        world, shadows, primal = self.world, self.region.shadows, self.primals.rewrite
        type = pointee(world, pointer.type)
        paths = values.paths(world, type, self.activity.in_memory(type))
        if not paths or shadows.is_lacking(pointer):
            return []
        base, word = values.bases(world, pointer)[-1], world.idx(world.nat_lit(0))
        both = world.tuple([world.call("%core.bitcast", word, node) for node in (base, shadows.rewrite(base))])
        is_constant, shadow = primal(world.call("%core.icmp.e", both)), primal(shadows.rewrite(pointer))
        found = []
        for path in paths:
            place = values.address(world, shadow, path)
            spare = world.call("%core.bitcast", place.type, self.sweep.spare(pointee(world, place.type), stays_zero))
            found.append((path, select(world, is_constant, spare, place)))
        return found
