"""The C types of a program's exports, read from the graph as it was written."""

from __future__ import annotations

from thorin.analysis.c_signature import check_count, check_sized, describing, is_compiled, is_spread, sides
from thorin.backends.c.types import Array, Count, Float, Function, Int, Member, Pointer, Struct, Type
from thorin.dialects.base import Layout, pointee_of
from thorin.dialects.base.layout import check_depth, layout, runtime_layout
from thorin.dialects.data import is_data
from thorin.dialects.math import is_float
from thorin.dialects.mem import is_pointer, is_token
from thorin.ir.nodes import Arr, Def, Idx, Lam, Lit, Pi, Sigma, Top, Tuple, Var, idx_size, is_cn, is_op
from thorin.ir.source import ThorinError
from thorin.ir.types import holds_function
from thorin.ir.world import World


def signatures(world: World) -> dict[str, Function]:
    """The signature of each export that is compiled."""
    reader = _Reader(world)
    return {name: reader.export(lam) for name, lam in world.exports.items() if is_compiled(name, lam)}


def signature(world: World, lam: Lam) -> Function:
    return _Reader(world).export(lam)


class _Reader:
    """A function is a C function pointer where it is passed by value, and a closure where it is `stored`."""

    def __init__(self, world: World) -> None:
        self.world = world
        self._structs: dict[tuple[Def, bool], Struct] = {}
        self._unfinished: set[Def] = set()

    def export(self, lam: Lam) -> Function:
        self.world.here = lam.span
        return self.function(lam.type, lam.var)

    def function(self, type: Pi, var: Def | None = None) -> Function:
        """The parameters take their names from `var`."""
        inputs, output = sides(self.world, type)
        check_count(self.world, inputs)
        takes_return = is_cn(type) and output is not None
        with describing(self.world, type, self._unfinished):
            params = self._components(type.dom, var, but_last=takes_return)
            result = self._value(output or self.world.unit_type)
        match params.members:
            case [Member(type=Struct(name=None) as inner)] if takes_return:
                params = inner  # `.fun` wraps its parameters in a tuple
        return Function(params, result, returns=output is not None)

    def _components(self, type: Def, value: Def | None, but_last: bool = False) -> Struct:
        world = self.world
        if not is_spread(type):
            return Struct(None, [] if but_last else [Member(value.name if value else None, self._value(type))])
        fields = type.ops if isinstance(type, Sigma) else world.fields(type)
        members = []
        for position, field in enumerate(fields[:-1] if but_last else fields):
            part = value and world.part(value, position)
            inner = self._components(field, part) if is_spread(field) else self._value(field)
            members.append(Member(part.name if part else None, inner, _var(type, position)))
        return Struct(None, members)

    def _value(self, type: Def) -> Type:
        check_sized(self.world, type)
        return self._type(type, stored=False)

    def _type(self, type: Def, stored: bool) -> Type:
        world, known = self.world, layout(type)
        if is_data(type):
            raise world.error(f"`{world.show(type)}` has no C type")  # so a pointer to it is opaque
        if is_token(type):
            return Struct()
        if type is world.nat:
            return Int(8, 1 << 64, signed=False)
        if isinstance(type, Idx):
            size = runtime_layout(type).size
            whole = idx_size(type) == 1 << 8 * size
            return Int(size, None if whole else _count(type.size), signed=whole and size >= 4)
        if isinstance(type, Pi):
            return Pointer(None) if stored else self.function(type)
        if isinstance(type, Arr) and not type.bound:
            return Array(self._type(type.body, stored), _count(type.size))
        if isinstance(type, Sigma):
            return self._struct(type, stored)
        if known and is_float(type):
            return Float(known.size)
        if known and is_pointer(type) and isinstance(type.ops[1], Tuple):
            target, space = type.ops[1].ops
            return Pointer(self._target(target), space.value if isinstance(space, Lit) else 0)
        if known and (content := pointee_of(world, type)):
            return Pointer(self._target(content))
        if is_op(type, "%ffi.Fn"):
            return self.function(world.cn(type.ops[1]))
        if known == Layout(8, 8):
            return Pointer(None)
        raise world.error(f"`{world.show(type)}` has no C type")

    def _target(self, type: Def) -> Type | None:
        before = dict(self._structs)
        try:
            check_depth(self.world, type)
            return self._type(type, stored=True)
        except ThorinError:
            self._structs = before  # forget those that were left unfinished
            return None

    def _struct(self, type: Sigma, stored: bool) -> Struct:
        key = type, stored and holds_function(type)
        if key not in self._structs:
            # It is known before its members are, since one of them may point back to it.
            struct = self._structs[key] = Struct((type.name or "record") if type.nominal else None)
            for position, field in enumerate(type.ops):
                name = type.fields[position] if type.fields else None
                struct.members.append(Member(name, self._type(field, stored), _var(type, position)))
        return self._structs[key]


def _var(type: Def, position: int) -> Var | None:
    return type.bound[position] if isinstance(type, Sigma) and type.bound else None


def _count(size: Def) -> Count:
    return size.value if isinstance(size, Lit) else None if isinstance(size, Top) else size
