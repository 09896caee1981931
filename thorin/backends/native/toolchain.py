"""Linking, through the system's C compiler."""

from __future__ import annotations

import os
import re
import shlex
import shutil
import subprocess
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from thorin.backends.llvm.targets import Target, find_target
from thorin.ir.source import Note, ThorinError

# How GNU ld, lld and Apple's ld name a symbol that they cannot find.
_UNDEFINED = re.compile(r"undefined reference to [`'](.+)'|undefined symbol: (.+)|\"_(.+)\", referenced from")


class Unresolved(ThorinError):
    """C functions that nothing defines."""

    def __init__(self, symbols: Sequence[str]) -> None:
        super().__init__(f"nothing defines the C function `{symbols[0]}`")
        self.symbols = symbols


def compiler() -> list[str] | None:
    """The command in `CC`, or else the first C compiler on the path."""
    try:
        chosen = shlex.split(os.environ.get("CC", ""))
    except ValueError as error:
        raise ThorinError(f"cannot read the command in CC: {error}") from None
    return chosen or next(([name] for name in ("cc", "gcc", "clang") if shutil.which(name)), None)


def is_shared(path: Path) -> bool:
    return path.suffix == ".dylib" or ".so" in path.suffixes


def shared_flags(target: Target, complete: bool) -> list[str]:
    """The flags for a shared library. A `complete` one leaves no symbol for the program that loads it to define."""
    if target.system == "macos":
        return ["-shared"] if complete else ["-shared", "-Wl,-undefined,dynamic_lookup"]
    return ["-shared", "-Wl,-Bsymbolic-functions", *["-Wl,-z,defs,--no-as-needed"] * complete]


def name_flags(target: Target, name: str) -> list[str]:
    """The clients of a library for macOS look for it at the path that it records, by default a temporary one."""
    return ["-Xlinker", "-install_name", "-Xlinker", name] if target.system == "macos" else []


def need_flags(target: Target, functions: Iterable[str]) -> list[str]:
    """The flags that take functions from a static library although no object calls them."""
    prefix = "_" if target.system == "macos" else ""
    return [word for name in functions for word in ("-Xlinker", "-u", "-Xlinker", prefix + name)]


@contextmanager
def linked(objects: Sequence[bytes], target: Target, files: Sequence[Path], flags: Sequence[str]) -> Iterator[Path]:
    """Link our `objects` with C sources, objects and libraries. The result is in a temporary folder."""
    command = compiler()
    if command is None:
        raise ThorinError("linking needs a C compiler", None, Note("install one, or name it in the variable CC"))
    if not os.environ.get("CC") and target != find_target(None):
        raise ThorinError(f"to link for {target.triple}, name a C compiler for that target in the variable CC")
    folders = [str(file.parent) for file in files if is_shared(file)]
    search = [word for folder in folders for word in ("-Xlinker", "-rpath", "-Xlinker", folder)]
    with TemporaryDirectory(prefix="thorin-py-") as scratch:
        ours, output = [Path(scratch, f"thorin{i}.o") for i in range(len(objects))], Path(scratch, "linked")
        for path, code in zip(ours, objects, strict=True):
            path.write_bytes(code)
        _run([*command, "-fPIC", *flags, "-o", str(output), *map(str, [*ours, *files]), *search, "-lm"])
        if not output.is_file():
            raise ThorinError(f"`{command[0]}` wrote no output")
        yield output


def _run(command: list[str]) -> None:
    english = os.environ | {"LC_ALL": "C"}
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace", env=english
        )
    except OSError as error:
        raise ThorinError(f"cannot run the C compiler `{command[0]}`: {error.strerror}") from None
    undefined = ["".join(groups) for groups in _UNDEFINED.findall(done.stderr)]
    if done.returncode and undefined:
        raise Unresolved(list(dict.fromkeys(undefined)))
    if done.returncode:
        raise ThorinError(f"`{command[0]}` failed with status {done.returncode}\n{done.stderr}".rstrip())
