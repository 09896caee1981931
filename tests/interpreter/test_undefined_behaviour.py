"""The interpreter stops at undefined behaviour, and says where."""

import pytest
from support.interpreting import failure, run

ALLOC = ".let (m1, p) = %mem.alloc («4; .I32», 0) m;"
AT = "%mem.lea (⊤:.Nat, ‹⊤:.Nat; .I32›, 0)"
END = "\n; return (m2, 0I32)"

# The fault is on the second line of each.
FAULTS = [
    (f"{ALLOC}\n.let m2 = %mem.store (m1, {AT} (p, 4I32), argc){END}", "out of bounds: store of 4 bytes at offset 16"),
    (f"{ALLOC}\n.let (m2, _) = %mem.load (m1, {AT} (p, -1I64)){END}", "out of bounds: load of 4 bytes at offset -4"),
    (f"{ALLOC} .let m3 = %mem.free (m1, p);\n.let (m2, _) = %mem.load (m3, p){END}", "use after free"),
    (f"{ALLOC} .let m3 = %mem.free (m1, p);\n.let m2 = %mem.free (m3, p){END}", "use after free"),
    (f"{ALLOC}\n.let m2 = %mem.free (m1, {AT} (p, 1I32)){END}", "free of a pointer into a block"),
    (f".let (m1, p) = %mem.slot (.I8, 0) (m, 0);\n.let m2 = %mem.free (m1, p){END}", "free of a slot"),
    (f"{ALLOC}\n.let (m2, x) = %mem.load (m1, {AT} (p, 0I32));\nreturn (m2, x)", "uninitialized"),
    (f"\n.let (m2, _) = %mem.load (m, %core.bitcast (Ptr .I8) 0){END}", "null pointer"),
    (f"\n.let (m2, _) = %mem.load (m, %core.bitcast (Ptr .I8) 123456){END}", "invalid pointer"),
    (f"\n.let (m2, _) = %mem.alloc («0x4000000000000000; .I8», 0) m{END}", "no room"),
    (f"\n.let (m2, _) = %core.div.udiv (m, (argc, 0I32)){END}", "division by zero"),
    (f"\n.let (m2, _) = %core.div.sdiv (m, (0x80000000I32, %core.minus 0 argc)){END}", "signed overflow"),
    ("\n.let x = %core.wrap.add 1 (argc, 0x7FFFFFFFI32);\nreturn (show (m, x), 0I32)", "signed overflow"),
    ("\n.let x = %core.shr.l (argc, 32I32);\nreturn (m, %core.wrap.mul 0 (x, x))", "a shift by 32"),
    (
        ".con a() = return (m, 0I32); .con b() = return (m, 1I32);\n(a, b)#(%core.idx 2 2 (%core.bitcast .Nat 2I8)) ()",
        "2 does not fit",
    ),
    ("\nreturn (%io.print.str (m, ‹40; ⊥:.I8›), 0I32)", "`⊥` has no value"),
    (
        ".let (m1, p) = %mem.alloc (.Cn [M, .I32], 0) m;\n"
        "return (%mem.load (%mem.store (m1, p, return), %core.bitcast (Ptr .I32) p))",
        "function as another type",
    ),
    ("\n(⊥:(.Cn [M, .I32])) (m, argc)", "`⊥` has no value"),
    (
        ".fun leak(m: M): [M, Ptr .I8] = return (%mem.slot (.I8, 0) (m, 0)); .ret (m1, p) = leak $ m;\n"
        f".let m2 = %mem.store (m1, p, 1I8){END}",
        "a slot whose function has returned",
    ),
]


@pytest.mark.parametrize(("body", "message"), FAULTS, ids=[message for _, message in FAULTS])
def test_a_fault_is_reported_at_its_line(body, message):
    error = failure(body)
    assert message in error.message
    assert error.span.line == 4


def test_an_undefined_value_also_shows_its_use():
    error = failure(".let x = %core.shr.l (argc, 32I32);\nreturn (%io.print.int (m, x), 0I32)")
    assert [(note.message, note.span.line) for note in error.notes] == [("it is used here", 4)]


def test_a_slot_outlives_the_blocks_of_its_function():
    body = """.con body(i: .I32, (m: M, _: Ptr .I32), next: .Cn [M, Ptr .I32]) = {
            .let (m1, p) = %mem.slot (.I32, 0) (m, 0);
            next (%mem.store (m1, p, i), p) };
        .con done(m: M, p: Ptr .I32) = return (%mem.load (m, p));
        %affine.For (.i32, 2, (M, Ptr .I32)) (0I32, 3I32, 1I32, (m, ⊥:(Ptr .I32)), body, done)"""
    assert run(body).status == 2


CLOSURES = """.let D = [M, .Cn M]; .let C = %clos.Closure D; \
.con code(m: M, self: C, k: .Cn M) = k m; \
.lam holding(m: M, child: C): [M, C] = %clos.pack.heap (D, 1, C) (m, code, child); \
.fun local(m: M): [M, C] = return (%clos.pack.stack (D, 1, .I8) (m, code, 0I8));"""


def counting(steps):
    """`a` is a heap closure, and `b` is one that holds it."""
    lines = [".let (`m, a) = holding (m, %clos.static D code);", ".let (`m, b) = holding (m, a);"]
    lines += [f".let `m = %clos.count.{step[:-2]} (m, {step[-1]});" for step in steps]
    return "\n".join([*lines, "return (m, 0I32)"])


@pytest.mark.parametrize(
    "steps",
    [["drop b"], ["take b", "drop a"], ["dup b", "take b", "drop b", "drop a"], ["pin b", "drop b", "drop b"]],
    ids=str,
)
def test_balanced_counts(steps):
    assert run(counting(steps), CLOSURES, check_leaks=True).status == 0


@pytest.mark.parametrize("steps", [[], ["take b"], ["dup a", "drop b"]], ids=str)
def test_a_leak_is_reported_only_on_request(steps):
    assert "never freed" in failure(counting(steps), CLOSURES, check_leaks=True).message
    assert run(counting(steps), CLOSURES).status == 0


@pytest.mark.parametrize("steps", [["drop b", "drop b"], ["drop b", "drop a"], ["drop a", "drop b"]], ids=str)
def test_a_closure_that_is_freed_twice(steps):
    error = failure(counting(steps), CLOSURES)
    assert "use after free" in error.message and error.span.line == 6


def test_a_stack_closure_dies_with_its_frame():
    error = failure(".ret (m1, c) = local $ m;\n%clos.call c (m1, .cn m: M = return (m, 0I32))", CLOSURES)
    assert "use after free" in error.message and error.span.line == 4
