"""A dialect joins declarations in Thorin to the classes that give them meaning."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

from thorin.dialects.base.op import Op
from thorin.ir.source import Source, ThorinError

OpClass = TypeVar("OpClass", bound=Callable[[str], Op])


class Dialect:
    """A set of operations. `declarations` is their Thorin text, or the file that holds it.

    A name without `%` is private to that text, unless it is one of the `plain_names`, which an import brings along.
    """

    def __init__(self, name: str, declarations: str | Path | None = None, *, plain_names: Iterable[str] = ()) -> None:
        self.name = name
        self.plain_names = tuple(plain_names)
        self._declarations = declarations
        self._ops: dict[str, Callable[[str], Op]] = {}

    def op(self, *names: str) -> Callable[[OpClass], OpClass]:
        """Give a class's meaning to axioms, each named by `tag.sub`, or by `tag` for all its subtags."""

        def register(op: OpClass) -> OpClass:
            self._ops |= dict.fromkeys(names, op)
            return op

        return register

    def source(self) -> Source:
        text = self._declarations
        if text is None:
            raise ThorinError(f"the dialect `{self.name}` has no declarations; give `Dialect` their text or file")
        text = text.read_text(encoding="utf-8") if isinstance(text, Path) else text
        return Source(f"<dialect {self.name}>", text, builtin=True)

    def meaning(self, axiom: str) -> Op | None:
        name = axiom.partition(".")[2]
        tag, _, sub = name.partition(".")
        op = self._ops.get(name) or self._ops.get(tag)
        return op(sub) if op else None


def declarations_file(dialect: Dialect) -> Path | None:
    return dialect._declarations if isinstance(dialect._declarations, Path) else None


def built_in(name: str, module_file: str, plain_names: Iterable[str] = ()) -> Dialect:
    """The dialect that is declared in `NAME.thorin`, next to its module."""
    return Dialect(name, Path(module_file).with_name(f"{name}.thorin"), plain_names=plain_names)
