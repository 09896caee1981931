"""A Thorin program, and all that can be done with it."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from thorin.analysis.stale_tokens import stale_tokens
from thorin.dialects.base import Dialect
from thorin.dialects.registry import Registry
from thorin.ir.process import roomy
from thorin.ir.source import Limits, Note, Source, ThorinError
from thorin.ir.world import World
from thorin.passes.manager import Manager, Observer, Pass, step
from thorin.syntax import files
from thorin.syntax.editions import EDITIONS
from thorin.syntax.printer import print_program, show
from thorin.syntax.reader import Reader

if TYPE_CHECKING:
    from thorin.api.jit import Exports
    from thorin.backends.interpreter import Outcome

PathLike = str | os.PathLike[str]


class Module:
    """One program. A new one is empty; `parse` and `load` give a full one."""

    def __init__(
        self, *, dialects: Iterable[Dialect] = (), search_path: Iterable[PathLike] = (), limits: Limits | None = None
    ) -> None:
        self.world = World(limits)
        self.world.show = partial(show, self.world)
        self._dialects = list(dialects)
        self._reader = Reader(self.world, Registry(self._dialects), [Path(folder) for folder in search_path])

    def __str__(self) -> str:
        with roomy(), step("print", self.world):
            return print_program(self.world)

    @property
    def warnings(self) -> list[Note]:
        return list(self.world.warnings)

    @property
    def files(self) -> list[Path]:
        """The files that were read, imports included."""
        return list(self._reader.imported)

    def run(self, *passes: str | Pass, verify: bool = False, observers: Sequence[Observer] = ()) -> Module:
        """Run passes in place, each after those that it needs. Returns the module."""
        from thorin.passes import pipeline

        chosen = [pipeline.find(pass_) if isinstance(pass_, str) else pass_ for pass_ in passes]
        with roomy():
            manager = Manager(self.world, pipeline.PASSES, verify, observers)
            for pass_ in chosen:
                manager.run(pass_)
        return self

    def to_llvm(
        self, level: int = 2, *, target: str | None = None, verify: bool = False, observers: Sequence[Observer] = ()
    ) -> str:
        """Compile to LLVM IR text. The module stays as it is."""
        from thorin.backends.llvm.emit import emit
        from thorin.backends.llvm.targets import find_target
        from thorin.passes import pipeline

        machine = find_target(target)
        with self._scratch():
            pipeline.run(Manager(self.world, pipeline.PASSES, verify, observers), level)
            with step("emit", self.world, observers):
                return emit(self.world, machine)

    def interpret(self, args: Sequence[str] = (), *, link: Iterable[PathLike] = ()) -> Outcome:
        """Run `main` in the interpreter, with a command line. Returns its exit status and what it printed."""
        from thorin.backends.interpreter import run_main

        return run_main(self.world, args, [Path(file) for file in link], capture=True)

    def call(self, function: str, *args: Any, link: Iterable[PathLike] = ()) -> Any:
        """Call an export in the interpreter, with numbers and tuples of them. Integers come back unsigned."""
        from thorin.backends.interpreter import call

        return call(self.world, function, args, [Path(file) for file in link])

    def jit(self, level: int = 2, *, link: Iterable[PathLike] = ()) -> Exports:
        """Compile for this machine, with C sources, objects and libraries to `link`. The exports become callables."""
        from thorin.api.jit import jit

        return jit(self, level, link)

    def _read(self, source: Source, path: Path | None, edition: str | None, observers: Sequence[Observer] = ()) -> None:
        if edition is not None and edition not in EDITIONS:
            raise ThorinError(f"unknown edition `{edition}`; there are {' and '.join(EDITIONS)}")
        with roomy(), step("elaborate", self.world, observers):
            self._reader.read(source, path, EDITIONS[edition] if edition else None)
            self.world.warnings += stale_tokens(self.world)

    @contextmanager
    def _scratch(self) -> Iterator[None]:
        """Undo the passes that run inside. They leave the old graph alone, so the roots are all there is to undo."""
        world = self.world
        roots = world.exports, world.declared
        try:
            with roomy():
                yield
        finally:
            world.exports, world.declared = roots


def parse(
    text: str,
    name: str = "<string>",
    *,
    edition: str | None = None,
    dialects: Iterable[Dialect] = (),
    search_path: Iterable[PathLike] = (),
    limits: Limits | None = None,
) -> Module:
    """Read a program from text. Diagnostics call it `name`."""
    module = Module(dialects=dialects, search_path=search_path, limits=limits)
    module._read(files.decode(name, text.encode(errors="surrogatepass"), module.world.limits), None, edition)
    return module


def load(
    path: PathLike,
    *,
    edition: str | None = None,
    dialects: Iterable[Dialect] = (),
    search_path: Iterable[PathLike] = (),
    limits: Limits | None = None,
) -> Module:
    """Read a program from a file."""
    module = Module(dialects=dialects, search_path=search_path, limits=limits)
    module._read(files.load(Path(path), module.world.limits), Path(path), edition)
    return module
