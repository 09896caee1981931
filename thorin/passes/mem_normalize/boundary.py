"""Adapters between flat functions and those with a C signature. Where both types agree, there is none."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cached_property

from thorin.analysis.c_signature import check_count, sides
from thorin.analysis.calls import params_of
from thorin.dialects.buffer import is_buffer
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Bot, Def, Extract, Lam, Pi, Tuple, is_cn
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import nodes
from thorin.passes.cps import Thread, abort, continuation
from thorin.passes.mem_normalize.shapes import CTypes, FlatTypes, Shape, differs_in_c

Convert = Callable[[Def, Def], Def]


class Boundary:
    """Types are those of the old graph, and values those of the new one."""

    def __init__(self, program: Rewriter, flat: FlatTypes) -> None:
        self.world = program.world
        self.program = program
        self.flat = flat
        self.c = CTypes(flat)
        self.origins: dict[Def, Lam] = {}  # the old lambda for each new one
        self._entries: dict[Lam, Lam] = {}
        self._pointers: dict[Def, Def] = {}  # the C function pointer that a lambda only forwards to

    def entry(self, old: Lam) -> Lam:
        """A closed or foreign lambda, with its C signature."""
        if old not in self._entries:
            self.world.here = old.span
            type = self.c.function(old.type)
            self._entries[old] = self.program.stub(old, type) if old.foreign else self._export(old, type)
        return self._entries[old]

    def foreign(self, old: Lam) -> Def:
        """A C function as a flat one."""
        declaration = self.entry(old)
        if declaration.type is self.flat.rewrite(old.type):
            return declaration
        return self._import(old.type, declaration, old.name)

    def call(self, thread: Thread, type: Pi, callee: Def, arg: Def) -> None:
        """End `thread` with a call of a C function. `arg` is the whole argument, with the return if `type` has one."""
        world = self.world
        inputs, output = sides(world, type)
        check_count(world, inputs)
        values = world.parts(arg) if inputs and output is not None else [arg]
        args = [leaf for t, v in zip(inputs, values, strict=False) for leaf in self._to_c(self.c.parameter(t), v)]
        if output is None:
            return thread.jump(callee, args)
        shape = self.c.result(output)
        results = [self.c.value(leaf) for leaf in shape.leaves]
        if results == self.flat.params(output):
            return thread.jump(callee, [*args, values[-1]])
        result = self._from_c(shape, iter(thread.call(callee, args, results)))
        return thread.jump(values[-1], self.flat.shape(output).split(result))

    def pointer(self, type: Pi, function: Def) -> Def:
        """`function` as a C function pointer."""
        world, user = self.world, self.world.here
        if function in self._pointers:
            return self._pointers[function]
        if isinstance(function, Extract) and isinstance(function.tuple, Tuple):
            return world.extract(world.tuple([self.pointer(type, op) for op in function.tuple.ops]), function.index)
        if isinstance(function, Bot):
            return world.bot(self.c.value(type))
        old = self.origins.get(function)
        if old is None:
            return self._look_up(type, function)
        if world.free.of(old) is not EMPTY:
            message = f"`{old.name or 'λ'}` captures variables, so it cannot become a C function pointer"
            raise ThorinError(message, user, Note("it is defined here", old.span))
        entry = self.entry(old)
        world.here = user
        return world.call("%ffi.address", entry)

    def _look_up(self, type: Pi, function: Def) -> Def:
        """A function that is known only at run time is compared with each closed one. Any other aborts when called."""
        world, user = self.world, self.world.here
        candidates = [lam for lam in self._closed_values if world.equal(lam.type, type)]
        if not candidates:
            raise world.error("only a function that captures nothing can become a C function pointer, and none fits")
        trap = world.lam(self.c.function(type), "not_closed")
        Thread(world, trap).jump(abort(world), [])
        found = world.call("%ffi.address", trap)
        for lam in candidates:
            known = self.program.rewrite(lam)
            world.here = user
            bits = world.tuple([world.call("%core.bitcast", world.nat, value) for value in (function, known)])
            found = world.extract(world.tuple([found, self.pointer(type, known)]), world.call("%core.ncmp.e", bits))
        return found

    @cached_property
    def _closed_values(self) -> list[Lam]:
        values: dict[Lam, None] = {}
        for node in nodes(self.world.exports.values()):
            operands = [node.arg] if isinstance(node, App) else node.ops  # a callee is not used as a value
            values |= {op: None for op in operands if isinstance(op, Lam)}
        return [lam for lam in values if self.world.free.of(lam) is EMPTY]

    def _export(self, old: Lam, type: Pi) -> Lam:
        world, inner = self.world, self.program.rewrite(old)
        if isinstance(inner, Lam) and inner.type is type:
            return inner
        entry = self._entries[old] = self.program.stub(old, type)
        thread, (inputs, output) = Thread(world, entry), sides(world, old.type)
        params = iter(params_of(world, entry))
        values = [self._from_c(self.c.parameter(part), params) for part in inputs]
        if output is None:
            thread.jump(inner, self.flat.shape(inputs[0]).split(values[0]))
            return entry
        leave, _, results = continuation(world, self.flat.params(output), "return")
        result = self.flat.shape(output).join(iter(results))
        Thread(world, leave).jump(next(params), self._to_c(self.c.result(output), result))
        if is_cn(old.type):
            thread.jump(inner, self.flat.shape(old.type.dom).split(world.tuple([*values, leave])))
        else:
            thread.jump(inner, [*self.flat.shape(old.type.dom).split(values[0]), leave])
        return entry

    def _import(self, type: Pi, callee: Def, name: str | None) -> Lam:
        world, flat = self.world, self.flat.rewrite(type)
        assert isinstance(flat, Pi)
        lam = world.lam(flat, name)
        params = iter(params_of(world, lam))
        arg = self.flat.shape(type.dom).join(params)
        self.call(Thread(world, lam), type, callee, arg if is_cn(type) else world.tuple([arg, next(params)]))
        return lam

    def _to_c(self, shape: Shape, value: Def) -> list[Def]:
        return [self._convert(t, v, self._outgoing) for t, v in zip(shape.leaves, shape.split(value), strict=True)]

    def _from_c(self, shape: Shape, values: Iterator[Def]) -> Def:
        return shape.join(iter([self._convert(leaf, next(values), self._incoming) for leaf in shape.leaves]))

    def _outgoing(self, type: Def, value: Def) -> Def:
        """The cast of a buffer will pin it."""
        if isinstance(type, Pi):
            return self.pointer(type, value)
        return self.world.call("%core.bitcast", self.c.value(type), value)

    def _incoming(self, type: Def, pointer: Def) -> Def:
        if not isinstance(type, Pi):
            return self.world.call("%core.bitcast", self.flat.rewrite(type), pointer)
        lam = self._import(type, self.world.call("%ffi.call", pointer), pointer.name)
        self._pointers[lam] = pointer
        return lam

    def _convert(self, type: Def, value: Def, convert: Convert) -> Def:
        """Convert the functions and the buffers in `value`."""
        if isinstance(type, Pi) or is_buffer(type):
            return convert(type, value)
        if not differs_in_c(type):
            return value
        pairs = zip(self.world.fields(type), self.world.parts(value), strict=True)
        return self.world.tuple([self._convert(field, part, convert) for field, part in pairs])
