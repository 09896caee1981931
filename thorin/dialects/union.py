"""`%union`: sums whose cases are told apart by type."""

from __future__ import annotations

from collections.abc import Sequence

from thorin.dialects.base import Layout, Op, TypeOp, built_in, meaning_of
from thorin.dialects.base.layout import layout
from thorin.ir import types
from thorin.ir.equality import set_members
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Bot, Def, Pack, Sigma, is_op
from thorin.ir.walk import components
from thorin.ir.world import World

dialect = built_in("union", __file__)


@dialect.op("Of")
class Union(TypeOp):
    commutative = True
    world: World  # `layout` needs one, and `fold` comes first

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self._seen: list[Def] = []  # one of each kind of member

    def fold(self, world: World, call: App) -> Def | None:
        self.world, count = world, world.count(world.arr(call.leading, world.nat))
        if count is None:
            return None
        members = list[Def]()
        for type in [call.arg.body] if isinstance(call.arg, Pack) and not call.arg.bound else world.parts(call.arg):
            if not isinstance(type, Bot) and _position(world, members, type) is None:
                members.append(type)
        if len(members) < 2:
            return members[0] if members else world.never
        ordered = world.tuple(sorted(members, key=lambda member: member.gid))
        return None if ordered is call.arg else world.call("%union.Of", ordered)

    def layout(self, type: Def) -> Layout | None:
        assert isinstance(type, App)
        return layout(self.lower(self.world, type)) if self.world.free.of(type) is EMPTY else None

    def lower(self, world: World, call: App) -> Def:
        return world.call("%data.Sum", world.tuple([_stored(world, member) for member in self.cases(world, call)]))

    def cases(self, world: World, union: App) -> list[Def]:
        """The members, in an order that equal unions share even if they are different nodes."""
        if world.free.of(union) is not EMPTY:
            raise world.error(f"`{world.show(union)}` depends on a run-time value, so its members cannot be told apart")

        def age(member: Def) -> int:
            if _position(world, self._seen, member) is None:
                self._seen.append(member)
            return self._seen[_position(world, self._seen, member) or 0].gid

        return sorted(world.parts(union.arg), key=age)


@dialect.op("inject")
class Inject(Op):
    def fold(self, world: World, call: App) -> Def | None:
        if world.equal(call.type, call.arg.type):  # its members have turned out to be one type
            return call.arg
        return world.bot(call.type) if isinstance(call.arg.type, Bot) else None

    def lower(self, world: World, call: App) -> Def:
        sum, x = _Sum(world, call.type), call.arg
        if _is_endless(world, x.type):
            x = world.call("%data.box", x)
        return world.call("%data.inject", sum.type.arg, sum.case(call.arg.type), x)


@dialect.op("case")
class Case(Op):
    def fold(self, world: World, call: App) -> Def | None:
        known = call.arg.ops[1] if is_op(call.arg, "%union.inject") else call.arg
        position = self._position(world, call, known.type)
        return None if position is None else world.lit(call.type, position)

    def lower(self, world: World, call: App) -> Def:
        sum, positions = _Sum(world, call.arg.type), []
        for member in sum.members:
            if (position := self._position(world, call, member)) is None:
                raise world.error(f"the member `{world.show(member)}` is missing here")
            positions.append(world.lit(call.type, position))
        case = world.call("%data.case", sum.view(call.arg))
        is_in_order = case.type is call.type and all(
            sum.case(m) is i for m, i in zip(sum.members, positions, strict=True)
        )
        return case if is_in_order else world.extract(world.tuple(positions), case)

    def _position(self, world: World, call: App, member: Def) -> int | None:
        count = world.count(world.arr(call.type.ops[0], world.nat))
        return _position(world, [call.leading] if count == 1 else world.parts(call.leading) if count else [], member)


@dialect.op("payload")
class Payload(Op):
    def fold(self, world: World, call: App) -> Def | None:
        known = call.arg.ops[1] if is_op(call.arg, "%union.inject") else call.arg
        if isinstance(call.type, Bot):
            return world.bot(call.type)
        return known if world.equal(call.type, known.type) else None

    def lower(self, world: World, call: App) -> Def:
        sum = _Sum(world, call.arg.type)
        stored = world.call("%data.payload", sum.view(call.arg), sum.case(call.type))
        return world.call("%data.unbox", stored) if _is_endless(world, call.type) else stored


class _Sum:
    """What a union is lowered to."""

    def __init__(self, world: World, union: Def) -> None:
        while isinstance(union, Sigma) and len(union.ops) == 1:  # a `.rec` that names it
            union = union.ops[0]
        meaning = meaning_of(union)
        if not (isinstance(union, App) and isinstance(meaning, Union)):
            raise world.error(f"`{world.show(union)}` is not a union")
        type = meaning.lower(world, union)
        assert isinstance(type, App)
        self.world, self.union, self.type, self.members = world, union, type, meaning.cases(world, union)

    def case(self, member: Def) -> Def:
        world = self.world
        if (position := _position(world, self.members, member)) is None:
            raise world.error(f"`{world.show(member)}` is not a member of `{world.show(self.union)}`")
        return world.index(position, len(self.members))

    def view(self, value: Def) -> Def:
        """The coercion goes away once the type of `value` is lowered too."""
        return self.world.retype(self.type, value)


def _position(world: World, members: Sequence[Def], type: Def) -> int | None:
    return next((position for position, member in enumerate(members) if world.equal(member, type)), None)


def _stored(world: World, member: Def) -> Def:
    return world.call("%data.Box", member) if _is_endless(world, member) else member


def _is_endless(world: World, type: Def) -> bool:
    """Whether values of `type` nest to any depth, as those of `.rec List = [.I32, %union.Of ([], List)]` do."""

    def parts(type: Def) -> Sequence[Def]:
        return set_members(world, type) or types.members(type)

    return any(group[1:] or group[0] in parts(group[0]) for group in components([type], parts))
