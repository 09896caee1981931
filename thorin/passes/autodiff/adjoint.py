"""The reverse of one block.

It takes the tangents of the arguments that the block passed on, goes through the block's steps and effects backwards,
and gives the tangents of its parameters.
"""

from __future__ import annotations

from thorin.analysis.calls import operands_of, params_of, result_of, result_type
from thorin.dialects.base import is_effect
from thorin.dialects.base.number import Number, select
from thorin.dialects.math import is_float
from thorin.dialects.mem import pointee
from thorin.ir.nodes import App, Def, Extract, Insert, Lam, Lit, Pack, Tuple, is_op
from thorin.passes.autodiff import values
from thorin.passes.autodiff.origins import Kind
from thorin.passes.autodiff.plan import is_transparent
from thorin.passes.autodiff.primals import Primals, Pullback
from thorin.passes.autodiff.region import External
from thorin.passes.autodiff.tape import cell
from thorin.passes.autodiff.values import Path, is_root, plus, tangent_type, word, zero
from thorin.passes.cps import Thread

REASSOCIATE = 64  # the mode of a sum whose order is ours to choose


class _Certain(Number):
    """A tangent that is zero only by chance, so that its products need no guard."""

    def times(self, factor: Number | float) -> Number:
        return self * factor


class Adjoint:
    def __init__(
        self, pullback: Pullback, block: Lam, thread: Thread, primals: Primals, trusts_arguments: bool
    ) -> None:
        self.pullback, self.block, self.thread, self.primals = pullback, block, thread, primals
        self.trusts_arguments = trusts_arguments
        self.plan, self.saves, self.world = pullback.plan, pullback.saves, pullback.world
        self.region, self.activity = self.plan.region, self.plan.activity
        self.tangents: dict[Def, Def] = {}  # of the values that this block reverses

    def run(self, incoming: list[Def]) -> list[Def]:
        """From the tangents for the gate that the block left by, to those for the one that it was entered by."""
        world, body = self.world, self.region.bodies[self.block]
        for position, tangent in zip(self.plan.positions(self.region.left_by[self.block]), incoming, strict=True):
            self._add(body.args[position], (), tangent)
        for node in self._timeline(body.effects):
            world.here = node.span
            if isinstance(node, App) and is_effect(node):
                self._effect(node)
            else:
                self._step(node, self._total(node))
        world.here = self.block.span
        gate, params = self.region.entered_by[self.block], params_of(world, self.block)
        tangents = [self._total(param) for param in params]
        if gate not in self.region.externals:
            return tangents
        return self._pull_back(self.region.externals[gate], params[-1:], tangents, bool(self.plan.positions(gate)))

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
        elif self.pullback.is_shared(node):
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
        """LLVM vectorizes a sum over a loop only if it may choose the order."""
        world, sofar = self.world, self.thread.load(pointer)
        if is_float(tangent.type):
            total = world.call("%math.arith.add", world.nat_lit(REASSOCIATE), world.tuple([sofar, tangent]))
        else:
            total = plus(world, sofar, tangent)
        self.thread.store(pointer, total)

    def _take_from(self, pointer: Def) -> Def:
        """A tangent in memory. Zero stays behind, for the value that was there before."""
        tangent = self.thread.load(pointer)
        self.thread.store(pointer, zero(self.world, tangent.type))
        return tangent

    def _total(self, value: Def) -> Def:
        if self.pullback.is_shared(value):
            return self._take_from(self._home_of(value))
        return self.tangents.get(value) or zero(self.world, value.type)

    def _home_of(self, value: Def) -> Def:
        """Where a shared tangent adds up."""
        world, home = self.world, self.region.home(value)
        if value in self.pullback.tangents:
            return self.pullback.tangents[value]
        assert home
        base = self.primals.base if home is self.block else self.primals.recall(self.saves.addresses[home])
        return cell(world, base, self.saves.cells[value], tangent_type(world, value.type))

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
            for path, shadow in self._shadows(effect):
                tangent = self._take_from(shadow)
                if self.activity.passes_through(effect):
                    self._add(operands[1], path, tangent)
        elif result_type(world, effect) and (value := result_of(world, effect)) in self.activity:
            tangent = self._total(value)
            if not is_op(effect, "%mem.load"):
                self._chain(effect, value, tangent)
            elif tangent is not zero(world, value.type):
                for path, shadow in self._shadows(effect):
                    self._add_at(shadow, values.element(world, tangent, path))

    def _shadows(self, access: App) -> list[tuple[Path, Def]]:
        """The tangent of each active number in an access. That of a constant goes to a spare slot."""
        world, shadows, pointer = self.world, self.region.shadows, operands_of(self.world, access)[0]
        paths = values.paths(world, pointee(world, pointer.type), self.activity.in_memory(access))
        if not paths or shadows.is_lacking(pointer):
            return []
        shadow = self.primals.rewrite(shadows.rewrite(pointer))
        places = [values.address(world, shadow, path) for path in paths]
        if self._may_be_constant(pointer):
            base = values.bases(world, pointer)[-1]
            is_constant = self.primals.rewrite(word(world, base).test("e", word(world, shadows.rewrite(base))))
            spares = [self.pullback.spare(place.type, stays_zero=is_op(access, "%mem.store")) for place in places]
            places = [select(world, is_constant, *pair) for pair in zip(spares, places, strict=True)]
        return list(zip(paths, places, strict=True))

    def _may_be_constant(self, pointer: Def) -> bool:
        addresses = self.activity.origins.of(pointer)
        if any(not (a.origin.has_shadow and (a.is_live or a.stop in self.region.shadows.written)) for a in addresses):
            return True
        is_argument = any(address.origin.kind is Kind.ARGUMENT for address in addresses)
        self.pullback.tests_in_loops |= is_argument and self.block in self.plan.repeats
        return is_argument and not self.trusts_arguments
