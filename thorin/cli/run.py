"""Compile a program and run its `main`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from thorin.api.module import Module
from thorin.cli import options


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    words = parser.add_argument("args", nargs="+", default=[], metavar="-- ARG", help="the program's arguments")
    words.required = False  # "*" would match nothing right after FILE, and then refuse what follows the options
    options.add_level(parser)
    parser.add_argument(
        "--link", action="append", default=[], metavar="FILE", help="a C source, object or library to link with"
    )
    parser.add_argument("--interpret", action="store_true", help="use the interpreter, which finds undefined behaviour")
    options.add_pass_options(parser)


def run(args: Namespace) -> int:
    observers = options.observers(args)
    module = options.read(args, observers)
    if args.interpret:
        return _interpret(module, args)

    from thorin.backends.llvm.targets import find_target
    from thorin.backends.native import process
    from thorin.backends.native.build import Build

    text = module.to_llvm(args.level, verify=args.verify_each, observers=observers)
    process.check_main(module.world, linked=bool(args.link))
    build = Build(module.world, text, find_target(None), args.level, args.link, tuned=True)
    return process.run(build, [args.file, *args.args])


def _interpret(module: Module, args: Namespace) -> int:
    from thorin.backends.interpreter import run_main

    return run_main(module.world, args.args, args.link).status
