"""`--print-after` and `--dump-dir`: the program between passes, also when a pass has broken it."""

from __future__ import annotations

import sys
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from thorin.cli.output import write
from thorin.ir.handmade import defect
from thorin.ir.source import ThorinError
from thorin.ir.world import World
from thorin.passes.manager import Observer
from thorin.syntax.printer import print_flat, print_program

_BACK_END = ("emit", "llvm-optimize", "llvm-codegen")  # steps that leave the graph alone


class PrintAfter(Observer):
    def __init__(self, steps: Collection[str]) -> None:
        self.steps = steps

    def after(self, step: str, world: World) -> None:
        if step in self.steps or ("all" in self.steps and step not in _BACK_END):
            print(f"// after {step}\n{_text(world)}", file=sys.stderr)


class DumpFiles(Observer):
    """Each step's files are written at once, so they are there when a later step fails."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.count = 0
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise ThorinError(f"cannot make the folder {folder}: {error.strerror}") from None

    def after(self, step: str, world: World) -> None:
        from thorin.backends.dot import draw

        if step not in _BACK_END:
            name = "".join([character if character.isalnum() else "-" for character in step])
            stem = self.folder / f"{self.count:02}-{name}"
            self.count += 1
            write(f"{stem}.thorin", _text(world))
            write(f"{stem}.dot", draw(world).graph.source)


def _text(world: World) -> str:
    found = defect(world)
    if found is None:
        with suppress(Exception):  # the printer relies on analyses, which an ill-typed graph can derail
            return print_program(world)
    return f"// This graph is broken{f': {found.message}' if found else ''}.\n{print_flat(world)}"
