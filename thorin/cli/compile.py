"""Compile a program to LLVM IR, assembly, an object, a library, a C header or an executable."""

from __future__ import annotations

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from thorin.api.module import Module
from thorin.cli import depfile, options
from thorin.cli.output import is_stream, refuse_to_overwrite, write
from thorin.ir.source import ThorinError
from thorin.passes.manager import Observer

KINDS = {".ll": "llvm", ".s": "assembly", ".o": "object", ".so": "library", ".dylib": "library", ".h": "header"}
LINKED = ("library", "executable")


def configure(parser: ArgumentParser) -> None:
    options.add_input(parser)
    parser.add_argument(
        "-o",
        dest="output",
        default="-",
        metavar="OUT",
        help=f"a {', '.join(KINDS)} file, or else an executable (default: LLVM IR on standard output)",
    )
    options.add_level(parser)
    parser.add_argument("-g", dest="debug", action="store_true", help="add debug information, for gdb")
    parser.add_argument("--target", metavar="TRIPLE", help="x86-64 or AArch64, on Linux or macOS (default: the host)")
    parser.add_argument(
        "--link", action="append", default=[], metavar="FILE", help="a C source, object or library to link into OUT"
    )
    parser.add_argument("--depfile", metavar="FILE", help="write the files that OUT depends on, for Make and Ninja")
    options.add_allocator(parser)
    options.add_pass_options(parser)


def run(args: Namespace) -> None:
    kind = _kind(args.output)
    if args.link and kind not in LINKED:
        raise ThorinError("--link needs an output that is an executable or a shared library")
    if args.depfile and args.output == "-":
        raise ThorinError("--depfile needs an output file; name one with -o")
    observers = options.observers(args)
    module = options.read(args, observers)
    inputs = [*module.files, *map(Path, args.link)]
    refuse_to_overwrite(inputs, [args.output, args.depfile] if args.depfile else [args.output])
    product = _product(kind, module, args, observers)
    if args.depfile:
        write(args.depfile, depfile.rule(args.output, inputs))
    write(args.output, product, executable=kind in LINKED)


def _kind(output: str) -> str:
    return KINDS.get(Path(output).suffix, "llvm" if is_stream(output) else "executable")


def _product(kind: str, module: Module, args: Namespace, observers: Sequence[Observer]) -> str | bytes:
    settings = {"target": args.target, "verify": args.verify_each, "observers": observers}
    if kind == "header":
        return module.header(args.level, **settings)
    settings |= {"plain_malloc": args.plain_malloc, "debug": args.debug}
    if kind == "llvm":
        return module.to_llvm(args.level, **settings)
    return module.build(kind, args.level, link=args.link, name=args.output, **settings)
