"""The options that commands share."""

from __future__ import annotations

import os
import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from thorin.api.module import Module, load
from thorin.cli.dumps import DumpFiles, PrintAfter
from thorin.cli.report import report
from thorin.cli.timing import Progress, Timer
from thorin.ir.source import Limits, ThorinError
from thorin.passes.manager import Observer
from thorin.syntax.editions import SUFFIXES


def add_input(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the Thorin source, or - for standard input")
    parser.add_argument("--edition", choices=sorted(SUFFIXES), help="the syntax of FILE (default: detect it)")
    parser.add_argument(
        "-I", dest="search_path", action="append", default=[], metavar="DIR", help="look for imports here"
    )
    add_plugins(parser)
    limits = parser.add_argument_group("limits")
    for name, default in Limits()._asdict().items():
        limits.add_argument(
            f"--max-{name.replace('_', '-')}", type=int, default=default, metavar="N", help=f"default: {default}"
        )


def add_plugins(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--load",
        dest="plugins",
        action="append",
        default=[],
        type=Path,
        metavar="FILE.py",
        help="take passes and dialects from this Python file",
    )


def add_program_arguments(parser: ArgumentParser) -> None:
    """Whatever follows `--` is the program's. A positional would lose a second `--`, and refuse one at the end."""
    parse = parser.parse_known_args

    def parse_up_to_dashes(words: list[str], namespace: Namespace | None) -> tuple[Namespace, list[str]]:
        end = words.index("--") if "--" in words else len(words)
        parser.set_defaults(args=words[end + 1 :])
        return parse(words[:end], namespace)

    parser.parse_known_args = parse_up_to_dashes  # type: ignore[method-assign, assignment]
    parser.usage = "%(prog)s FILE [OPTION ...] [-- ARG ...]"


def add_level(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-O", dest="level", type=int, choices=(0, 1, 2), default=2, help="how much to optimize (default: 2)"
    )
    parser.add_argument(
        "--add-pass", action="append", default=[], metavar="PASS", help="also run this, as soon as its needs are met"
    )


def add_allocator(parser: ArgumentParser) -> None:
    parser.add_argument("--plain-malloc", action="store_true", help="take each record from malloc, as valgrind needs")


def add_pass_options(parser: ArgumentParser) -> None:
    parser.add_argument("--verify-each", action="store_true", help="check types and each pass's promise after it")
    parser.add_argument(
        "--print-after",
        action="extend",
        default=[],
        type=pass_names,
        metavar="PASS",
        help="print the program on standard error after this pass, after `elaborate`, or after `all`",
    )
    parser.add_argument("--dump-dir", type=Path, metavar="DIR", help="write the text and the graph after each pass")
    parser.add_argument("--time-passes", action="store_true", help="print the time and the node count of each step")


def pass_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]


def observers(args: Namespace) -> list[Observer]:
    """What the options of `add_pass_options` ask for."""
    found: list[Observer] = []
    if sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        found.append(Progress(sys.stderr))  # first, so that its line is gone before the others print
    if args.time_passes:
        found.append(Timer())  # before the dumps, whose time is no step's
    if args.print_after:
        found.append(PrintAfter(args.print_after))
    if args.dump_dir:
        found.append(DumpFiles(args.dump_dir))
    return found


def read(args: Namespace, observers: list[Observer] | None = None) -> Module:
    """The program that the options of `add_input` name."""
    if args.file == "-" and not sys.stdin:
        raise ThorinError("cannot read standard input: it is closed")
    module = load(
        sys.stdin.buffer if args.file == "-" else args.file,
        edition=args.edition,
        plugins=args.plugins,
        search_path=args.search_path,
        limits=Limits(*[getattr(args, f"max_{name}") for name in Limits._fields]),
        observers=observers or (),
    )
    for name in getattr(args, "add_pass", ()):
        module.add_pass(name)
    for name in getattr(args, "print_after", ()):
        if name not in ("all", "elaborate"):
            module.find_pass(name)  # or a misspelled name would print nothing
    for warning in module.warnings:
        report("warning", warning.message, warning.span)
    return module
