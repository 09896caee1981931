"""Say which form each function of the source got, what it captures, and why."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from typing import TYPE_CHECKING

from thorin.cli import options
from thorin.cli.output import write
from thorin.cli.table import table

if TYPE_CHECKING:
    from thorin.api.explain import Explanation


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    options.add_level(parser)
    parser.add_argument("--json", action="store_true", help="print a JSON list, with one object for each row")


def run(args: Namespace) -> None:
    import json

    found = options.read(args).explain(args.level)
    if args.json:
        write("-", json.dumps([entry._asdict() for entry in found], indent=2) + "\n")
        return
    several_files = len({entry.file for entry in found}) > 1
    header = ["line", "function", "form", "bytes", "captures", "why"]
    write("-", table([header, *[_row(entry, several_files) for entry in found]]))


def _row(entry: Explanation, with_file: bool) -> list[str]:
    return [
        f"{entry.file}:{entry.line}" if with_file else str(entry.line),
        entry.name or "λ",
        entry.form + (f" ({entry.copies} copies)" if entry.copies > 1 else ""),
        str(entry.environment_bytes or "-"),
        ", ".join(entry.captures) or "-",
        entry.reason + (f"; stays in CPS: {entry.cps}" if entry.cps else ""),
    ]
