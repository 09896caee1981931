"""What the interpreter's tests share."""

import pytest

import thorin
from thorin.backends.interpreter import run_main

PRELUDE = """.plugin core; .plugin math; .plugin io; .plugin affine; .plugin direct; .plugin clos; .let M = %mem.M; \
.let Ptr = %mem.Ptr0; .lam show(m: M, x: .I32): M = %io.newline (%io.print.int (m, x));
"""


def program(body, before=""):
    """`body` is that of `main`. Its first line is line 3 if `before` has one line."""
    head = ".fun .extern main(m: M, argc: .I32, argv: Ptr «⊤:.Nat; Ptr .I8»): [M, .I32] = {"
    return thorin.parse(f"{PRELUDE}{before} {head}\n{body} }};")


def run(body, before="", args=(), **options):
    return run_main(program(body, before).world, args, capture=True, **options)


def failure(body, before="", **options):
    with pytest.raises(thorin.ThorinError) as caught:
        run(body, before, **options)
    return caught.value
