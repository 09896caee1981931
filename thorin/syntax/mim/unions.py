"""`A ∪ B`, `x inj U` and `match` become operations of `%union`."""

from __future__ import annotations

from thorin.ir.assign import Mismatch
from thorin.ir.equality import Equality, set_members
from thorin.ir.nodes import HOLE, Bot, Def, Hole, Sigma
from thorin.ir.source import Note, ThorinError
from thorin.syntax import ast
from thorin.syntax.declarations import Declarations
from thorin.syntax.elaborate import Rules


class Unions(Declarations):
    def make_rules(self) -> Rules:
        return super().make_rules() | {ast.Union: self._union, ast.Inject: self._inject, ast.Match: self._match}

    def _union(self, node: ast.Union) -> Def:
        members = [self.type(member) for member in node.members]
        self.at(node)
        return self._union_of(members)

    def _union_of(self, types: list[Def]) -> Def:
        world = self.world
        types = [type for type in dict.fromkeys([world.resolve(type) for type in types]) if not isinstance(type, Bot)]
        if len(types) == 1:
            return types[0]
        for type in types:
            if type.type is not world.star:
                raise world.error(f"`{world.show(type)}` is not of the sort `*`; such a union is not supported")
        return world.call("%union.Of", world.tuple(types))

    def _members(self, type: Def) -> list[Def]:
        """Any other type is its own only member."""
        union = type.ops[0] if isinstance(type, Sigma) and len(type.ops) == 1 else type  # a `rec` may name it
        members = set_members(self.world, union)
        if True in [self.world.equal(member, type) for member in members if member.marks and union is not type]:
            raise self.world.error(f"`{self.world.show(type)}` is a member of itself; such a union is not supported")
        return members or [type]

    def _inject(self, node: ast.Inject) -> Def:
        world = self.world
        value, union = self.expr(node.value), world.resolve(self.type(node.type))
        self.at(node.value)
        members = self._members(union)
        if members == [union]:
            return value
        exact = [member for member in members if world.equal(member, value.type)][:1]
        for member in exact or members:
            try:
                return world.app(world.app(world.app(world.annex("%union.inject"), member), union), value)
            except Mismatch:
                continue
        raise world.error(f"`{world.show(value.type)}` is not a member of `{world.show(union)}`")

    def united(self, values: list[Def]) -> list[Def]:
        """The values, each at the union of their types."""
        world = self.world
        self._infer_from_each_other([value.type for value in values if value.type is not world.never])
        union = self._union_of([value.type for value in values])

        def as_member(value: Def) -> Def:
            if value.type is union:
                return value
            if value.type is world.never:  # a jump, which stands for any value since it does not come back
                jump = world.define(world.lam(world.cn(world.sigma([world.unit_type, world.cn(union)]))), value)
                return world.call("%direct.cps2ds", world.tuple([world.unit_type, union]), jump, world.unit)
            return world.call("%union.inject", union, value)

        return [as_member(world.resolve(value)) for value in values]

    def _infer_from_each_other(self, types: list[Def]) -> None:
        """A type that is not known yet, as that of a recursive call, is taken for the first other one that fits."""
        for type in [type for type in types if type.marks & HOLE]:
            for other in [other for other in types if other is not type and self._fits(type, other)][:1]:
                self.world.equal(type, other)

    def _match(self, node: ast.Match) -> Def:
        """A branch on the member, so that only one arm is evaluated."""
        world, value = self.world, self.expr(node.value)
        members = self._deal(node, value)
        results = [self._arm(arm, member, value) for arm, member in zip(node.arms, members, strict=True)]
        self.at(node)
        if len(results) == 1:
            return results[0]
        results, arms = self.united(results), []
        for result, arm in zip(results, node.arms, strict=True):
            self.at(arm.body)
            arms.append(
                self.define(world.lam(world.pi(world.unit_type, results[0].type)), result, world.true, arm.body)
            )
        self.at(node)
        case = world.call("%union.case", world.tuple(members), value)
        return world.app(world.extract(world.tuple(arms), case), world.unit)

    def _arm(self, arm: ast.Arm, member: Def, value: Def) -> Def:
        world = self.world
        self.scopes.push()
        self.at(arm.pattern)
        payload = world.call("%union.payload", member, value)
        if payload.type is member:
            self.bind(arm.pattern, payload, checked=True)
            result = self.expr(arm.body)
        else:  # it has folded to a tuple, whose type lacks the member's names and dependences
            param = world.var(member)
            self.bind(arm.pattern, param, checked=True)
            result = world.substitute(self.expr(arm.body), {param: payload})
        self.scopes.pop()
        return result

    def _deal(self, node: ast.Match, value: Def) -> list[Def]:
        """The member for each arm. Those whose patterns fit the fewest choose first."""
        world = self.world
        types = [world.resolve(self.sigma(arm.pattern)) for arm in node.arms]
        if isinstance(world.resolve(value.type), Hole):
            world.equal(value.type, self._union_of(types))
        union = world.resolve(value.type)
        left, dealt = self._members(union), dict[ast.Arm, Def]()
        for arm, type in sorted(zip(node.arms, types, strict=True), key=lambda pair: self._choice(pair[1], left)):
            member = self._member_for(arm, type, left, union)
            dealt[arm] = member if type.marks & HOLE else type  # an equal type may have other names for its fields
            left.remove(member)
        if left:
            raise ThorinError(f"no arm matches `{world.show(left[0])}`", self.at(node.value), self._each_once(union))
        return [dealt[arm] for arm in node.arms]

    def _choice(self, type: Def, members: list[Def]) -> int:
        return sum([self._fits(type, member) for member in members]) if type.marks & HOLE else 0

    def _member_for(self, arm: ast.Arm, type: Def, left: list[Def], union: Def) -> Def:
        fitting = [member for member in left if self._fits(type, member)]
        if len(fitting) == 1:
            return fitting[0]
        message = "several members fit this pattern; give its type" if fitting else "no member is left for this arm"
        raise ThorinError(message, self.at(arm.pattern), self._each_once(union))

    def _fits(self, type: Def, member: Def) -> bool:
        world = self.world
        return Equality(world).may_equal(type, member) if type.marks & HOLE else world.equal(type, member)

    def _each_once(self, union: Def) -> Note:
        members = ", ".join([f"`{self.world.show(member)}`" for member in self._members(union)])
        return Note(f"there must be one arm for each of {members}")
