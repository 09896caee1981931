"""Which continuations become exits, which functions stay in CPS, and what happens to the slots of those."""

import pytest
from support.pass_checks import PRELUDE, count, forms, leak_free

import thorin
from thorin.testing import run_passes

TYPES = ".let K = .Cn [M, .I32];"
F = ".fun .extern f(mem: M, n: .I32): [M, .I32] ="


def in_cps(text):
    return {name for name, decision in forms(text).items() if name and decision.in_cps}


def descend(parameters):
    """A recursion that adds 1 at each level, and fails at the bottom if it started above 5."""
    return f"""{TYPES}
    .con descend(mem: M, i depth: .I32, {parameters}: K) =
        .con bottom(mem: M) =
            (.cn mem: M = ret (mem, 0I32), .cn mem: M = fail (mem, depth))#(%core.icmp.sg (depth, 5I32)) mem;
        .con deeper(mem: M) =
            .con after(mem: M, x: .I32) = ret (mem, add (x, 1I32));
            descend (mem, pred i, add (depth, 1I32), {parameters.replace(" ", ", ").replace("ret", "after")});
        (deeper, bottom)#(zero i) mem;
    {F}
        .con failed(mem: M, depth: .I32) = return (mem, mul (depth, 100I32));
        descend (mem, n, 0I32, {parameters.replace(" ", ", ").replace("ret", "return").replace("fail", "failed")});
    """


def test_a_handler_is_a_block_of_the_function_that_installs_it():
    text = descend("fail ret")
    assert not in_cps(text) and forms(text)["failed"].form == "block"
    assert count(run_passes(PRELUDE + text, "reclaim"), "%clos.pack.heap") == 0
    assert (leak_free(text, 3), leak_free(text, 7)) == (3, 700)


def test_the_handler_may_come_after_the_return():
    text = descend("ret fail")
    assert (leak_free(text, 3), leak_free(text, 7)) == (3, 700)


def test_a_return_that_an_inner_function_captures_is_an_exit():
    text = f"""{TYPES}
    .con twice(mem: M, g: .Cn [M, .I32, K], x: .I32, k: K) = g (mem, x, .cn (mem: M, y: .I32) = g (mem, y, k));
    {F}
        .con step(mem: M, x: .I32, k: K) =
            (.cn mem: M = k (mem, pred x), .cn mem: M = return (mem, 99I32))#(zero x) mem;
        twice (mem, step, n, .cn (mem: M, y: .I32) = twice (mem, step, y, return));
    """
    assert not in_cps(text)
    assert (leak_free(text, 2), leak_free(text, 9)) == (99, 5)


def test_what_is_alive_in_a_frame_that_is_left_is_freed():
    text = f"""{TYPES}
    .con check(mem: M, x: .I32, fail k: K) = (.cn mem: M = k (mem, x), .cn mem: M = fail (mem, 42I32))#(zero x) mem;
    .con work(mem: M, x: .I32, fail k: K) =
        .let (`mem, cell) = %data.ref (mem, x);
        .con more(mem: M, y: .I32) = .let (`mem, z) = %data.get (mem, cell); k (mem, add (y, z));
        check (mem, x, fail, .cn (mem: M, y: .I32) = check (mem, pred y, fail, more));
    {F} work (mem, n, return, .cn (mem: M, y: .I32) = work (mem, y, return, return));
    """
    assert [leak_free(text, n) for n in (0, 1, 4)] == [42, 42, 13]


def test_a_stored_handler_stays_in_cps():
    text = f"""{TYPES}
    .con install(mem: M, cell: %mem.Ptr0 K, handler k: K) = k (%mem.store (mem, cell, handler), 1I32);
    {F}
        .let (`mem, cell) = %mem.alloc (K, 0) mem;
        .con handler(mem: M, x: .I32) = return (mem, add (x, n));
        .con raise(mem: M, x: .I32) = .let (`mem, found) = %mem.load (mem, cell); found (%mem.free (mem, cell), x);
        install (mem, cell, handler, .cn (mem: M, x: .I32) = install (mem, cell, handler, raise));
    """
    assert "f" in in_cps(text)
    assert leak_free(text, 5) == 6


REPEATING = {
    "a retry from a handler": f"""{TYPES}
    .con attempt(mem: M, i: .I32, fail k: K) =
        (.cn mem: M = fail (mem, pred i), .cn mem: M = k (mem, 7I32))#(zero i) mem;
    .con retry(mem: M, i: .I32, k: K) = attempt (mem, i, .cn (mem: M, j: .I32) = retry (mem, j, k), k);
    {F} retry (mem, n, .cn (mem: M, x: .I32) = retry (mem, x, return));
    """,
    "a new handler in each tail call": f"""{TYPES}
    .con spin(mem: M, i: .I32, fail k: K) =
        .con again(mem: M) = spin (mem, pred i, .cn (mem: M, x: .I32) = k (mem, add (x, i)), k);
        (again, .cn mem: M = fail (mem, 6I32))#(zero i) mem;
    {F} spin (mem, n, return, .cn (mem: M, x: .I32) = spin (mem, 0I32, return, return));
    """,
    "continuations that swap places": f"""{TYPES}
    .con flip(mem: M, i: .I32, a b: K) =
        (.cn mem: M = flip (mem, pred i, b, a), .cn mem: M = a (mem, 6I32))#(zero i) mem;
    {F} flip (mem, n, .cn (mem: M, x: .I32) = return (mem, add (x, 1I32)), return);
    """,
}


@pytest.mark.parametrize("name", REPEATING)
def test_what_needed_no_stack_in_cps_needs_none_with_exits(name):
    module, expected = thorin.parse(PRELUDE + REPEATING[name]), leak_free(REPEATING[name], 4)
    assert module.jit(0).f(20_000_000) == expected


def resumed_twice(body):
    """`body` runs twice, in a function that stays in CPS. It has `counter`, a slot, and ends with a call of `next`."""
    return f"""{TYPES}
    .con bump(mem: M, p: %mem.Ptr0 .I32, k: K) =
        .let (`mem, old) = %mem.load (mem, p);
        k (%mem.store (mem, p, add (old, 1I32)), old);
    {F}
        .let (`mem, saved) = %mem.alloc (K, 0) mem;
        .let (`mem, counter) = %mem.slot (.I32, 0) (mem, 0);
        .con next(mem: M, old: .I32) =
            .let (`mem, k) = %mem.load (mem, saved);
            (.cn mem: M = return (%mem.free (mem, saved), add (old, n)), .cn mem: M = k (mem, old))#(zero old) mem;
        .con again(mem: M, x: .I32) = {body};
        again (%mem.store (%mem.store (mem, counter, 0I32), saved, again), 0I32);
    """


def test_a_slot_of_a_function_in_cps_is_freed_with_the_last_continuation_that_reaches_it():
    text = resumed_twice("bump (mem, counter, .cn (mem: M, x: .I32) = bump (mem, counter, next))")
    module = run_passes(PRELUDE + text, "reclaim")
    assert (count(module, "%heap.cell"), count(module, "%heap.pin")) == (1, 0)
    assert leak_free(text, 10) == 11


def test_such_a_slot_is_pinned_once_its_address_is_stored():
    text = resumed_twice(
        """.let (`mem, far) = %mem.alloc (%mem.Ptr0 .I32, 0) mem;
        .let (`mem, p) = %mem.load (%mem.store (mem, far, counter), far);
        bump (%mem.free (mem, far), p, next)"""
    )
    assert count(run_passes(PRELUDE + text, "reclaim"), "%heap.pin") > 0
    assert leak_free(text, 10) == 11


def test_a_closure_that_is_never_called_may_still_take_an_exit():
    text = f"""{TYPES}
    .con fails(mem: M, x: .I32, fail ret: K) = fail (mem, x);
    .con run(mem: M, x: .I32, unused: .Cn [M, .I32, K, K], fail ret: K) =
        (.cn mem: M = ret (mem, x), .cn mem: M = fail (mem, x))#(zero x) mem;
    {F} run (mem, n, fails, .cn (mem: M, x: .I32) = return (mem, 7I32), return);
    """
    assert not in_cps(text)
    assert (leak_free(text, 0), leak_free(text, 3)) == (7, 3)
