"""What the tests of Mim share."""

import pytest
from support.syntax_checks import assert_round_trip

import thorin
from thorin.testing import run_passes

PRELUDE = """let M = %mem.M 0; \
lam add(a b: I32): I32 = %core.wrap.add 0 (a, b); lam mul(a b: I32): I32 = %core.wrap.mul 0 (a, b); \
lam sub(a b: I32): I32 = %core.wrap.sub 0 (a, b); lam zero(a: I32): Bool = %core.icmp.e (a, 0I32); \
lam odd(a: I32): Bool = %core.conv.u 2 a; lam int {s: Nat} (i: Idx s): I32 = %core.conv.u i32 i; \
lam hide {T: *} (n: I32, x: T)@ff: T = (hide @T (sub (n, 1I32), x), x)#(zero n); """


def mim(text):
    """`hide (n, x)` is `x`, which neither folding nor the optimizer can see."""
    return thorin.parse(PRELUDE + text, "test.mim")


def refusal(text):
    with pytest.raises(thorin.ThorinError) as caught:
        mim(text).to_llvm(0)
    return thorin.diagnostic(caught.value)


def assert_refused_at_its_line(text, words):
    message = refusal("\n" + text)
    assert message.startswith("test.mim:2:") and words in message, message


def results(before, body, *arguments):
    """What `body` returns for each `n`: the same as it is read, printed and compiled. It leaks nothing."""
    main = "fun extern main(mem: M): [M, I32] = f ((mem, 3I32), return);"
    module = mim(f"{before} fun extern f(mem: M, n: I32): [M, I32] = {body}; {main}")
    printed = thorin.parse(assert_round_trip(module))
    module.to_llvm(0, verify=True)
    functions = [module.jit(0).f, module.jit(2).f, lambda n: module.call("f", n), lambda n: printed.call("f", n)]
    found = {tuple(function(n) % 2**32 for n in arguments) for function in functions}
    assert len(found) == 1, found
    run_passes(module, "lower,contify").interpret(check_leaks=True)
    return found.pop()
