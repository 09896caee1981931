"""What the tests of the passes share."""

import thorin
from thorin.ir.nodes import Lam, is_op
from thorin.ir.process import roomy
from thorin.ir.walk import nodes
from thorin.passes.closure_convert import convert
from thorin.testing import run_passes

PRELUDE = """
.plugin core; .plugin io; .plugin math; .plugin affine; .plugin direct; .plugin clos;
.let M = %mem.M;
.let Op = .Fn .I32 → .I32;
.lam add(a b: .I32): .I32 = %core.wrap.add 0 (a, b);
.lam mul(a b: .I32): .I32 = %core.wrap.mul 0 (a, b);
.lam pred(a: .I32): .I32 = %core.wrap.sub 0 (a, 1I32);
.lam zero(a: .I32): .Bool = %core.icmp.e (a, 0I32);
"""


def graph(module):
    return nodes(module.world.exports.values())


def count(module, operation):
    return sum(is_op(node, operation) for node in graph(module))


def lambdas(module):
    return sorted(node.name or "λ" for node in graph(module) if isinstance(node, Lam))


def forms(text):
    """What closure conversion makes of each named function."""
    with roomy():
        return {lam.name: made for lam, made in convert(run_passes(PRELUDE + text, "mem-normalize").world).items()}


def results(text, *args):
    """What the export `f` gives: the same in the interpreter, before and after the passes, and in native code."""
    module = thorin.parse(PRELUDE + text)
    found = {"source": module.call("f", *args)}
    for level in 0, 2:
        module.to_llvm(level, verify=True)
        found[f"-O{level}"] = module.jit(level).f(*args) % 2**32
    found["passes"] = run_passes(module, "optimize,reclaim").call("f", *args)
    assert len(set(found.values())) == 1, found
    return found["source"]


def leak_free(text, n):
    """Like `results`, for an `f(mem, n)` that must also free all that it makes."""
    module = thorin.parse(f"{PRELUDE}{text} .fun .extern main(mem: M): [M, .I32] = f ((mem, {n}I32), return);")
    expected = results(text, n)
    for optimizer in "contify", "optimize":
        assert run_passes(module, f"{optimizer},reclaim").interpret(check_leaks=True).status == expected % 256
    return expected
