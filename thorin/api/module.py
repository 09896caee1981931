"""A Thorin program, and all that can be done with it."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any, NoReturn

from thorin.api.plugins import Plugins
from thorin.api.warnings import built_since, warn
from thorin.dialects.base import Dialect
from thorin.ir.handmade import PythonLines, defect, misuse, python_span
from thorin.ir.nodes import Lam
from thorin.ir.process import roomy
from thorin.ir.rewrite import Rewriter
from thorin.ir.source import Limits, Note, Source, ThorinError
from thorin.ir.world import World
from thorin.passes.manager import Manager, Observer, Pass, step
from thorin.passes.top_level import settle_allocations
from thorin.syntax import files
from thorin.syntax.editions import SUFFIXES
from thorin.syntax.printer import print_flat, print_program, show
from thorin.syntax.reader import Reader

if TYPE_CHECKING:
    from graphviz import Digraph

    from thorin.api.explain import Explanation
    from thorin.api.gradient import Choice, Gradient
    from thorin.api.jit import Exports
    from thorin.backends.interpreter import Outcome
    from thorin.backends.llvm.debug.unit import Unit
    from thorin.frontend import ProgramBuilder

PathLike = str | os.PathLike[str]


class Module:
    """One program. A new one is empty; `parse` and `load` give a full one."""

    def __init__(
        self,
        *,
        dialects: Iterable[Dialect] = (),
        plugins: Iterable[PathLike] = (),
        search_path: Iterable[PathLike] = (),
        limits: Limits | None = None,
    ) -> None:
        self.world = World(limits)
        self.world.show = partial(show, self.world)
        self._plugins = Plugins(dialects, _paths(plugins))
        self._reader = Reader(self.world, self._plugins, _paths(search_path))
        self._added: list[Pass] = []
        self._trusted: dict[str, Lam] = {}  # the exports as the compiler left them; any others were made by hand

    def __str__(self) -> str:
        with roomy():
            if self.world.exports != self._trusted and defect(self.world):
                return print_flat(self.world)
        with self._working(), step("print", self.world):
            return print_program(self.world)

    def __repr__(self) -> str:
        return f"<thorin.Module that exports {', '.join(self.world.exports) or 'nothing'}>"

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"cannot pickle {self!r}: send `str(module)`, and parse it in the other process")

    def _repr_svg_(self) -> str | None:
        """The picture in Jupyter, which falls back on `repr` without Graphviz."""
        from thorin.backends.dot import render

        try:
            return render(self.dot(), "svg").decode()
        except ThorinError:
            return None

    @property
    def warnings(self) -> list[Note]:
        return list(self.world.reading.warnings)

    @property
    def files(self) -> list[Path]:
        """The files that were read, imports and plugins included."""
        return [*self._reader.imported, *self._plugins.files]

    @property
    def dialects(self) -> list[Dialect]:
        """Those that are not built in."""
        return list(self._plugins.dialects.values())

    def find_pass(self, name: str) -> Pass:
        """The pass that `run` and `add_pass` take this name for."""
        return self._plugins.find_pass(name)

    @contextmanager
    def edit(self) -> Iterator[World]:
        """Build nodes by hand, to any depth. Each is placed at its Python line. A failed edit changes nothing."""
        world, start = self.world, self.world.gid
        with self._building():
            yield world
            world.locate = None
            if found := defect(world):
                raise ThorinError(*found)
            written, spans = built_since(world, start), {lam.span for lam in world.reading.written}
            warn(world, written)
            world.reading.written.update({lam: [] for lam in written if lam.span not in spans})
            self._adopt()

    @contextmanager
    def build_program(self, file: PathLike = "<source>", text: str = "") -> Iterator[ProgramBuilder]:
        """Add functions with the structured builder. Its positions are in `file`, and diagnostics quote `text`."""
        from thorin.frontend import ProgramBuilder
        from thorin.frontend.recorder import Recorder
        from thorin.frontend.translate import translate

        world = self.world
        if world.locate:
            raise world.error("this module is being built already; end that `with` first")
        with self._working(), self._building():
            recorder = Recorder(world)
            with recorder.recording():
                yield ProgramBuilder(recorder, _source(os.fspath(file), text, world))
            with step("translate", world):
                written = translate(world, recorder.procedures, recorder.exports)
            if found := defect(world):
                raise ThorinError(*found)
            warn(world, written)
            self._trusted = dict(world.exports)

    def run(self, *passes: str | Pass, verify: bool = False, observers: Sequence[Observer] = ()) -> Module:
        """Run passes in place, each after those that it needs. If one fails, none has run. Returns the module."""
        from thorin.passes.pipeline import PASSES

        chosen = [self._find(pass_) for pass_ in passes]
        with self._atomic(), self._working(observers):
            manager = Manager(self.world, PASSES, verify, observers)
            for pass_ in chosen:
                manager.run(pass_)
            self._trusted = dict(self.world.exports)
        return self

    def add_pass(self, pass_: str | Pass) -> Module:
        """Make a pass part of each compilation, at the first point where its needs are met. Returns the module."""
        self._added.append(self._find(pass_))
        return self

    def dot(self, view: str = "graph", *, function: str | None = None) -> Digraph:
        """A picture of the nodes (`graph`), of the control `flow` or of the `calls`. It also shows a broken graph."""
        from thorin.backends.dot import draw

        with roomy():
            return draw(self.world, view, function).graph

    def to_llvm(
        self,
        level: int = 2,
        *,
        target: str | None = None,
        verify: bool = False,
        observers: Sequence[Observer] = (),
        plain_malloc: bool = False,
        debug: bool = False,
    ) -> str:
        """Compile to LLVM IR text. The module stays as it is.

        `plain_malloc` makes each record a block for valgrind, and `debug` adds DWARF for gdb.
        """
        from thorin.backends.llvm.emit import emit
        from thorin.backends.llvm.targets import find_target
        from thorin.passes.pipeline import PASSES, stages

        machine = find_target(target)
        with self._scratch(observers), self._debugging(level) if debug else nullcontext() as unit:
            Manager(self.world, PASSES, verify, observers).compile(stages(level), self._added)
            with step("emit", self.world, observers):
                return emit(self.world, machine, plain_malloc, unit)

    def build(
        self,
        kind: str,
        level: int = 2,
        *,
        link: Iterable[PathLike] = (),
        name: PathLike = "a.out",
        target: str | None = None,
        verify: bool = False,
        observers: Sequence[Observer] = (),
        plain_malloc: bool = False,
        debug: bool = False,
    ) -> bytes:
        """Compile to the contents of a file: `assembly`, an `object`, a shared `library` or an `executable`.

        `name` is the path that the file will have, which a library for macOS records.
        """
        from thorin.backends.llvm.targets import find_target
        from thorin.backends.native.build import Build, product

        linked = _paths(link)
        make = product(kind, linked, os.fspath(name))
        text = self.to_llvm(
            level, target=target, verify=verify, observers=observers, plain_malloc=plain_malloc, debug=debug
        )
        with self._working(observers):
            return make(Build(self.world, text, find_target(target), level, linked, observers=observers))

    def header(
        self, level: int = 2, *, target: str | None = None, verify: bool = False, observers: Sequence[Observer] = ()
    ) -> str:
        """A header for C and C++ that declares the exports."""
        from thorin.backends.c.header import header

        self.to_llvm(level, target=target, verify=verify, observers=observers)  # promise only what compiles
        with self._working():
            return header(self.world)

    def explain(self, level: int = 2) -> list[Explanation]:
        """Which form each function of the source gets in a compilation, what it captures, and why."""
        from thorin.api.explain import explain

        with self._scratch():
            return explain(self.world, level, self._added)

    def interpret(
        self,
        args: Sequence[str] = (),
        *,
        link: Iterable[PathLike] = (),
        capture: bool = True,
        check_leaks: bool = False,
    ) -> Outcome:
        """Run `main` in the interpreter, with a command line. Unless it is captured, the output appears as it comes.

        With `check_leaks` it runs with its counts, and a record that is left over, as on a cycle, is an error.
        """
        from thorin.backends.interpreter import run_main

        with self._scratch():
            self._prepare_interpreter()
            if check_leaks:
                self.run("reclaim")
            return run_main(self.world, args, _paths(link), capture, check_leaks)

    def call(self, function: str, *args: Any, link: Iterable[PathLike] = (), output: IO[bytes] | None = None) -> Any:
        """Call an export in the interpreter, with numbers and tuples of them. Integers come back unsigned."""
        from thorin.backends.interpreter import call

        with self._scratch():
            self._prepare_interpreter()
            return call(self.world, function, args, _paths(link), output)

    def jit(self, level: int = 2, *, link: Iterable[PathLike] = ()) -> Exports:
        """Compile for this machine, with C sources, objects and libraries to `link`. The exports become callables."""
        from thorin.api.jit import jit

        return jit(self.world, self.to_llvm(level), level, _paths(link))

    def gradient(self, function: str, level: int = 2, *, link: Iterable[PathLike] = (), wrt: Choice = None) -> Gradient:
        """Compile the gradient of an export by the parameters in `wrt`, or by all. It also gives the result."""
        from thorin.api.gradient import Gradient

        with self._scratch():
            return Gradient(self.world, function, wrt, self._scratch, partial(self.jit, level, link=_paths(link)))

    def _prepare_interpreter(self) -> None:
        """Run the passes that define what the interpreter cannot run as it is written."""
        from thorin.backends.interpreter.plans import needs_lowering
        from thorin.passes.autodiff import DIFFERENTIATED

        with self._working():
            if DIFFERENTIATED.violation(self.world):
                self.run("mem-normalize", "autodiff")
            elif needs_lowering(self.world):
                self.run("lower")

    def _read(self, source: Source, path: Path | None, edition: str | None, observers: Sequence[Observer] = ()) -> None:
        if edition is not None and edition not in SUFFIXES:
            raise ThorinError(f"unknown edition `{edition}`; there are {', '.join(SUFFIXES)}")
        with self._working(observers), step("elaborate", self.world, observers), self._plugins.showing_declarations():
            self._reader.read(source, path, edition)
            warn(self.world, self.world.reading.written)
            settle_allocations(self.world)
            self._trusted = dict(self.world.exports)

    def _find(self, pass_: str | Pass) -> Pass:
        if not isinstance(pass_, str | Pass):
            raise TypeError(f"expected a name or a `Pass`, found {pass_!r}")
        return self.find_pass(pass_) if isinstance(pass_, str) else pass_

    def _adopt(self) -> None:
        """Check a program that was built by hand, and copy it, which gives its variables the order of their scopes."""
        if self.world.exports != self._trusted:
            if found := defect(self.world):
                raise ThorinError(*found)
            Rewriter(self.world).run()
            self._trusted = dict(self.world.exports)

    @contextmanager
    def _working(self, observers: Sequence[Observer] = ()) -> Iterator[None]:
        """Surrounds all work on the graph. An observer that is a context manager learns when it ends, well or not."""
        with roomy(), ExitStack() as stack:
            stack.callback(setattr, self.world, "here", None)  # or the user's next node would take that position
            for observer in observers:
                if isinstance(observer, AbstractContextManager):
                    stack.enter_context(observer)
            self._adopt()
            yield

    @contextmanager
    def _scratch(self, observers: Sequence[Observer] = ()) -> Iterator[None]:
        """Undo the passes that run inside."""
        with self._working(observers), ExitStack() as stack:
            stack.callback(self._checkpoint())
            yield

    @contextmanager
    def _debugging(self, level: int) -> Iterator[Unit]:
        from thorin.backends.llvm.debug.unit import Unit
        from thorin.passes.debugging import debugging

        with debugging(self.world):
            yield Unit(self.world, optimized=level != 0)

    @contextmanager
    def _atomic(self) -> Iterator[None]:
        """Undo what is done inside, if it fails."""
        with ExitStack() as stack:
            stack.callback(self._checkpoint())
            yield
            stack.pop_all()

    def _checkpoint(self) -> Callable[[], None]:
        restore_world, trusted = self.world.checkpoint(), self._trusted

        def restore() -> None:
            restore_world()
            self._trusted = trusted

        return restore

    @contextmanager
    def _building(self) -> Iterator[None]:
        """Surrounds Python code that makes nodes."""
        self.world.locate = PythonLines().running
        try:
            with roomy(), self._atomic():
                yield
        except ThorinError as error:
            error.span = error.span or python_span(error)
            raise
        except AttributeError as error:
            raise misuse(error) or error from None
        finally:
            self.world.here = self.world.locate = None


def parse(
    text: str,
    name: str = "<string>",
    *,
    edition: str | None = None,
    dialects: Iterable[Dialect] = (),
    plugins: Iterable[PathLike] = (),
    search_path: Iterable[PathLike] = (),
    limits: Limits | None = None,
    observers: Sequence[Observer] = (),
) -> Module:
    """Read a program from text. Diagnostics call it `name`."""
    module = Module(dialects=dialects, plugins=plugins, search_path=search_path, limits=limits)
    module._read(_source(name, text, module.world), None, edition, observers)
    return module


def load(
    path: PathLike | IO[bytes],
    *,
    edition: str | None = None,
    dialects: Iterable[Dialect] = (),
    plugins: Iterable[PathLike] = (),
    search_path: Iterable[PathLike] = (),
    limits: Limits | None = None,
    observers: Sequence[Observer] = (),
) -> Module:
    """Read a program from a file, or from an open binary stream."""
    module = Module(dialects=dialects, plugins=plugins, search_path=search_path, limits=limits)
    if isinstance(path, str | os.PathLike):
        module._read(files.load(Path(path), module.world.limits), Path(path), edition, observers)
    else:
        name = str(getattr(path, "name", "<stream>"))
        module._read(files.read(name, path, module.world.limits), None, edition, observers)
    return module


def _source(name: str, text: str, world: World) -> Source:
    return files.decode(name, text.encode(errors="surrogatepass"), world.limits)


def _paths(names: Iterable[PathLike]) -> list[Path]:
    return [Path(name) for name in names]
