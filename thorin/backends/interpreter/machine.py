"""The machine. It evaluates nodes on demand from an explicit stack, and makes every call as a jump.

A value is kept in the frame of its node's innermost variable. So it is computed once for each activation of that
binder, and a closure sees the value that a load gave, not the load.
"""

from __future__ import annotations

import gc
from collections.abc import Callable
from typing import IO, Any, Protocol

from thorin.backends.interpreter import pure
from thorin.backends.interpreter.memory import DATA, Memory, Pointer
from thorin.backends.interpreter.plans import Kind, Plans, transfers
from thorin.backends.interpreter.signature import Signature
from thorin.backends.interpreter.values import (
    Builtin,
    Closure,
    Exit,
    Frame,
    Function,
    Lifetime,
    Partial,
    Poison,
    Suspension,
    poison_in,
)
from thorin.dialects.base import Effect, Op, Transfer, Undefined
from thorin.dialects.clos import ACROSS_C
from thorin.dialects.heap import model
from thorin.dialects.mem import is_token
from thorin.ir.nodes import Axiom, Def, Lam, is_cn, is_op
from thorin.ir.source import ThorinError
from thorin.ir.world import World

Call = tuple[Any, Any, Any]  # a function, its argument, and for direct style what waits for the result

COLLECT_EVERY = 20_000  # jumps; a frame and its closures form a cycle


class CFunctions(Protocol):
    """The way out to C, for a program that declares C functions."""

    def address(self, lam: Lam) -> int: ...

    def call(self, address: int, type: Def, arg: Any) -> Transfer: ...


class Interpreter:
    """One run of a program. It is the `Machine` that effects see."""

    foreign: CFunctions

    def __init__(self, world: World, plans: Plans, memory: Memory, output: IO[bytes], check_leaks: bool) -> None:
        self.world = world
        self.plans = plans
        self.memory = memory
        self.output = output
        self.load, self.store, self.free, self.reserve = memory.load, memory.store, memory.free, memory.reserve
        self.state: dict[object, Any] = {}
        self.root = Frame(None, None, {})
        self.records: dict[model.Record, Def] | None = {} if check_leaks else None
        self._constants: dict[Lam, dict[Def, Any]] = {}  # that each lambda has needed so far
        self._clock = 0
        self._node: Def = world.unit  # the call or effect under way, and the frame that keeps its value
        self._home = self.root

    def call(self, function: Any, signature: Signature, leaf: Callable[[Def], Any]) -> Any:
        """Run `function` until it returns. `leaf` gives each scalar of the argument."""
        exit = Exit()
        callee, arg, waiting = function, signature.argument(leaf, exit), exit if signature.direct else None
        try:
            while not isinstance(callee, Exit):
                callee, arg, waiting = self._transfer(callee, arg, waiting)
        except Undefined as reason:
            raise self.world.error(str(reason)) from None
        if callee is not exit:
            raise self.world.error(ACROSS_C)
        _end_lifetime(exit)
        return arg

    def check_leaks(self) -> None:
        made = self.records or {}
        lost, in_cycles = model.leaks(self, made)
        for records, why in (lost, ""), (in_cycles, ", since it is on a cycle"):
            if records:
                raise ThorinError(
                    f"what is made here is never freed{why} ({len(records)} in all)", made[records[0]].span
                )

    # What effects may ask for

    def write(self, text: bytes) -> None:
        self.output.write(text)

    def allocate(self, size: int, on_stack: bool = False, zeroed: bool = False) -> Pointer:
        pointer = self.memory.allocate(size, self._slot_lifetime() if on_stack else None)
        if zeroed:
            pointer.block.states[:] = DATA * size
        return pointer

    def string(self, text: bytes) -> Pointer:
        pointer = self.memory.string(text)
        pointer.block.is_static = pointer.block.is_constant = True
        return pointer

    def is_live(self, pointer: Pointer) -> bool:
        return not pointer.block.lifetime.over

    def require(self, *values: Any) -> None:
        if poison := poison_in(values):
            raise poison.error(self.world.here)

    def continuation(self, step: Callable[[Any], Transfer]) -> Builtin:
        return Builtin(step)

    def c_function(self, domain: Def, pointer: Any) -> Any:
        if isinstance(pointer, int) and self.memory.trusting:
            return Builtin(lambda arg: self.foreign.call(pointer, self.world.cn(domain), arg))
        return pointer  # the address of one of the program's own functions is that function

    # Control

    def _transfer(self, callee: Any, arg: Any, waiting: Any) -> Call:
        """Enter `callee`, and run up to the next call."""
        self._clock += 1
        if self._clock % COLLECT_EVERY == 0:
            gc.collect(0)
        if isinstance(callee, Poison):
            raise callee.error(self.world.here)
        if not isinstance(callee, Function):
            raise self.world.error("what is called here is not a function")
        if callee.lifetime:
            _end_lifetime(callee)
        if isinstance(callee, Closure):
            lam = callee.lam
            if lam.foreign:
                return *self.foreign.call(self.foreign.address(lam), lam.type, arg), None
            frame = Frame(lam, callee.frame, self._constants.setdefault(lam, {}) | {lam.var: arg}, waiting)
            return self._run(frame, [lam.body, *reversed(self.plans.on_entry.get(lam, ()))])
        if isinstance(callee, Suspension):
            frame = callee.frame.rewound(callee.time) if callee.resumed else callee.frame
            callee.resumed = True
            self._record(frame, frame.find(self.plans[callee.call].age), callee.call, arg)
            return self._run(frame, callee.todo[:])
        if isinstance(callee, Builtin):
            return *callee.step(arg), None
        assert isinstance(callee, Partial)
        args = (*callee.args, arg)
        if len(args) < callee.axiom.arity:
            return waiting, Partial(callee.axiom, args), None
        if transfers(callee.axiom.meaning):
            return self._control(callee.axiom, args, waiting)
        return waiting, self._operate(callee.axiom, args), None

    def _run(self, frame: Frame, todo: list[Def]) -> Call:
        """Give the nodes on the stack `todo` their values, until one of them is a call."""
        plans, values, lam = self.plans, frame.values, frame.lam
        assert lam
        while todo:
            node = todo.pop()
            if node in values:
                continue
            kind, operands, action, age = plans[node]
            home = frame if age >= frame.age else frame.find(age)
            if node in home.values:
                values[node] = home.values[node]
                if age < 0:
                    self._constants[lam][node] = values[node]
                continue
            missing = [operand for operand in reversed(operands) if operand not in values]
            if missing:
                todo.append(node)
                todo += missing
                continue
            args = [values[operand] for operand in operands]
            if kind is Kind.PURE:
                values[node] = home.values[node] = action(*args)
            elif kind is Kind.CLOSURE:
                assert isinstance(node, Lam)
                values[node] = home.values[node] = Closure(node, home)
            elif kind is Kind.CHOICE:
                self._choose(frame, home, todo, node, action, args)
            elif call := self._perform(frame, home, todo, node, action, args):
                return call
        if is_cn(lam.type):
            raise values[lam.body].error(lam.span)
        return frame.result, values[lam.body], None

    def _choose(self, frame: Frame, home: Frame, todo: list[Def], node: Def, pick: Any, args: list[Any]) -> None:
        lam, self.world.here = frame.lam, node.span
        poison = poison_in(tuple(args))
        chosen = None if poison else pick(*args)
        needed = [chosen] if chosen else []
        if lam in self.plans.on_edge and node is lam.body.ops[0] and chosen:
            needed += reversed(self.plans.on_edge[lam].get(args[0], ()))
        missing = [other for other in needed if other not in frame.values]
        if missing:
            todo += [node, *missing]
        else:
            frame.values[node] = home.values[node] = frame.values[chosen] if chosen else poison

    def _perform(
        self, frame: Frame, home: Frame, todo: list[Def], node: Def, axiom: Axiom | None, args: list[Any]
    ) -> Call | None:
        self.world.here, self._node, self._home = node.span, node, home
        if axiom and not transfers(axiom.meaning):
            self._record(frame, home, node, self._operate(axiom, tuple(args)))
            return None
        waiting = None if node.type is self.world.never else Suspension(frame, node, todo, self._clock + 1)
        return self._control(axiom, tuple(args), waiting) if axiom else (args[0], args[1], waiting)

    def _record(self, frame: Frame, home: Frame, effect: Def, value: Any) -> None:
        frame.values[effect] = home.values[effect] = value
        home.effects[effect] = self._clock

    def _operate(self, axiom: Axiom, args: tuple[Any, ...]) -> Any:
        op = axiom.meaning
        if not isinstance(op, Op):
            raise self.world.error(f"`{axiom.name}` cannot be interpreted")
        if not isinstance(op, Effect):
            return pure.evaluate(op, self.world.here, *args)
        self.require(*(args[:-1] if op.copies else args))
        result = op.execute(self, *args)
        if self.records is not None and isinstance(result, model.Record) and result.count:
            self.records.setdefault(result, self._node)
        return None if is_token(self._node.type) else (None, result)

    def _control(self, axiom: Axiom, args: tuple[Any, ...], waiting: Any) -> Call:
        assert isinstance(axiom.meaning, Op)
        return *axiom.meaning.transfer(self, waiting, *args), None

    # Stack memory

    def _slot_lifetime(self) -> Lifetime:
        """Until the innermost function around the current effect returns; for ever if there is no clear one."""
        frame = self._home
        while frame.lam and not self._return_of(frame):
            frame = frame.parent
        returns_to = self._return_of(frame)
        if not returns_to:
            return Lifetime()
        returns_to.lifetime = returns_to.lifetime or Lifetime()
        if not is_op(self._node, "%clos.pack.stack"):
            return returns_to.lifetime
        # A record has one place in its frame, so the next iteration of a loop overwrites it.
        records = frame.records = frame.records or {}
        if self._node in records:
            records[self._node].ended = True
        records[self._node] = Lifetime(within=returns_to.lifetime)
        return records[self._node]

    def _return_of(self, frame: Frame) -> Function | None:
        found = frame.result
        if frame.lam and not found and (position := self.plans.return_position(frame.lam)) is not None:
            arg = frame.values[frame.lam.var]
            found = arg[position] if isinstance(arg, tuple) else arg
        return found if isinstance(found, Function) else None


def _end_lifetime(function: Function) -> None:
    if function.lifetime:
        function.lifetime.ended, function.lifetime = True, None
