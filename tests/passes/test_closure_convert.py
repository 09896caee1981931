import pytest
from support.pass_checks import PRELUDE, count, forms, results

import thorin
from thorin.testing import assert_rewrites, run_passes

APPLY = ".fun apply(g: Op, x: .I32): .I32 = g (x, return);"


def test_a_known_function_takes_its_captures_as_arguments():
    head = ".con .extern f(mem: M, n: .I32, k: .Cn [M, .I32]) ="
    before = f"""{head}
        .con g(mem: M, x: .I32, out: .Cn [M, .I32]) = out (mem, mul (x, n));
        g (mem, 2I32, .cn (mem: M, y: .I32) = g (mem, y, k));
    """
    after = f"""
    .con g(mem: M, n x: .I32, out: .Cn [M, .I32]) = out (mem, mul (x, n));
    {head} g (mem, n, 2I32, .cn (mem: M, y: .I32) = g (mem, n, y, k));
    """
    assert_rewrites(PRELUDE + before, "closure-convert", PRELUDE + after)


def test_each_lambda_gets_the_cheapest_form():
    found = forms(
        APPLY
        + """
        .fun make(n: .I32): Op = .fun returned(x: .I32): .I32 = return (add (x, n)); return returned;
        .fun closed(x: .I32): .I32 = return (mul (x, x));
        .fun .extern f(n: .I32): .I32 =
            .fun passed(x: .I32): .I32 = return (mul (x, n));
            .fun called(x: .I32): .I32 = return (add (x, n));
            .con join(x: .I32) = called (x, return);
            .con after(g: Op) =
                .ret a = apply $ (g, n);
                .ret b = apply $ (passed, a);
                .ret c = apply $ (closed, b);
                join (add (c, c));
            make (n, after);
        """
    )
    assert {name: found[name].form for name in ("join", "after", "called", "closed", "passed", "returned")} == {
        "join": "block",
        "after": "return point",
        "called": "lifted",
        "closed": "static closure",
        "passed": "stack closure",
        "returned": "heap closure",
    }
    assert not any(form.in_cps for form in found.values())


def test_the_largest_outer_node_is_captured_and_packed_by_alignment():
    found = forms(
        """
        .fun .extern f(mem: M, p: %mem.Ptr0 Op, a: .I8, b c: .I32, d: .I64, e: .I8): M =
            .fun g(x: .I32): .I32 =
                .let small = %core.wrap.add 0 (%core.wrap.add 0 (%core.conv.u .i8 x, a), e);
                .let wide = %core.shr.l (d, %core.conv.u .i64 x);
                return (add (add (%core.conv.u .i32 small, mul (b, c)), %core.conv.u .i32 wide));
            return (%mem.store (mem, p, g));
        """
    )
    assert (len(found["g"].environment.captures), found["g"].record_bytes) == (4, 16 + 8 + 4 + 1 + 1 + 2)


def test_a_recursive_group_shares_one_record():
    text = (
        APPLY
        + """
        .fun .extern f(n: .I32): .I32 =
            .fun even(i: .I32): .I32 = (.cn () = odd (pred i, return), .cn () = return n)#(zero i) ()
            .and .fun odd(i: .I32): .I32 = (.cn () = even (pred i, return), .cn () = return (mul (n, n)))#(zero i) ();
            apply ((even, n), return);
        """
    )
    module = run_passes(PRELUDE + text, "closure-convert")
    assert count(module, "%clos.pack.stack") + count(module, "%clos.pack.heap") == 1
    assert results(text, 5) == 25


def test_only_the_functions_that_a_continuation_cuts_across_stay_in_cps():
    found = forms(
        """
        .fun square(x: .I32): .I32 = return (mul (x, x));
        .con save(mem: M, p: %mem.Ptr0 (.Cn M), k: .Cn M) = k (%mem.store (mem, p, k));
        .fun .extern f(mem: M, p: %mem.Ptr0 (.Cn M), n: .I32): [M, .I32] =
            save (mem, p, .cn mem: M = square (n, .cn x: .I32 = return (mem, x)));
        """
    )
    assert found["save"].in_cps and not found["square"].in_cps


def test_a_function_that_never_returns_costs_its_callers_nothing():
    found = forms(
        """
        .ccon exit [M, .I32];
        .con panic(mem: M, code: .I32) = exit (mem, add (code, code));
        .fun check(mem: M, n: .I32): M = (return, .cn mem: M = panic (mem, 1I32))#(zero n) mem;
        .fun .extern f(mem: M, n: .I32): M =
            check ((mem, n), .cn mem: M = (return, .cn m: M = panic (m, n))#(zero n) mem);
        """
    )
    assert not found["check"].in_cps


def test_the_manager_first_runs_what_is_missing():
    module = thorin.parse(PRELUDE + APPLY + ".lam .extern f(n: .I32): .I32 = add (n, n);").run("closure-convert")
    assert "mem: %mem.M" in str(module)


def test_a_closure_that_is_only_passed_on_costs_no_count():
    text = (
        APPLY
        + """
        .fun make(n: .I32): Op = return (.fn (x: .I32): .I32 = return (add (x, n)));
        .fun .extern f(n: .I32): .I32 = .ret g = make $ n; .ret x = apply $ (g, n); apply ((g, x), return);
        """
    )
    module = run_passes(PRELUDE + text, "reclaim")
    assert (count(module, "%heap.count.dup"), count(module, "%heap.count.drop")) == (0, 1)


def test_a_stored_closure_is_pinned():
    text = """
    .fun .extern f(mem: M, p: %mem.Ptr0 Op, n: .I32): M =
        return (%mem.store (mem, p, .fn (x: .I32): .I32 = return (add (x, n))));
    """
    assert count(run_passes(PRELUDE + text, "reclaim"), "%heap.pin") == 1


def _many(prefix, count):
    return [f"{prefix}{i}" for i in range(count)]


def _sum(names):
    return names[0] if len(names) == 1 else f"add (mul ({names[0]}, n), {_sum(names[1:])})"


PROGRAMS = {
    "a lifted function with more captures than arguments": (
        ".fun id(x: .I32): .I32 = return x; .fun .extern f(n: .I32): .I32 ="
        + "".join(f".ret {name} = id $ n;" for name in _many("c", 20))
        + f".fun g(n: .I32): .I32 = return ({_sum(_many('c', 20))}); .ret y = g $ 1I32; g (y, return);",
        5 * 100 * 19 + 5,
    ),
    "an object whose methods capture the object": (
        """
        .rec Counter = [get: .Fn [] → .I32, me: .Fn [] → Counter];
        .fun new(n: .I32): Counter =
            .fun get(): .I32 = return n .and .fun me(): Counter = return (get, me);
            return (get, me);
        .fun .extern f(n: .I32): .I32 = .ret a = new $ n; .ret b = a#me $ (); .ret c = b#me $ (); c#get ((), return);
        """,
        5,
    ),
    "closures in a large array": (
        """
        .fun pick(table: «40; Op», n: .I32): .I32 = table#(%core.conv.u 40 n) (n, return);
        .fun make(n: .I32): «40; Op» =
            return ‹i: 40; .fn (x: .I32): .I32 = return (add (mul (x, n), %core.conv.u .i32 i))›;
        .fun .extern f(n: .I32): .I32 = .ret table = make $ n; pick ((table, n), return);
        """,
        30,
    ),
    "an undefined closure that is never called": (
        """
        .fun .extern f(n: .I32): .I32 =
            .con loop(i: .I32, g: Op) =
                (.cn () = loop (pred i, .fn (x: .I32): .I32 = return (add (x, i))), .cn () = g (n, return))#(zero i) ();
            loop (n, ⊥:Op);
        """,
        6,
    ),
    "a list of slots made in a loop": (
        """
        .rec Node = [value: .I32, next: %mem.Ptr0 Node];
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .con sum(mem: M, i total: .I32, list: %mem.Ptr0 Node) =
                .con more(mem: M) =
                    .let (`mem, node) = %mem.load (mem, list);
                    sum (mem, pred i, add (total, node#value), node#next);
                (more, .cn mem: M = return (mem, total))#(zero i) mem;
            .con build(mem: M, i: .I32, list: %mem.Ptr0 Node) =
                .con more(mem: M) =
                    .let (`mem, node) = %mem.slot (Node, 0) (mem, 0);
                    build (%mem.store (mem, node, (i, list)), pred i, node);
                (more, .cn mem: M = sum (mem, n, 0I32, list))#(zero i) mem;
            build (mem, n, %core.bitcast (%mem.Ptr0 Node) 0);
        """,
        15,
    ),
    "a tail call that can reach a slot": (
        """
        .fun down(mem: M, i: .I32, outer: %mem.Ptr0 .I32): [M, .I32] =
            .let (`mem, own) = %mem.slot (.I32, 0) (mem, 0);
            .let (`mem, x) = %mem.load (%mem.store (mem, own, 0I32), outer);
            .con more(mem: M) = down ((%mem.store (mem, own, add (x, i)), pred i, own), return);
            (more, .cn mem: M = return (mem, x))#(zero i) mem;
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let (`mem, start) = %mem.slot (.I32, 0) (mem, 0);
            down ((%mem.store (mem, start, 0I32), n, start), return);
        """,
        15,
    ),
    "a struct of one closure": (
        """
        .rec Box = [g: Op];
        .fun open(box: Box, n: .I32): .I32 = box#g (n, return);
        .fun close(n: .I32): Box = return (.fn (x: .I32): .I32 = return (mul (x, n)));
        .fun .extern f(n: .I32): .I32 = .ret box = close $ n; open ((box, n), return);
        """,
        25,
    ),
    "an export that jumps out of itself and is called from inside": (
        APPLY
        + """
        .fun .extern inner(n: .I32): .I32 =
            .let leave = return;
            apply ((.fn (x: .I32): .I32 = leave (mul (x, x)), n), .cn x: .I32 = return 0I32);
        .fun .extern f(n: .I32): .I32 = .ret a = apply $ (inner, n); inner (a, return);
        """,
        625,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_meaning_is_kept(name):
    text, expected = PROGRAMS[name]
    assert results(text, 5) == expected
