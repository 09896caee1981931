"""What the interpreter works out about a program before and while it runs: how each node gets its value."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum, auto
from functools import partial
from operator import attrgetter
from typing import Any, NamedTuple

from thorin.analysis.calls import choices_of
from thorin.analysis.effects import in_order, place_effects
from thorin.analysis.returns import ReturnsByType
from thorin.analysis.sites import Sites
from thorin.backends.interpreter import pure
from thorin.backends.interpreter.values import Partial
from thorin.dialects.base import Effect, Op, is_effect, meaning_of
from thorin.dialects.direct import is_call, is_pure_call, makes_call
from thorin.dialects.mem import holds_token
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Axiom, Def, Lam, Lit, Pack, Pi, Tuple, is_cn, is_op, is_type, uncurry
from thorin.ir.walk import nodes, post_order, reachable
from thorin.ir.world import World

HERE = 1 << 62  # the age of a node that has a value of its own in each lambda that uses it


class Kind(Enum):
    PURE = auto()  # `action` computes the value from those of the operands
    CHOICE = auto()  # `action` picks, from the values of the operands, the node that gives the value
    CLOSURE = auto()
    OPERATION = auto()  # `action` is an axiom that is an effect or control flow, and the operands are its arguments
    CALL = auto()


class Plan(NamedTuple):
    kind: Kind
    operands: tuple[Def, ...]
    action: Any
    age: int  # of the variable whose frame keeps the value


class Plans(dict[Def, Plan]):
    """The plan for each node, made on first use."""

    def __init__(self, world: World, entry: Lam) -> None:
        self.world = world
        self.graph = post_order([entry], attrgetter("ops"))
        self._volatile: dict[Def, bool] = {}
        self._returns = ReturnsByType(world)
        self._calling: dict[Def, bool] = {}
        placement = in_order(world, place_effects(Sites(world, [entry]), self._is_eager))
        # What only the elements of a selection among calls need waits until one is selected.
        lams: list[Def] = [node for node in self.graph if isinstance(node, Lam)]
        eager = reachable(lams, lambda node: node.ops[1:] if self._selects_call(node) else node.ops)
        self.on_entry = {lam: [e for e in effects if e in eager] for lam, effects in placement.on_entry.items()}
        self.on_edge = placement.on_edge
        self._blocks = {block for node in self.graph for block in _blocks_in(node)}

    def __missing__(self, node: Def) -> Plan:
        self.world.here = node.span
        age = HERE if self._is_volatile(node) else self.world.free.of(node).age
        plan = self[node] = Plan(*self._plan(node), age)
        return plan

    def return_position(self, lam: Lam) -> int | None:
        """Which parameter of a continuation is its return, if it is a function with one clear return."""
        returns = self._returns.candidates(lam.type)
        return returns[0] if len(returns) == 1 and lam not in self._blocks else None

    def _plan(self, node: Def) -> tuple[Kind, tuple[Def, ...], Any]:
        world = self.world
        if isinstance(node, Lam):
            return Kind.CLOSURE, (), None
        if isinstance(node, App) and node.missing < 0:
            return Kind.CALL, node.ops, None
        if isinstance(node, App | Axiom) and not is_type(node):
            return self._operation(node)
        if choices_of(node) and (self._selects_call(node) or not self._is_volatile(node)):
            return Kind.CHOICE, node.ops[1:], node.ops[0].ops.__getitem__
        if isinstance(node, Pack) and node.bound:
            return Kind.CHOICE, (node.size,), partial(pure.written_out, world, node)
        return Kind.PURE, *pure.rule(world, node)

    def _operation(self, node: Def) -> tuple[Kind, tuple[Def, ...], Any]:
        axiom, args = uncurry(node)
        assert isinstance(axiom, Axiom)
        meaning = meaning_of(node)
        if len(args) < axiom.arity:
            return Kind.PURE, tuple(args), lambda *values: Partial(axiom, values)
        if transfers(meaning) or _overrides(meaning, Effect.execute):
            return Kind.OPERATION, tuple(args), axiom
        if meaning and _overrides(meaning, Op.evaluate):
            return Kind.PURE, tuple(args), partial(pure.evaluate, meaning, node.span)
        replacement = meaning.lower(self.world, node) if meaning and isinstance(node, App) else None
        if replacement is None:
            raise self.world.error(f"`{axiom.name}` cannot be interpreted")
        return Kind.CHOICE, (), lambda: replacement

    def _is_ordered(self, node: Def) -> bool:
        if isinstance(node, App):
            return is_effect(node) or is_call(node)
        return self._selects_call(node) and node.type is not self.world.never

    def _is_eager(self, node: Def) -> bool:
        """A pure call is made when its value is first needed."""
        is_pure = is_pure_call(node) if isinstance(node, App) else not holds_token(node.type)
        return self._is_ordered(node) and not is_pure

    def _selects_call(self, node: Def) -> bool:
        return bool(choices_of(node)) and makes_call(self.world, node.ops[0], self._calling)

    def _is_volatile(self, node: Def) -> bool:
        """Whether the value depends on an effect that has no variable, and so happens in each lambda anew."""
        known = self._volatile.get(node)
        if known is None:
            if isinstance(node, App) and self._is_ordered(node):
                known = self.world.free.of(node) is EMPTY
            elif isinstance(node, Lam | Lit) or is_type(node):
                known = False
            else:
                known = any([self._is_volatile(op) for op in node.ops])  # noqa: C419
            self._volatile[node] = known
        return known


def needs_lowering(world: World) -> bool:
    """Whether some operation has only `lower`, but cannot be replaced alone.

    It is a type, is not yet specialized, has effects that must be put in order, or is used as a value.
    """
    graph = nodes(world.exports.values())
    calls = [node for node in graph if isinstance(node, App) and _only_lowers(meaning_of(node))]
    if any(is_type(call) or holds_token(call.type) or world.free.of(call.callee) is not EMPTY for call in calls):
        return True
    values = {op for node in graph for op in ([node.arg] if isinstance(node, App) else node.ops)}
    heads = [uncurry(value)[0] for value in values if isinstance(value.type, Pi)]
    return any(isinstance(head, Axiom) and _only_lowers(head.meaning) for head in heads)


def _only_lowers(meaning: object) -> bool:
    runs = any(_overrides(meaning, method) for method in (Op.evaluate, Op.transfer, Effect.execute))
    return _overrides(meaning, Op.lower) and not runs


def transfers(meaning: object) -> bool:
    """Whether an operation is control flow."""
    return _overrides(meaning, Op.transfer)


def _overrides(meaning: object, method: Callable[..., Any]) -> bool:
    return getattr(type(meaning), method.__name__, method) is not method


def _blocks_in(node: Def) -> tuple[Def, ...]:
    """The arguments of a call that may be part of the caller, whatever their type: return points and loop bodies."""
    if not isinstance(node, App) or not is_cn(node.ops[0].type):
        return ()
    args = node.arg.ops if isinstance(node.arg, Tuple) else (node.arg,)
    return args if is_op(node, "%affine.For") else args[-1:]
