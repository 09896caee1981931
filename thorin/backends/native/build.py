"""All that can be made of a program's LLVM IR."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from thorin.backends.llvm.targets import Target
from thorin.backends.native import toolchain
from thorin.backends.native.codegen import Code
from thorin.backends.native.loader import Library, Rivals, complete, load_object, load_shared
from thorin.dialects.heap.runtime import UNLOAD
from thorin.ir.nodes import Lam
from thorin.ir.source import Note, ThorinError
from thorin.ir.walk import nodes
from thorin.ir.world import World
from thorin.passes.manager import Observer, step


class Build:
    """`text` is the LLVM IR of `world`, and `link` names the files to link it with. See `Code` for `tuned`."""

    def __init__(
        self,
        world: World,
        text: str,
        target: Target,
        level: int,
        link: Iterable[str | os.PathLike[str]] = (),
        tuned: bool = False,
        observers: Sequence[Observer] = (),
    ) -> None:
        self._world, self._target, self._level, self._observers = world, target, level, observers
        self._files = [_existing(file) for file in link]
        # A linked file may give its own meaning to a name from the C library.
        opaque = self._declarations() if self._files else ()
        with step("llvm-optimize", world, observers):
            self._code = Code(text, target, level, tuned, opaque)
        self.imports = self._code.imports()

    @property
    def uses_compiler(self) -> bool:
        """Whether the C compiler links what is to be run. Without one, objects and libraries are linked in memory."""
        needed = any(file.suffix != ".o" and not toolchain.is_shared(file) for file in self._files)
        return needed or bool(self._files and toolchain.compiler())

    def assembly(self) -> bytes:
        with step("llvm-codegen", self._world, self._observers):
            return self._code.assembly().encode()

    def object(self) -> bytes:
        with step("llvm-codegen", self._world, self._observers):
            return self._code.object()

    def executable(self) -> bytes:
        with self.linked([]) as path:
            return path.read_bytes()

    def shared_library(self, name: str) -> bytes:
        flags = toolchain.shared_flags(self._target, complete=False) + toolchain.name_flags(self._target, name)
        with self.linked(flags) as path:
            return path.read_bytes()

    def load(self, exports: Sequence[str]) -> Library:
        if self.uses_compiler:
            rivals = Rivals(self.imports, self._files)
            with self.linked(toolchain.shared_flags(self._target, complete=True), rivals.objects()) as path:
                return load_shared(path, exports, rivals)
        complete(self._code)
        exports = [*exports, UNLOAD] if self._code.publish(UNLOAD) else exports
        with self._blaming_declarations():
            return load_object(self.object(), self.imports, exports, self._files)

    @contextmanager
    def linked(self, flags: Sequence[str], extra: Sequence[bytes] = ()) -> Iterator[Path]:
        """What the C compiler makes of the program and the files, in a temporary folder."""
        linking = toolchain.linked([self.object(), *extra], self._target, self._files, [f"-O{self._level}", *flags])
        with self._blaming_declarations(), linking as path:
            yield path

    @contextmanager
    def _blaming_declarations(self) -> Iterator[None]:
        try:
            yield
        except toolchain.Unresolved as error:
            if "main" in error.symbols:
                raise ThorinError("the program exports no `main`") from None
            spans = {name: lam.span for name, lam in self._declarations().items()}
            first, *others = [
                Note(f"nothing defines the C function `{name}`", spans.get(name)) for name in error.symbols
            ]
            hint = Note("link the C source, object or library that has the definition")
            raise ThorinError(first.message, first.span, *others, hint) from None

    def _declarations(self) -> dict[str, Lam]:
        graph = nodes(self._world.exports.values())
        return {node.name: node for node in graph if isinstance(node, Lam) and node.foreign and node.name}


def product(kind: str, link: Sequence[Path], name: str) -> Callable[[Build], bytes]:
    """The method that makes one kind of file."""
    methods: dict[str, Callable[[Build], bytes]] = {
        "assembly": Build.assembly,
        "object": Build.object,
        "library": lambda build: build.shared_library(name),
        "executable": Build.executable,
    }
    if kind not in methods:
        raise ThorinError(f"cannot build `{kind}`; the kinds are {', '.join(methods)}")
    if link and kind not in ("library", "executable"):
        raise ThorinError("only an executable or a shared library can be linked with other files")
    return methods[kind]


def _existing(file: str | os.PathLike[str]) -> Path:
    """The absolute path, which no tool can take for an option."""
    if not os.path.isfile(file):
        raise ThorinError(f"cannot link {os.fspath(file)}: there is no such file")
    return Path(file).absolute()
