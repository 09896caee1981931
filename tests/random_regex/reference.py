"""A matcher that does just what the reference says, and builds no automaton. It shares no code with the dialect.

An expression is a tuple of its operator and operands. A *path* is one alternative: the expressions still to be read.
"""

import re

END_OF_DEPARTURE = ("end",)
CLASSES = {"d": rb"[0-9]", "w": rb"[0-9A-Z_a-z]", "s": rb"[\t\n\r ]"}


def match(expression, text, position=0):
    """Whether the consumed text is described, and the position of the first byte not consumed."""
    paths = settle([(expression,)])
    while True:
        if any(path[:1] == (END_OF_DEPARTURE,) for path in paths):
            return False, position
        byte = text[position]
        taken = [rest for path in paths if path and byte for rest in take(path, byte)]
        if not taken:
            return () in paths, position
        paths, position = settle(taken), position + 1


def take(path, byte):
    if contains(path[0], byte):
        yield path[1:]
    yield from [path[i + 1 :] for i, item in enumerate(path) if item == END_OF_DEPARTURE]


def settle(paths):
    """Unfold the paths until each is empty, expects a byte, or has read all of a departure."""
    pending, seen, settled = list(paths), set(), set()
    while pending:
        path = pending.pop()
        if path in seen:
            continue
        seen.add(path)
        if not path or path[0] == END_OF_DEPARTURE or is_class(path[0]):
            settled.add(path)
        else:
            pending += [start + path[1:] for start in unfold(path[0])]
    return settled


def unfold(expression):
    match expression:
        case ("empty",):
            return [()]
        case ("conj", *parts):
            return [tuple(parts)]
        case ("disj", *parts):
            return [(part,) for part in parts]
        case ("quant.optional", r):
            return [(), (r,)]
        case ("quant.star", r):
            return [(), (r, expression)]
        case ("quant.plus", r):
            return [(r, ("quant.star", r))]
        case ("not_", r):
            return [(r, END_OF_DEPARTURE)]
        case ("neg_lookahead", r):
            return [(), (r, END_OF_DEPARTURE)]


def is_class(expression):
    operator, *operands = expression
    if operator in ("disj", "not_", "complement"):
        return all(map(is_class, operands))
    return operator in ("lit", "range", "any", "cls")


def contains(expression, byte):
    match expression:
        case ("any",):
            return True
        case ("lit" | "range", *bounds):
            return min(bounds) <= byte <= max(bounds)
        case ("cls", letter):
            return bool(re.match(CLASSES[letter.lower()], bytes([byte]))) == letter.islower()
        case ("disj", *parts):
            return any(contains(part, byte) for part in parts)
        case ("not_" | "complement", r):
            return not contains(r, byte)
