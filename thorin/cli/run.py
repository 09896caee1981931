"""Compile a program and run its `main`."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace

from thorin.cli import options


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    options.add_program_arguments(parser)
    options.add_level(parser)
    parser.add_argument(
        "--link", action="append", default=[], metavar="FILE", help="a C source, object or library to link with"
    )
    parser.add_argument("--interpret", action="store_true", help="use the interpreter, which finds undefined behaviour")
    parser.add_argument(
        "--check-leaks", action="store_true", help="use the interpreter, and report a cycle that is left"
    )
    options.add_allocator(parser)
    options.add_pass_options(parser)


def run(args: Namespace) -> int:
    observers = options.observers(args)
    module = options.read(args, observers)
    if args.interpret or args.check_leaks:
        return module.interpret(args.args, link=args.link, capture=False, check_leaks=args.check_leaks).status

    from thorin.backends.native import process

    text = module.to_llvm(args.level, verify=args.verify_each, observers=observers, plain_malloc=args.plain_malloc)
    return process.run(module.world, text, args.level, args.link, [args.file, *args.args], observers)
