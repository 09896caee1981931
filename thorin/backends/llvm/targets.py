"""The machines that code can be compiled for. All are 64-bit and little-endian, and lay out data alike."""

from __future__ import annotations

import os
import re
import sys
from typing import Literal, NamedTuple

from thorin.ir.source import Note, ThorinError


class Target(NamedTuple):
    triple: str
    arch: Literal["x86_64", "aarch64"]
    system: Literal["linux", "macos"]


_VENDOR = r"(-pc|-unknown|-none|-redhat|-suse|-alpine)?"
_LINUX = rf"{_VENDOR}-linux(-gnu|-musl)?"
_MACOS = r"(-apple)?-(darwin|macosx?)[0-9.]*"

TARGETS = {
    rf"(x86[_-]64|amd64)({_LINUX}|-sysv)?": Target("x86_64-pc-linux-gnu", "x86_64", "linux"),
    rf"(x86[_-]64|amd64){_MACOS}": Target("x86_64-apple-macosx11.0.0", "x86_64", "macos"),
    rf"(aarch64|arm64)({_LINUX})?": Target("aarch64-unknown-linux-gnu", "aarch64", "linux"),
    rf"(aarch64|arm64){_MACOS}": Target("arm64-apple-macosx11.0.0", "aarch64", "macos"),
}


def find_target(name: str | None) -> Target:
    """The target that a triple names. None is the machine we run on."""
    triple = _host_triple() if name is None else name
    for pattern, target in TARGETS.items():
        if re.fullmatch(pattern, triple):
            return target
    known = ", ".join(target.triple for target in TARGETS.values())
    raise ThorinError(f"cannot compile for the target `{triple}`", None, Note(f"--target takes {known}"))


def _host_triple() -> str:
    machine = os.uname().machine if hasattr(os, "uname") else "unknown"
    return f"{machine}-{sys.platform}"
