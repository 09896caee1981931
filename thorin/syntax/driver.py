"""Runs Lark's LALR tables. Lark's own loop hashes and compares rules in Python, which takes twice the time."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from lark import Lark

from thorin.syntax.lexer import Token

# A state to go to; or a reduction: its length, its symbol, and its callback unless it only passes its child on.
Action = int | tuple[int, str, Callable[[list[Any]], Any] | None]


class Refusal(NamedTuple):
    position: int
    expected: set[str]


class Driver(dict[int, dict[str, Action]]):
    """The actions of each state, converted when it is first reached."""

    def __init__(self, lark: Lark) -> None:
        self._tables: Any = lark.parse_interactive("").parser_state.parse_conf

    def __missing__(self, state: int) -> dict[str, Action]:
        actions = self[state] = {}
        for symbol, (_, rule) in self._tables.states[state].items():
            if isinstance(rule, int):
                actions[str(symbol)] = rule
            else:
                passes_on = len(rule.expansion) == 1 and rule.options.expand1 and not rule.alias
                callback = None if passes_on else self._tables.callbacks[rule]
                actions[str(symbol)] = len(rule.expansion), str(rule.origin.name), callback
        return actions

    def run(self, tokens: list[Token]) -> Any:
        """The value of the start rule, or a `Refusal`."""
        actions, final = self[self._tables.start_state], self[self._tables.end_state]
        states, values = [actions], list[Any]()
        for position, token in enumerate([*tokens, Token("$END", "", 0, 0)]):
            while isinstance(action := actions.get(token.type), tuple):
                length, symbol, callback = action
                if callback is None:
                    states.pop()
                else:
                    start = len(values) - length
                    values[start:] = (callback(values[start:]),)
                    del states[start + 1 :]
                actions = self[states[-1][symbol]]  # type: ignore[index]
                states.append(actions)
            if action is None:
                ended = actions is final and position == len(tokens)
                return values[-1] if ended else Refusal(position, {symbol for symbol in actions if symbol.isupper()})
            actions = self[action]
            states.append(actions)
            values.append(token)
        raise AssertionError("the end of the file is never shifted")
