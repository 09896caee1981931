"""Loading machine code into this process.

A C function is looked for in the linked files, then in the process, and then in the system's libraries. So a preloaded
allocator serves the program as it serves Python.
"""

from __future__ import annotations

import ctypes
import weakref
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from llvmlite import binding as llvm

from thorin.backends.llvm.targets import find_target
from thorin.backends.native import shims
from thorin.backends.native.codegen import Code, close_after
from thorin.backends.native.toolchain import Unresolved, is_shared
from thorin.dialects.heap.runtime import UNLOAD
from thorin.ir.source import Note, ThorinError

# What LLVM's code generator calls for 128-bit division and for half floats. Linux keeps these outside of libc.
_HELPERS = """__divti3 __modti3 __udivti3 __umodti3 __extendhfsf2 __extendhfdf2 __truncsfhf2 __truncdfhf2
    __powisf2 __powidf2""".split()
_SYSTEM_LIBRARIES = ("libm.so.6", "libgcc_s.so.1")
# The functions of libc that call a function after they have returned.
_CALL_LATER = frozenset(
    """atexit at_quick_exit on_exit __cxa_atexit pthread_atfork signal sigaction sigset pthread_create thrd_create
    pthread_key_create tss_create timer_create makecontext fopencookie funopen""".split()
)
# Constructors, destructors and thread-local variables, in ELF and in Mach-O.
_NEED_SYSTEM_LOADER = (
    *b".init_array .preinit_array .fini_array .ctors .dtors .tdata .tbss".split(),
    *b"__mod_init_func __mod_term_func __thread_".split(),
)

_process = ctypes.CDLL(None)
_kept: list[object] = []


class Library:
    """The addresses of some functions. Their code stays in memory as long as this object lives."""

    def __init__(self, addresses: dict[str, int]) -> None:
        self.addresses = addresses


class Rivals:
    """The imports that the process defines, and perhaps a linked shared library too.

    The system's loader would choose the process, so these are called through forwarders. `RTLD_DEEPBIND` would choose
    the library, but also pass over a preloaded `malloc` and the process's own `environ`.
    """

    def __init__(self, imports: Iterable[str], files: Sequence[Path]) -> None:
        self._files = [file for file in files if is_shared(file)]
        found = {name: _find(name) for name in imports} if self._files else {}
        self._in_process = {name: address for name, address in found.items() if address}

    def objects(self) -> list[bytes]:
        return [_compile(shims.forwarders(self._in_process))] if self._in_process else []

    def settle(self, program: ctypes.CDLL) -> None:
        libraries = [_open(file) for file in self._files]
        for name in self._in_process:
            if address := _find_linked(name, libraries):
                ctypes.c_void_p.in_dll(program, shims.slot(name)).value = address


def keep_until_exit(*objects: object) -> None:
    _kept.extend(objects)


def complete(code: Code) -> None:
    """Add what `load_object` needs in the module itself."""
    # JITLink aborts on a section with symbols but no bytes, as when each function starts in `unreachable`.
    code.add("define void @thorin.filler() { ret void }")
    for name in code.imports():
        if name in shims.STATIC_IN_LIBC and not _find(name):
            code.add(shims.static_function(name, _find), private=name)


def load_object(code: bytes, imports: Sequence[str], exports: Sequence[str], files: Sequence[Path] = ()) -> Library:
    """Link in memory, with objects and shared libraries. It needs no tools, but the libraries cannot call back."""
    objects = [_read_object(file) for file in files if not is_shared(file)]
    libraries = [_open(file) for file in files if is_shared(file)]
    builder = llvm.JITLibraryBuilder().add_current_process()
    missing = []
    for name in dict.fromkeys([*imports, *[helper for helper in _HELPERS if helper not in exports]]):
        if address := _find_linked(name, libraries):
            builder.import_symbol(name, address)
        elif _find(name):
            continue  # left to the linker, since an object may define it too
        elif address := _find(name, _system_libraries()):
            builder.import_symbol(name, address)
        elif name in imports and name not in shims.STATIC_IN_LIBC:
            missing.append(name)
    if missing and not objects:
        raise Unresolved(missing)
    for image in code, *objects:
        builder.add_object_img(image)
    for name in exports:
        builder.export_symbol(name)
    engine = llvm.create_lljit_compiler(use_jit_link=True)
    try:
        loaded = builder.link(engine, "program")
    except RuntimeError as error:
        raise ThorinError(f"cannot link the program: {error}") from None
    library = Library({name: loaded[name] for name in exports})
    close_after(library, loaded, engine)
    if UNLOAD in exports:  # the later of two finalizers runs first
        weakref.finalize(library, ctypes.CFUNCTYPE(None)(library.addresses[UNLOAD])).atexit = False
    if files or not _CALL_LATER.isdisjoint(imports):
        keep_until_exit(library)
    return library


def load_shared(path: Path, exports: Sequence[str], rivals: Rivals) -> Library:
    """Open a shared library. It is never closed."""
    shared = _open(path)
    rivals.settle(shared)
    return Library({name: _find(name, [shared]) for name in exports})


def _read_object(file: Path) -> bytes:
    image = file.read_bytes()
    parsed = llvm.ObjectFileRef.from_data(image)
    if not parsed:
        raise ThorinError(f"cannot link {file}: it is not an object file")
    if any((section.name() or b"").startswith(_NEED_SYSTEM_LOADER) for section in parsed.sections()):
        message = f"linking {file} needs a C compiler, since it has constructors, destructors or thread-local variables"
        raise ThorinError(message, None, Note("install one, or name it in the variable CC"))
    return image


def _compile(text: str) -> bytes:
    return Code(text, find_target(None), 0).object()


def _open(path: Path) -> ctypes.CDLL:
    try:
        return ctypes.CDLL(str(path))
    except OSError as error:
        raise ThorinError(f"cannot load a shared library: {error}") from None


@cache
def _system_libraries() -> list[ctypes.CDLL]:
    libraries = []
    for name in _SYSTEM_LIBRARIES:
        with suppress(OSError):
            libraries.append(ctypes.CDLL(name))
    return libraries


def _find_linked(name: str, libraries: Iterable[ctypes.CDLL]) -> int:
    """A library also answers for those that it depends on, such as libc."""
    found = (_find(name, [library]) for library in libraries)
    return next((address for address in found if address and address != _find(name, _system_libraries())), 0)


def _find(name: str, libraries: Iterable[ctypes.CDLL] = (_process,)) -> int:
    for library in libraries:
        with suppress(AttributeError):
            return ctypes.cast(library[name], ctypes.c_void_p).value or 0
    return 0
