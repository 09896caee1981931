"""The entry point: picks the command, and turns every outcome into an exit status."""

from __future__ import annotations

import argparse
import gc
import signal
import sys
import traceback
from collections.abc import Sequence
from importlib import import_module

from thorin.cli import reduce
from thorin.cli.output import abandon_stdout
from thorin.cli.report import report
from thorin.ir.source import ThorinError
from thorin.passes.manager import InternalError

# Each is a module of this package, with a docstring, `configure(parser)` and `run(args)`.
COMMANDS = ("run", "compile", "check", "opt", "dot", "explain", "reduce", "passes")

BAD_INPUT, INTERNAL_ERROR = 1, 70


def console() -> int:
    """`main` in a process of its own. Collecting the graph at exit would take a tenth of the whole run."""
    gc.disable()
    try:
        return main()
    finally:
        gc.freeze()


def main(argv: Sequence[str] | None = None) -> int:
    args = argparse.Namespace()
    try:
        args = _parser().parse_args(argv)
        status: int | None = args.run(args)
        if sys.stdout:
            sys.stdout.flush()
    except ThorinError as error:
        report("error", error.message, error.span, error.notes)
        return BAD_INPUT
    except KeyboardInterrupt:
        return 128 + signal.SIGINT
    except BrokenPipeError:
        abandon_stdout()
        return 128 + signal.SIGPIPE
    except (OSError, MemoryError) as error:
        report("error", str(error) or "out of memory")
        return BAD_INPUT
    except Exception as error:
        traceback.print_exception(error.__cause__ or error, limit=-8, chain=False)
        report("internal error", f"{error}; this is a bug in the compiler or in a plugin")
        if isinstance(error, InternalError):
            reduce.advise(args, error.step)
        return INTERNAL_ERROR
    return status or 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="thorin-py", description="A compiler from Thorin to LLVM.")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name in COMMANDS:
        module = import_module(f"thorin.cli.{name}")
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser
