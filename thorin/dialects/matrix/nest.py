"""`%matrix.map_reduce` as a nest of loops, one for each label. The product of `x` and `y` becomes

    for i, for j:                                       labels 0 and 1, which the result has
        acc = zero
        for k: acc = comb (acc, (x[i, k], y[k, j]))     label 2
        result[i, j] = acc

Each piece is built in CPS: it takes a state and a continuation, and gives the call that runs it.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from thorin.dialects.matrix.shape import Shape, literal, split, word
from thorin.ir.nodes import App, Def, Lit, Top
from thorin.ir.world import World

MAX_INPUTS = 256

Piece = Callable[[Def, Def], Def]


class Operand(NamedTuple):
    shape: Shape
    labels: list[int]
    matrix: Def


class Nest:
    def __init__(self, world: World, call: App) -> None:
        self.world = world
        rank, extents, element, count, *columns = world.parts(call.args[0])
        self.mem, self.zero, self.comb, inputs = world.parts(call.arg)
        self.type = call.type
        self.shape = Shape(world, rank, extents, element)
        k = literal(world, count, "the number of inputs")
        if k > MAX_INPUTS:
            raise world.error(f"`%matrix.map_reduce` can have at most {MAX_INPUTS} inputs, but this one has {k}")
        self.inputs = [self._input(*row) for row in zip(*[split(world, c, k) for c in (*columns, inputs)], strict=True)]
        self.extents = self._extents()
        self.counters: dict[int, Def] = {}  # of the loops that have been built, by label

    def as_call(self) -> Def:
        world = self.world
        function = self._continuation(world.sigma([self.mem.type, world.cn(self.type)]), "map_reduce", self._whole)
        return world.call("%direct.cps2ds", world.tuple([self.mem.type, self.type]), function, self.mem)

    # Labels

    def _input(self, rank: Def, element: Def, extents: Def, pair: Def) -> Operand:
        shape, (labels, matrix) = Shape(self.world, rank, extents, element), self.world.parts(pair)
        return Operand(shape, [literal(self.world, label, "a label") for label in shape.per_axis(labels)], matrix)

    def _extents(self) -> dict[int, Def]:
        axes = {label: [extent] for label, extent in enumerate(self.shape.extents)}
        for shape, labels, _ in self.inputs:
            for label, extent in zip(labels, shape.extents, strict=True):
                axes.setdefault(label, []).append(extent)
        return {label: self._common(label, axes[label]) for label in sorted(axes)}

    def _common(self, label: int, extents: list[Def]) -> Def:
        """The one extent of all axes with a label. Those that are known only at run time are taken to agree."""
        literals = list(dict.fromkeys(extent for extent in extents if isinstance(extent, Lit)))
        if len(literals) > 1:
            first, second, *_ = literals
            raise self.world.error(f"the label {label} is on axes of the extents {first.value} and {second.value}")
        known = [extent for extent in extents if not isinstance(extent, Top)]
        if not known:
            raise self.world.error(f"the extent of the label {label} is `⊤`")
        return [*literals, *known][0]

    # Pieces

    def _whole(self, arg: Def) -> Def:
        world, (mem, returns), labels = self.world, self.world.parts(arg), list(range(self.shape.rank))
        mem, matrix = world.parts(self.shape.new(mem))
        done = self._continuation(mem.type, "done", lambda mem: world.app(returns, world.tuple([mem, matrix])))
        return self._loops(labels, partial(self._element, Operand(self.shape, labels, matrix)), mem, done)

    def _element(self, result: Operand, mem: Def, then: Def) -> Def:
        world, start = self.world, self.world.tuple([mem, self.zero])

        def store(state: Def) -> Def:
            mem, acc = world.parts(state)
            return world.app(then, world.part(result.shape.write(mem, result.matrix, self._index(result), acc), 0))

        others = [label for label in self.extents if label not in result.labels]
        return self._loops(others, self._combine, start, self._continuation(start.type, "store", store))

    def _combine(self, state: Def, then: Def) -> Def:
        world, (mem, acc), elements = self.world, self.world.parts(state), []
        for input in self.inputs:
            mem, element = world.parts(input.shape.read(mem, input.matrix, self._index(input)))
            elements.append(element)
        return world.app(self.comb, world.tuple([world.tuple([mem, acc, world.tuple(elements)]), then]))

    def _loops(self, labels: list[int], inside: Piece, state: Def, then: Def) -> Def:
        if not labels:
            return inside(state, then)
        world, (label, *rest) = self.world, labels
        begin, end, step = [word(world, n) for n in (world.nat_lit(0), self.extents[label], world.nat_lit(1))]

        def turn(arg: Def) -> Def:
            self.counters[label], carried, next = world.parts(arg)
            return self._loops(rest, inside, carried, next)

        body = self._continuation(world.sigma([begin.type, state.type, then.type]), f"label{label}", turn)
        types = world.tuple([world.nat_lit(0), world.nat_lit(1), state.type])
        return world.call("%affine.For", types, world.tuple([begin, end, step, state, body, then]))

    def _index(self, operand: Operand) -> list[Def]:
        return [self.counters[label] for label in operand.labels]

    def _continuation(self, domain: Def, name: str, body: Callable[[Def], Def]) -> Def:
        lam = self.world.lam(self.world.cn(domain), name)
        return self.world.define(lam, body(lam.var))
