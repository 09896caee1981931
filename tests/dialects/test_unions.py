"""Unions, `match` and `%option`, from Mim to native code."""

import pytest
from support.mim import assert_refused_at_its_line, mim, refusal, results

EITHER = "let U = I32 ∪ Bool ∪ [I8, I32]; lam either(n: I32): U = hide (n, (n, tt, (7I8, n))#(%core.conv.u 3 n));"
LIST = """rec Cell = [head: I32, tail: Cell ∪ []]; let List = [] ∪ Cell;
lam upto(n: I32)@ff: List = ((n, upto (sub (n, 1I32))) inj List, () inj List)#(zero n);
lam sum(xs: List)@ff: I32 = match xs with () => 0I32 | (x, rest) => add (x, sum rest);"""
TREE = """rec Tree = I32 ∪ [Tree, Tree];
lam grow(n: I32)@ff: Tree = (let t = grow (sub (n, 1I32)); (t, t) inj Tree, 1I32 inj Tree)#(zero n);
lam count(t: Tree)@ff: I32 = match t with (l, r) => add (count l, count r) | leaf => leaf;"""
SWAP = "lam first {A B: *} (a: A, b: B, u: B ∪ A)@ff: A = match u with x: B => a | x: A => x;"

# What `f` gives for 0, 1 and 2, its body, and what is declared before it.
PROGRAMS = {
    "arms in any order": ((0, 1, 9), """return (mem,
        match either n with | (a: I8, b: I32) => add (int a, b) | b: Bool => int b | i: I32 => i)""", EITHER),
    "the member left over": ((0, 5, 2), """return (mem,
        match either n with x => 5I32 | (a, b) => b | i: I32 => i)""", EITHER),
    "arms that jump": ((0, 1, 2), """match either n with i: I32 => return (mem, i) | b: Bool => return (mem, int b)
        | (a, b) => return (mem, b)""", EITHER),
    "one arm jumps": ((10, 77, 12), """let (mem, x) = match either n with
        i: I32 => (mem, i) | b: Bool => return (mem, 77I32) | (a, b) => (mem, b);
        return (mem, add (x, 10I32))""", EITHER),
    "arms of two types": ((0, 1, 1), """let u = match either n with i: I32 => i | b: Bool => b | (a, b) => tt;
        return (mem, match u with b: Bool => int b | i: I32 => i)""", EITHER),
    "only one arm has its effects": ((11, 10, 12), """let (mem, p) = %mem.slot (I32, 0) (mem, 0);
        let mem = %mem.store (mem, p, 10I32);
        let mem = match either n with i: I32 => %mem.store (mem, p, 11I32) | b: Bool => mem
            | (a, b) => %mem.store (mem, p, 12I32);
        return (%mem.load (mem, p))""", EITHER),
    "in memory": ((0, 1, 2), """let (mem, p) = %mem.alloc («3; U», 0) mem;
        let cell = %mem.lea (p, 2_3);
        let (mem, u) = %mem.load (%mem.store (mem, cell, either n), cell);
        return (%mem.free (mem, p), match u with i: I32 => i | b: Bool => int b | (a, b) => b)""", EITHER),
    "a list": ((0, 1, 3), "return (mem, sum (upto n))", LIST),
    "a tree": ((1, 2, 4), "return (mem, count (grow n))", TREE),
    "polymorphic": ((0, 9, 2), "return (mem, first (9I32, tt, hide (n, (n, ff)#(odd n))))", SWAP),
    "members that turn out to be one": ((9, 9, 9), "return (mem, first (9I32, 8I32, n))", SWAP),
    "a closure": ((0, 2, 2), """let u = hide (n, (n, λ (x: I32)@ff = add (x, n))#(odd n));
        return (mem, match u with i: I32 => i | g: I32 → I32 => g 1I32)""", ""),
    "nested": ((0, 1, 2), """let u = hide (n, (n, either n)#(odd n));
        return (mem, match u with i: I32 => i
            | inner: U => match inner with i: I32 => 8I32 | b: Bool => 1I32 | p => 9I32)""", EITHER),
    "equal types that are different nodes": ((0, 4, 2), """
        let u = hide (n, (n inj I32 ∪ A, (4I32, tt) inj I32 ∪ A)#(odd n));
        return (mem, head u)""", """rec A = [x: I32, y: Bool]; let Mid = [I8, Nat]; rec B = [x: I32, y: Bool];
        lam head(u: B ∪ I32)@ff: I32 = match u with b: B => b#x | i: I32 => i;"""),
    "patterns with some types": ((0, 5, 2), """return (mem,
        match hide (n, ((n, 1I8), (5I8, n))#(odd n)) with (a, b) => int a | (a: I32, b) => a)""", ""),
    "a struct of one field": ((0, 9, 2), """return (mem,
        match hide (n, (n inj X ∪ I8, 1I8 inj X ∪ I8)#(odd n)) with a: X => a#x | b => 9I32)""", "rec X = [x: I32];"),
    "a dependent member": ((0, 1, 2), """return (mem,
        match hide (n, (5, %core.conv.u 5 n) inj [c: Nat, Idx c] ∪ Bool) with (c, i) => int i | b => 9I32)""", ""),
    "the fields of a known injection": ((0, 1, 2), """return (mem,
        match (n, tt) inj X ∪ I8 with a: X => a#x | b => 9I32)""", "rec X = [x: I32, y: Bool];"),
    "members that turn out to be one union": ((7, 7, 7), "return (mem, which (U, U, n inj U))", EITHER + """
        lam which(A B: *, u: A ∪ B): I32 = match u with a: A => 7I32 | b: B => 7I32;"""),
    "the fields of an equal type": ((0, 1, 2), """return (mem,
        match hide (n, %option.some (n, tt)) with a: X => a#x | () => 9I32)""", "rec X = [x: I32, y: Bool];"),
    "a result that is inferred": ((0, 5, 2), "return (mem, g (n, tt)#(odd n))", """
        lam g(u: I32 ∪ Bool)@ff = match u with b: Bool => g (5I32 inj I32 ∪ Bool) | i: I32 => i;"""),
    "option": ((7, 102, 7), """let o = hide (n, (%option.none @I32, %option.some n)#(odd n));
        let more = (0I32, add (100I32, %option.unwrap_unsafe o))#(%option.is_some o);
        return (mem, add (more, %option.unwrap_or o 7I32))""", ""),
    "option of Nat": ((1, 1, 1), "return (mem, int (%option.is_some (hide (n, %option.some 3))))", ""),
    "option of an option": ((0, 0, 0), """let o = hide (n, %option.some (%option.none @I32));
        return (mem, int (%option.is_some (%option.unwrap_unsafe o)))""", ""),
}  # fmt: skip


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_union_runs(name):
    expected, body, before = PROGRAMS[name]
    assert results(before, body, 0, 1, 2) == expected


@pytest.mark.parametrize(
    ("left", "right", "same"),
    [
        ("I8 ∪ Nat ∪ Bool", "Bool ∪ I8 ∪ ⊥ ∪ Nat ∪ I8", True),
        ("I8 ∪ I8", "I8", True),
        ("A ∪ B", "B ∪ A", True),
        ("[X: *, Y: *] → X ∪ Y ∪ A", "[X: *, Y: *] → A ∪ Y ∪ X", True),
        ("(I8 ∪ Nat) ∪ Bool", "I8 ∪ Nat ∪ Bool", False),
        ("I8 ∪ Nat", "I8 ∪ Nat ∪ Bool", False),
        ("(Idx ⊤:Nat) ∪ Nat", "I8 ∪ Nat", False),
    ],
)
def test_which_unions_are_equal(left, right, same):
    text = f"lam f(A B: *)(x: {left}): {right} = x"
    assert mim(text) if same else "expected" in refusal(text)


def test_a_match_on_an_injection_folds():
    mim("""lam f(u: Nat ∪ Bool): Nat = match u with n: Nat => n | b: Bool => 0;
        let _ = %refly.equiv.struc_eq ((f (3 inj Nat ∪ Bool), %option.unwrap_unsafe (%option.some 4)), (3, 4));""")
    assert "not equal" in refusal("let _ = %refly.equiv.struc_eq (1 inj Nat ∪ Bool, tt inj Nat ∪ Bool)")


MISTAKES = {
    "let u = 1I8 inj Nat ∪ Bool": "`I8` is not a member of `Nat ∪ Bool`",
    "let U = Idx 3 ∪ Bool": "expected a type, found `3`",
    "lam f(u: Nat ∪ Bool) = match u with n: Nat => n": "no arm matches `Bool`",
    "lam f(u: Nat ∪ Bool) = match u with n: Nat => n | m: Nat => m": "no member is left for this arm",
    "lam f(u: Nat ∪ Bool) = match u with n => 1 | m => 2": "several members fit this pattern",
    "lam f(u: Nat ∪ Bool) = (match u with n: Nat => n | b => 0, n)": "unknown name `n`",
    "lam extern f(n: Nat, u: (Idx n) ∪ Bool)@ff = match u with b: Bool => 1 | i => 2": "depends on a run-time value",
    "lam extern f(c: Nat, i: Idx c) = %option.is_some (hide (1I32, %option.some i))": "`[] ∪ (Idx c)` depends on",
    "rec R = I32 ∪ R; let x = 1I32 inj R": "`R` is a member of itself",
    "lam f(i: Bool) = (Nat, 3)#i": "such a union is not supported",
    "let U = * ∪ Nat": "such a union is not supported",
}


@pytest.mark.parametrize("text", MISTAKES)
def test_a_mistake_is_reported_at_its_line(text):
    assert_refused_at_its_line(text, MISTAKES[text])
