"""`%refly`: reflection at compile time."""

from __future__ import annotations

import logging
from typing import Any

from thorin.dialects.base import Layout, Op, TypeOp, built_in
from thorin.dialects.base.elements import characters
from thorin.ir.nodes import App, Coerce, Def, Extract, Lit, Pack, Tuple, is_op
from thorin.ir.world import World

dialect = built_in("refly", __file__)

_LEVELS = logging.ERROR, logging.WARNING, logging.INFO, logging.DEBUG, logging.DEBUG


def _quoted(code: Def) -> Def | None:
    code = code.value if isinstance(code, Coerce) else code
    return code.ops[1] if is_op(code, "%refly.reify") else None


@dialect.op("Code")
class Code(TypeOp):
    def layout(self, type: Def) -> Layout | None:
        return None


@dialect.op("reflect")
class Reflect(Op):
    def simplify(self, world: World, call: App) -> Def | None:
        node = _quoted(call.arg)
        return node and world.coerce(call.type, node)


@dialect.op("refine")
class Refine(Op):
    def simplify(self, world: World, call: App) -> Def | None:
        code, index, replacement = world.parts(call.arg)
        node, operand = _quoted(code), _quoted(replacement)
        if not (node and operand and isinstance(index, Lit)):
            return None
        if isinstance(node, Tuple | Pack) and index.value < (world.count(node.type) or 0):
            changed = world.insert(node, world.index(index.value, world.count(node.type) or 0), operand)
        elif isinstance(node, App | Extract) and index.value < 2:
            ops = [operand if position == index.value else op for position, op in enumerate(node.ops)]
            changed = (world.app if isinstance(node, App) else world.extract)(ops[0], ops[1])
        else:
            raise world.error(f"`{world.show(node)}` has no operand number {index.value}")
        return world.call("%refly.reify", world.coerce(node.type, changed))


@dialect.op("gid")
class Gid(Op):
    def fold(self, world: World, call: App) -> Def:
        return world.nat_lit(call.arg.gid)


@dialect.op("check")
class Check(Op):
    def fold(self, world: World, call: App) -> Def | None:
        condition, x, text = world.parts(call.arg)
        if condition is world.false:
            raise world.error(f"the check {_text(world, text)} fails")
        return x if condition is world.true else None

    def lower(self, world: World, call: App) -> Def:
        raise world.error(f"the check {_text(world, world.part(call.arg, 2))} cannot be decided at compile time")


def _text(world: World, text: Def) -> str:
    return world.show(text) if (known := characters(world, text)) is None else f'"{known}"'


@dialect.op("equiv")
class Equivalent(Op):
    def fold(self, world: World, call: App) -> Def:
        x, y = world.parts(call.arg)
        wanted = self.sub.endswith("E")
        if world.equal(x, y) != wanted:
            raise world.error(f"`{world.show(x)}` and `{world.show(y)}` are {'not ' * wanted}equal")
        return x


@dialect.op("dbg")
class Debug(Op):
    def evaluate(self, type: Def, arg: tuple[int, Any]) -> Any:
        return arg[1]

    def fold(self, world: World, call: App) -> Def | None:
        level, node = world.parts(call.arg)
        # The built-in spelling of the 2022 edition is no use of the operation.
        if world.here and world.here.source.builtin and node.marks:
            return None
        severity = _LEVELS[min(level.value, 4) if isinstance(level, Lit) else 4]
        logging.getLogger("thorin").log(severity, "%s: %s", world.here, world.show(node))
        return node if self.sub == "tmp" else None

    def lower(self, world: World, call: App) -> Def:
        return world.part(call.arg, 1)
