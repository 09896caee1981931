"""What the functions of a module share: the compile unit, files and types."""

from __future__ import annotations

import os
from typing import TypeGuard

from thorin.backends.llvm.debug.metadata import Metadata, group, path, string
from thorin.backends.llvm.debug.types import DebugTypes
from thorin.ir.source import Span
from thorin.ir.world import World

# The oldest version with all that we need, so that every linker and valgrind read it.
_FLAGS = '!{i32 7, !"Dwarf Version", i32 4}', '!{i32 2, !"Debug Info Version", i32 3}'


def is_written(span: Span | None) -> TypeGuard[Span]:
    """Whether a position is in the user's files."""
    return span is not None and not span.source.builtin


class Unit:
    """It says that it is C, so that a debugger takes C's expressions."""

    def __init__(self, world: World, optimized: bool) -> None:
        self.optimized = optimized
        self.metadata = Metadata()
        self.types = DebugTypes(world, self.metadata)
        self._directory = path(os.getcwd())
        self._first = next((lam.span.file for lam in world.exports.values() if is_written(lam.span)), "<unknown>")
        self._files: dict[str, str] = {}
        self.reference = self.metadata.distinct(
            "DICompileUnit",
            language="DW_LANG_C11",
            file=self.file(None),
            producer=string("thorin-py"),
            isOptimized=str(optimized).lower(),
            emissionKind="FullDebug",
        )

    def file(self, span: Span | None) -> str:
        name = span.file if is_written(span) else self._first
        if name not in self._files:
            self._files[name] = self.metadata.node("DIFile", filename=path(name), directory=self._directory)
        return self._files[name]

    def subprogram(self, name: str, span: Span | None, result: str = "null") -> str:
        return self.metadata.distinct(
            "DISubprogram",
            name=string(name),
            file=self.file(span),
            line=line_of(span),
            scopeLine=line_of(span),
            type=self.metadata.node("DISubroutineType", types=group([result])),
            flags=None if is_written(span) else "DIFlagArtificial",
            spFlags="DISPFlagDefinition | DISPFlagLocalToUnit" + " | DISPFlagOptimized" * self.optimized,
            unit=self.reference,
        )

    def entry(self, span: Span | None, code: list[str]) -> tuple[str, list[str]]:
        """The attachment and the code for what C calls. LLVM keeps what it inlines only in a function that has one."""
        subprogram = self.subprogram("<called from C>", span)
        location = self.metadata.node("DILocation", line=line_of(span), scope=subprogram)
        return f" !dbg {subprogram}", [f"{line}, !dbg {location}" for line in code]

    def text(self) -> str:
        flags = group([self.metadata.shared(flag) for flag in _FLAGS])
        named = f"!llvm.dbg.cu = {group([self.reference])}", f"!llvm.module.flags = {flags}"
        return "\n".join([*named, *self.metadata.lines()])


def line_of(span: Span | None) -> int:
    """0 stands for none, and for one that LLVM has no room for."""
    return span.line if is_written(span) and span.line < 1 << 32 else 0


def column_of(span: Span | None) -> int:
    return span.column if is_written(span) and span.column < 1 << 16 else 0
