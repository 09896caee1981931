"""Bytes to text."""

from __future__ import annotations

import codecs
import os
from pathlib import Path
from typing import IO

from thorin.ir.source import LimitError, Limits, Note, Source, Span, ThorinError


def exists(path: Path) -> bool:
    return os.path.isfile(path)  # unlike `Path.is_file`, it does not raise on an overlong name


def load(path: Path, limits: Limits, blame: Span | None = None) -> Source:
    try:
        with path.open("rb") as file:
            return read(str(path), file, limits)
    except OSError as error:
        raise ThorinError(f"cannot read {path}: {error.strerror}", blame) from None


def read(name: str, stream: IO[bytes], limits: Limits) -> Source:
    data = bytearray()
    while len(data) <= limits.file_size and (chunk := stream.read(1 << 20)):  # a stream may have no end
        data += chunk
    return decode(name, bytes(data), limits)


def decode(name: str, data: bytes, limits: Limits) -> Source:
    """UTF-8, or UTF-16 after a byte order mark, with any line ending."""
    if len(data) > limits.file_size:
        raise LimitError(f"{name} is too large", "file-size", limits.file_size)
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = "utf-16" if utf16 else "utf-8"
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return Source(name, _unix_lines(data.decode(encoding)))
    except UnicodeDecodeError as error:
        position = len(_unix_lines(data[: error.start].decode(encoding, "replace")))
        span = Span(Source(name, _unix_lines(data.decode(encoding, "replace"))), position, position + 1)
        raise ThorinError(f"the file is not valid {encoding.upper()}", span, Note("save it as UTF-8")) from None


def _unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")
