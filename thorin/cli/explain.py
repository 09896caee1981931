"""Say which form each function of the source got, what it captures, and why."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections import Counter
from typing import TYPE_CHECKING

from thorin.cli import options
from thorin.cli.output import write
from thorin.cli.table import table

if TYPE_CHECKING:
    from thorin.api.explain import Explanation


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    options.add_level(parser)
    parser.add_argument(
        "--no-blocks", action="store_true", help="leave out blocks and return points, which cost nothing"
    )
    parser.add_argument("--json", action="store_true", help="print a JSON list, with one object for each row")


def run(args: Namespace) -> None:
    import json

    from thorin.passes.closure_convert.decisions import BLOCK, RETURN_POINT

    found = options.read(args).explain(args.level)
    if args.no_blocks:
        found = [entry for entry in found if entry.cps or entry.form not in (BLOCK, RETURN_POINT)]
    if args.json:
        write("-", json.dumps([entry._asdict() for entry in found], indent=2) + "\n")
        return
    several_files = len({entry.file for entry in found}) > 1
    header = ["line", "function", "form", "bytes", "captures", "why"]
    write("-", table([header, *[_row(entry, several_files) for entry in found]]))


def _row(entry: Explanation, with_file: bool) -> list[str]:
    captures = [f"{name} ({count}×)" if count > 1 else name for name, count in Counter(entry.captures).items()]
    return [
        f"{entry.file}:{entry.line}" if with_file else str(entry.line),
        entry.name or "λ",
        entry.form + (f" ({entry.copies} copies)" if entry.copies > 1 else ""),
        str(entry.environment_bytes or "-"),
        ", ".join(captures) or "-",
        entry.reason + (f"; stays in CPS: {entry.cps}" if entry.cps else ""),
    ]
