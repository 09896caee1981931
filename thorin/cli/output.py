"""Writing results."""

from __future__ import annotations

import errno
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from thorin.ir.source import ThorinError

MAX_LINKS = 40  # as many as Linux follows


def write(destination: str, data: str | bytes, executable: bool = False) -> None:
    """Write to a file, all or nothing, or to standard output for `-`."""
    data = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    try:
        if destination == "-":
            _write_stdout(data)
        elif (number := descriptor(destination)) is not None:
            with open(number, "wb", closefd=False) as file:
                file.write(data)
        elif _is_replaceable(destination):
            _replace(Path(os.path.realpath(destination)), data, executable)
        else:
            with open(destination, "wb") as file:
                file.write(data)
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "to standard output" if destination == "-" else destination
        raise ThorinError(f"cannot write {name}: {error.strerror}") from None


def refuse_to_overwrite(inputs: Sequence[Path], outputs: Sequence[str]) -> None:
    taken = {os.path.realpath(path) for path in inputs}
    for output in outputs:
        if output != "-" and os.path.realpath(output) in taken:
            raise ThorinError(f"writing {output} would overwrite another file of this compilation")
        taken.add(os.path.realpath(output))


def is_stream(destination: str) -> bool:
    is_device = os.path.exists(destination) and not os.path.isfile(destination)
    return destination == "-" or is_device or descriptor(destination) is not None


def descriptor(path: str) -> int | None:
    """The open file that a path such as /dev/stdout stands for. Others may write to it too, and it may have no name."""
    for _ in range(MAX_LINKS):
        folder, name = os.path.split(path)
        if name.isdecimal() and os.path.exists(path) and os.path.realpath(folder) == os.path.realpath("/dev/fd"):
            return int(name)
        if not os.path.islink(path):
            break
        path = os.path.join(folder, os.readlink(path))
    return None


def abandon_stdout() -> None:
    """Drop what standard output could not take, or Python complains about it when it exits."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _write_stdout(data: bytes) -> None:
    if sys.stdout is None:
        raise OSError(errno.EBADF, "it is closed")
    try:
        sys.stdout.flush()
        rest = memoryview(data)
        while rest:  # an unbuffered stream may take only a part
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.flush()
    except OSError:
        abandon_stdout()
        raise


def _is_replaceable(destination: str) -> bool:
    """A device such as /dev/null must stay. A folder and a read-only file are left for `open` to refuse."""
    if os.path.exists(destination):
        path = Path(os.path.realpath(destination))
        return path.is_file() and os.access(path, os.W_OK) and os.access(path.parent, os.W_OK)
    return bool(os.path.basename(destination))


def _replace(path: Path, data: bytes, executable: bool) -> None:
    mode = 0o777 if executable else 0o666
    temporary = path.with_name(f".thorin-py.{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            if path.exists():
                _inherit(file.fileno(), path.stat(), executable)
            file.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def _inherit(file: int, old: os.stat_result, executable: bool) -> None:
    """Keep the owner and the permissions, where that is allowed. Whoever may read an executable may run it."""
    with suppress(OSError):
        os.fchown(file, old.st_uid, old.st_gid)
    with suppress(OSError):
        os.fchmod(file, old.st_mode & 0o777 | ((old.st_mode & 0o444) >> 2 if executable else 0))
