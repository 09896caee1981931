"""What the tests of `%matrix` share."""

import thorin
from thorin.testing import run_passes

PRELUDE = """\
.plugin matrix; .let M = %mem.M; .let R = %math.F64; .let Int = .I64; .let f64 = %math.f64; \
.lam Vec(n: .Nat, T: *): * = %matrix.Mat (1, n, T); \
.lam Mat(k l: .Nat, T: *): * = %matrix.Mat (2, (k, l), T); \
.lam plus(a b: Int): Int = %core.wrap.add 0 (a, b); \
.lam add(x y: R): R = %math.arith.add 0 (x, y); \
.lam mul(x y: R): R = %math.arith.mul 0 (x, y); \
.lam nat(i: Int): .Nat = %core.bitcast .Nat i; \
.lam real(i: Int): R = %math.conv.s2f f64 i; \
.lam whole(x: R): Int = %math.conv.f2s .i64 x; \
.lam at(n: .Nat, i: Int): .Idx n = %core.idx n %core.mode.nuw (nat i); \
.lam vector .(T: *)(mem: M, n: .Nat, x: T): [M, Vec (n, T)] = %matrix.constMat (1, n, T) (mem, x); \
.lam get .(n: .Nat, T: *)(mem: M, v: Vec (n, T), i: Int): [M, T] = %matrix.read (1, n, T) (mem, v, at (n, i)); \
.lam set .(n: .Nat, T: *)(mem: M, v: Vec (n, T), i: Int, x: T): [M, Vec (n, T)] = \
    %matrix.insert (1, n, T) (mem, v, at (n, i), x); \
"""


def program(text):
    """The prelude is on the first line, so `text` keeps its line numbers."""
    return thorin.parse(PRELUDE + text)


def with_main(text):
    """`text` has a function `f` from a token and an `Int` to the same. `main` prints what it gives for 3."""
    return program(f"""{text}
        .fun .extern entry(mem: M, n: Int): [M, Int] = f ((mem, n), return);
        .fun .extern main(mem: M, argc: .I32): [M, .I32] =
            .ret (`mem, x) = f $ (mem, plus (2I64, %core.conv.u .i64 argc));
            return (%io.print.int (mem, x), 0I32);""")


def result(text):
    """`f 3`: the same in the interpreter, before and after the passes, and natively. Nothing may leak."""
    module = with_main(text)
    found = {"source": int(module.interpret().stdout)}
    for level, optimizer in (0, "contify"), (2, "optimize"):
        found[f"-O{level}"] = module.jit(level).entry(3)
        found[optimizer] = int(run_passes(with_main(text), f"{optimizer},reclaim").interpret(check_leaks=True).stdout)
    assert len(set(found.values())) == 1, found
    return found["source"]
