"""The rewrite. It only obeys the decisions, and puts every record on the heap."""

from __future__ import annotations

from functools import cached_property
from typing import cast

from thorin.analysis.call_graph import callee_operand
from thorin.analysis.calls import Body, branch_of, param_types, params_of
from thorin.analysis.schedule import open_operands, schedule, uses_of
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Axiom, Binder, Bot, Def, Idx, Lam, Lit, Pi, Sigma, Top, argument_of, is_op, is_type
from thorin.ir.rewrite import Rewriter
from thorin.passes.closure_convert.captures import Environment
from thorin.passes.closure_convert.decisions import HEAP, STATIC, Decision
from thorin.passes.closure_convert.returns import Returns
from thorin.passes.cps import BlockRewriter, Thread, continuation, continuation_type


class ClosureTypes(Rewriter):
    """Rewrites types and constants. A function type becomes a closure type, unless it is that of a return."""

    def __init__(self, returns: Returns) -> None:
        super().__init__(returns.flow.world)
        self.returns = returns
        self._unfinished: dict[Def, Binder | None] = {}

    def params(self, type: Def, return_position: int | None) -> list[Def]:
        return [
            continuation_type(self.world, self.params(param, None)) if i == return_position else self.rewrite(param)
            for i, param in enumerate(param_types(self.world, type))
        ]

    def c_function(self, type: Def) -> Pi:
        return continuation_type(self.world, self.params(type, self.returns.by_type.position(type)))

    def visit(self, old: Def) -> Def:
        world = self.world
        if is_op(old, "%ffi.Fn"):
            return world.call("%ffi.Fn", self.c_function(world.cn(old.ops[1])).dom)
        if isinstance(old, Bot | Top | Lit) and isinstance(old.type, Pi):
            return world.bot(self.rewrite(old.type))
        if not isinstance(old, Pi):
            return super().visit(old)
        if old in self._unfinished:
            knot = self._unfinished[old] = world.nominal(Sigma, world.star, old.name or "Rec")
            return world.call("%clos.Closure", knot)
        self._unfinished[old] = None
        fields = [world.annex("%mem.M"), *self.params(old, self.returns.closure_position(old))]
        return world.call("%clos.Closure", world.sigma(fields, nominal=self._unfinished.pop(old)))


class Conversion(BlockRewriter):
    """Works one function at a time, since a captured node stands for something else in each."""

    def __init__(self, returns: Returns, decisions: dict[Lam, Decision]) -> None:
        super().__init__(returns.flow.world)
        self.flow = returns.flow
        self.returns = returns
        self.decisions = decisions
        self.types = ClosureTypes(returns)
        self.lams: dict[Def, Lam] = {}
        self.packs: dict[Lam, list[App]] = {}  # the effects that make the records of each function
        self._member_code: dict[Lam, Lam] = {}
        self._layouts: dict[Lam, tuple[Def, dict[Def, int]]] = {}
        self._made_in: dict[Lam, list[Def]] = {}

    def run(self) -> None:
        for function, blocks in self.flow.functions.items():
            self.done = {}
            self._code(function)
            for block in blocks[1:]:
                self.lams[block] = self.stub(block, continuation_type(self.world, self.types.params(block.type, None)))
            self._place_closures(function, blocks)
            for block in blocks:
                self.fill(block, self.lams[block])
        self.world.set_exports({name: self.lams[lam] for name, lam in self.world.exports.items()})

    def visit(self, old: Def) -> Def:
        if isinstance(old, Lam):
            return self._closure(old)
        if not old.marks or (is_type(old) and not isinstance(old, Idx)):
            return self.types.rewrite(old)
        if isinstance(old, Bot | Top):
            return self.types.rewrite(old) if old.free is EMPTY else super().visit(old)
        if isinstance(function := argument_of(old, "%ffi.address"), Lam):
            return self.world.call("%ffi.address", self._code(function))
        return super().visit(old)

    # Functions

    def _code(self, function: Lam) -> Lam:
        """The closed function. It takes its record, or its captures, before the old parameters."""
        if function not in self.lams:
            if function.foreign:
                type = self.types.c_function(function.type)
            else:
                extra = [self._type_of(node) for node in self._carriers(function)]
                own = self.types.params(function.type, self.returns.position(function))
                type = continuation_type(self.world, [*extra, *own])
            self.lams[function] = self.stub(function, type)
        return self.lams[function]

    def _environment(self, function: Lam) -> Environment:
        return self.decisions[function].environment

    def _carriers(self, function: Lam) -> list[Def]:
        """A function that captures nothing needs no record, and gets a wrapper where it is a value."""
        environment = self._environment(function)
        return environment.carriers if environment.captures else []

    def begin(self, old: Lam) -> None:
        world = self.world
        carriers = self._carriers(old)
        for node, param in zip([*carriers, *params_of(world, old)], params_of(world, self.thread.lam), strict=True):
            self.done[node], param.name = param, node.name
        leader = carriers and self._environment(old).leader
        if leader:
            self.done[leader].name, world.here = "self", old.span
            for node in self._environment(old).needs:
                types, positions = self._layout(leader)
                self.done[node] = self._read(self.thread, self.done[leader], types, positions[node], len(positions))
                self.done[node].name = node.name

    def finish(self, old: Lam, body: Body) -> None:
        world, flow, callee = self.world, self.flow, body.callee
        for closure in self._made_in.get(old, ()):
            self.rewrite(closure)
        if branch := branch_of(callee):
            arms = [self.lams[arm] for arm in branch.arms]
            return self.thread.branch(arms, self.rewrite(branch.selector), at=old.body)
        position = self.returns.position(callee)
        args = [self._return(old, arg) if i == position else self.rewrite(arg) for i, arg in enumerate(body.args)]
        target: Def
        if isinstance(callee, Lam):
            carriers = self._carriers(callee) if callee in flow.functions else []
            target, args = self._code(callee), [*[self.rewrite(node) for node in carriers], *args]
        elif callee is flow.own_return(old) or isinstance(callee, Axiom):
            target = self.rewrite(callee)
        elif pointer := callee_operand(callee, "%ffi.call"):
            target = world.call("%ffi.call", self.rewrite(pointer))
        else:
            target = world.call("%clos.call", self.rewrite(callee))
        return self.thread.jump(target, args, at=old.body)

    def _return(self, block: Lam, old: Def) -> Def:
        """The return for a callee in direct style."""
        if self.flow.is_block(old):
            return self.lams[old]
        if old is self.flow.own_return(block):
            return self.rewrite(old)
        closure = self.rewrite(old)
        after, _, results = continuation(self.world, self.types.params(old.type, None))
        Thread(self.world, after).jump(self.world.call("%clos.call", closure), results)
        return after

    # Closures

    def _place_closures(self, function: Lam, blocks: list[Lam]) -> None:
        """Making a closure is an effect, so it needs a block. It gets the one that a pure node would."""
        self._made_in = {}
        if len(blocks) == 1 or not self._has_records:
            return
        given = {*self._carriers(function), *self._environment(function).needs}

        def operands(node: Def) -> list[Def]:
            if node in given:
                return []
            if not isinstance(node, Lam):
                return open_operands(node)
            environment = self._environment(node)
            return environment.captures if environment.leader is node else environment.carriers

        uses = {block: self._values_used(block) for block in blocks}
        for node, block in schedule(self.flow, uses, operands).items():
            if isinstance(node, Lam) and node not in given:
                self._made_in.setdefault(block, []).append(node)

    def _values_used(self, block: Lam) -> list[Def]:
        used, callee = uses_of(self.flow, block), self.flow.bodies[block].callee
        if isinstance(callee, Lam) and callee in used:  # calling a function needs no closure of it
            used.remove(callee)
            used += self._carriers(callee)
        return used

    @cached_property
    def _has_records(self) -> bool:
        return any(decision.form == HEAP for decision in self.decisions.values())

    def _closure(self, function: Lam) -> Def:
        world, domain = self.world, self._type_of(function).ops[1]
        environment = self._environment(function)
        if environment.captures and environment.leader is function:
            code, captures = self._code(function), environment.captures
        else:
            code, captures = self._wrapper(function, domain), self._carriers(function)
        values = [self.rewrite(node) for node in captures]
        world.here = function.span
        if self.decisions[function].form == STATIC:
            return world.call("%clos.static", domain, code)
        types = [self._type_of(node) for node in captures]
        pack = world.call("%clos.pack.heap", world.tuple([domain, world.nat_lit(len(types)), world.tuple(types)]))
        record = self.thread.result(pack, code, world.tuple(values))
        self.packs.setdefault(function, []).append(cast("App", record.ops[0]))
        return record

    def _type_of(self, value: Def) -> Def:
        """A leader that is never used as a value keeps its own convention."""
        if not isinstance(value, Lam) or value in self.returns.closures:
            return self.types.rewrite(value.type)
        code = continuation_type(self.world, self.types.params(value.type, self.returns.position(value)))
        return self.world.call("%clos.Closure", code.dom)

    def _wrapper(self, function: Lam, domain: Def) -> Lam:
        """The code for a closure of a function that captures nothing, or whose captures are in another's record."""
        if function not in self._member_code:
            world, type = self.world, self.world.call("%clos.Code", domain)
            assert isinstance(type, Pi)
            wrapper = self._member_code[function] = self.stub(function, type)
            thread, (record, *params) = Thread(world, wrapper), params_of(world, wrapper)
            types = [self._type_of(node) for node in self._carriers(function)]
            thread.jump(
                self._code(function), [*[self._read(thread, record, leader, 0, 1) for leader in types], *params]
            )
        return self._member_code[function]

    def _layout(self, leader: Lam) -> tuple[Def, dict[Def, int]]:
        if leader not in self._layouts:
            captures = self._environment(leader).captures
            types = [self._type_of(node) for node in captures]
            self._layouts[leader] = self.world.tuple(types), {node: position for position, node in enumerate(captures)}
        return self._layouts[leader]

    def _read(self, thread: Thread, record: Def, types: Def, position: int, count: int) -> Def:
        world = self.world
        where = world.tuple([world.nat_lit(count), types, world.index(position, count)])
        return thread.result(world.app(world.app(world.annex("%clos.read"), record.type.ops[1]), where), record)
