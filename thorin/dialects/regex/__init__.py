"""`%regex`: regular expressions. It uses only the public API, as a plugin would.

A match is lowered in the textbook's steps, one to a file: the `expression` is read from the graph, and becomes an
`nfa`, a `dfa`, a `minimal` one, and at last the `matcher`, which is an ordinary function.
"""

from __future__ import annotations

from pathlib import Path

from thorin.dialects.base import Dialect, Op
from thorin.dialects.regex.dfa import Dfa, determinize
from thorin.dialects.regex.expression import Reader
from thorin.dialects.regex.limits import TooLarge
from thorin.dialects.regex.matcher import call_matcher, compile_matcher
from thorin.dialects.regex.minimal import minimize
from thorin.dialects.regex.nfa import Nfa
from thorin.ir.nodes import App, Def, Lam
from thorin.ir.source import Note, ThorinError
from thorin.ir.world import World

dialect = Dialect("regex", Path(__file__).with_name("regex.thorin"), plain_names=["Char", "Str", "Res", "RE"])


@dialect.op(*"range lit any cls empty conj disj quant complement not_ neg_lookahead".split())
class Match(Op):
    """An `RE` is a function, so only the outermost operator of an expression ever gets all its arguments."""

    def __init__(self, sub: str) -> None:
        super().__init__(sub)
        self._matchers: dict[Def, Lam | ThorinError] = {}  # a refusal too, which may have taken long

    def lower(self, world: World, call: App) -> Def:
        assert isinstance(call.callee, App)
        regex, size = call.callee.callee, call.callee.arg
        if regex not in self._matchers:
            try:
                self._matchers[regex] = compile_matcher(world, automaton(world, regex))
            except ThorinError as error:
                self._matchers[regex] = error
        matcher = self._matchers[regex]
        if isinstance(matcher, ThorinError):
            notes = [] if call.span == matcher.span else [Note("it is matched here", call.span)]
            raise ThorinError(matcher.message, matcher.span, *notes)
        return call_matcher(world, matcher, size, call.arg)


def automaton(world: World, regex: Def) -> Dfa:
    """The minimal automaton for a node of type `RE`."""
    try:
        return minimize(determinize(Nfa(Reader(world).read(regex))))
    except TooLarge as excess:
        raise ThorinError(f"this regular expression is too large: {excess}", regex.span) from None
