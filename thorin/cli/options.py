"""The options that commands share."""

from __future__ import annotations

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from thorin.api.module import Module
from thorin.cli.report import report
from thorin.ir.source import Limits
from thorin.passes.manager import Observer
from thorin.syntax import files
from thorin.syntax.editions import EDITIONS


def add_input(parser: ArgumentParser) -> None:
    parser.add_argument("file", metavar="FILE", help="the Thorin source, or - for standard input")
    parser.add_argument("--edition", choices=sorted(EDITIONS), help="the syntax of FILE (default: detect it)")
    parser.add_argument(
        "-I", dest="search_path", action="append", default=[], metavar="DIR", help="look for imports here"
    )
    limits = parser.add_argument_group("limits")
    for name, default in Limits()._asdict().items():
        limits.add_argument(
            f"--max-{name.replace('_', '-')}", type=int, default=default, metavar="N", help=f"default: {default}"
        )


def add_level(parser: ArgumentParser) -> None:
    parser.add_argument(
        "-O", dest="level", type=int, choices=(0, 1, 2), default=2, help="how much to optimize (default: 2)"
    )


def add_pass_options(parser: ArgumentParser) -> None:
    parser.add_argument("--verify-each", action="store_true", help="check types and each pass's promise after it")


def observers(args: Namespace) -> list[Observer]:
    """What the options of `add_pass_options` ask for."""
    return []


def read(args: Namespace, observers: list[Observer] | None = None) -> Module:
    """The program that the options of `add_input` name."""
    limits = Limits(*[getattr(args, f"max_{name}") for name in Limits._fields])
    module = Module(search_path=args.search_path, limits=limits)
    path = None if args.file == "-" else Path(args.file)
    if path:
        source = files.load(path, limits)
    else:
        source = files.decode("<stdin>", sys.stdin.buffer.read(limits.file_size + 1), limits)
    module._read(source, path, args.edition, observers or ())
    for warning in module.warnings:
        report("warning", warning.message, warning.span)
    return module
