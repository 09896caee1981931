"""The grammar, the types and the diagnostics of Mim."""

import pytest
from support.mim import assert_refused_at_its_line, mim, refusal, results
from support.syntax_checks import assert_round_trip

import thorin
import thorin.testing

# Each is the same program in Mim and in the native syntax.
TWINS = [
    ("lam extern f {T: *} (x: T): T = x", ".lam .extern f .(T: *)(x: T): T = x"),
    ("lam extern f(g: [x: Nat] → «x; Bool») = g 2", ".lam .extern f(g: Π [x: .Nat] → «x; .Bool») = g 2"),
    ("lam extern f(g: {T: *} → T → T) = g 2", ".lam .extern f(g: Π .[T: *] → T → T) = g 2"),
    ("lam extern f(g: Cn [Nat] → Bool) = g", ".lam .extern f(g: (.Cn .Nat) → .Bool) = g"),
    ("lam extern f(g: Cn Nat → Bool) = g", ".lam .extern f(g: .Cn (.Nat → .Bool)) = g"),
    ("lam extern f(g: Fn [Nat, I8] → Bool) = g", ".lam .extern f(g: .Fn [.Nat, .I8] → .Bool) = g"),
    ("lam extern f(p: %mem.Ptr0 [I8] → I8) = p", ".lam .extern f(p: %mem.Ptr0 (.I8 → .I8)) = p"),
    ("lam extern f(p: %mem.Ptr0 Cn I8) = p", ".lam .extern f(p: %mem.Ptr0 (.Cn .I8)) = p"),
    ("lam extern f((a: Nat, b: I8) as x) = (b, x)", ".lam .extern f(x::(a: .Nat, b: .I8)) = (b, x)"),
    ("lam extern f(a: Nat as b) = %core.nat.mul (a, b)", ".lam .extern f(a: .Nat) = %core.nat.mul (a, a)"),
    ("lam extern f(x: Nat) = let x = (x, tt); x", ".lam .extern f(x: .Nat) = (x, .tt)"),
    ("lam extern f(end_ a.: Nat) = a.", ".lam .extern f(a b: .Nat) = b"),
    ("lam extern f(a: «2, 3; I8») = a#(1_2, 2_3)", ".lam .extern f(a: «2; «3; .I8»») = a#1_2#2_3"),
    ("let n = 40; lam extern f() = ‹i: n, j: 2; (i, j)›", ".lam .extern f() = ‹i: 40; ‹j: 2; (i, j)››"),
    ("lam extern f() = (top:Nat, bot:Bool, lm (x: I1) = x)", ".lam .extern f() = (⊤:.Nat, ⊥:.Bool, λ (x: .I1) = x)"),
    ("rec F = Nat → F; lam extern f(g: F) = g 1 2", ".rec F = Π .Nat → F; .lam .extern f(g: F) = g 1 2"),
    ("lam extern f(c: Bool) = %core.select (c, 1, 2)", ".lam .extern f(c: .Bool) = (2, 1)#c"),
    ("lam extern f(m: %mem.M 3) = %mem.remem m", ".lam .extern f(m: %mem.M) = %mem.remem m"),
    ("lam extern f(x: Nat) = %core.pe.hlt x", ".lam .extern f(x: .Nat) = %core.pe.hlt .Nat x"),
    (
        "lam extern f(p: %mem.Ptr0 [I8, Nat]) = %mem.lea (p, 1_2)",
        ".lam .extern f(p: %mem.Ptr0 [.I8, .Nat]) = %mem.lea (2, (.I8, .Nat), 0) (p, 1_2)",
    ),
    (
        "lam extern f(p: %mem.Ptr0 «⊤:Nat; I8») = %mem.lea (p, 5:(Idx ⊤:Nat))",
        ".lam .extern f(p: %mem.Ptr0 «⊤:.Nat; .I8») = %mem.lea (⊤:.Nat, ‹⊤:.Nat; .I8›, 0) (p, 5I64)",
    ),
]


@pytest.mark.parametrize(("text", "native"), TWINS, ids=[text for text, _ in TWINS])
def test_mim_shares_the_graph(text, native):
    module = thorin.parse(text, "test.mim")
    assert_round_trip(module)
    thorin.testing.assert_same(module, native)


WIDE = ", ".join(["Nat", "Bool"] * 20)
COMPONENTS = "lam of {n: Nat} {Ts: «n; *»} (t: «i: n; Ts#i»): Nat = n;"
RANK = "lam rank {r: Nat} {s: «r; Nat»} (a: «s; Bool»): Nat = r;"
ANY = "lam g {n: Nat} {Ts: «n; *»} (t: «i: n; Ts#i»)"
# Two expressions that are equal, after some declarations.
EQUAL = [
    (COMPONENTS, "of (1, tt, 2)", "3"),
    (COMPONENTS, "of ‹100000000; tt›", "100000000"),
    (COMPONENTS, "of ()", "0"),
    (COMPONENTS, "of tt", "1"),
    (f"{COMPONENTS} axm %my.wide: [{WIDE}];", "of %my.wide", "40"),
    (f"{COMPONENTS} axm %my.k: Nat; axm %my.a: «%my.k; I8»;", "of %my.a", "%my.k"),
    (f"{COMPONENTS} rec Pair = [x: I8, y: Nat]; axm %my.p: Pair;", "of %my.p", "2"),
    (RANK, "rank ‹2, 3, 4; tt›", "3"),
    (RANK, "rank tt", "0"),
    (f"{RANK} lam g(r: Nat, s: «r; Nat», a: «s; Bool») = rank a;", "g (2, (5, 6), ‹5, 6; ff›)", "2"),
    ("lam g(r: Nat, s: «r; Nat», a: «s; Nat») = ‹i: s; (a#i, 0)›;", "g (1, 2, (7, 8))", "((7, 0), (8, 0))"),
    ("lam g {A: *} {B: *} (a: A) {C: *} (b: B, c: C) = c;", "g 1 (tt, 2)", "2"),
    ("lam g {r: Nat} {s: «r; Nat»} (a: «s; «2; I8»») = s;", "g ‹4, 3, 2; 'a'›", "(4, 3)"),
    ("lam g {T: *, a: Nat} (m: %mem.M a, x: T) = x;", "g (⊤:M, 3)", "3"),
    (f"{ANY} = %tuple.cat (t, %tuple.cat (t, t));", "g (1, tt)", "(1, tt, 1, tt, 1, tt)"),
    (f"{ANY} = %tuple.prepend (0, %tuple.append (t, 9));", "(g (1, tt), g ())", "((0, 1, tt, 9), (0, 9))"),
    (f"{ANY}: %tuple.typecat Ts Nat = %tuple.append (t, 3);", "g (2, tt)", "(2, tt, 3)"),
    ("", "⊤:(%tuple.typecat ‹39; Nat› Bool)", f"⊤:[{'Nat, ' * 39}Bool]"),
    ("lam g {A B: *} (u: [A, I8] ∪ [B, Nat]) = ⊤:A;", "g ((tt, 1) inj [Bool, Nat] ∪ [I32, I8])", "⊤:I32"),
    ("lam g {A B: *} (u: A ∪ [B, Nat]) = ⊤:B;", "g ((tt, 1) inj [Bool, Nat] ∪ [I32, I8])", "⊤:Bool"),
    ("lam g {a: Nat} (m: %mem.M a) = 1;", "g (⊤:(%mem.M 2))", "1"),
    ("axm %my.x: Nat;", "%core.nat.add (%my.x, %my.x)", "%core.nat.mul (2, %my.x)"),
    ("axm %my.x: Nat;", "(%core.nat.sub (%my.x, %my.x), %core.nat.sub (0, %my.x))", "(0, 0)"),
    ("", "λ (a b: Nat) = %core.nat.mul (a, b)", "λ (b a: Nat) = %core.nat.mul (a, b)"),
    ("", "%core.pe.is_closed (λ (x: Nat) = x)", "tt"),
    ("", '%refly.check (tt, 4, "no")', "4"),
    ("", "⊤:(%refly.type 4I8)", "⊤:I8"),
    ("", '(%compile.is_loaded "core", %compile.is_loaded "gpu")', "(tt, ff)"),
]


@pytest.mark.parametrize(("before", "left", "right"), EQUAL, ids=[left for _, left, _ in EQUAL])
def test_what_is_inferred_and_folded(before, left, right):
    assert_round_trip(mim(f"{before} let _ = %refly.equiv.struc_eq ({left}, {right});"))
    assert "are equal" in refusal(f"{before} let _ = %refly.equiv.alpha_ne ({left}, {right});")


def test_a_loop_over_a_slot():
    body = """let (mem, cells) = %mem.slot («4; I32», 0) (mem, 0);
        %affine.For step done (0I32, n, 1I32, (%mem.store (mem, cells, ‹4; 1I32›), 0I32))
        where
            con step(i: I32, (mem: M, sum: I32), next: Cn [M, I32]) =
                let cell = %mem.lea (cells, %core.conv.u 4 i);
                let (mem, x) = %mem.load (mem, cell);
                next (%mem.store (mem, cell, add (x, x)), add (sum, x));
            con done(mem: M, sum: I32) = return (mem, sum);
        end"""
    assert results("", body, 0, 4, 9) == (0, 4, 16)


def test_an_address_space_that_only_tokens_have_is_inferred():
    before = """fun echo {a: Nat} (m: %mem.M a, x: I32): [%mem.M a, I32] =
            let (m, p) = %mem.slot (I32, a) (m, 0); return (%mem.load (%mem.store (m, p, x), p));
        lam apply(op: {a: Nat} → %mem.M a → %mem.M a)(m: M) = op m;"""
    assert results(before, "ret r = echo $ (apply %mem.remem mem, n); echo (r, return)", 7) == (7,)


def test_a_suffix_may_be_in_capitals():
    assert thorin.parse("lam extern f() = 1;", "TEST.MIM").call("f") == 1


def test_a_pipeline_is_checked_and_dropped():
    text = """lam extern _compile(): %compile.Phase = %compile.phases tt (optimization_phase, %mem.add_mem_phase,
        %compile.pass2phase (%compile.passes (%compile.eta_red_pass ff, %compile.null_pass)),
        %compile.repl2phase (%compile.repls ()), %compile.prefix_cleanup_phase "x");"""
    assert "_compile" not in mim(text).to_llvm()
    assert "expected `%compile.Phase`" in refusal(text.replace("%mem.add_mem_phase", "%compile.null_pass"))


MISTAKES = {
    "lam f(m: %mem.M 0): Nat = m": "expected `Nat`, found `%mem.M 0`",
    "lam f(g: Fn I8 → Bool): Idx 3 = g": "expected `Idx 3`, found `Fn I8 → Bool`",
    "lam f(g: {T: *} → T → Cn T): Nat = g": "found `{T: *} → T → Cn T`",
    "lam f(x: I8 ∪ Nat): Nat = x": "found `Nat ∪ I8`",
    "lam f(x x: Nat) = x": "only `let` and `ret` may bind `x` anew",
    "lam f(x: Nat) = g x; lam g(x: Nat) = x": "join functions that call each other with `and`",
    "lam f(with: Nat) = 1": "found `with`",
    "let a = 1\nlet b = 2;": "expected `;` after `1`",
    "con f(x: Nat) = ret y = x $ 1; f y": "`ret` needs a function of type `Cn [A, Cn B]`",
    "lam f(n: Nat): Nat = f (%core.nat.add (n, 1)); let x = f 0": "`@(%core.pe.is_closed n)`",
    "let m = %mem.m": "in Mim, write `⊤:(%mem.M 0)`",
    "let x = %core.pe.known 1": "`%core.pe.is_closed`",
    "lam f(p: %mem.Ptr0 «4; I8») = %mem.lea (p, 0I32)": "expected `Idx 4`, found `I32`",
    "lam f(p: %mem.Ptr0 [n: Nat, «n; I8»]) = %mem.lea (p, 0_2)": "expected `%mem.Ptr",
    'let x = %refly.check (ff, 1, "too big")': 'the check "too big" fails',
    'lam extern f(c: Bool) = %refly.check (c, 1, "big")': "cannot be decided at compile time",
    "lam f(x y: Nat) = let _ = %refly.equiv.struc_eq (x, y); x": "`x` and `y` are not equal",
    "let x = ⦃1⦄": "singletons are not supported",
    "norm r (x: Nat): x when tt => x": "rules are not supported",
    "lam f(r: Rule Nat) = r": "rules are not supported",
    "let x = %ord.Key": "the `ord` dialect is not supported",
    "let x = %tensor.map": "the `tensor` dialect is not supported",
    "let x = %gpu.Stream": "the `gpu` dialect is not supported",
    'let x = %refly.check (ff, 1, "a")': 'the check "a" fails',
    "lam g {n: Nat} (x: Nat) = n; lam extern f() = g 3": "cannot infer",
    "lam f(r: Nat, s: «r; Nat», a: «s; Nat») = a#0_2": "`«s; Nat»`, whose rank is not known",
    "lam g {A B: *} (u: A ∪ B) = 1; let x = g 2": "`g` has type `{A: *, B: *} → A ∪ B → Nat`",
    "lam f(u: Nat) = f match u with n => n": "a `match` needs parentheses",
    "lam f(u: Nat) = match u with n: Nat -> n | b => 3": "expected `=>` or `as`, found `|`",
    "let T = Bol": "did you mean `Bool`?",
    "let T = %core.I32": "in Mim, write `I32`",
    ".let x = 1": "the file looks like Thorin",
}


@pytest.mark.parametrize("text", MISTAKES)
def test_a_diagnostic_speaks_mim(text):
    assert_refused_at_its_line(text, MISTAKES[text])


@pytest.mark.parametrize(
    "text",
    [
        "plugin mem;\nlam f(m: mem.M 0) = m;",
        "extern con f [x: Nat];",
        "pub lam f(x: Nat) = x;",
        "mod shapes { let x = 1; }",
        'import "lib/a.mim" as a;',
        "lam f(t: «2; Nat») = t#0_2 ← 1;",
        "let `+ = add;",
        "plugin btensor;",
    ],
)
def test_the_syntax_of_later_in_2026_is_recognized(text):
    with pytest.raises(thorin.ThorinError, match="syntax from after April 2026, which is not supported"):
        thorin.parse(text, "test.mim")


@pytest.mark.parametrize(
    "before",
    ["// mem.load ←", 'let s = "mem.load"; let t = "pub";', "let mem.x = 1;", "lam use(x: Nat) = x; let y =\nuse x;"],
)
def test_what_only_resembles_it_does_not_hide_a_mistake(before):
    assert "unknown name `nothing`" in refusal(f"let x = 1; {before}\nlet y = nothing;")


def test_an_unsupported_plugin_may_be_imported():
    assert thorin.parse("plugin ord; import tensor; plugin gpu; lam extern f() = 1;", "test.mim").call("f") == 1
