"""Finds the passes and dialects that live outside this package: in a file, or behind an entry point."""

from __future__ import annotations

import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from thorin.dialects.base import Dialect
from thorin.dialects.base.dialect import declarations_file
from thorin.dialects.base.registry import BUILT_IN, INTERNAL, RESERVED, Registry
from thorin.ir.handmade import python_span
from thorin.ir.source import Note, Source, ThorinError
from thorin.passes.manager import Pass
from thorin.syntax import hints

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

GROUP = "thorin.plugins"


class Plugins(Registry):
    """An entry point has the name of its pass or dialect, so only a plugin that is asked for is ever imported."""

    def __init__(self, dialects: Iterable[Dialect] = (), files: Iterable[Path] = ()) -> None:
        super().__init__()
        self.dialects = {dialect.name: dialect for dialect in dialects}
        self.passes: dict[str, Pass] = {}
        self._files = list(dict.fromkeys(files))
        for file in self._files:
            self._load_file(file)

    @property
    def files(self) -> list[Path]:
        """The Python files, and those that hold the declarations of dialects."""
        return [file.resolve() for file in [*self._files, *map(declarations_file, self.dialects.values())] if file]

    def exists(self, name: str) -> bool:
        if name and name not in (*self.dialects, *RESERVED, *INTERNAL, "opt"):
            self.load_installed(name)
        return name in self.dialects or super().exists(name)

    def layers(self, name: str) -> list[Dialect]:
        """A plugin may be older than a built-in dialect of its name, whose other operations stay in sight."""
        if name not in self.dialects:
            return super().layers(name)
        return [*(super().layers(name) if name in BUILT_IN else ()), self.dialects[name]]

    def names(self) -> list[str]:
        return sorted({*super().names(), *self.dialects})

    @contextmanager
    def showing_declarations(self) -> Iterator[None]:
        """Diagnostics never point into the text of a dialect. The author of a plugin needs them to."""
        try:
            yield
        except ThorinError as error:
            if error.span and error.span.file in [dialect.source().name for dialect in self.dialects.values()]:
                error.span = error.span._replace(source=Source(error.span.file, error.span.source.text))
            raise

    def find_pass(self, name: str) -> Pass:
        if name not in self.known_passes():
            self.load_installed(name)
        passes = self.known_passes()
        if name not in passes:
            known = Note(f"the passes are {', '.join(passes)}; `thorin-py passes` also lists the installed ones")
            raise ThorinError(f"unknown pass `{name}`", None, *hints.did_you_mean(name, passes), known)
        return passes[name]

    def known_passes(self) -> dict[str, Pass]:
        """The built-in passes, then those that have been loaded."""
        from thorin.passes.pipeline import PASSES

        return {pass_.name: pass_ for pass_ in PASSES} | self.passes

    def _load_file(self, path: Path) -> None:
        """Run a Python file, and take the passes and dialects at its top level."""
        module = ModuleType(f"thorin_plugin_{path.stem}")
        module.__file__ = str(path)
        sys.modules[module.__name__] = module  # where dataclasses look for it
        with _loading(str(path)):
            exec(compile(path.read_bytes(), path, "exec", dont_inherit=True), vars(module))
            self._add(module)

    def load_installed(self, name: str) -> None:
        for entry in self.installed.get(name, ()):
            with _loading(f"`{name}` ({entry.value})"):
                self._add(entry.load())
                if name not in self.passes and name not in self.dialects:
                    raise ThorinError("it has no pass or dialect with the name of its entry point")

    @cached_property
    def installed(self) -> dict[str, list[EntryPoint]]:
        from importlib.metadata import entry_points  # slow to import, and to run

        found = entry_points(group=GROUP)
        return {name: list(found.select(name=name)) for name in sorted(found.names)}

    def _add(self, plugin: object) -> None:
        values = vars(plugin).values() if isinstance(plugin, ModuleType) else [plugin]
        offered = [value for value in values if isinstance(value, Pass | Dialect)]
        if not offered:
            raise ThorinError("it defines no `Pass` and no `Dialect`")
        for value in offered:
            if isinstance(value, Dialect):
                if value.name in RESERVED or self.dialects.setdefault(value.name, value) is not value:
                    raise ThorinError(f"there is another dialect named `{value.name}`")
            elif self.known_passes().get(value.name, value) is value:
                self.passes[value.name] = value
            else:
                raise ThorinError(f"there is another pass named `{value.name}`")


@contextmanager
def _loading(plugin: str) -> Iterator[None]:
    try:
        yield
    except (Exception, SystemExit) as error:
        why = str(error) if isinstance(error, ThorinError | OSError) else f"{type(error).__name__}: {error}"
        raise ThorinError(f"cannot load the plugin {plugin}: {why}", python_span(error)) from error
