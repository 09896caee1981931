"""Writing results."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from thorin.ir.source import ThorinError


def write(destination: str, data: str | bytes, executable: bool = False) -> None:
    """Write to a file, all or nothing, or to standard output for `-`."""
    data = data.encode(errors="surrogateescape") if isinstance(data, str) else data
    if destination == "-":
        sys.stdout.flush()
        sys.stdout.buffer.write(data)
        return
    try:
        if os.path.exists(destination) and not os.path.isfile(destination):  # such as /dev/null, which must stay
            Path(destination).write_bytes(data)
        else:
            _replace(Path(os.path.realpath(destination)), data, 0o777 if executable else 0o666)
    except BrokenPipeError:
        raise
    except OSError as error:
        raise ThorinError(f"cannot write {destination}: {error.strerror}") from None


def _replace(path: Path, data: bytes, mode: int) -> None:
    temporary = path.with_name(f".thorin-py.{os.urandom(6).hex()}.tmp")
    try:
        with open(os.open(temporary, os.O_WRONLY | os.O_CREAT | os.O_EXCL, mode), "wb") as file:
            file.write(data)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
