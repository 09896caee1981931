"""Custom rules: an export called `internal_diff_…` is the derivative of an operation or of a C function.

Needs:  nothing. It must run before `lower`, which drops such exports.
Leaves: no such export, if the program takes a derivative. Each call that has a rule goes through `%autodiff.custom`.
"""

from __future__ import annotations

from thorin.ir.nodes import App, Axiom, Def, Lam, Pi, uncurry
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.manager import Form

PREFIX = "internal_diff_"

# The families that the 2022 edition calls otherwise.
_NAMES_2022 = {"%math.arith.": "%core.rop.", "%math.cmp.": "%core.rcmp.", "%core.nat.": "%core.nop."}


def attach_rules(world: World) -> None:
    """Attach each custom rule for differentiation to the calls that it is for."""
    if rules := _rules(world):
        world.set_exports({name: lam for name, lam in world.exports.items() if name not in rules})
        _Attachment(world, rules).run()


def _rules(world: World) -> dict[str, Lam]:
    rules = {name: lam for name, lam in world.exports.items() if name.startswith(PREFIX)}
    if rules and "%autodiff.ad" in world.annexes and world.annexes["%autodiff.ad"] in nodes(world.exports.values()):
        return rules
    return {}


class _Attachment(Rewriter):
    """The rules themselves are left alone, so one may use the operation that it is for."""

    def __init__(self, world: World, rules: dict[str, Lam]) -> None:
        super().__init__(world)
        self.rules = rules

    def visit(self, old: Def) -> Def:
        head, args = uncurry(old)
        if isinstance(old, App) and isinstance(old.callee, Lam) and old.callee.foreign:
            if rule := self.rules.get(f"{PREFIX}{old.callee.name}"):
                return self.app(self._custom(old.callee, rule, []), self.rewrite(old.arg), at=old)
        elif isinstance(head, Axiom) and len(args) == head.arity - 1 and (rule := self._rule_for(head.name)):
            function, leading = super().visit(old), [self.rewrite(arg) for arg in args]
            return self._custom(function, rule, self._as_declared(rule, leading))
        return super().visit(old)

    def _rule_for(self, operation: str) -> Lam | None:
        names = [operation, *[operation.replace(new, old) for new, old in _NAMES_2022.items()]]
        return next(filter(None, [self.rules.get(PREFIX + name[1:].replace(".", "_")) for name in names]), None)

    def _as_declared(self, rule: Lam, leading: list[Def]) -> list[Def]:
        """In the 2022 edition, `(m, s)` or `(m, w)` is one argument, and a rule may have no mode at all."""
        world, arity = self.world, 0
        type: Def = rule.type
        while isinstance(type, Pi) and type.codom is not world.never:
            type, arity = type.codom, arity + 1
        if (arity, len(leading)) != (1, 2):
            return leading
        size, mode = leading
        if size.type is not world.nat:  # a float format, whose width has a sign bit too
            size = world.call("%core.nat.add", world.tuple([world.nat_lit(1), world.call("%core.nat.add", size)]))
        return [size if rule.type.dom is world.nat else world.tuple([mode, size])]

    def _custom(self, function: Def, rule: Lam, leading: list[Def]) -> Def:
        world = self.world
        derivative: Def = rule
        try:
            for arg in leading:
                derivative = world.app(derivative, arg)
            return world.call("%autodiff.custom", function.type, world.tuple([function, derivative]))
        except ThorinError as error:
            expected = world.show(world.call("%autodiff.AD", function.type))
            notes = Note(f"after its leading arguments, it must be a `{expected}`"), Note(error.message)
            raise ThorinError(
                f"the rule `{rule.name}` does not fit `{world.show(function)}`", rule.span, *notes
            ) from None


def _violation(world: World) -> Note | None:
    return next((Note(f"the rule `{name}` is not attached", lam.span) for name, lam in _rules(world).items()), None)


RULES_ATTACHED = Form("free of loose rules", _violation)
