"""Where a pure call is made, and when its result is kept for later users."""

import pytest
from support.pass_checks import PRELUDE, leak_free
from support.small_programs import Program, named

import thorin
from thorin.analysis.effects import place_effects
from thorin.analysis.laziness import Laziness
from thorin.analysis.sites import Sites
from thorin.dialects.base import is_effect

CALL = ".con .extern f(mem: M, pure: .I32 → .I32, n: .I32, k: Return) = .let call = pure n;"
LOOP = """
.con loop(i: .I32) = (.cn () = loop (BODY), .cn () = k (mem, EXIT))#(zero i) ();
loop n;
"""


def fate(text):
    """The home of the call, or `shared`, or None if each user makes it."""
    program = Program(text)
    sites, call = Sites(program.world, program.world.exports.values()), program["call"]
    laziness = Laziness(sites, place_effects(sites, is_effect), lambda _: True)
    return (
        "shared" if call in laziness.shared else named(laziness.homes[call][0].lam) if call in laziness.homes else None
    )


def test_a_call_waits_for_the_lambda_that_uses_it():
    assert fate(f"{CALL} .con next(m: M) = k (m, call); next mem;") == "next"


def test_a_call_that_every_arm_needs_is_made_before_the_branch():
    assert fate(f"{CALL} (.cn () = k (mem, call), .cn () = k (mem, pred call))#(zero n) ();") == "f"


def test_users_that_exclude_each_other_each_make_it():
    arms = ".cn () = k (mem, call), .cn () = k (mem, n), .cn () = k (mem, pred call)"
    assert fate(f"{CALL} ({arms})#(%core.conv.u 3 n) ();") is None


def test_users_that_may_follow_each_other_share_it():
    assert (
        fate(f"""{CALL}
    .con join(x: .I32) = (.cn () = k (mem, x), .cn () = k (mem, add (x, call)))#(zero x) ();
    (.cn () = join call, .cn () = join n)#(zero n) ();
    """)
        == "shared"
    )


@pytest.mark.parametrize(
    ("body", "exit", "expected"),
    [("add (i, call)", "i", "shared"), ("add (i, call)", "call", "f"), ("pred i", "add (i, call)", "λ")],
)
def test_a_loop_does_not_make_it_again(body, exit, expected):
    text = CALL + LOOP.replace("BODY", body).replace(".cn () = k (mem, EXIT)", "done").replace("EXIT", exit)
    text = text.replace(".con loop(i: .I32) =", f".con loop(i: .I32) = .con done() = k (mem, {exit});")
    assert fate(text) == expected.replace("λ", "done")


def test_a_call_that_is_quick_is_made_again():
    text = ".lam pure(x: .I32)@.ff: .I32 = mul (x, x);" + CALL.replace("pure: .I32 → .I32, ", "")
    assert fate(text + LOOP.replace("BODY", "add (i, call)").replace("EXIT", "i")) != "shared"


IS = ".lam is(a b: .I32): .Bool = %core.icmp.e (a, b);"
F = ".fun .extern f(mem: M, n: .I32): [M, .I32] ="

# Each would take 2ⁿ steps if its recursive call were made for each use.
RECURSIONS = {
    "two selections": """
        .lam g(n: .I32)@.ff: .I32 =
            .let below = g (pred n);
            (add ((below, 1I32)#(is (n, 100I32)), (mul (below, 2I32), 2I32)#(is (n, 200I32))), 1I32)#(zero n);
    """,
    "a test and then a tail call": """
        .lam g(n: .I32)@.ff: .I32 =
            .let below = g (pred n);
            ((below, 0I32)#(is ((below, 0I32)#(is (n, 100I32)), 5I32)), 1I32)#(zero n);
    """,
    "a loop": """
        .lam g(n: .I32)@.ff: .I32 =
            .let below = g (pred n);
            .fun sum(count: .I32): .I32 =
                .con loop(i total: .I32) =
                    (.cn () = loop (pred i, add (total, below)), .cn () = return total)#(zero i) ();
                loop (count, 0I32);
            (%direct.cps2ds (.I32, .I32) sum 3I32, 1I32)#(zero n);
    """,
    "a closure that is returned": """
        .lam later(h: .I32 → .I32, n: .I32)@.ff: .I32 → .I32 = λ (x: .I32)@.ff: .I32 = add (x, h n);
        .lam g(n: .I32)@.ff: .I32 = .let h = later (g, pred n); (h (h (h 0I32)), 1I32)#(zero n);
    """,
}


@pytest.mark.parametrize("name", RECURSIONS)
def test_a_recursion_takes_linear_time(name):
    text = f"{IS} {RECURSIONS[name]} {F} return (mem, g n);"
    base = 1 if "tail" in name else 3
    assert leak_free(text, 4) == base**4
    assert thorin.parse(PRELUDE + text).jit(0).f(90) % 2**32 == base**90 % 2**32


def test_a_shared_call_that_comes_last_is_still_a_tail_call():
    text = f"""{PRELUDE}{IS}
    .lam g(n: .I32)@.ff: .I32 =
        .let below = g (pred n);
        ((below, 0I32)#(is ((0I32, below)#(is (n, 3I32)), 5I32)), 1I32)#(zero n);
    {F} return (mem, g n);"""
    assert thorin.parse(text).jit(0).f(20_000_000) == 1


@pytest.mark.parametrize("step", ["step (x, 1I32)", "add (mul (x, x), 1I32)"])
def test_arms_that_each_need_a_longer_chain_give_linear_code(step):
    def program(count):
        lines = [f".let `x = {step}; .con case{i}() = return (mem, x);" for i in range(count)]
        arms = ", ".join([".cn () = return (mem, 0I32)", *[f"case{i}" for i in range(count)]])
        return f"""
        .lam step(a b: .I32)@.ff: .I32 = add (mul (a, a), b);
        {F} .let x = step (n, n); {" ".join(lines)} ({arms})#(%core.conv.u {count + 1} n) ();"""

    assert leak_free(program(30), 2) == 37**2 + 1
    small, large = [len(thorin.parse(PRELUDE + program(count)).to_llvm(0)) for count in (50, 200)]
    assert large < 4.5 * small


def test_a_call_is_made_before_a_closure_that_uses_it_is_stored():
    module = thorin.parse(f"""{PRELUDE}
        .lam slow(n: .I32)@.ff: .I32 = (slow (add (n, -1I32)), 5I32)#(%core.icmp.e (n, 0I32));
        .con .extern f(mem: M, n: .I32, k: .Cn [M, .I32]) =
            .let five = slow n;
            .let (`mem, cell) = %data.ref (mem, λ (x: .I32)@.ff: .I32 = add (x, five));
            .con later() = .let (m, g) = %data.get (mem, cell); k (m, g five);
            later ();""")
    assert module.run("lower", verify=True).call("f", 3) == 10
