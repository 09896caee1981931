"""Running a program's `main` in place of this process's own work."""

from __future__ import annotations

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence

from thorin.backends.c.exports import signature
from thorin.backends.c.types import Int, Pointer, bare, flatten, is_empty
from thorin.backends.llvm.targets import find_target
from thorin.backends.native.build import Build
from thorin.backends.native.effort import spare_cold_functions
from thorin.backends.native.loader import keep_until_exit
from thorin.ir.source import ThorinError
from thorin.ir.world import World
from thorin.passes.manager import Observer


def run(
    world: World, text: str, level: int, link: Sequence[str], argv: Sequence[str], observers: Sequence[Observer]
) -> int:
    """Run `text`, the LLVM IR of `world`. Returns the exit status, unless the program ends or replaces the process."""
    _check_main(world, linked=bool(link))
    text = spare_cold_functions(text) if level else text
    build = Build(world, text, find_target(None), level, link, tuned=True, observers=observers)
    sys.stdout.flush()
    sys.stderr.flush()
    return _execute(build, argv) if build.uses_compiler else _call(build, argv)


def _check_main(world: World, linked: bool) -> None:
    """C must be able to call `main` as `int main(int argc, char **argv, char **envp)`. A linked file may bring it."""
    if "main" not in world.exports:
        if linked:
            return
        raise ThorinError("the program exports no `main`")
    main = signature(world, world.exports["main"])
    params = [member.type for _, member in flatten(main.params)]
    takes = len(params) <= 3 and all(map(isinstance, params, (Int, Pointer, Pointer)))
    if not takes or not (is_empty(main.result) or isinstance(bare(main.result), Int)):
        message = "to be run, `main` can take only `argc`, `argv` and `envp`, and return only an integer"
        raise ThorinError(message, world.exports["main"].span)


def _execute(build: Build, argv: Sequence[str]) -> int:
    with build.linked([]) as path:
        if os.execve not in os.supports_fd:
            status = subprocess.call(argv, executable=path)
            return status if status >= 0 else 128 - status
        descriptor = os.open(path, os.O_RDONLY)  # it outlives the temporary file
    _default_signals()
    return os.execve(descriptor, list(argv), os.environ)


def _call(build: Build, argv: Sequence[str]) -> int:
    library = build.load(["main"])
    main = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_int64, ctypes.c_void_p, ctypes.c_void_p)(library.addresses["main"])
    words = [ctypes.create_string_buffer(os.fsencode(word)) for word in argv]
    pointers = (ctypes.c_void_p * (len(words) + 1))(*map(ctypes.addressof, words))
    keep_until_exit(library, words, pointers)  # exit handlers and other threads outlive `main`
    libc = ctypes.CDLL(None)
    _default_signals()
    status: int = main(len(words), pointers, ctypes.c_void_p.in_dll(libc, "environ"))
    libc.fflush(None)
    return status & 0xFF


def _default_signals() -> None:
    """Python would put off an interrupt until `main` returns, and ignore a closed pipe."""
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
