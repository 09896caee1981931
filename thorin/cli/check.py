"""Parse and type-check a program."""

from argparse import ArgumentParser, Namespace

from thorin.cli import options


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)


def run(args: Namespace) -> None:
    options.read(args)
