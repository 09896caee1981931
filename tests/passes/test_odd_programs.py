"""Programs at the edges of the language. Each `f` gives the same at every level, and in the interpreter."""

import pytest
from support.pass_checks import PRELUDE, results

import thorin

PROGRAMS = {
    "types with one value": (
        """
        .rec Empty = [];
        .rec Token = [t: M];
        .fun ping(e: Empty, t: Token, u: .Idx 1, n: .I32): [Empty, .I32] =
            (.cn () = pong ((e, t, u, pred n), return), .cn () = return (e, 3I32))#(zero n) ()
        .and .fun pong(e: [], t: Token, u: .Idx 1, n: .I32): [[], .I32] = ping ((e, t, u, n), return);
        .fun .extern f(mem: M, n: .I32): .I32 = .ret (_, x) = ping $ ((), mem, 0_1, n); return x;
        """,
        3,
    ),
    "a struct of one closure in a loop": (
        """
        .rec Box = [g: Op];
        .fun .extern f(n: .I32): .I32 =
            .con loop(i: .I32, box: Box) =
                .con more() = loop (pred i, .fn (x: .I32): .I32 = return (add (x, i)));
                (more, .cn () = box#g (n, return))#(zero i) ();
            loop (n, .fn (x: .I32): .I32 = return x);
        """,
        6,
    ),
    "a struct of one field in memory": (
        """
        .rec Metres = [value: .I32];
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let (`mem, cell) = %mem.slot (Metres, 0) (mem, 0);
            .let (`mem, length) = %mem.load (%mem.store (mem, cell, add (n, 1I32)), cell);
            return (mem, length#value);
        """,
        6,
    ),
    "an undefined closure that is stored and passed on": (
        """
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let (`mem, cell) = %mem.slot (Op, 0) (mem, 0);
            .let (`mem, unset) = %mem.load (%mem.store (mem, cell, ⊥:Op), cell);
            .con loop(i: .I32, g: Op) =
                .con more() = loop (pred i, .fn (x: .I32): .I32 = return i);
                (more, .cn () = g (n, .cn x: .I32 = return (mem, x)))#(zero i) ();
            loop (n, unset);
        """,
        1,
    ),
}

NATIVE = {
    "a copy of a large array": (
        """
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .let (`mem, a) = %mem.alloc («100000; .I32», 0) mem;
            .let (`mem, b) = %mem.alloc («100000; .I32», 0) mem;
            .let (`mem, all) = %mem.load (%mem.store (mem, a, ‹100000; n›), a);
            return (%mem.load (%mem.store (mem, b, all), %mem.lea (100000, ‹100000; .I32›, 0) (b, 99999_100000)));
        """,
        5,
    ),
    "a slot that C hands to the next iteration": (
        """
        .let P = %mem.Ptr0 .I32;
        .ccon memmove [M, P, P, .I64, .Cn [M, P]];
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .con loop(mem: M, i: .I32, before: P) =
                .let (`mem, own) = %mem.slot (.I32, 0) (mem, 0);
                .let `mem = %mem.store (mem, own, i);
                .con more(mem: M) = memmove (mem, own, own, 4I64, .cn (mem: M, p: P) = loop (mem, pred i, p));
                (more, .cn mem: M = return (%mem.load (mem, before)))#(zero i) mem;
            loop (mem, n, ⊥:P);
        """,
        1,
    ),
    "a slot in a long loop whose address a helper gives back": (
        """
        .fun same(p: %mem.Ptr0 .I32): %mem.Ptr0 .I32 = return p;
        .fun .extern f(mem: M, n: .I32): [M, .I32] =
            .con loop(mem: M, i: .I32) =
                .let (`mem, own) = %mem.slot (.I32, 0) (mem, 0);
                .ret p = same $ own;
                .ret q = same $ p;
                .let (`mem, left) = %mem.load (%mem.store (mem, q, pred i), own);
                (.cn mem: M = loop (mem, left), .cn mem: M = return (mem, n))#(zero left) mem;
            loop (mem, 5000000I32);
        """,
        5,
    ),
    "a closure that has been a number": (
        """
        .fun .extern f(n: .I32): .I32 =
            .let bits = %core.wrap.add 0 (%core.bitcast .I64 (.fn (x: .I32): .I32 = return (mul (x, n))), 8I64);
            .let again = %core.bit2.xor_ 0 (%core.wrap.sub 0 (bits, 8I64), %core.conv.u .i64 (zero n));
            %core.bitcast Op again (n, return);
        """,
        25,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_meaning_is_kept(name):
    text, expected = PROGRAMS[name]
    assert results(text, 5) == expected


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("name", NATIVE)
def test_native_code(name, level):
    text, expected = NATIVE[name]
    module = thorin.parse(PRELUDE + text)
    module.to_llvm(level, verify=True)
    assert module.jit(level).f(5) == expected


def test_a_value_of_run_time_size_is_refused():
    text = """.fun .extern f(mem: M, p q: %mem.Ptr0 «⊤:.Nat; .I32»): M =
        .let (`mem, all) = %mem.load (mem, p);
        return (%mem.store (mem, q, all));
    """
    with pytest.raises(thorin.ThorinError, match="only behind a pointer") as error:
        thorin.parse(".let M = %mem.M;" + text).to_llvm()
    assert error.value.span.line == 2


def test_endless_unfolding_through_inner_bodies_is_a_diagnostic():
    text = ".con count(n: .I32)(k: .Cn []) = count (add (n, n)) k; .con .extern f(n: .I32, k: .Cn []) = count n k;"
    with pytest.raises(thorin.ThorinError, match="does not end"):
        thorin.parse(PRELUDE + text)


def test_recursive_types_that_match_only_through_top():
    sized = ".rec {0} = [p: %mem.Ptr0 «{1}; .I32», visit: .Cn [{0}, .Cn .I32]];"
    text = sized.format("Four", 4) + sized.format("Any", "⊤:.Nat") + ".lam widen(x: Four): Any = x;"
    assert "widen" in str(thorin.parse(text))
