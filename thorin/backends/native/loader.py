"""Loading machine code into this process."""

from __future__ import annotations

import ctypes
import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from llvmlite import binding as llvm

from thorin.backends.native.codegen import close_after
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


def load_object(code: bytes, imports: Sequence[str], exports: Sequence[str], files: Sequence[Path] = ()) -> Library:
    """Link in memory, with objects and shared libraries. It needs no tools, but the libraries cannot call back."""
    objects = [file for file in files if not is_shared(file)]
    linked, process = [_open(file) for file in files if is_shared(file)], [ctypes.CDLL(None)]
    builder = llvm.JITLibraryBuilder().add_object_img(code).add_current_process()
    missing = []
    for name in dict.fromkeys([*imports, *[helper for helper in _HELPERS if helper not in exports]]):
        in_process = _find(name, process)
        if address := _find(name, linked if in_process else linked + _system_libraries()):
            builder.import_symbol(name, address)
        elif name in imports and not in_process:
            missing.append(name)
    if missing and not objects:
        raise Unresolved(missing)
    for file in objects:
        builder.add_object_file(file)
    for name in exports:
        builder.export_symbol(name)
    engine = llvm.create_lljit_compiler(use_jit_link=True)
    try:
        loaded = builder.link(engine, "program")
    except RuntimeError as error:
        raise ThorinError(f"cannot link the program: {error}") from None
    library = Library({name: loaded[name] for name in exports})
    close_after(library, loaded, engine)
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


@cache
def _system_libraries() -> list[ctypes.CDLL]:
    libraries = []
    for name in _SYSTEM_LIBRARIES:
        with suppress(OSError):
            libraries.append(ctypes.CDLL(name))
    return libraries


def _find(name: str, libraries: Iterable[ctypes.CDLL]) -> int:
    for library in libraries:
        with suppress(AttributeError):
            return ctypes.cast(library[name], ctypes.c_void_p).value or 0
    return 0
