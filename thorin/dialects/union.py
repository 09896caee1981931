"""`%union`: sums whose cases are told apart by type."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from thorin.dialects.base import Layout, Op, TypeOp, built_in, meaning_of
from thorin.dialects.base.elements import elements, is_closed
from thorin.dialects.base.layout import layout, unboxed
from thorin.ir import types
from thorin.ir.equality import set_members
from thorin.ir.nodes import App, Bot, Def, Lit, Pack, is_op
from thorin.ir.walk import components
from thorin.ir.world import World

dialect = built_in("union", __file__)


@dialect.op("Of")
class Union(TypeOp):
    commutative = True
    world: World  # `layout` needs one, and `fold` comes first

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self._sums: dict[Def, _Sum] = {}
        self._kinds: dict[Def, int] = {}
        self._samples: list[Def] = []  # a member of each kind

    def fold(self, world: World, call: App) -> Def | None:
        self.world = world
        if not isinstance(call.leading, Lit):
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
        return layout(self.lower(self.world, type)) if is_closed(self.world, type) else None

    def lower(self, world: World, call: App) -> Def:
        return self.sum(world, call).type

    def sum(self, world: World, union: App) -> _Sum:
        if union not in self._sums:
            if not is_closed(world, union):
                shown = world.show(union)
                raise world.error(f"`{shown}` depends on a run-time value, so its members cannot be told apart")
            self._sums[union] = _Sum(world, union, self._kind)
        return self._sums[union]

    def _kind(self, member: Def) -> int:
        """A number that equal types share, even if they are different nodes."""
        if member not in self._kinds:
            known = _position(self.world, self._samples, member)
            self._kinds[member] = len(self._samples) if known is None else known
            if known is None:
                self._samples.append(member)
        return self._kinds[member]


@dialect.op("inject")
class Inject(Op):
    def fold(self, world: World, call: App) -> Def | None:
        member = call.args[0]
        if world.equal(call.type, member):  # its members have turned out to be one type
            return call.arg
        return world.bot(call.type) if isinstance(member, Bot) else None

    def lower(self, world: World, call: App) -> Def:
        sum, member, x = _sum(world, call.type), call.args[0], call.arg
        if _is_endless(world, member):
            x = world.app(world.app(world.annex("%data.box"), member), x)
        return world.call("%data.inject", sum.type.arg, sum.case(member), x)


@dialect.op("case")
class Case(Op):
    def fold(self, world: World, call: App) -> Def | None:
        listed = self._listed(world, call)
        for member, _ in _readings(call.arg):
            if (position := _position(world, listed, member)) is not None:
                return world.lit(call.type, position)
        return None

    def lower(self, world: World, call: App) -> Def:
        sum = _sum(world, call.arg.type)
        listed = [sum.kind(member) for member in self._listed(world, call)]
        for kind, member in sum.members.items():
            if kind not in listed:
                raise world.error(f"the member `{world.show(member)}` is missing here")
        case = world.call("%data.case", sum.view(call.arg))
        if listed == list(sum.members):
            return case
        return world.extract(world.tuple([world.lit(call.type, listed.index(kind)) for kind in sum.members]), case)

    def _listed(self, world: World, call: App) -> list[Def]:
        return elements(world, world.part(call.args[0], 1), call.leading) or []


@dialect.op("payload")
class Payload(Op):
    def fold(self, world: World, call: App) -> Def | None:
        if isinstance(call.type, Bot):
            return world.bot(call.type)
        return next((x for member, x in _readings(call.arg) if world.equal(call.type, member)), None)

    def lower(self, world: World, call: App) -> Def:
        sum = _sum(world, call.arg.type)
        stored = world.call("%data.payload", sum.view(call.arg), sum.case(call.type))
        return world.call("%data.unbox", stored) if _is_endless(world, call.type) else stored


class _Sum:
    """What a union is lowered to. Its cases are in the order of their kinds, which equal unions share."""

    def __init__(self, world: World, union: App, kind: Callable[[Def], int]) -> None:
        self.world, self.union, self.kind = world, union, kind
        self.members = {kind(member): member for member in sorted(world.parts(union.arg), key=kind)}
        type = world.call("%data.Sum", world.tuple([_stored(world, member) for member in self.members.values()]))
        assert isinstance(type, App)
        self.type = type

    def case(self, member: Def) -> Def:
        world, kind = self.world, self.kind(member)
        if kind not in self.members:
            raise world.error(f"`{world.show(member)}` is not a member of `{world.show(self.union)}`")
        return world.index(list(self.members).index(kind), len(self.members))

    def view(self, value: Def) -> Def:
        """The coercion goes away once the type of `value` is lowered too."""
        return self.world.retype(self.type, value)


def _sum(world: World, union: Def) -> _Sum:
    union = unboxed(union)  # a `.rec` may name it
    meaning = meaning_of(union)
    if not (isinstance(union, App) and isinstance(meaning, Union)):
        raise world.error(f"`{world.show(union)}` is not a union")
    return meaning.sum(world, union)


def _readings(value: Def) -> list[tuple[Def, Def]]:
    """Members and payloads: the value itself, for a union that has become one type, and then what was injected."""
    if isinstance(value, App) and is_op(value, "%union.inject"):
        return [(value.type, value), (value.args[0], value.arg)]
    return [(value.type, value)]


def _position(world: World, members: Sequence[Def], type: Def) -> int | None:
    return next((position for position, member in enumerate(members) if world.equal(member, type)), None)


def _stored(world: World, member: Def) -> Def:
    return world.call("%data.Box", member) if _is_endless(world, member) else member


def _is_endless(world: World, type: Def) -> bool:
    """Whether values of `type` nest to any depth, as those of `.rec List = [.I32, %union.Of ([], List)]` do."""

    def parts(type: Def) -> Sequence[Def]:
        return set_members(world, type) or types.members(type)

    return any(group[1:] or group[0] in parts(group[0]) for group in components([type], parts))
