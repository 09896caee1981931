"""Whether patterns leave no value out. After Maranget, "Warnings for pattern matching" (2007)."""

from __future__ import annotations

from collections.abc import Collection

from . import syntax as ml

Tag = str | bool | int | float  # a case, a literal, or the length of a tuple


def covers(rows: list[list[ml.Node]], variants: ml.Variants) -> bool:
    """Each row has one pattern for each of the same few values."""
    if not rows or not rows[0]:
        return bool(rows)
    split = [(_opened(first), rest) for head, *rest in rows for first in _alternatives(head)]
    inside = dict(opened for opened, _ in split if opened)
    tags = _tags(rows[0][0], variants)
    if not tags or any(tag not in inside for tag in tags):  # only what takes any value takes one with a missing tag
        return covers([rest for opened, rest in split if not opened], variants)

    def rows_for(tag: Tag) -> list[list[ml.Node]]:
        anything = tag, [ml.Wildcard(at=part.at, type=part.type) for part in inside[tag]]
        return [[*(opened or anything)[1], *rest] for opened, rest in split if not opened or opened[0] == tag]

    return all(covers(rows_for(tag), variants) for tag in tags)


def _alternatives(pattern: ml.Node) -> list[ml.Node]:
    if isinstance(pattern, ml.Either):
        return [inner for alternative in pattern.alternatives for inner in _alternatives(alternative)]
    return [pattern]


def _opened(pattern: ml.Node) -> tuple[Tag, list[ml.Node]] | None:
    """Its tag and the patterns inside, unless it takes any value."""
    match pattern:
        case ml.Literal(value):
            return value, []
        case ml.Tuple(parts):
            return len(parts), parts
        case ml.Construct(case, payload):
            return case, [payload]
    return None


def _tags(pattern: ml.Node, variants: ml.Variants) -> Collection[Tag]:
    """All that its type has, or none if there are too many."""
    type = pattern.type.solved
    if type.name in ("*", "unit"):
        return [len(type.parts)]
    return [False, True] if type.name == "bool" else variants.get(type.name, ())
