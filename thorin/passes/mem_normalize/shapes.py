"""What becomes of types, and how a tuple is taken apart into parameters and put together again."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from attrs import define

from thorin.analysis import c_signature
from thorin.dialects.base.layout import unboxed
from thorin.dialects.buffer import is_buffer
from thorin.dialects.mem import is_token, pointee, pointer_to
from thorin.ir.nodes import Arr, Binder, Def, Lit, Pi, Sigma, idx_size, is_cn, is_op
from thorin.ir.rewrite import Rewriter
from thorin.ir.types import bottom_up, holds
from thorin.ir.world import World
from thorin.passes.cps import continuation_type

MAX_FLAT_ARRAY = 16  # a larger array stays one parameter
MAX_FLAT_TUPLE = 256

Splits = Callable[[Def, int], bool]  # whether a tuple type, at some depth, is taken apart

# To C, a function is a function pointer, and a buffer is a plain pointer.
differs_in_c = holds(lambda type: isinstance(type, Pi) or is_buffer(type))


@define
class Shape:
    """A list of parameters for the values of an old type. Tokens and `[]` need none."""

    world: World
    leaves: list[Def]
    parts: list[Shape] | None = None
    constant: Def | None = None

    def split(self, value: Def) -> list[Def]:
        if not self.parts:
            return [value] if self.leaves else []
        pairs = zip(self.parts, self.world.parts(value), strict=True)
        return [leaf for shape, part in pairs for leaf in shape.split(part)]

    def join(self, leaves: Iterator[Def]) -> Def:
        if self.constant:
            return self.constant
        return next(leaves) if self.parts is None else self.world.tuple([part.join(leaves) for part in self.parts])


def shape_of(world: World, type: Def, splits: Splits, depth: int = 0) -> Shape:
    if is_token(type) or (isinstance(type, Sigma) and not type.ops):
        return Shape(world, [], parts=[])
    if idx_size(type) == 1 and splits(type, depth):  # a variable of this type is no node of its own
        return Shape(world, [], constant=world.lit(type, 0))
    if isinstance(type, Sigma | Arr) and (world.count(type) or 0) > 1 and splits(type, depth):
        parts = [shape_of(world, field, splits, depth + 1) for field in world.fields(type)]
        return Shape(world, [leaf for part in parts for leaf in part.leaves], parts)
    return Shape(world, [type])


@bottom_up
def _size(type: Def, inside: list[int]) -> int:
    """How many parameters a value needs if no tuple is too large."""
    if isinstance(type, Arr) and isinstance(type.size, Lit):
        flat = type.size.value * inside[0]
        return flat if flat <= MAX_FLAT_ARRAY else 1
    return sum(inside) if isinstance(type, Sigma) else 1


class FlatTypes(Rewriter):
    """A function takes `mem` and then flat parameters, and a direct-style one also a return. A token becomes `[]`.

    Flattening looks through `.rec`, so types that are equal by structure stay equal.
    """

    def __init__(self, world: World) -> None:
        super().__init__(world)
        self._shapes: dict[Def, Shape] = {}
        self._unfinished: dict[Def, Binder | None] = {}

    def shape(self, type: Def) -> Shape:
        shape = self._shapes.get(type)
        if shape is None:
            shape = self._shapes[type] = shape_of(self.world, type, self._splits)
        return shape

    def params(self, type: Def) -> list[Def]:
        return [self.rewrite(leaf) for leaf in self.shape(type).leaves]

    def visit(self, old: Def) -> Def:
        world = self.world
        if is_token(old):
            return world.unit_type
        if is_op(old, "%ffi.Fn") or is_op(old, "%clos.Closure"):  # their domains are flat already
            return old
        if (content := unboxed(old)) is not old and (isinstance(content, Pi) or not self.shape(content).leaves):
            return self.rewrite(content)  # later passes go by the type
        if not isinstance(old, Pi):
            return super().visit(old)
        if old in self._unfinished:  # a cycle, whose `.rec` has been flattened away
            knot = self._unfinished[old] = world.nominal(Pi, world.star, old.name or "Rec")
            return knot
        self._unfinished[old] = None
        params = self.params(old.dom) + ([] if is_cn(old) else [continuation_type(world, self.params(old.codom))])
        return world.pi(continuation_type(world, params).dom, world.never, nominal=self._unfinished.pop(old))

    def _splits(self, type: Def, depth: int) -> bool:
        plain = self.world.sigma(type.ops) if isinstance(type, Sigma) else type
        if isinstance(plain, Arr):
            return (self.world.count(plain) or 0) * max(_size(plain.body), 1) <= MAX_FLAT_ARRAY
        return depth == 0 or _size(plain) <= MAX_FLAT_TUPLE


class CTypes:
    """The types at the C boundary. They take `mem` first too, but keep what the C signature depends on."""

    def __init__(self, flat: FlatTypes) -> None:
        self.world = flat.world
        self.flat = flat
        self._unfinished: set[Def] = set()

    def parameter(self, type: Def) -> Shape:
        return shape_of(self.world, type, lambda part, _: c_signature.is_spread(part))

    def result(self, type: Def) -> Shape:
        """The members of the result stay nested as they are written."""

        def splits(tuple_type: Def, depth: int) -> bool:
            if isinstance(tuple_type, Sigma):
                return depth == 0 and not tuple_type.nominal
            return depth == 0 and 1 < (self.world.count(tuple_type) or 0) <= MAX_FLAT_ARRAY

        return shape_of(self.world, type, splits)

    def function(self, type: Pi) -> Pi:
        inputs, output = c_signature.sides(self.world, type)
        c_signature.check_count(self.world, inputs)
        with c_signature.describing(self.world, type, self._unfinished):
            params = [self.value(leaf) for part in inputs for leaf in self.parameter(part).leaves]
            if output is not None:
                results = [self.value(leaf) for leaf in self.result(output).leaves]
                params.append(continuation_type(self.world, results))
        return continuation_type(self.world, params)

    def value(self, type: Def) -> Def:
        world = self.world
        if not differs_in_c(type):
            return self.flat.rewrite(type)
        if is_buffer(type):
            return pointer_to(world, pointee(world, self.flat.rewrite(type)))
        if isinstance(type, Pi):
            return world.call("%ffi.Fn", self.function(type).dom)
        if isinstance(type, Arr):
            return world.arr(type.size, self.value(type.body))
        assert isinstance(type, Sigma)
        struct = world.nominal(Sigma, world.star, type.name) if type.nominal else None
        return world.sigma([self.value(field) for field in type.ops], (), type.fields, struct)
