"""Finds a token that is used again after a write. That is legal, but the write is then unordered or dead.

One walk follows the uses of lambdas, and sees each node once. So it may miss a case, but arms of a branch never clash.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import chain

from thorin.dialects.base import is_effect
from thorin.ir.nodes import App, Axiom, Def, Extract, Lam, Pack, Tuple, is_op
from thorin.ir.source import Note, Span
from thorin.ir.walk import reachable
from thorin.ir.world import World

MAX_WARNINGS = 20


def stale_tokens(world: World, written: dict[Lam, list[Def]], live: dict[Def, None]) -> list[Note]:
    """One warning for each use, in the order of the source. `live` is what the `written` lambdas are built from."""
    if not any(map(_is_write, filter(is_effect, chain(live, *written.values())))):
        return []
    walk = _Walk(world, written, live)
    for lam in written:
        walk.enter(lam)
    return [Note(message, span) for span, message in sorted(walk.found.items(), key=lambda entry: entry[0].start)]


class _Walk:
    def __init__(self, world: World, written: dict[Lam, list[Def]], live: dict[Def, None]) -> None:
        self.world = world
        self.written = written
        self.live = live
        self.seen: set[Def] = set()
        self.consumed: dict[Def, tuple[Def, Def]] = {}  # on the path so far: the first write after it, and the token
        self.found: dict[Span, str] = {}

    def enter(self, lam: Lam) -> None:
        if lam in self.seen or lam.foreign or not lam.complete:
            return
        self.seen.add(lam)
        used = self._unseen([lam.body], lambda _: True)
        dropped = self._unseen(self.written.get(lam, ()), lambda node: node not in self.live)
        before = len(self.consumed)
        effects = {node for node in [*used, *dropped] if is_effect(node)}
        for write in sorted(filter(_is_write, effects), key=lambda node: node.gid):
            self._consume(write, effects)
        if self.consumed:
            for node in used:
                if isinstance(node, App):
                    self._check(node.arg, node, last=node is lam.body)
            self._check(lam.body, lam.body if isinstance(lam.body, Tuple) else lam, last=True)
        for node in used:
            if isinstance(node, Lam):
                self.enter(node)
        while len(self.consumed) > before:
            self.consumed.popitem()

    def _consume(self, write: Def, effects: set[Def]) -> None:
        """The token of `write` is stale from now on, and so are those that led to it through `effects`."""
        effect = write
        while effect in effects and (token := self._token(effect)).marks and token not in self.consumed:
            # `(mem, x)` may be spelled as the very tuple that both come from.
            effect = token.tuple if isinstance(token, Extract) else token
            self.consumed[token] = write, token
            self.consumed.setdefault(effect, (write, token))

    def _token(self, effect: Def) -> Def:
        arg = effect.ops[1]
        return arg if isinstance(arg.type, Axiom) else self.world.part(arg, 0)

    def _unseen(self, roots: Iterable[Def], wanted: Callable[[Def], bool]) -> list[Def]:
        """What `roots` use outside of lambdas, and the lambdas themselves."""

        def fresh(candidates: Iterable[Def]) -> list[Def]:
            return [node for node in candidates if node.marks and node not in self.seen and wanted(node)]

        found = list(reachable(fresh(roots), lambda node: () if isinstance(node, Lam) else fresh(node.ops)))
        self.seen.update([node for node in found if not isinstance(node, Lam)])
        return found

    def _check(self, value: Def, user: Def, last: bool) -> None:
        parts = value.ops if isinstance(value, Tuple | Pack) else ()
        nested = [op for first in parts[:1] if isinstance(first, Tuple) for op in first.ops]
        for part in [value, *parts, *nested]:
            if part in self.consumed:
                write, token = self.consumed[part]
                if write is not user and (last or user.gid > write.gid):
                    self._warn(write, token, user.span)

    def _warn(self, write: Def, token: Def, span: Span | None) -> None:
        if span and write.span and not span.source.builtin and len(self.found) < MAX_WARNINGS:
            name = self.world.show(token)
            harm = "so it does not order the two" if write in self.live else "so that write never happens"
            self.found.setdefault(span, f"`{name}` is used again after the write on line {write.span.line}, {harm}")


def _is_write(effect: Def) -> bool:
    """An effect that yields nothing but a token is done for what it changes."""
    return isinstance(effect.type, Axiom) and not is_op(effect, "%mem.remem")
