"""From statements to continuations in mem-first form.

A variable that no other function shares is a register: `contents` has its current value, and where ways meet, the
values that differ become parameters. Any other is a `%data.Ref`.

Each lambda is made after those around it, so its variable has the age that analyses expect.
"""

from __future__ import annotations

from typing import NamedTuple

from attrs import Factory, define

from thorin.analysis.calls import params_of
from thorin.frontend import statements as s
from thorin.frontend.tail_calls import tail_calls
from thorin.frontend.types import carried
from thorin.ir.bindings import Binding, Variable, bind
from thorin.ir.free import EMPTY
from thorin.ir.nodes import Def, Lam, Lit, Pi, is_type
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, Span, ThorinError
from thorin.ir.world import World
from thorin.passes.cps import Thread, continuation


def translate(world: World, procedures: dict[Def, s.Procedure], exports: dict[str, Def]) -> dict[Lam, list[Def]]:
    """Add the `exports` to the program, with all that they use. Returns the functions as `Reading.written`."""
    translation = Translation(world, procedures)
    added = {symbol: translation.rewrite(function) for symbol, function in exports.items()}
    translation.drain()
    bindings: dict[Lam, list[Binding]] = {}
    for lam, variable, value, span in translation.assigned:  # only now do the values have their names
        bindings.setdefault(lam, []).append(bind(variable, value, span))
    for lam, own in bindings.items():
        lam.bindings = tuple(own)
    world.set_exports({**world.exports, **added})
    written: dict[Lam, list[Def]] = {lam: [] for lam in translation.functions}
    world.reading.written.update(written)
    return written


class Edge(NamedTuple):
    thread: Thread
    values: list[Def]
    at: Span | None


@define(eq=False)
class Target:
    """What a label has become. A jump passes the payload and then the `registers`, or waits among the `edges`."""

    label: s.Label
    registers: list[s.Local]
    continuation: Def | None = None
    edges: list[Edge] = Factory(list)
    handlers: dict[tuple[Def, ...], Lam] = Factory(dict)  # that lead here, by the contents of the registers


class Translation(Rewriter):
    """As a rewriter, it puts the real values into the builder's expressions."""

    def __init__(self, world: World, procedures: dict[Def, s.Procedure]) -> None:
        super().__init__(world)
        self.procedures = procedures
        self.functions: dict[Lam, s.Procedure] = {}
        self.contents: dict[s.Local, Def] = {}  # for a cell, the `Ref`
        self.targets: dict[s.Label, Target] = {}
        self.tail_calls: set[s.Call] = set()
        self.variables: dict[s.Local, Variable] = {}
        self.assigned: list[tuple[Lam, Variable, Def, Span | None]] = []

    def rewrite(self, old: Def) -> Def:
        return super().rewrite(old) if old.marks and not is_type(old) else old

    def visit(self, old: Def) -> Def:
        if isinstance(old, Lam) and self.world.free.of(old) is EMPTY:
            return old
        if old not in self.procedures:
            return super().visit(old)
        assert isinstance(old.type, Pi)
        self.world.here = old.span
        lam = self.world.lam(old.type, old.name)
        self.functions[lam] = self.procedures[old]
        self.queue.append((lam, lam))
        return lam

    def fill(self, old: Lam, new: Lam) -> None:
        if new not in self.functions:
            return super().fill(old, new)
        procedure = self.functions[new]
        if procedure.body is None:
            raise ThorinError(f"`{new.name}` is used, but has no body", new.span, Note("give it one by `with`"))
        self.procedure, self.tail_calls, self.thread = procedure, tail_calls(procedure), Thread(self.world, new)
        self.thread.mem.name = "mem"
        params = params_of(self.world, new)
        for label in filter(None, [procedure.returns, procedure.raises]):
            params[-1].name = label.name
            self.targets[label] = Target(label, [], params.pop())
        for unknown, param in zip(procedure.params, params, strict=True):
            self._bind(unknown, param)
            if unknown.name:
                self.assigned.append((new, Variable(unknown.name, new.span), param, new.span))
        return self._block(procedure.body, self.targets[procedure.returns], new.span)

    # Statements

    def _block(self, body: s.Body, then: Target, span: Span | None) -> None:
        """Go on in `self.thread`, and end it."""
        for statement in body:
            span = self.world.here = statement.span
            if isinstance(statement, s.Switch) and statement is body[-1]:  # a chain of `else_` has one end
                return self._switch(statement, then)
            if not self._statement(statement):
                return None
        if then.label.payload is not self.world.unit:
            function = self.procedure.node
            raise ThorinError(f"`{function.name}` can reach its end without returning a value", function.span)
        return self._jump(then, self.world.unit, span)

    def _statement(self, statement: s.Statement) -> bool:
        """Returns whether the next one can be reached."""
        match statement:
            case s.Declare(span, local, value) if local.type:
                initial = self.rewrite(value) if value else self.world.bot(local.type)
                self.contents[local] = self._on_cell(span, "%data.ref", initial) if local.is_cell else initial
                if local.is_cell:
                    self.contents[local].name = local.name
                self._note(local, span)
            case s.Get(span, local, result):
                content = self.contents[local]
                self._bind(result, self._on_cell(span, "%data.get", content) if local.is_cell else content)
            case s.Set(span, local, value) if local.is_cell:
                self._on_cell(span, "%data.swap", self.contents[local], self.rewrite(value))
            case s.Set(span, local, value):
                self.contents[local] = self.rewrite(value)
                self._note(local, span)
            case s.Perform(_, token, effect, result):
                self.done[token] = self.thread.mem
                self.thread.mem, *results = self.world.parts(self.rewrite(effect))
                self._bind(result, self.world.tuple(results))
            case s.Call():
                return self._call(statement)
            case s.Jump(span, label, value):
                self._jump(self.targets[label], self.rewrite(value), span)
                return False
            case s.Switch(span, end=end):
                target = self._target(end)
                self._switch(statement, target)
                return self._arrive(target, span)
            case s.Repeat():
                return self._repeat(statement)
            case s.Try():
                return self._try(statement)
        return True

    def _note(self, local: s.Local, span: Span | None) -> None:
        """Tell a debugger what a variable has from here on."""
        if local.name:
            variable = self.variables.setdefault(local, Variable(local.name, changes=local.is_set))
            self.assigned.append((self.thread.lam, variable, self.contents[local], span))

    def _on_cell(self, span: Span | None, operation: str, *operands: Def) -> Def:
        self.world.here = span
        return self.thread.result(operation, *operands)

    def _call(self, call: s.Call) -> bool:
        callee, args = self.rewrite(call.callee), [self.rewrite(arg) for arg in call.args]
        self.world.here = call.span
        if call.handler:
            args.append(self._handler(self.targets[call.handler]))
        if call in self.tail_calls:
            self.thread.jump(callee, [*args, self._handler(self.targets[self.procedure.returns])])
            return False
        self._bind(call.result, self.world.tuple(self.thread.call(callee, args, carried(self.world, call.result.type))))
        return True

    def _switch(self, switch: s.Switch, then: Target) -> None:
        selector, arms = self.rewrite(switch.selector), switch.arms
        if isinstance(selector, Lit):
            return self._block(arms[selector.value].body, then, switch.span)
        before, lams = {local: self.contents[local] for local in _registers(switch.end)}, dict[s.Arm, Lam]()
        thread = self.thread
        for arm in dict.fromkeys(arms):
            self.world.here = arm.span or switch.span
            lams[arm], _, _ = continuation(self.world, [], arm.name)
            self.thread = Thread(self.world, lams[arm])
            self.contents |= before
            self._block(arm.body, then, self.world.here)
        self.world.here = switch.span
        return thread.branch([lams[arm] for arm in arms], selector)

    def _repeat(self, loop: s.Repeat) -> bool:
        end, again = self._target(loop.end), self._target(loop.again, is_loop=True)
        self._jump(again, self.world.unit, loop.span)
        self._arrive(again, loop.span)
        self._block(loop.body, again, loop.span)
        return self._arrive(end, loop.span)

    def _try(self, attempt: s.Try) -> bool:
        if not attempt.handlers:
            raise ThorinError("this `try_` has no `catch`", attempt.span)
        end, caught, (handler,) = self._target(attempt.end), self._target(attempt.caught), attempt.handlers
        before = {local: self.contents[local] for local in end.registers}
        self._block(attempt.body, end, attempt.span)
        self.contents |= before
        if self._arrive(caught, handler.span):
            self._block(handler.body, end, handler.span)
        return self._arrive(end, attempt.span)

    # Jumps

    def _target(self, label: s.Label, is_loop: bool = False) -> Target:
        """Unless all jumps will be known before it is needed, the continuation is made now."""
        target = self.targets[label] = Target(label, _registers(label))
        if is_loop or label.is_far:
            types = [local.type for local in target.registers if local.type]
            target.continuation, _, _ = continuation(self.world, types, label.name)
        return target

    def _passed(self, target: Target, payload: Def) -> list[Def]:
        registers = [self.contents[local] for local in target.registers]
        return registers if target.label.payload is self.world.unit else [payload, *registers]

    def _jump(self, target: Target, payload: Def, span: Span | None) -> None:
        self.world.here = span
        if target.continuation:
            self.thread.jump(target.continuation, self._passed(target, payload))
        else:
            target.edges.append(Edge(self.thread, self._passed(target, payload), span))

    def _handler(self, target: Target) -> Def:
        """A continuation for a callee. It brings along the registers as they are now."""
        if target.continuation:
            return target.continuation
        contents = tuple([self.contents[local] for local in target.registers])
        if contents not in target.handlers:
            types = carried(self.world, target.label.payload.type)
            target.handlers[contents], _, payload = continuation(self.world, types, "handler")
            thread = Thread(self.world, target.handlers[contents])
            target.edges.append(Edge(thread, [*payload, *contents], self.world.here))
        return target.handlers[contents]

    def _arrive(self, target: Target, span: Span | None) -> bool:
        """Go on at a label. Returns whether anything leads there."""
        self.world.here = span
        if isinstance(target.continuation, Lam):
            self.thread, values = Thread(self.world, target.continuation), params_of(self.world, target.continuation)
        elif len(target.edges) > 1:
            self.thread, values = self._join(target)
        elif target.edges:
            self.thread, values, _ = target.edges[0]
        else:
            return False
        if target.label.payload is not self.world.unit:
            self._bind(target.label.payload, values.pop(0))
        for local, value in zip(target.registers, values, strict=True):
            self.contents[local] = _named(value, local.name)
            if self.thread.lam.var in value.ops:
                self._note(local, span)
        return True

    def _join(self, target: Target) -> tuple[Thread, list[Def]]:
        values = list(target.edges[0].values)
        differing = [i for i, value in enumerate(values) if any(edge.values[i] is not value for edge in target.edges)]
        lam, _, params = continuation(self.world, [values[i].type for i in differing], target.label.name)
        for thread, passed, self.world.here in target.edges:
            thread.jump(lam, [passed[i] for i in differing])
        for i, param in zip(differing, params, strict=True):
            values[i] = param
        return Thread(self.world, lam), values

    def _bind(self, unknown: Def, value: Def) -> None:
        self.done[unknown] = _named(value, unknown.name)


def _registers(label: s.Label) -> list[s.Local]:
    return [local for local in label.changed if not local.is_cell]


def _named(value: Def, name: str | None) -> Def:
    if value.marks:
        value.name = value.name or name
    return value
