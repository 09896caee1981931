"""Run passes and print the result as Thorin."""

from argparse import ArgumentParser, Namespace

from thorin.cli import options
from thorin.cli.output import write


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument("--passes", default="", metavar="A,B", help="the passes to run (default: none)")
    parser.add_argument("-o", dest="output", default="-", metavar="OUT", help="default: standard output")
    options.add_pass_options(parser)


def run(args: Namespace) -> None:
    observers = options.observers(args)
    module = options.read(args, observers)
    names = options.pass_names(args.passes)
    if names:
        module.run(*names, verify=args.verify_each, observers=observers)
    write(args.output, str(module))
