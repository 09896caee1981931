import pytest
from support.pass_checks import PRELUDE, count, results

import thorin
from thorin.testing import assert_rewrites, run_passes

EXPORT = ".con .extern f(mem: M, x: .I32, k: .Cn [M, .I32]) = "
NORMAL = PRELUDE + ".con g(mem: M, x: .I32, k: .Cn [M, .I32]) = k (mem, add (x, x));" + EXPORT + "g (mem, x, k);"


@pytest.mark.parametrize(
    ("function", "call"),
    [
        (".con g(x: .I32, k: .Cn [M, .I32], mem: M) = k (mem, add (x, x));", "g (x, k, mem);"),
        (".con g((x: .I32, (u: [], mem: M)), k: .Cn [M, .I32]) = k (mem, add (x, x));", "g ((x, ((), mem)), k);"),
        (".con g(a: M, x: .I32, b: M, k: .Cn [M, .I32]) = k (b, add (x, x));", "g (mem, x, mem, k);"),
        (".con g(x: .I32, k: .Cn [M, .I32]) = k (%mem.m, add (x, x));", "g (x, k);"),
    ],
    ids=["moved", "nested", "merged", "inserted"],
)
def test_mem_ends_up_first(function, call):
    assert_rewrites(PRELUDE + function + EXPORT + call, "mem-normalize", NORMAL)


def test_types_behind_pointers_are_normalized():
    assert_rewrites(
        PRELUDE + ".con .extern f(p: %mem.Ptr0 [.I8, .Cn [.I32, M]], k: .Cn []) = k ();",
        "mem-normalize",
        PRELUDE + ".con .extern f(mem: M, p: %mem.Ptr0 [.I8, .Cn [M, .I32]], k: .Cn M) = k mem;",
    )


def test_an_effect_moves_into_the_arms_that_need_it_and_no_other():
    head = PRELUDE + ".con .extern f(mem: M, p: %mem.Ptr0 .I32, c: .Idx 3, k: .Cn M) ="
    arms = "(.cn {0} = k (%mem.store (mem, p, 1I32)), .cn {0} = k mem, .cn {0} = k (%mem.store (mem, p, 1I32)))#c {1};"
    assert_rewrites(head + arms.format("()", "()"), "mem-normalize", head + arms.format("(mem: M)", "mem"))


def test_a_closure_captures_the_loaded_value():
    head = PRELUDE + ".con .extern f(mem: M, p: %mem.Ptr0 .I32, q: %mem.Ptr0 (.Cn [M, .Cn [M, .I32]]), k: .Cn M) ="
    get = ".con get(m: M, out: .Cn [M, .I32]) = out (m, x);"
    assert_rewrites(
        head + f".let (_, x) = %mem.load (mem, p); {get} k (%mem.store (mem, q, get));",
        "mem-normalize",
        head + f".let (`mem, x) = %mem.load (mem, p); {get} k (%mem.store (mem, q, get));",
    )


def test_a_dead_effect_goes():
    text = PRELUDE + ".con .extern f(mem: M, p: %mem.Ptr0 .I32, k: .Cn M) = .let _ = %mem.store (mem, p, 1I32); k mem;"
    assert count(run_passes(text, "mem-normalize"), "%mem.store") == 0


def test_it_is_idempotent_at_the_c_boundary():
    text = """
    .rec Point = [.I32, %math.F64];
    .ccon visit [Point, .Fn Point → [.I8, [.I8, .I64]], .Cn [.I8, [.I8, .I64]]];
    .fun label(p: Point): [.I8, [.I8, .I64]] = return (1I8, (2I8, 3I64));
    .fun .extern f(p: Point): [.I8, [.I8, .I64]] = visit (p, label, return);
    """
    once = run_passes(PRELUDE + text, "mem-normalize")
    declared = [line for line in once.to_llvm().splitlines() if "@visit" in line and line.startswith("declare")]
    assert declared[0] in thorin.parse(str(once)).to_llvm(verify=True)


def test_a_capturing_function_is_refused_at_the_c_boundary():
    text = """
    .ccon each [Op, .Cn []];
    .fun .extern f(n: .I32): [] = each (.fn (x: .I32): .I32 = return n, return);
    """
    with pytest.raises(thorin.ThorinError, match="captures"):
        run_passes(PRELUDE + text, "mem-normalize")


PROGRAMS = {
    "a guarded division that two arms and their join share": (
        """
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let (_, q) = %core.div.udiv (mem, (100I32, n));
            .con join(x: .I32) = return (mem, add (x, q));
            .let which = %core.conv.u 3 n;
            (.cn () = return (mem, 0I32), .cn () = join 1I32, .cn () = join q)#which ();
        """,
        {0: 0, 4: 26, 5: 40},
    ),
    "an effect stays out of a loop that is an arm": (
        """
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let (`mem, p) = %mem.slot (.I32, 0) (mem, 0);
            .let ready = %mem.store (mem, p, 3I32);
            .let (_, q) = %core.div.udiv (ready, (12I32, n));
            .con loop(m: M, i acc: .I32) =
                (.cn () = loop (m, pred i, add (acc, q)), .cn () = return (m, acc))#(zero i) ();
            .con none(m: M, i acc: .I32) = return (m, 0I32);
            (loop, none)#(zero n) (mem, n, 0I32);
        """,
        {0: 0, 4: 12},
    ),
    "an effect with no variable runs where it is used": (
        """
        .let (start, cell) = %mem.alloc (.I32, 0) %mem.m;
        .fun .extern f(n: .I32): .I32 =
            return (%mem.load (%mem.store (%mem.store (start, cell, 1I32), cell, n), cell))#1_2;
        """,
        {4: 4},
    ),
    "a token inside stored data": (
        """
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let (`mem, p) = %mem.slot ([M, .I32], 0) (mem, 0);
            .let (`mem, x) = %mem.load (%mem.store (mem, p, (mem, n)), p);
            return (mem, x#1_2);
        """,
        {4: 4},
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_meaning_is_kept(name):
    text, expected = PROGRAMS[name]
    assert {arg: results(text, arg) for arg in expected} == expected
