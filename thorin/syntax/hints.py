"""Notes that guess what the user meant."""

from __future__ import annotations

import re
from collections.abc import Iterable
from difflib import get_close_matches
from heapq import nsmallest

from thorin.ir.source import Note, Span

_LONGEST = 100  # comparing two names takes quadratic time
_COMPARED = 200
_LISTED = 12


def closest(name: str, known: Iterable[str]) -> str | None:
    """The known name that `name` may be a misspelling of."""
    if len(name) > _LONGEST:
        return None
    folded = name.lower()
    pairs, slack = _pairs(folded), max(2, len(name) // 3)
    near = {other.lower(): other for other in known if abs(len(other) - len(name)) <= slack}
    likely = nsmallest(_COMPARED, near, key=lambda other: len(pairs ^ _pairs(other)))
    return next((near[match] for match in get_close_matches(folded, likely, 1, cutoff=0.65)), None)


def did_you_mean(name: str, known: Iterable[str]) -> list[Note]:
    match = closest(name, known)
    return [Note(f"did you mean `{match}`?")] if match else []


def for_unknown_name(name: str, use: Span, known: list[str], expired: Span | None) -> list[Note]:
    """`expired` is a declaration of `name` whose scope has ended."""
    if name == "_":
        return [Note("`_` binds nothing, so it cannot be used")]
    if name.startswith("%") and (subtags := [other[len(name) :] for other in known if other.startswith(f"{name}.")]):
        return [Note(f"it goes on with one of {', '.join(subtags[:_LISTED])}{', …' * (len(subtags) > _LISTED)}")]
    if "." in name and (first := name.partition(".")[0]) in known:
        return [Note(f"a dot is part of a name; a field of `{first}` is selected with `#`")]
    notes = did_you_mean(name, known)
    if expired:
        return [*notes, Note(f"this `{name}` is visible only within its own scope", expired)]
    declaration = re.compile(rf"\b(?:let|con|cn|lam|fun|rec|ccon|cfun)\s+(?:\.?extern\s+)?({re.escape(name)})(?![\w.])")
    if later := declaration.search(use.source.text, use.end):
        advice = "a name must be declared before its use; join functions that call each other with `.and`"
        return [*notes, Note(advice, Span(use.source, later.start(1), later.end(1)))]
    return notes


def _pairs(text: str) -> set[tuple[str, str]]:
    return set(zip(f" {text}", f"{text} ", strict=True))
