"""Compile a program to LLVM IR."""

from argparse import ArgumentParser, Namespace

from thorin.cli import options
from thorin.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="default: standard output")
    options.add_level(parser)
    options.add_pass_options(parser)


def run(args: Namespace) -> None:
    observers = options.observers(args)
    module = options.read(args, observers)
    write(args.output, module.to_llvm(args.level, verify=args.verify_each, observers=observers))
