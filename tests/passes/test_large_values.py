"""A large array or struct that is a value lives on the heap, and is updated in place where it can be."""

import re

import pytest
from support.pass_checks import PRELUDE, count, leak_free

import thorin
from thorin.testing import run_passes

SIZE = 100
TYPES = f"""
.let Row = «{SIZE}; .I32»;
.lam at(i: .I32): .Idx {SIZE} = %core.conv.u {SIZE} i;
.fun ramp(n: .I32): Row =
    %affine.For (.i32, 1, Row) (0I32, {SIZE}I32, 1I32, ‹{SIZE}; 0I32›,
        .cn (i: .I32, row: Row, next: .Cn Row) = next (.ins (row, at i, add (i, n))), return);
"""
F = ".fun .extern f(mem: M, n: .I32): [M, .I32] ="
NAMES = [f"x{i}" for i in range(70)]
WIDE = ", ".join([".I32", ".I64"] * 200)

# Each with its result for n = 3.
PROGRAMS = {
    "the old value stays as it was": (
        f"{F} .ret a = ramp $ n; .let b = .ins (a, at n, 50I32); return (mem, add (b#(at n), a#(at n)));",
        56,
    ),
    "an index that depends on the update": (
        f"{F} .ret a = ramp $ n; .let b = .ins (a, at n, 9I32); return (mem, a#(at (b#(at (add (1I32, pred n))))));",
        12,
    ),
    "a swap in a recursion": (
        f"""
        .fun turn(a: Row, i: .I32): Row =
            .let (x, y) = (at i, at (pred i));
            (.cn () = turn ((.ins (.ins (a, x, a#y), y, a#x), pred i), return), .cn () = return a)#(zero i) ();
        {F} .ret a = ramp $ 0I32; .ret b = turn $ (a, n); return (mem, add (mul (b#0_100, 10I32), a#0_100));
        """,
        30,
    ),
    "rows of a matrix": (
        f"""{F}
        .ret row = ramp $ n;
        .let m = ‹{SIZE}; row›;
        .let `m = .ins (m, at 1I32, .ins (row, at n, 70I32));
        .let `m = .ins (m, at n, .ins (m#(at n), at 2I32, m#(at (pred (pred n)))#(at n)));
        .con sum(r: Row) = return (mem, add (r#2_100, r#5_100));
        (.cn () = sum (m#(at n)), .cn () = sum row)#(zero n) ();
        """,
        78,
    ),
    "a capture": (
        f"""
        .fun table(a: Row): Op = return (.fn (i: .I32): .I32 = return (a#(at i)));
        {F} .ret a = ramp $ n; .ret g = table $ a; .ret h = table $ (.ins (a, at n, 1I32));
            .ret x = g $ n; .ret y = h $ n; return (mem, add (x, y));
        """,
        7,
    ),
    "a capture of a closure that goes to a join point": (
        f"""{F}
        .con join(g: Op) = .ret other = ramp $ 50I32; .ret x = g $ n; return (mem, add (x, other#0_100));
        .con with(k: .I32) = .ret a = ramp $ k; join (.fn (i: .I32): .I32 = return (a#(at i)));
        (.cn () = with n, .cn () = join (.fn (i: .I32): .I32 = return i))#(zero n) ();
        """,
        56,
    ),
    "closures as elements": (
        f"""
        .fun make(k: .I32): Op = return (.fn (x: .I32): .I32 = return (add (x, k)));
        {F} .ret g = make $ n;
            .fun local(x: .I32): .I32 = g (mul (x, n), return);
            .let all = .ins (.ins (‹{SIZE}; g›, at n, local), at (pred n), local);
            .ret x = all#(at (add (1I32, pred n))) $ 2I32; .ret y = all#(at (mul (n, n))) $ x; return (mem, y);
        """,
        12,
    ),
    "a case that is never made": (
        f"""{F} .let (`mem, cell) = %data.array (mem, 1I64, %data.inject (Row, .I32) 1_2 n);
        .let (`mem, sum) = %data.read (mem, cell, 0I64);
        return (mem, %data.payload sum 1_2);""",
        3,
    ),
    "in a sum, a box and a cell": (
        f"""
        .let Cases = ([], Row, .I32);
        .fun find(k: .I32): %data.Sum Cases =
            .con some() = ramp (k, .cn a: Row = return (%data.inject Cases 1_3 a));
            (some, .cn () = return (%data.inject Cases 0_3 ()))#(zero k) ();
        {F} .ret s = find $ n;
            .let (`mem, p) = %mem.alloc (%data.Sum Cases, 0) mem;
            .let (`mem, `s) = %mem.load (%mem.store (mem, p, s), p);
            .let (`mem, cell) = %data.ref (%mem.free (mem, p), %data.box (n, %data.payload s 1_3));
            .let (`mem, box) = %data.get (mem, cell);
            return (mem, (%data.unbox box)#1_2#(at n));
        """,
        6,
    ),
    "a payload that is read ahead of its guard": (
        f"""
        .fun none(k: .I32): %data.Sum ([], Row) = return (%data.inject ([], Row) 0_2 ());
        {F} .ret s = none $ n; .ret t = none $ 1I32;
            .let x = (.ins (%data.payload s 1_2, at n, n))#(at (pred n));
            return (mem, add ((1I32, x)#(%data.case s), (2I32, (%data.payload t 1_2)#(at n))#(%data.case t)));
        """,
        3,
    ),
    "raw memory": (
        f"""{F}
        .ret a = ramp $ n;
        .let (`mem, p) = %mem.slot ([.I8, Row], 0) (mem, 0);
        .let (`mem, q) = %mem.alloc ([.I8, Row], 0) mem;
        .let (`mem, copy) = %mem.load (%mem.store (mem, p, (1I8, a)), p);
        .let (`mem, before) = %mem.load (%mem.store (mem, q, copy), q);
        .let `mem = %mem.store (mem, q, (2I8, ‹{SIZE}; n›));
        .let (`mem, after) = %mem.load (mem, q);
        .ret b = ramp $ 1I32;
        return (%mem.free (mem, q), add (before#1_2#(at (b#1_100)), after#1_2#(at n)));
        """,
        8,
    ),
    "raw memory with boxes": (
        f"""{F}
        .let (`mem, p) = %mem.alloc («{SIZE}; %data.Box .I32», 0) mem;
        .let (`mem, old) = %mem.load (%mem.store (mem, p, ‹{SIZE}; %data.box n›), p);
        .let (`mem, new) = %mem.load (%mem.store (mem, p, .ins (old, at n, %data.box (add (n, n)))), p);
        return (%mem.free (mem, p), add (%data.unbox (old#(at n)), %data.unbox (new#(at n))));
        """,
        9,
    ),
    "a constant table": (
        f"""
        .let squares = ({", ".join(f"{i * i}I32" for i in range(SIZE))});
        {F} return (mem, add (squares#(at n), (.ins (squares, at n, 0I32))#(at (pred n))));
        """,
        13,
    ),
    "a handler's argument": (
        f"""
        .con try(mem: M, k: .I32, fail: .Cn [M, .I32, Row], ok: .Cn [M, Row]) =
            .ret a = ramp $ k;
            (.cn () = fail (mem, k, a), .cn () = ok (mem, a))#(zero k) ();
        {F} .con failed(mem: M, k: .I32, a: Row) = return (mem, a#(at k));
            try (mem, 0I32, failed, .cn (mem: M, a: Row) = try (mem, add (n, a#1_100), failed, .cn (mem: M, b: Row) =
                return (mem, 0I32)));
        """,
        8,
    ),
    "a wide struct": (
        f"""
        .rec Wide = [{WIDE}];
        .fun bump(w: Wide): Wide = return (.ins (w, 398_400, add (w#398_400, w#0_400)));
        {F} .ret a = bump $ ({", ".join(["n", "7I64"] * 200)}); .ret b = bump $ a;
            return (mem, add (a#398_400, b#398_400));
        """,
        15,
    ),
    "a recursive type": (
        f"""
        .rec Node = [Row, %data.Sum ([], %data.Box Node)];
        .let Cases = ([], %data.Box Node);
        .fun last(node: Node): .I32 =
            .con more(next: %data.Box Node) = last (%data.unbox next, return);
            %data.match (node#1_2) (.cn () = return (node#0_2#1_100), more);
        {F} .ret a = ramp $ n; .ret b = ramp $ 0I32;
            .ret x = last $ (b, %data.inject Cases 1_2 (%data.box @Node (a, %data.inject Cases 0_2 ())));
            return (mem, x);
        """,
        4,
    ),
    "many parameters and results": (
        f"""
        .fun spin({" ".join(NAMES)}: .I32, k: .I8): [{", ".join([".I32"] * 70)}, .I8] =
            .con again() =
                .ret ({", ".join(NAMES)}, j) = spin $ ({", ".join(NAMES[1:])}, x0, %core.wrap.sub 0 (k, 1I8));
                return ({", ".join(NAMES[1:])}, x0, j);
            (again, .cn () = return ({", ".join(NAMES)}, k))#(%core.icmp.e (k, 0I8)) ();
        {F} .ret r = spin $ ({", ".join(f"{i}I32" for i in range(70))}, %core.conv.u .i8 n); return (mem, r#60_71);
        """,
        66,
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_meaning_is_kept_and_llvm_sees_no_large_value(name):
    text, expected = PROGRAMS[name]
    assert leak_free(TYPES + text, 3) == expected
    code = thorin.parse(PRELUDE + TYPES + text).to_llvm(0)
    assert not re.search(rf"(load|store|phi|value|select i1 \S+|ret) \[{SIZE} x", code)
    counted = str(run_passes(PRELUDE + TYPES + text, "contify,reclaim"))
    assert thorin.parse(counted).jit(0).f(3) == expected


def counting(step, size=1_000_000):
    """A loop of `n` steps on an array. With a copy in each, a million of them would not end."""
    return f"""{PRELUDE}
    .let Big = «{size}; .I32»;
    .lam at(i: .I32): .Idx {size} = %core.conv.u {size} i;
    .fun bump(a: Big, i: .I32): Big = return (.ins (a, at i, add (a#(at i), 1I32)));
    .fun .extern f(n: .I32): .I32 =
        .let ones = .ins (‹{size}; 1I32›, at n, 1I32);
        .con loop(i: .I32, a: Big, total: .I32) =
            .let more = .ins (a, at i, add (a#(at i), 1I32));
            .con next() = {step};
            (next, .cn () = return (add (total, a#(at 1I32))))#(zero i) ();
        loop (n, ‹{size}; 0I32›, 0I32);
    """


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ("loop (pred i, more, total)", 1),
        ("loop (pred i, more, add (total, a#(at (add (i, 1I32)))))", 899_999 + 1),
        ("loop (pred i, (more, a)#(%core.icmp.e (i, 1I32)), total)", 0),
        ("bump ((a, i), .cn b: Big = bump ((b, i), .cn c: Big = loop (pred i, c, total)))", 2),
        ("loop (pred i, a, add (total, ones#(at i)))", 900_000),
    ],
)
@pytest.mark.parametrize("level", [0, 2])
def test_a_dead_value_is_updated_in_place(step, expected, level):
    assert thorin.parse(counting(step)).jit(level).f(900_000) == expected


def test_a_load_that_is_only_looked_into_or_stored_makes_no_record():
    text = f"""{PRELUDE}{TYPES}
    .fun .extern f(mem: M, p q: %mem.Ptr0 Row, i: .I32): [M, .I32] =
        .let (`mem, a) = %mem.load (mem, p);
        .let (`mem, b) = %mem.load (mem, q);
        return (%mem.store (mem, p, b), add (a#(at i), a#3_100));
    """
    module = run_passes(text, "reclaim")
    assert (count(module, "%large.read.counted"), count(module, "%large.copy.counted")) == (2, 0)


def test_c_gives_and_takes_a_large_value_whole():
    size = 70_000
    module = thorin.parse(f"""{PRELUDE}
    .rec Big = [head: .I8, rest: «{size}; .I8»];
    .fun .extern mark(big: Big, i: .I32): Big = return (big#0_2, .ins (big#1_2, %core.conv.u {size} i, big#0_2));
    """)
    head, rest = module.jit().mark((7, [1] * size), 69_999)
    assert (head, sum(rest), rest[-1]) == (7, size + 6, 7)
