from support.pass_checks import PRELUDE, count, lambdas, results

from thorin.testing import assert_rewrites, run_passes

K = ".Cn [M, .I32]"
F = f".con .extern f(mem: M, n: .I32, k: {K}) ="
RANGE = """
.fun fold(i acc: .I32, step: .Fn [.I32, .I32] → .I32): .I32 =
    (.cn () = step ((acc, i), .cn next: .I32 = fold ((pred i, next, step), return)), .cn () = return acc)#(zero i) ();
"""


def test_a_function_that_is_called_once_is_inlined():
    before = f".con g(mem: M, x: .I32, k: {K}) = k (mem, mul (x, add (x, mul (x, x)))); {F} g (mem, n, k);"
    assert_rewrites(PRELUDE + before, "inline", PRELUDE + F + "k (mem, mul (n, add (n, mul (n, n))));")


def test_a_large_first_order_function_is_left_to_llvm():
    text = f"""
    .con g(mem: M, x: .I32, k: {K}) = k (mem, mul (x, add (x, mul (x, x))));
    {F} g (mem, n, .cn (mem: M, y: .I32) = g (mem, y, k));
    """
    assert_rewrites(PRELUDE + text, "inline", PRELUDE + text)


def test_a_returned_function_is_known_at_its_call():
    text = """
    .fun adder(a: .I32): Op = return (.fn (x: .I32): .I32 = return (add (x, a)));
    .fun .extern f(n: .I32): .I32 =
        .ret one = adder $ 1I32;
        .ret more = adder $ n;
        .ret x = one $ n;
        more (x, return);
    """
    assert_rewrites(PRELUDE + text, "optimize", PRELUDE + F + "k (mem, add (n, add (1I32, n)));")


def test_a_recursive_higher_order_function_becomes_a_loop_for_each_known_function():
    text = (
        RANGE
        + """
        .fun .extern f(n: .I32): .I32 =
            .ret sum = fold $ (n, 0I32, .fn (acc i: .I32): .I32 = return (add (acc, mul (i, n))));
            fold ((n, sum, .fn (acc i: .I32): .I32 = return (mul (acc, i))), return);
        """
    )
    module = run_passes(PRELUDE + text, "optimize,closure-convert")
    assert lambdas(module).count("fold") == 2
    assert "%clos" not in str(module) and str(module).count(".Cn") == 1
    assert results(text, 3) == 18 * 6


def test_contify_turns_tail_recursion_into_a_loop():
    before = f"""
    .con down(mem: M, i: .I32, out: {K}) = (.cn m: M = down (m, pred i, out), .cn m: M = out (m, i))#(zero i) mem;
    {F} down (mem, n, k);
    """
    after = f"""{F}
    .con down(mem: M, i: .I32) = (.cn m: M = down (m, pred i), .cn m: M = k (m, i))#(zero i) mem;
    down (mem, n);
    """
    assert_rewrites(PRELUDE + before, "contify", PRELUDE + after)


def test_contify_takes_a_recursive_group_at_once():
    text = """
    .fun even(n: .I32): .I32 = (.cn () = odd (pred n, return), .cn () = return 1I32)#(zero n) ()
    .and .fun odd(n: .I32): .I32 = (.cn () = even (pred n, return), .cn () = return 0I32)#(zero n) ();
    .fun .extern f(n: .I32): .I32 = even (n, return);
    """
    assert str(run_passes(PRELUDE + text, "contify")).count(".Cn") == 1


def test_dead_and_constant_parameters_go():
    loop = "(.cn m: M = g (m, {}), .cn m: M = k (m, {}))#(zero i) mem;"
    before = f"{F} .con g(mem: M, i dead c: .I32) = {loop.format('pred i, dead, c', 'c')} g (mem, n, n, 7I32);"
    after = f"{F} .con g(mem: M, i: .I32) = {loop.format('pred i', '7I32')} g (mem, n);"
    assert_rewrites(PRELUDE + before, "prune-params", PRELUDE + after)


SLOT = """
.fun .extern f(mem: M, n: .I32): [M, .I32] =
    .let (`mem, sum) = %mem.slot (.I32, 0) (mem, 0);
    .con loop(mem: M, i: .I32) =
        .let (`mem, x) = %mem.load (mem, sum);
        .con more(mem: M) = loop (%mem.store (mem, sum, add (x, i)), pred i);
        (more, .cn mem: M = return (mem, x))#(zero i) mem;
    loop (%mem.store (mem, sum, 0I32), n);
"""


def test_a_slot_becomes_a_parameter():
    after = f"""{F}
    .con loop(mem: M, i x: .I32) = (.cn m: M = loop (m, pred i, add (x, i)), .cn m: M = k (m, x))#(zero i) mem;
    loop (mem, n, 0I32);
    """
    assert_rewrites(PRELUDE + SLOT, "promote-slots", PRELUDE + after)


def test_a_slot_that_a_continuation_may_revisit_stays():
    text = """
    .fun .extern f(mem: M, twice: .Fn M → M): [M, .I32] =
        .let (`mem, runs) = %mem.slot (.I32, 0) (mem, 0);
        .ret `mem = twice $ %mem.store (mem, runs, 0I32);
        return (%mem.load (mem, runs));
    """
    assert count(run_passes(PRELUDE + text, "promote-slots"), "%mem.slot") == 1


def test_a_function_with_a_slot_is_not_merged_into_a_loop():
    text = """
    .ccon scan [M, %mem.Ptr0 .I32, .Cn M];
    .fun read(mem: M): [M, .I32] =
        .let (`mem, p) = %mem.slot (.I32, 0) (mem, 0);
        scan (mem, p, .cn mem: M = return (%mem.load (mem, p)));
    .fun .extern f(mem: M): M =
        .con loop(mem: M) = read (mem, .cn (mem: M, x: .I32) = (loop, return)#(zero x) mem);
        loop mem;
    """
    assert "read" in lambdas(run_passes(PRELUDE + text, "optimize"))
