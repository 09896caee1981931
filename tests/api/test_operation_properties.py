"""A plugin states what its operations keep, their derivatives and their control flow, with public names alone."""

import subprocess
import sys

import pytest

import thorin

PEEK = """
import thorin

PEEK = thorin.Dialect("peek", ".ax %peek.i32: [%mem.M, %mem.Ptr0 .I32] → [%mem.M, .I32];")

@PEEK.op("i32")
class Peek(thorin.Effect):
    def keeps(self, operands):
        return []

    def emit(self, b, call):
        return b.instr(f"load volatile i32, {b.typed(b.world.part(call.arg, 1))}")
"""

LONG_LOOP = """
.fun .extern main(mem: %mem.M): [%mem.M, .I32] =
    .con loop(mem: %mem.M, i: .I32) =
        .let (`mem, cell) = %mem.slot (.I32, 0) (mem, 0);
        .let (`mem, left) = %peek.i32 (%mem.store (mem, cell, %core.wrap.sub 0 (i, 1I32)), cell);
        (.cn mem: %mem.M = loop (mem, left), .cn mem: %mem.M = return (mem, 7I32))#(%core.icmp.e (left, 0I32)) mem;
    loop (mem, 5000000I32);
"""


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_a_slot_that_no_effect_keeps_is_reused_by_a_loop(level, tmp_path):
    (tmp_path / "peek.py").write_text(PEEK, encoding="utf-8")
    (tmp_path / "loop.thorin").write_text(LONG_LOOP, encoding="utf-8")
    command = [sys.executable, "-m", "thorin", "run", "loop.thorin", "--load", "peek.py", level]
    assert subprocess.run(command, cwd=tmp_path).returncode == 7


DECLARATIONS = """
.ax %own.product: [%mem.M, %math.F64, %math.F64] → [%mem.M, %math.F64];
.ax %own.pure: [%math.F64, %math.F64] → %math.F64;
.ax %own.scaled: [%mem.M, %math.F64, %mem.Ptr0 %math.F64] → [%mem.M, %math.F64];
"""

GRADIENT = """
.let R = %math.F64;
.fun f(mem: %mem.M, x y: R): [%mem.M, R] = {body};
.fun .extern slopes(mem: %mem.M, x y: R): [%mem.M, R, R] =
    .ret (result, pullback) = %autodiff.ad f $ (mem, x, y);
    pullback ((result#0_2, 1.0:R), return);
"""

EFFECT, PURE = "return (%own.product (mem, x, y))", "return (mem, %own.pure (x, y))"
PRODUCT = lambda s, x, y, r: s.times(y), lambda s, x, y, r: s.times(x)


def gradient(body, rule):
    own = thorin.Dialect("own", DECLARATIONS)

    @own.op("product", "scaled")
    class Product(thorin.Effect):
        partials = rule

        def execute(self, machine, arg):
            return arg[1] * arg[2]

        def emit(self, b, call):
            _, x, y = b.world.parts(call.arg)
            return b.instr(f"fmul {b.typed(x)}, {b.value(y)}")

    @own.op("pure")
    class Pure(thorin.Op):
        partials = rule

        def evaluate(self, arg):
            return arg[0] * arg[1]

        def emit(self, b, call):
            return b.instr("fmul double " + ", ".join(b.values(call.arg)))

    return thorin.parse(GRADIENT.format(body=body), dialects=[own])


@pytest.mark.parametrize("body", [EFFECT, PURE])
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        (PRODUCT, (5, 3)),
        ((PRODUCT[0], None), (5, 0)),
        ((), (0, 0)),
        ((lambda s, x, y, r: s.times(1 + 2 * r), lambda s, x, y, r: s.choose(y.test("g", x), s.times(4), 0)), (31, 4)),
        ((lambda s, x, y, r: s * x.apply("%math.pow", 2), lambda s, x, y, r: thorin.Number(s.world, s.node)), (9, 1)),
    ],
)
def test_an_operation_states_its_derivative(body, rule, expected):
    module = gradient(body, rule)
    assert module.call("slopes", 3.0, 5.0) == module.jit(2)["slopes"](3.0, 5.0) == expected


@pytest.mark.parametrize("body", [EFFECT, PURE])
@pytest.mark.parametrize(
    ("rule", "message"),
    [
        (None, "it has no rule"),
        (PRODUCT[:1], "one entry in `partials` for each operand: 2, not 1"),
        ((PRODUCT[0], lambda s, x, y, r: 1.0), "must give a `Number` of type"),
    ],
)
def test_a_missing_or_unfit_derivative_is_an_error(body, rule, message):
    with pytest.raises(thorin.ThorinError, match=message):
        gradient(body, rule).to_llvm()


def test_partials_do_not_hide_a_gradient_in_memory():
    body = """.let (`mem, p) = %mem.slot (R, 0) (mem, 0);
        return (%own.scaled (%mem.store (mem, p, y), x, p))"""
    with pytest.raises(thorin.ThorinError, match=r"the memory that `%own\.scaled` is given"):
        gradient(body, (lambda s, x, p, r: s.times(r / x), None)).to_llvm()


def test_only_a_gradient_loads_the_derivatives_of_math():
    script = """if 1:
        import sys, thorin
        thorin.parse(".fun .extern f(x: %math.F64): %math.F64 = return (%math.tri.sin 0 x);").to_llvm()
        print("thorin.dialects.math.partials" in sys.modules)
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "False\n"


FLOW = thorin.Dialect("flow", ".ax %flow.twice: .Cn [.Fn .I32 → .I32, .I32, .Cn .I32];")


@FLOW.op("twice")
class Twice(thorin.Op):
    """Applies a function twice, and adds the number of such operations so far."""

    def transfer(self, machine, then, arg):
        function, x, done = arg
        machine.require(x)
        count = machine.state[FLOW] = machine.state.get(FLOW, 0) + 1
        last = machine.continuation(lambda z: (done, z + count))
        return function, (x, machine.continuation(lambda y: (function, (y, last))))


def twice(start):
    text = f"""
        .fun triple(x: .I32): .I32 = return (%core.wrap.mul 0 (x, 3I32));
        .fun .extern f(x: .I32): .I32 = %flow.twice (triple, {start}, .cn y: .I32 = %flow.twice (triple, y, return));
    """
    return thorin.parse(text, dialects=[FLOW])


def test_an_operation_that_transfers_control_is_interpreted_with_new_state_in_each_run():
    module = twice("x")
    assert [module.call("f", 2), module.call("f", 2)] == [(2 * 9 + 1) * 9 + 2] * 2


def test_a_transfer_may_require_a_defined_value():
    with pytest.raises(thorin.ThorinError, match="unsigned overflow"):
        twice("%core.wrap.sub 2 (x, 5I32)").call("f", 2)
