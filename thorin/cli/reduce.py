"""Shrink a program for as long as it fails a test."""

from __future__ import annotations

import gc
import os
import shlex
import signal
import sys
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from thorin.api.module import Module
from thorin.cli import options
from thorin.cli.output import is_stream, refuse_to_overwrite, write
from thorin.ir.source import Limits, Note, ThorinError

if TYPE_CHECKING:
    from thorin.reduce.search import Reduction, Test

MAX_LIMIT = 1e9


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    options.add_program_arguments(parser)
    parser.add_argument("-o", dest="output", required=True, metavar="OUT", help="always holds the best result so far")
    tests = parser.add_argument_group("the test").add_mutually_exclusive_group(required=True)
    tests.add_argument("--test", type=_words, metavar="COMMAND", help="it exits with 0, given a candidate's path")
    tests.add_argument("--crashes", action="store_true", help="the compiler crashes")
    tests.add_argument("--disagrees", action="store_true", help="the interpreter and native code disagree")
    parser.add_argument("--timeout", type=_limit, default=10, metavar="SECONDS", help="for each test (default: 10)")
    parser.add_argument("--memory", type=_limit, default=4096, metavar="MB", help="for a built-in test (default: 4096)")
    options.add_level(parser)
    options.add_allocator(parser)
    parser.add_argument("--verify-each", action="store_true", help="check types and each pass's promise after it")
    parser.add_argument("--passes", default="", metavar="A,B", help="with --crashes: run only these, as `opt` does")
    parser.add_argument("--target", metavar="TRIPLE", help="with --crashes: compile for this machine")
    parser.add_argument("-g", dest="debug", action="store_true", help="with --crashes: add debug information")
    parser.add_argument("--link", action="append", default=[], metavar="FILE", help="with --disagrees: link with this")


def run(args: Namespace) -> None:
    from thorin.reduce.search import Reduction

    if (args.passes or args.target or args.debug) and not args.crashes:
        raise ThorinError("--passes, --target and -g need --crashes")
    if (args.link or args.args) and not args.disagrees:
        raise ThorinError("--link and the arguments after -- need --disagrees")
    module = options.read(args)
    others = [path for path in module.files if path != Path(args.file).resolve()]
    refuse_to_overwrite([*others, *map(Path, args.link)], [args.output])
    gc.enable()  # each candidate leaves a graph behind
    with _stopping_in_order():
        reduction = Reduction(module, _test(args, module))
        if not reduction.verdict.fails:
            hint = Note("a test sees the program as `thorin-py opt` prints it")
            raise ThorinError(f"the input does not show the failure: {reduction.verdict}", None, hint)
        _say(f"keeping this: {reduction.verdict}")
        _reduce(reduction, args.output)


def advise(failed: Namespace, step: str) -> None:
    """After a crash of another command. The reducer is no help if a program cannot be read or printed."""
    if step not in ("elaborate", "print") and failed.run is not run:
        _say(f"to shrink the program, run:\n    {_command_for(failed)}")


def _command_for(failed: Namespace) -> str:
    given = vars(failed)
    source = f"./{failed.file}" if failed.file.startswith("-") and failed.file != "-" else failed.file
    words = ["thorin-py", "reduce", source, "--crashes"]
    words += [f"-O{failed.level}"] if "level" in given else []
    words += ["-g"] if given.get("debug") else []
    words += [f"-I{folder}" for folder in failed.search_path]
    words += [f"--load={plugin}" for plugin in failed.plugins]
    words += [f"--add-pass={name}" for name in given.get("add_pass", ())]
    valued = {"edition": failed.edition, "target": given.get("target")}
    valued["passes"] = given.get("passes") or given.get("after")
    for name, default in Limits()._asdict().items():
        valued[f"max_{name}"] = given[f"max_{name}"] if given[f"max_{name}"] != default else None
    words += [f"{_flag(name)}={value}" for name, value in valued.items() if value]
    words += [_flag(name) for name in ("verify_each", "plain_malloc") if given.get(name)]
    return shlex.join([*words, "-o", f"{Path(source).stem.lstrip('-') or 'stdin'}.reduced.thorin"])


def _test(args: Namespace, module: Module) -> Test:
    from thorin.reduce.command import Command
    from thorin.reduce.compilation import Compilation
    from thorin.reduce.crash import Crash
    from thorin.reduce.disagreement import Disagreement
    from thorin.reduce.isolation import Allowance

    allowance = Allowance(args.timeout, int(args.memory))
    if args.test:
        return Command(args.test, allowance)
    added = [module.find_pass(name) for name in args.add_pass]
    compilation = Compilation(args.level, added, args.verify_each, args.plain_malloc, args.target, args.debug)
    if args.crashes:
        return Crash(compilation, allowance, [module.find_pass(name) for name in options.pass_names(args.passes)])
    return Disagreement(compilation, allowance, args.args, args.link)


def _reduce(reduction: Reduction, output: str) -> None:
    """A file gets each gain at once. A stream cannot take back what it was given, so it gets only the last."""
    first, saved, is_file = reduction.best.size, reduction.best, not is_stream(output)
    if is_file:
        write(output, saved.text)
    try:
        for doing in reduction.run():
            best, lines = reduction.best, reduction.best.size.lines
            if best is not saved and is_file:
                write(output, best.text)
            progress = f"{lines} lines after {reduction.tests} tests, {doing}"
            _say(progress, passing=True, is_news=lines < saved.size.lines)
            saved = best
    finally:
        write(output, reduction.best.text)
        _say(f"from {first.lines} lines to {reduction.best.size.lines} in {reduction.tests} tests")


def _say(message: str, passing: bool = False, is_news: bool = True) -> None:
    """On a terminal, the next line overwrites one that is `passing`. A log gets only the news."""
    with suppress(OSError):
        if sys.stderr and sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
            print(f"\x1b[Kthorin-py: {message}", end="\r" if passing else "\n", file=sys.stderr, flush=True)
        elif sys.stderr and is_news:
            print(f"thorin-py: {message}", file=sys.stderr, flush=True)


@contextmanager
def _stopping_in_order() -> Iterator[None]:
    """A test has a process group of its own, so it would outlive a reducer that is just ended."""
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _flag(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def _words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError as error:
        raise ArgumentTypeError(str(error).lower()) from None
    if not words:
        raise ArgumentTypeError("the command is empty")
    return words


def _limit(text: str) -> float:
    with suppress(ValueError):
        if float(text) > 0:
            return min(float(text), MAX_LIMIT)
    raise ArgumentTypeError(f"expected a number above 0, found {text!r}")
