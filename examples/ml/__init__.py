"""A compiler for a small ML, on thorin's public API."""

import thorin

from .checker import check
from .codegen import Generator
from .parser import parse
from .syntax import Mistake


def compile_ml(text: str, file: str = "<ml>") -> thorin.Module:
    """A module that exports `main`. A mistake in the program raises `ThorinError`."""
    module = thorin.Module()
    with module.build_program(file, text) as b:
        try:
            program = parse(text)
            check(program)
        except Mistake as mistake:
            b.at(*mistake.at)
            raise b.error(mistake.message) from None
        Generator(b, program.variants).main(program)
    return module
