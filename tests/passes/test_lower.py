import pytest
from support.pass_checks import PRELUDE, count, lambdas, results

import thorin
from thorin.testing import assert_rewrites, run_passes


def test_a_counted_loop_becomes_a_recursive_continuation():
    assert_rewrites(
        PRELUDE
        + """
        .con .extern f(n: .I32, body: .Cn [.I32, .I32, .Cn .I32], exit: .Cn .I32) =
            %affine.For (.i32, 1, .I32) (0I32, n, 2I32, 7I32, body, exit);
        """,
        "lower",
        PRELUDE
        + """
        .con .extern f(n: .I32, body: .Cn [.I32, .I32, .Cn .I32], exit: .Cn .I32) =
            .con loop(i acc: .I32) =
                .con more() = body (i, acc, .cn next: .I32 = loop (add (i, 2I32), next));
                (.cn () = exit acc, more)#(%core.icmp.ul (i, n)) ();
            loop (0I32, 7I32);
        """,
    )


def test_a_polymorphic_function_gets_one_copy_for_each_type():
    module = run_passes(
        PRELUDE
        + """
        .con id(T: *, x: T, k: .Cn T) = k x;
        .fun .extern f(a: .I32): .I32 =
            id (.I32, a, .cn b: .I32 = id (.Bool, zero b, .cn c: .Bool = id (.I32, (a, 9I32)#c, return)));
        """,
        "lower",
    )
    assert lambdas(module).count("id") == 2
    assert module.call("f", 0) == 9


def test_polymorphic_recursion_without_end_names_its_limit():
    text = """
    .con grow(T: *, x: T, k: .Cn []) = grow ([T, .I8], (x, 0I8), k);
    .fun .extern f(): [] = grow (.I32, 0I32, return);
    """
    with pytest.raises(thorin.ThorinError, match="does not end") as error:
        run_passes(PRELUDE + text, "lower")
    assert "--max-specialization" in error.value.notes[0].message


def test_a_polymorphic_export_is_refused():
    with pytest.raises(thorin.ThorinError, match="polymorphic"):
        run_passes(".con .extern f(T: *, x: T, k: .Cn T) = k x;", "lower")


def test_a_size_known_at_run_time_becomes_a_byte_count():
    module = run_passes(
        PRELUDE
        + """
        .fun .extern f(mem: M, n: .Nat): [M, %mem.Ptr0 «⊤:.Nat; .I32»] = return (%mem.alloc («n; .I32», 0) mem);
        """,
        "lower",
    )
    assert (count(module, "%mem.alloc"), count(module, "%mem.malloc"), count(module, "%core.nat.mul")) == (0, 1, 1)


PROGRAMS = {
    "only the selected call is made": (
        """
        .lam sum(n: .I32)@.ff: .I32 = (add (n, sum (pred n)), 0I32)#(zero n);
        .lam .extern f(n: .I32): .I32 = sum n;
        """,
        15,
    ),
    "a call that only a selected arm of a recursive function needs": (
        """
        .lam forever(n: .I32)@.ff: .I32 = forever (pred n);
        .lam .extern f(n: .I32): .I32 =
            .lam r(i: .I32)@.ff: .I32 = (r (pred i), (n, forever n)#(zero n))#(zero i);
            r n;
        """,
        5,
    ),
    "a recursive call that mentions only outer variables": (
        ".lam .extern f(n: .I32): .I32 = .lam r(b: .Bool)@.ff: .I32 = (r .tt, n)#b; add (r (zero n), r .tt);",
        10,
    ),
    "a call that another reaches through a cycle": (
        """
        .lam g(x: .I32)@.ff: .I32 = x;
        .lam .extern f(n: .I32): .I32 =
            .lam r(b: .Bool)@.ff: .I32 = (s .tt, g n)#b .and .lam s(b: .Bool)@.ff: .I32 = (r .tt, n)#b;
            add (s (zero n), g n);
        """,
        10,
    ),
    "a choice among calls of continuations": (
        ".fun .extern f(n: .I32): .I32 = (return (add (n, 1I32)), return 0I32)#(zero n);",
        6,
    ),
    "a polymorphic function as an argument": (
        """
        .con id(T: *, x: T, k: .Cn T) = k x;
        .con both(g: .Cn [T: *, T, .Cn T], n: .I32, k: .Cn .I32) =
            g (.Bool, zero n, .cn b: .Bool = g (.I32, (n, 0I32)#b, k));
        .fun .extern f(n: .I32): .I32 = both (id, n, return);
        """,
        5,
    ),
    "a curried polymorphic function that calls itself": (
        """
        .fun repeat(T: *)(g: .Fn T → T, n: .I32, x: T): T =
            (.cn () = g (x, .cn y: T = repeat T ((g, pred n, y), return)), .cn () = return x)#(zero n) ();
        .fun .extern f(n: .I32): .I32 = repeat .I32 ((.fn (x: .I32): .I32 = return (add (x, x)), n, 1I32), return);
        """,
        32,
    ),
    "an existential package": (
        """
        .con use(p: [T: *, x: T, show: .Fn T → .I32], k: .Cn .I32) = p#show (p#x, k);
        .fun .extern f(n: .I32): .I32 =
            use (([.I32, .I8], (n, 3I8), .fn (a: .I32, b: .I8): .I32 = return (add (a, %core.conv.u .i32 b))), return);
        """,
        8,
    ),
    "a choice among polymorphic functions": (
        """
        .con first(T: *, x y: T, k: .Cn T) = k x;
        .con second(T: *, x y: T, k: .Cn T) = k y;
        .fun .extern f(n: .I32): .I32 = (first, second)#(zero n) (.I32, n, 1I32, return);
        """,
        5,
    ),
    "an array passed by value with its size": (
        """
        .con last(n: .Nat, xs: «n; .I32», k: .Cn .I32) = k xs#(%core.idx n 0 (%core.nat.sub (n, 1)));
        .fun .extern f(n: .I32): .I32 = last (3, (1I32, 2I32, n), return);
        """,
        5,
    ),
    "a function over any float format": (
        """
        .con double(pe: «2; .Nat», x: %math.F pe, k: .Cn (%math.F pe)) = k (%math.arith.add 0 (x, x));
        .fun .extern f(n: .I32): .I32 =
            double (%math.f32, %math.conv.s2f %math.f32 n, .cn y: %math.F32 = return (%math.conv.f2s .i32 y));
        """,
        10,
    ),
    "arithmetic modulo a size known at run time": (
        """
        .con square(s: .Nat, x: .Idx s, k: .Cn (.Idx s)) = k (%core.wrap.mul 0 (x, x));
        .fun .extern f(n: .I32): .I32 =
            .let s = %core.bitcast .Nat n;
            square (s, %core.conv.u s 8I32, .cn y: .Idx s = return (%core.conv.u .i32 y));
        """,
        4,
    ),
    "a constant size that meets a dependent function": (
        """
        .con next(s: .Nat, x: .Idx s, k: .Cn (.Idx s)) = k (%core.wrap.add 0 (x, %core.idx s 0 1));
        .fun .extern f(n: .I32): .I32 = next (6, %core.conv.u 6 n, .cn y: .Idx 6 = return (%core.conv.u .i32 y));
        """,
        0,
    ),
    "a matrix whose rows have a size known at run time": (
        """
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let s = %core.bitcast .Nat n;
            .let (`mem, p) = %mem.slot («s; «s; .I32»», 0) (mem, 0);
            .lam at(i j: .I32): %mem.Ptr0 .I32 =
                .let row = %mem.lea (s, ‹s; «s; .I32»›, 0) (p, %core.conv.u s i);
                %mem.lea (s, ‹s; .I32›, 0) (row, %core.conv.u s j);
            .let `mem = %mem.store (%mem.store (mem, at (1I32, 0I32), 7I32), at (0I32, 1I32), 8I32);
            return (%mem.load (mem, at (1I32, 0I32)));
        """,
        7,
    ),
    "a size chosen at run time": (
        """
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let s = (4, 8)#(zero n);
            .let (`mem, p) = %mem.alloc («s; .I32», 0) mem;
            .let cell = %mem.lea (s, ‹s; .I32›, 0) (p, %core.conv.u s n);
            return (%mem.load (%mem.store (mem, cell, 3I32), cell));
        """,
        3,
    ),
    "operations as values": (
        ".fun .extern f(n: .I32): .I32 = return ((%core.wrap.add @.i32 0, %core.wrap.mul @.i32 0)#(zero n) (n, n));",
        10,
    ),
    "a large pack that uses its index": (
        ".fun .extern f(n: .I32): .I32 = return ‹i: 40; mul (n, %core.conv.u .i32 i)›#(%core.conv.u 40 n);",
        25,
    ),
    "a large table made by a pack": (
        """
        .fun pick(table: «40; .I32», n: .I32): .I32 = return table#(%core.conv.u 40 n);
        .fun .extern f(n: .I32): .I32 = pick ((‹i: 40; add (n, %core.conv.u .i32 i)›, n), return);
        """,
        10,
    ),
    "a function that matches through top": (
        """
        .con apply(g: .Cn [.Idx ⊤:.Nat, .Cn .I32], n: .I32, k: .Cn .I32) = g (n, k);
        .fun .extern f(n: .I32): .I32 = apply (.cn (x: .I8, k: .Cn .I32) = k (%core.conv.u .i32 x), n, return);
        """,
        5,
    ),
    "a call in one arm does not move the other's effect": (
        """
        .lam twice(n: .I32)@.ff: .I32 = add (n, n);
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .con divide() = return (%core.div.udiv (mem, (1I32, add (n, -5I32))));
            (.cn () = return (mem, 1I32), divide)#(zero (twice n)) ();
        """,
        1,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_meaning_is_kept(name):
    text, expected = PROGRAMS[name]
    assert results(text, 5) == expected
