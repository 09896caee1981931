"""List the passes, with what each needs and leaves."""

from argparse import ArgumentParser, Namespace

from thorin.api.plugins import Plugins
from thorin.cli import options
from thorin.cli.output import write
from thorin.cli.report import report
from thorin.cli.table import table
from thorin.ir.source import ThorinError


def configure(parser: ArgumentParser) -> None:
    options.add_plugins(parser)


def run(args: Namespace) -> int:
    plugins, status = Plugins(files=args.plugins), 0
    for name in plugins.installed:
        try:
            if name not in plugins.passes and name not in plugins.dialects:
                plugins.load_installed(name)
        except ThorinError as error:  # one broken plugin must not hide the others
            report("error", error.message, error.span, error.notes)
            status = 1
    rows = [["pass", "needs", "leaves", "what it does"]]
    for name, pass_ in plugins.known_passes().items():
        needs, leaves = [", ".join([form.name for form in forms]) or "-" for forms in (pass_.needs, pass_.leaves)]
        rows.append([name, needs, leaves, pass_.summary])
    dialects = f"\ndialects from plugins: {', '.join(plugins.dialects)}\n" if plugins.dialects else ""
    write("-", table(rows) + dialects)
    return status
