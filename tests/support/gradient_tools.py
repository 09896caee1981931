"""What the tests of differentiation share."""

import thorin

PRELUDE = """\
.plugin affine; .plugin autodiff; .plugin core; .plugin io; .plugin math; \
.let M = %mem.M; .let R = %math.F64; .let P = %mem.Ptr0 R; .let Map = .Fn R → R; \
.lam add(x y: R): R = %math.arith.add 0 (x, y); \
.lam mul(x y: R): R = %math.arith.mul 0 (x, y); \
.lam sin(x: R): R = %math.tri.sin 0 x; \
"""

SLOPE = """
.fun .extern slope(x: R): R = .ret (_, pullback) = %autodiff.ad f $ x; pullback (1.0:R, return);
"""


def program(text):
    """The prelude is on the first line, so `text` keeps its line numbers."""
    return thorin.parse(PRELUDE + text)


def results(text, name, *args):
    """What an export gives in the interpreter, which runs the pass with no optimizer before it, and at -O2."""
    module = program(text)
    return [module.call(name, *args), module.jit(2)[name](*args)]
