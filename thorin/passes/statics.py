"""Globals whose first value takes code to make, such as a closure or a list.

    .let handlers = %static.var "handlers" (cons (ignore, nil));

Needs:  flat form.
Leaves: each global starts as plain data. Such a one starts empty, and the first export that is called fills it.
"""

from __future__ import annotations

from thorin.dialects.base import is_effect
from thorin.dialects.static import is_data, statics, text_of
from thorin.ir.free import EMPTY
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import reachable
from thorin.ir.world import World
from thorin.passes.cps import BlockRewriter, Thread, continuation, continuation_type
from thorin.passes.manager import Form


def initialize_globals(world: World) -> None:
    """Have the exports fill those globals that do not start as plain data."""
    if unfilled := _unfilled(world):
        _Initialization(world, unfilled).run()


def _why_not_initialized(world: World) -> Note | None:
    return next((Note("a global does not start as plain data", static.span) for static in _unfilled(world)), None)


INITIALIZED = Form("initialized", _why_not_initialized)


def _unfilled(world: World) -> list[App]:
    by_name: dict[bytes, App] = {}
    for static in statics(world):
        world.here = static.span
        name = text_of(world, static.leading)
        outside_lambdas = reachable([static.arg], lambda node: () if isinstance(node, Lam) else node.ops)
        if world.free.of(static) is not EMPTY or any(map(is_effect, outside_lambdas)):
            raise world.error("a global starts with a constant, which needs no effect or call")
        if by_name.setdefault(name, static) is not static:
            message = f"two different globals are called `{name.decode(errors='replace')}`"
            raise ThorinError(message, static.span, Note("this is the other", by_name[name].span))
    return [static for static in by_name.values() if not is_data(static.arg)]


def _unused_name(world: World) -> bytes:
    """For the flag. Any name may be taken, by the user or by the flag of an earlier run."""
    name, taken = b"initialized", {text_of(world, static.leading) for static in statics(world)}
    while name in taken:
        name += b"'"
    return name


class _Initialization(BlockRewriter):
    def __init__(self, world: World, unfilled: list[App]) -> None:
        super().__init__(world)
        self.entries = set(world.exports.values())
        for static in unfilled:
            world.here = static.span
            self.done[static] = world.call("%static.var", static.leading, world.bot(self.rewrite(static.arg.type)))
        self.initializer = self._initializer(unfilled)

    def _initializer(self, unfilled: list[App]) -> Lam:
        world = self.world
        flag = world.call("%static.var", world.string(_unused_name(world)), world.false)
        lam, _, (ret,) = continuation(world, [continuation_type(world, [])], "initialize")
        first, later = [Thread(world, continuation(world, [], name)[0]) for name in ("first", "later")]
        entry = Thread(world, lam)
        entry.branch([first.lam, later.lam], entry.load(flag))
        for static in unfilled:
            first.store(self.rewrite(static), self.rewrite(static.arg))
        first.store(flag, world.true)
        for thread in first, later:
            thread.jump(ret, [])
        return lam

    def begin(self, old: Def) -> None:
        if old in self.entries:
            self.thread.call(self.initializer, [], [], at=old)
