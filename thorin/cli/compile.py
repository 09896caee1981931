"""Compile a program to LLVM IR, assembly, an object, a library, a C header or an executable."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from thorin.api.module import Module
from thorin.cli import options
from thorin.cli.output import write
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
    _refuse_to_overwrite(inputs, [args.output, args.depfile] if args.depfile else [args.output])
    product = _product(kind, module, args, observers)
    if args.depfile:
        write(args.depfile, _rule(args.output, inputs))
    write(args.output, product, executable=kind in LINKED)


def _kind(output: str) -> str:
    is_stream = output in ("-", "/dev/stdout") or (os.path.exists(output) and not os.path.isfile(output))
    return KINDS.get(Path(output).suffix, "llvm" if is_stream else "executable")


def _product(kind: str, module: Module, args: Namespace, observers: Sequence[Observer]) -> str | bytes:
    settings = {"target": args.target, "verify": args.verify_each, "observers": observers}
    if kind == "header":
        return module.header(args.level, **settings)
    if kind == "llvm":
        return module.to_llvm(args.level, plain_malloc=args.plain_malloc, **settings)
    return module.build(kind, args.level, link=args.link, plain_malloc=args.plain_malloc, **settings)


def _refuse_to_overwrite(inputs: Sequence[Path], outputs: Sequence[str]) -> None:
    taken = {os.path.realpath(path) for path in inputs}
    for output in outputs:
        if output != "-" and os.path.realpath(output) in taken:
            raise ThorinError(f"writing {output} would overwrite another file of this compilation")
        taken.add(os.path.realpath(output))


def _rule(output: str, inputs: Sequence[Path]) -> str:
    """Each input is also a target without a recipe, so that Make goes on when one has been deleted."""
    names = [_escape(str(path)) for path in inputs]
    return "\n".join([" \\\n  ".join([f"{_escape(output)}:", *names]), *[f"{name}:" for name in names], ""])


def _escape(name: str) -> str:
    if "\n" in name:
        raise ThorinError(f"a depfile cannot name {name!r}, which contains a line break")
    return re.sub(r"(\\*)([ \t#:])", r"\1\1\\\2", name).replace("$", "$$")
