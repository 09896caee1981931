"""What makes a compiled function behave like one of Python's: a signature, keywords, and being its own copy."""

from __future__ import annotations

import keyword
from collections.abc import Collection, Mapping, Sequence
from inspect import Parameter, Signature
from typing import Any, NoReturn, Self

from thorin.backends.c.types import Member


class Parameters:
    """The parameters of `function`, under names that Python can spell and that are not `reserved`."""

    def __init__(self, function: str, members: Sequence[Member], reserved: Collection[str] = ()) -> None:
        self._function = function
        self.names: list[str] = []
        for position, member in enumerate(members):
            name = (
                member.name if member.name and member.name != "_" and member.name.isidentifier() else f"arg{position}"
            )
            while keyword.iskeyword(name) or name in reserved or name in self.names:
                name += "_"
            self.names.append(name)
        self.signature = Signature([Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in self.names])

    def bind(self, args: tuple[Any, ...], keywords: Mapping[str, Any]) -> tuple[Any, ...]:
        """All the arguments, in order."""
        count, rest = len(self.names), self.names[len(args) :]
        for name in keywords:
            if name not in rest:
                problem = "multiple values for argument" if name in self.names else "an unexpected keyword argument"
                raise TypeError(f"{self._function}() got {problem} `{name}`")
        if (given := len(args) + len(keywords)) != count:
            missing = "".join([f"; `{name}` is missing" for name in rest if name not in keywords][:1])
            raise TypeError(f"{self._function}() takes {count} argument{'s' * (count != 1)}, not {given}{missing}")
        return *args, *[keywords[name] for name in rest]


class InProcess:
    """Stands for machine code, which has no meaning in another process."""

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot pickle {self!r}: send the source text, and compile it in the other process")

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: object) -> Self:
        return self
