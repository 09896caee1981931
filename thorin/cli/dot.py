"""Draw a program with Graphviz."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from thorin.api.module import Module
from thorin.cli import options
from thorin.cli.output import write
from thorin.cli.report import report
from thorin.ir.process import roomy
from thorin.ir.source import ThorinError
from thorin.ir.world import World
from thorin.passes.manager import InternalError, Observer

SOURCE, RENDERED = ("", "dot", "gv"), ("svg", "png", "pdf")


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument("--after", default="", metavar="A,B", help="first run these passes, and those that they need")
    parser.add_argument("--function", metavar="NAME", help="only this function, and those inside it")
    parser.add_argument(
        "--view",
        choices=("graph", "flow", "calls"),
        default="graph",
        help="the nodes of each lambda (default), the control flow, or the functions and their environments",
    )
    parser.add_argument(
        "-o",
        dest="output",
        default="-",
        metavar="OUT",
        help="a .dot file; or .svg, .png or .pdf, which need Graphviz (default: DOT on standard output)",
    )


def run(args: Namespace) -> None:
    format = Path(args.output).suffix[1:].lower()
    if format not in (*SOURCE, *RENDERED):
        raise ThorinError(f"cannot draw into a .{format} file; the formats are .dot, .svg, .png and .pdf")
    module = options.read(args)
    latest = _Latest(module.world)
    try:
        module.run(*options.pass_names(args.after), observers=[latest])
    except InternalError:
        module.world.exports = latest.exports  # a failed run is undone, but now is when a picture is needed most
        _draw(module, args, format)
        raise
    _draw(module, args, format)


class _Latest(Observer):
    def __init__(self, world: World) -> None:
        self.exports = world.exports

    def after(self, step: str, world: World) -> None:
        self.exports = dict(world.exports)


def _draw(module: Module, args: Namespace, format: str) -> None:
    from thorin.backends.dot import draw, render

    with roomy():
        graph, hint = draw(module.world, args.view, args.function)
    write(args.output, graph.source if format in SOURCE else render(graph, format))
    if hint:
        report("note", hint)
