"""Writing results."""

from __future__ import annotations

import errno
import os
import sys
from pathlib import Path

from thorin.ir.source import ThorinError


def write(destination: str, data: str | bytes, executable: bool = False) -> None:
    """Write to a file, all or nothing, or to standard output for `-`."""
    data = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    try:
        if destination == "-":
            _write_stdout(data)
        elif _is_replaceable(destination):
            _replace(Path(os.path.realpath(destination)), data, 0o777 if executable else 0o666)
        else:
            with open(destination, "wb") as file:
                file.write(data)
    except BrokenPipeError:
        raise
    except OSError as error:
        name = "to standard output" if destination == "-" else destination
        raise ThorinError(f"cannot write {name}: {error.strerror}") from None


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
        return os.path.isfile(destination) and os.access(destination, os.W_OK)
    return bool(os.path.basename(destination))


def _replace(path: Path, data: bytes, mode: int) -> None:
    temporary = path.with_name(f".thorin-py.{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
