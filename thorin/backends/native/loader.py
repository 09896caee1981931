"""Loading machine code into this process."""

from __future__ import annotations

import ctypes
import os
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from llvmlite import binding as llvm

from thorin.backends.native.codegen import Code
from thorin.backends.native.toolchain import Unresolved, is_shared
from thorin.ir.source import ThorinError

# What LLVM's code generator calls for 128-bit division and for half floats. Linux keeps these outside of libc.
_HELPERS = """__divti3 __modti3 __udivti3 __umodti3 __extendhfsf2 __extendhfdf2 __truncsfhf2 __truncdfhf2
    __powisf2 __powidf2""".split()
_SYSTEM_LIBRARIES = ("libm.so.6", "libgcc_s.so.1")


class Library:
    """The addresses of some functions. Their code stays in memory as long as this object lives."""

    def __init__(self, addresses: dict[str, int]) -> None:
        self.addresses = addresses


def load_code(code: Code, exports: Sequence[str], files: Sequence[Path] = ()) -> Library:
    """Link in memory, with objects and shared libraries. It needs no tools, but the libraries cannot call back."""
    objects = [file for file in files if not is_shared(file)]
    libraries = [*[_open(file) for file in files if is_shared(file)], *_system_libraries()]
    imports = code.imports()
    found = {name: address for name in [*imports, *_HELPERS] if (address := _find(name, libraries))}
    if not objects and (missing := [name for name in imports if name not in found]):
        raise Unresolved(missing)

    engine = llvm.create_lljit_compiler(use_jit_link=True)
    outside = llvm.JITLibraryBuilder()  # a library of its own, so that the objects' symbols come first
    for name, address in found.items():
        outside.import_symbol(name, address)
    builder = llvm.JITLibraryBuilder().add_object_img(code.object()).add_jit_library("outside").add_current_process()
    for file in objects:
        builder.add_object_file(file)
    for name in exports:
        builder.export_symbol(name)
    try:
        parts = [outside.link(engine, "outside"), builder.link(engine, "program")]
    except RuntimeError as error:
        raise ThorinError(f"cannot link the program: {error}") from None
    library = Library({name: parts[-1][name] for name in exports})
    # Not at exit: C code may have registered handlers that run later still.
    weakref.finalize(library, _close, [*reversed(parts), engine]).atexit = False
    return library


def load_shared(path: Path, exports: Sequence[str]) -> Library:
    """Open a shared library. It is never closed."""
    shared = _open(path)
    return Library({name: _find(name, [shared]) for name in exports})


def _open(path: Path) -> ctypes.CDLL:
    try:
        # With RTLD_DEEPBIND, what the library was linked with wins over what this process has already loaded.
        return ctypes.CDLL(str(path), getattr(os, "RTLD_DEEPBIND", 0))
    except OSError as error:
        raise ThorinError(f"cannot load a shared library: {error}") from None


def _system_libraries() -> list[ctypes.CDLL]:
    libraries = [ctypes.CDLL(None)]
    for name in _SYSTEM_LIBRARIES:
        with suppress(OSError):
            libraries.append(ctypes.CDLL(name))
    return libraries


def _find(name: str, libraries: Iterable[ctypes.CDLL]) -> int:
    for library in libraries:
        with suppress(AttributeError):
            return ctypes.cast(library[name], ctypes.c_void_p).value or 0
    return 0


def _close(resources: list[llvm.ffi.ObjectRef]) -> None:
    for resource in resources:
        resource.close()
