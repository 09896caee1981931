"""Types, and their unification."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(eq=False)
class Type:
    """`int`, a variant's name, or one of `*`, `->` and `ref` with its parts. `Type()` is not known yet."""

    name: str = "?"
    parts: tuple[Type, ...] = ()
    solution: Type | None = None

    @property
    def solved(self) -> Type:
        type = self
        while type.solution:
            type = type.solution
        return type

    def __str__(self) -> str:
        match self.solved:
            case Type("->", (param, result)):
                return f"{param.bracketed('->')} -> {result}"
            case Type("*", parts):
                return " * ".join([part.bracketed("->", "*") for part in parts])
            case Type("ref", (content,)):
                return f"{content.bracketed('->', '*')} ref"
            case type:
                return type.name

    def bracketed(self, *looser: str) -> str:
        return f"({self})" if self.solved.name in looser else str(self)

    def contains(self, other: Type) -> bool:
        return self.solved is other or any(part.contains(other) for part in self.solved.parts)


INT, FLOAT, BOOL, STRING, UNIT, EXN = BASIC = [Type(name) for name in "int float bool string unit exn".split()]


def arrow(*types: Type) -> Type:
    """That of a curried function: its parameters, and then its result."""
    return types[0] if len(types) == 1 else Type("->", (types[0], arrow(*types[1:])))


def product(parts: list[Type]) -> Type:
    return Type("*", tuple(parts)) if parts else UNIT


def unify(first: Type, second: Type) -> bool:
    """Make two types the same, if that is possible."""
    first, second = first.solved, second.solved
    if first is second:
        return True
    if first.name == "?":
        if second.contains(first):
            return False
        first.solution = second
        return True
    if second.name == "?":
        return unify(second, first)
    if (first.name, len(first.parts)) != (second.name, len(second.parts)):
        return False
    return all(map(unify, first.parts, second.parts))
