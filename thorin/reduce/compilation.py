"""How the built-in tests compile a candidate."""

from __future__ import annotations

import re
from collections.abc import Sequence
from importlib import import_module
from typing import NamedTuple

from thorin.api.module import Module
from thorin.passes.manager import Observer, Pass


class Compilation(NamedTuple):
    level: int = 2
    added: Sequence[Pass] = ()
    verify: bool = False
    plain_malloc: bool = False
    target: str | None = None
    debug: bool = False

    def to_llvm(self, module: Module, observer: Observer) -> str:
        for pass_ in self.added:
            module.add_pass(pass_)
        return module.to_llvm(
            self.level,
            target=self.target,
            verify=self.verify,
            observers=[observer],
            plain_malloc=self.plain_malloc,
            debug=self.debug,
        )


def preload() -> None:
    """Load what a compilation loads on first use, or each child would."""
    for name in "passes.pipeline", "backends.llvm.emit":
        import_module(f"thorin.{name}")
    with Module().edit() as world:
        for name in "%core.idx", "%clos.Closure", "%data.Box", "%heap.Room", "%large.Value":
            world.annex(name)


def gist(message: str) -> str:
    """The first line without its names and numbers, which change as a program shrinks."""
    return re.sub(r"`.*?`|\d+", "…", message.partition("\n")[0])
