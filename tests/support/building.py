"""Runs what the structured builder makes."""

from contextlib import contextmanager

import thorin


@contextmanager
def function_f(module, result=None, **options):
    """Inside the export `f`, which takes one `x` of 64 bits."""
    with module.build_program(**options) as b, b.function("f", {"x": b.i64}, result or b.i64, export=True) as f:
        yield b, f.x


def results(module, *inputs):
    """What `f` gives. The interpreter, native code at both levels and the printed program agree, and nothing leaks."""
    expected = [_signed(module.call("f", x)) for x in inputs]
    for level in 0, 2:
        module.to_llvm(level, verify=True)
        native = module.jit(level).f
        assert [_signed(native(x)) for x in inputs] == expected
    calls = "".join(f".ret (`mem, _) = run $ (mem, {x}I64); " for x in inputs)
    harness = f"""
        .fun run(mem: %mem.M, x: .I64): [%mem.M, .I64] = f (mem, x, .cn (m: %mem.M, _: %TYPE) = return (m, 0I64));
        .fun .extern main(mem: %mem.M): [%mem.M, .I32] = {calls} return (mem, 0I32);"""
    result = module.world.show(module.world.exports["f"].type.dom.ops[-1].dom.ops[-1])
    assert thorin.parse(str(module) + harness.replace("%TYPE", result)).interpret(check_leaks=True).status == 0
    return expected


def forms(module, level=0):
    return {row.name: row for row in module.explain(level)}


def _signed(x):
    return x - (1 << 64) if isinstance(x, int) and x >= 1 << 63 else x
