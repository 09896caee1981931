"""What cannot be differentiated is reported at its line. In each program that is line 2."""

import pytest
from support.gradient_tools import SLOPE, program

import thorin

USE = "\n.fun .extern use(mem: M, x: R, p: P): M = .ret _ = %autodiff.ad f $ (mem, x, (p, p)); return mem;"
CASES = {
    "C function `erf`": ".cfun erf[R]: R; .fun f(x: R): R =\n erf (x, return);" + SLOPE,
    "C function `scale`": ".cfun scale[M, P]: M; .fun f(mem: M, x: R, p: P): M =\n scale ((mem, p), return);" + USE,
    "C function `wipe`": """.cfun wipe[M, %mem.Ptr0 .I8]: M; .fun clear(mem: M, p: %mem.Ptr0 .I8): M =
        wipe ((mem, p), return);
        .fun f(mem: M, x: R, p: P): M = clear ((mem, %core.bitcast (%mem.Ptr0 .I8) p), return);""" + USE,
    "`%core.bitcast`": """.fun f(x: R): R = .let bits = %core.wrap.add 0 (%core.bitcast .I64 x, 1I64);
        return (%core.bitcast R bits);""" + SLOPE,
    "`%core.div.sdiv`": """.fun f(mem: M, x: .I32): [M, .I32] =
        return (%core.div.sdiv (mem, (x, 2I32)));
        .fun .extern use(mem: M, x: .I32): M = .ret _ = %autodiff.ad f $ (mem, x); return mem;""",
    "no shadow": """.fun put(mem: M, p: P, x: R): M =
        return (%mem.store (mem, p, x));
        .fun .extern use(mem: M, x: R, p: P): M =
            .fun f(mem: M, y: R): [M, R] = .ret `mem = put $ (mem, p, y); return (%mem.load (mem, p));
            .ret _ = %autodiff.ad f $ (mem, x); return mem;""",
    "loses a gradient": """.fun .extern use(mem: M, p: P, cell: %mem.Ptr0 P): M = .fun f(mem: M, q: P): [M, R] =
        .let (`mem, alias) = %mem.load (%mem.store (mem, cell, q), cell);
        return (%mem.load (mem, alias));
        .ret _ = %autodiff.ad f $ (mem, (p, p)); return mem;""",
    "made from a number": """.fun f(mem: M, x: R, p: P): [M, R] = .let n = %core.bitcast .I64 p;
        return (%mem.load (mem, %core.bitcast P (%core.wrap.add 0 (n, 8I64))));""" + USE,
    "read as another type": """.fun f(mem: M, x: R, p: P): M = .let word = %core.bitcast (%mem.Ptr0 .I64) p;
        .let (`mem, bits) = %mem.load (mem, word); return (%mem.store (mem, word, bits));""" + USE,
    "chosen at run time": """.fun .extern use(mem: M, p: %mem.Ptr0 Map, x: R): R = .let (_, g) = %mem.load (mem, p);
        .fun f(y: R): R = g (y, return);
        .ret (_, back) = %autodiff.ad f $ x; back (1.0:R, return);""",
    "C function pointer": """
        .fun .extern use(x: R, g: Map): R = .fun f(y: R): R = g (y, return);
        .ret (_, back) = %autodiff.ad f $ x; back (1.0:R, return);""",
    "its own derivative": ".fun .extern f(x: R): R =\n .ret (_, back) = %autodiff.ad f $ x; back (x, return);",
    "hands out a function": """.fun f(x: R): Map = .fun g(y: R): R = return x; return g; .fun .extern use(x: R): R =
        .ret _ = %autodiff.ad f $ x; return x;""",
    "does not fit": ".fun f(x: R): R = return (sin x);\n.lam .extern internal_diff_math_tri_ahff(x: R): R = x;" + SLOPE,
}  # fmt: skip


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("message", CASES)
def test_it_is_reported_at_its_line(message, level):
    with pytest.raises(thorin.ThorinError) as caught:
        program(CASES[message]).to_llvm(level)
    assert message in caught.value.message
    assert caught.value.span.line == 2
