"""How much of LLVM's work pays for each function of a program that is run once, right away.

LLVM spends about 100 microseconds on an instruction, and more in a long function, to save it a nanosecond. So a long
function is translated as it stands if none of it can run often. Short ones are left alone: they cost little, and
inlining them tells LLVM about the loops that they call.
"""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from thorin.ir.walk import components

LONG = 400  # lines of a function
OFTEN = 1000  # calls of a function

_DEFINITION = re.compile(r"^(define [^@\n]*@([^(\n]+)\(.*) \{$((?:\n.*)*?)\n\}$", re.MULTILINE)
_MENTION = re.compile(r'@([\w.$]+|"[^"]*")(\()?')


class _Function(NamedTuple):
    is_internal: bool
    length: int
    has_loop: bool
    calls: Counter[str]  # those outside of loops


def spare_cold_functions(text: str) -> str:
    """`optnone` skips the optimizer, and selects instructions the fast way."""
    cold = cold_functions(text)

    def mark(definition: re.Match[str]) -> str:
        header, name, body = definition.groups()
        return f"{header} noinline optnone {{{body}\n}}" if name in cold else definition[0]

    return _DEFINITION.sub(mark, text) if cold else text


def cold_functions(text: str) -> set[str]:
    """The long functions that have no loop, and that one call of `main` calls only so many times."""
    functions = {name: _read(header, body) for header, name, body in _DEFINITION.findall(text)}
    mentions = Counter(name for name, _ in _MENTION.findall(text))
    runs: dict[str, float] = dict.fromkeys(functions, 0)
    for function in functions.values():
        mentions.subtract(function.calls)

    def callees(name: str) -> list[str]:
        return [callee for callee in functions[name].calls if callee in functions]

    for group in reversed(list(components(functions, callees))):  # callers first
        for name in group:
            is_recursive = len(group) > 1 or name in functions[name].calls
            has_other_uses = mentions[name] > 1 or not (functions[name].is_internal or name == "main")
            runs[name] = math.inf if is_recursive or has_other_uses else runs[name] + (name == "main")
            for callee in callees(name):
                runs[callee] += runs[name] * functions[name].calls[callee]
    return {name for name, f in functions.items() if f.length >= LONG and not f.has_loop and runs[name] < OFTEN}


def _read(header: str, body: str) -> _Function:
    lines = body.split("\n")
    straight = list(_outside_of_loops(lines))
    calls = Counter(name for line in straight for name, is_called in _MENTION.findall(line) if is_called)
    # A routine that must be inlined cannot be spared, so it counts as short.
    length = 0 if "alwaysinline" in header else len(lines)
    return _Function(header.startswith("define internal"), length, len(straight) < len(lines), calls)


def _outside_of_loops(lines: list[str]) -> Iterator[str]:
    """In any order of blocks, each line of a loop lies between a jump backwards and its label."""
    awaited: set[str] = set()  # going upwards, the labels that a jump below may go back to
    below: set[str] = set()
    for line in reversed(lines):
        awaited.update(label for label in re.findall(r"label %([\w.$]+)", line) if label not in below)
        if not awaited:
            yield line
        if line.endswith(":"):
            awaited.discard(line[:-1])
            below.add(line[:-1])
