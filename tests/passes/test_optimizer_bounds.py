"""Programs that an inliner could copy for ever. Each has an export `f`."""

import pytest
from support.pass_checks import PRELUDE, graph, results

import thorin
from thorin.ir import budget
from thorin.testing import run_passes

UNARY = ".let Unary = .I32 → .I32;"
FACTORIAL = """
.lam step(again: Unary)@.ff: Unary = λ (n: .I32)@.ff: .I32 = (mul (n, again (pred n)), 1I32)#(zero n);
.lam .extern f(n: .I32): .I32 = fix step n;
"""
FIBONACCI = """
.lam step(again: Unary)@.ff: Unary =
    λ (n: .I32)@.ff: .I32 = ((add (again (pred n), again (pred (pred n))), 1I32)#(zero (pred n)), 0I32)#(zero n);
.lam .extern f(n: .I32): .I32 = fix step n;
"""
Z = f"""{UNARY}
.rec Self = Π [Self] → Unary;
.lam fix(g: Unary → Unary)@.ff: Unary =
    .lam half(x: Self)@.ff: Unary = g (λ (v: .I32)@.ff: .I32 = x x v);
    half half;
"""
TWO_HALVES = f"""{UNARY}
.rec Self = Π [Self] → Unary;
.lam fix(g: Unary → Unary)@.ff: Unary =
    (λ (x: Self)@.ff: Unary = g (λ (v: .I32)@.ff: .I32 = x x v))
    (λ (x: Self)@.ff: Unary = g (λ (v: .I32)@.ff: .I32 = x x v));
"""
TURING = f"""{UNARY}
.rec Self = Π [Self] → (Unary → Unary) → Unary;
.lam half(x: Self)@.ff: (Unary → Unary) → Unary =
    λ (g: Unary → Unary)@.ff: Unary = g (λ (v: .I32)@.ff: .I32 = x x g v);
.lam fix(g: Unary → Unary)@.ff: Unary = half half g;
"""
BY_NAME = f"{UNARY} .lam fix(g: Unary → Unary)@.ff: Unary = g (λ (v: .I32)@.ff: .I32 = fix g v);"
WRAPPED = """
.rec Self = .Cn [Self, .I32, .Cn .I32];
.con go(g: Self, n: .I32, k: .Cn .I32) =
    .con again(h: Self, i: .I32, j: .Cn .I32) = g (h, i, .cn y: .I32 = j (add (y, 1I32)));
    .con more() = g (again, pred n, .cn x: .I32 = g (g, pred n, .cn y: .I32 = k (add (x, y))));
    (more, .cn () = k 1I32)#(zero n) ();
.fun .extern f(n: .I32): .I32 = go (go, n, return);
"""
EACH_OTHER = """
.rec Self = .Cn [Self, Self, .I32, .Cn .I32];
.con ping(a b: Self, n: .I32, k: .Cn .I32) =
    .con more() = b (a, b, pred n, .cn x: .I32 = b (a, b, pred n, .cn y: .I32 = k (add (x, y))));
    (more, .cn () = k 1I32)#(zero n) ();
.con pong(a b: Self, n: .I32, k: .Cn .I32) = a (a, b, n, .cn x: .I32 = k (add (x, 1I32)));
.fun .extern f(n: .I32): .I32 = pong (ping, pong, n, return);
"""
OBJECT = """
.rec Object = [even odd: .Cn [Object, .I32, .Cn .I32]];
.con even(self: Object, n: .I32, k: .Cn .I32) =
    (.cn () = self#odd (self, pred n, .cn x: .I32 = k (add (x, 2I32))), .cn () = k 0I32)#(zero n) ();
.con odd(self: Object, n: .I32, k: .Cn .I32) =
    (.cn () = self#even (self, pred n, .cn x: .I32 = k (mul (x, 3I32))), .cn () = k 1I32)#(zero n) ();
.fun .extern f(n: .I32): .I32 = even ((even, odd), n, return);
"""
STORED = """
.let Step = .Fn [M, .I32] → [M, .I32];
.fun twice(mem: M, g: Step, x: .I32): [M, .I32] = .ret (`mem, y) = g $ (mem, x); .ret (`mem, z) = g $ (mem, x);
    return (mem, add (y, z));
.fun .extern f(mem: M, n: .I32): [M, .I32] =
    .let (`mem, knot) = %mem.slot (Step, 0) (mem, 0);
    .fun go(mem: M, i: .I32): [M, .I32] =
        .let (`mem, self) = %mem.load (mem, knot);
        (.cn m: M = twice ((m, self, pred i), return), .cn m: M = return (m, 1I32))#(zero i) mem;
    go ((%mem.store (mem, knot, go), n), return);
"""
SCOTT = """
.rec Nat = .Cn [.Cn [], .Cn Nat];
.con none(z: .Cn [], s: .Cn Nat) = z ();
.con succ(p: Nat, k: .Cn Nat) = k (.cn (z: .Cn [], s: .Cn Nat) = s p);
.con build(n: .I32, k: .Cn Nat) = (.cn () = build (pred n, .cn p: Nat = succ (p, k)), .cn () = k none)#(zero n) ();
.con plus(a b: Nat, k: .Cn Nat) = a (.cn () = k b, .cn p: Nat = plus (p, b, .cn r: Nat = succ (r, k)));
.con times(a b: Nat, k: .Cn Nat) = a (.cn () = k none, .cn p: Nat = times (p, b, .cn r: Nat = plus (b, r, k)));
.con count(a: Nat, k: .Cn .I32) = a (.cn () = k 0I32, .cn p: Nat = count (p, .cn r: .I32 = k (add (r, 1I32))));
.fun .extern f(n: .I32): .I32 =
    build (n, .cn a: Nat = times (a, a, .cn b: Nat = plus (a, b, .cn c: Nat = count (c, return))));
"""


def ring(length):
    """Each function returns a closure that it makes from those of the next two."""
    functions = [
        f""".fun make{i}(d: .I32): Op =
            .con node() =
                .ret g = make{(i + 1) % length} $ pred d;
                .ret h = make{(i + 2) % length} $ pred d;
                return (.fn (x: .I32): .I32 = .ret y = g $ x; h (y, return));
            (node, .cn () = return (.fn (x: .I32): .I32 = return (add (x, 1I32))))#(zero d) ()"""
        for i in range(length)
    ]
    return " .and ".join(functions) + "; .fun .extern f(n: .I32): .I32 = .ret g = make0 $ n; g (0I32, return);"


def ring_of_takers(length):
    """Each function hands a new closure to the next two."""
    functions = [
        f""".fun take{i}(d: .I32, g: Op): .I32 =
            .fun more(x: .I32): .I32 = g (add (x, 1I32), return);
            .con node() =
                .ret a = take{(i + 1) % length} $ (pred d, more);
                .ret b = take{(i + 2) % length} $ (pred d, more);
                return (add (a, b));
            (node, .cn () = g (0I32, return))#(zero d) ()"""
        for i in range(length)
    ]
    export = ".fun .extern f(n: .I32): .I32 = take0 ((n, .fn (x: .I32): .I32 = return x), return);"
    return " .and ".join(functions) + ";" + export


def tower(height, applied="n"):
    """`twice twice … twice`, which adds 2 to the power of 2 to the power of … to its argument."""
    text = ".let T0 = .I32;" + "".join(f".let T{i + 1} = T{i} → T{i};" for i in range(height + 1))
    for i in range(height):
        text += f".lam twice{i}(g: T{i + 1})@.ff: T{i + 1} = λ (x: T{i})@.ff: T{i} = g (g x);"
    call = " ".join(f"twice{i}" for i in reversed(range(height)))
    return text + f".lam .extern f(n: .I32): .I32 = {call} (λ (x: .I32)@.ff: .I32 = add (mul (x, x), n)) n;"


def nested_twice(depth):
    text = f"{UNARY} .lam twice(g: Unary)@.ff: Unary = λ (x: .I32)@.ff: .I32 = g (g x);"
    call = "twice (" * depth + "λ (x: .I32)@.ff: .I32 = add (mul (x, x), n)" + ")" * depth
    return text + f".lam .extern f(n: .I32): .I32 = ({call}) n;"


def church(squarings):
    text = f"""{UNARY} .let Numeral = Unary → Unary;
    .lam one(g: Unary)@.ff: Unary = g;
    .lam succ(a: Numeral)@.ff: Numeral = λ (g: Unary)@.ff: Unary = λ (x: .I32)@.ff: .I32 = g (a g x);
    .lam times(a b: Numeral)@.ff: Numeral = λ (g: Unary)@.ff: Unary = a (b g);
    .lam square(a: Numeral)@.ff: Numeral = times (a, a);
    """
    number = "square (" * squarings + "succ (succ one)" + ")" * squarings
    return text + f".lam .extern f(n: .I32): .I32 = ({number}) (λ (x: .I32)@.ff: .I32 = add (mul (x, x), n)) n;"


def doubling(depth, width=0):
    """Each function calls the one before twice. The first makes a tuple of `width` elements."""
    table = ", ".join(["x", *[f"{i}I32" for i in range(width + 1)]])
    text = f".fun g0(h: Op, x: .I32): .I32 = h (({table})#(%core.conv.u {width + 2} x), return);"
    for i in range(1, depth + 1):
        text += f".fun g{i}(h: Op, x: .I32): .I32 = g{i - 1} ((h, x), .cn y: .I32 = g{i - 1} ((h, y), return));"
    return text + f".fun .extern f(n: .I32): .I32 = g{depth} ((.fn (x: .I32): .I32 = return (mul (x, n)), n), return);"


def shared_branches(depth):
    """Each `inner` looks as if it were used once, but two calls share the selection that it is in."""
    body = f"return x{depth};"
    for i in reversed(range(depth)):
        body = f"""
        .con inner{i}(y: .I32) = .let x{i + 1} = add (x{i}, y); {body}
        .let chosen = (return, inner{i})#flag;
        (.cn () = call (chosen, mul (x{i}, x{i})), .cn () = call (chosen, pred x{i}))#(zero x{i}) ();"""
    return f"""
    .con call(k: .Cn .I32, x: .I32) = k x;
    .fun g(flag: .Bool, x0: .I32): .I32 = {body}
    .fun .extern f(n: .I32): .I32 = g ((.tt, n), return);"""


RECURSIVE = {
    "Z": (Z + FACTORIAL, 120),
    "Z with two calls": (Z + FIBONACCI, 5),
    "two halves": (TWO_HALVES + FIBONACCI, 5),
    "Turing": (TURING + FIBONACCI, 5),
    "fix by name": (BY_NAME + FIBONACCI, 5),
    "wrapped self": (WRAPPED, 130),
    "each other": (EACH_OTHER, 95),
    "object": (OBJECT, 35),
    "stored": (STORED, 32),
    "Scott numerals": (SCOTT, 30),
    "ring": (ring(8), 32),
    "ring of takers": (ring_of_takers(8), 160),
}
# Each with a size that can be run, and one that no machine could inline.
EXPLOSIVE = {
    "tower": (tower, 3, 6),
    "nested twice": (nested_twice, 10, 40),
    "Church numerals": (church, 2, 7),
    "shared branches": (shared_branches, 9, 20),
    "doubling": (doubling, 9, 40),
    "doubling a table": (lambda depth: doubling(depth, width=300), 6, 40),
}


def operands(module):
    return sum(len(node.ops) for node in graph(module))


@pytest.mark.parametrize("name", RECURSIVE)
def test_recursion_is_not_unrolled(name):
    text, expected = RECURSIVE[name]
    before = run_passes(PRELUDE + text, "mem-normalize")
    assert operands(run_passes(PRELUDE + text, "optimize")) < 4 * operands(before)
    assert results(text, 5) == expected


def test_a_long_ring_stays_as_it_is():
    before = run_passes(PRELUDE + ring(40), "mem-normalize")
    assert operands(run_passes(PRELUDE + ring(40), "optimize")) <= operands(before)


@pytest.mark.parametrize("text", [EACH_OTHER, OBJECT])
def test_self_application_is_specialized_into_plain_recursion(text):
    assert "%clos" not in str(run_passes(PRELUDE + text, "optimize,closure-convert"))


@pytest.mark.parametrize("name", EXPLOSIVE)
def test_copies_stay_within_one_budget_however_often_the_optimizer_runs(name):
    program, _, size = EXPLOSIVE[name]
    before = operands(run_passes(PRELUDE + program(size), "mem-normalize"))
    after = operands(run_passes(PRELUDE + program(size), "optimize,optimize,optimize"))
    assert after < before + 2 * (budget.BASE + budget.GROWTH * before)


@pytest.mark.parametrize("name", EXPLOSIVE)
def test_a_program_keeps_its_meaning_when_the_budget_runs_out(name, monkeypatch):
    monkeypatch.setattr(budget, "BASE", 0)
    program, size, _ = EXPLOSIVE[name]
    assert results(program(size), 5) == thorin.parse(PRELUDE + program(size)).call("f", 5)


def test_each_compilation_of_a_module_has_the_whole_budget():
    module = thorin.parse(PRELUDE + doubling(40))
    assert module.to_llvm().count("\n") == module.to_llvm().count("\n")
