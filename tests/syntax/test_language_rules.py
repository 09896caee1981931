"""The rules of the language, one row each."""

import pytest
from support.syntax_checks import assert_round_trip

from thorin.api.module import parse
from thorin.ir.process import roomy
from thorin.ir.source import ThorinError

# Opaque values, so that nothing folds by accident.
PRELUDE = """
.ax %t.A: *; .ax %t.B: *; .ax %t.C: *; .let (A, B, C) = (%t.A, %t.B, %t.C);
.ax %t.a: A; .ax %t.b: B; .ax %t.c: .Bool; .ax %t.n: .Nat; .let (a, b, c, n) = (%t.a, %t.b, %t.c, %t.n);
.ax %t.t: «3; A»; .ax %t.p: [A, B]; .ax %t.i: .Idx 3; .ax %t.u: A; .let (t, p, i, u) = (%t.t, %t.p, %t.i, %t.u);
.ax %t.F: * → *; .ax %t.f: A → B; .ax %t.k: .Cn A; .let (F, f, k) = (%t.F, %t.f, %t.k);
"""

SAME = [
    # Tokens
    ("/* a // b */ 1 // c\n", "1"),
    ("(0b101, 0o17, 0xFF, 0XfF, 0B1, 017, +3)", "(5, 15, 255, 255, 1, 17, 3)"),
    ("-1", "18446744073709551615"),
    ("(42I32, 0xFFi8, 3I4)", "(42:.I32, 255:.I8, 3_16)"),
    ("(2₅, 7_5, 5_0)", "(2_5, 2_5, 5I64)"),
    ("(-1I8, -2:(.Idx 5))", "(255I8, 3_5)"),
    ("1.5:%math.F64", "0x3FF8000000000000:%math.F64"),
    ("1.5:%math.F32", "0x3FC00000:%math.F32"),
    ("(2.:%math.F64, .5:%math.F64, 1e-3:%math.F64)", "(2.0:%math.F64, 0.5:%math.F64, 0.001:%math.F64)"),
    ("0x1.8p1:%math.F16", "3.0:%math.F16"),
    (r"('a', '\n', '\'', '\0', '\v')", "(97I8, 10I8, 39I8, 0I8, 11I8)"),
    (r'"h\"\0"', "(104I8, 34I8, 0I8)"),
    ('("a", "")', "('a', ())"),
    ("(.top, .bot)", "(⊤:*, ⊥:★)"),
    ("(.Bool, .I1, .ff, .tt, .I8)", "(.Idx 2, .Idx 2, 0_2, 1_2, .Idx .i8)"),
    ("(.i1, .i8, .i16, .i32, .i64)", "(2, 256, 65536, 4294967296, 0)"),
    ("(<<3; A>>, ⟪3; A⟫, <2; <3; a> >, ⟨3; a⟩)", "(«3; A», «3; A», ‹2; ‹3; a››, ‹3; a›)"),
    ("|~| [A] -> B", "A → B"),
    (".insert (t, i, a)", ".ins (t, i, a)"),
    ("(.lm x: A = x) a", "a"),
    ("{ .let x.y = a; x.y }", "a"),
    ("{ .lam id.(T: *)(x: T): T = x; id a }", "a"),
    ("{ .let return = a; return }", "a"),
    # Grammar
    ("(a, b,)", "(a, b)"),
    ("f p#0:(.Idx 2)", "f (p#0_2)"),
    ("(f, f)#c a", "f a"),
    ("A → B → C", "A → (B → C)"),
    (".Cn F A", ".Cn (F A)"),
    (".Cn A → B", ".Cn (A → B)"),
    (".Cn [A] → B", "(.Cn A) → B"),
    (".Cn [A] [B]", "A → .Cn B"),
    ("[[A, B] → C, A]", "[([A, B] → C), A]"),
    ("[F A → B, C]", "[((F A) → B), C]"),
    ("[x y: A, B]", "[A, A, B]"),
    ("Π.ps::[T: *, m: .Nat] → T", "Π .[T: *, .Nat] → T"),
    ("{ .lam g x: A : B = f x; g a }", "f a"),
    ("{ .lam g x: F A : * = A; g }", "λ (x: F A): * = A"),
    ("{ .con g x: A → B = k a; g }", ".cn (x: A → B) = k a"),
    ("{ .let x = a;;; x }", "a"),
    ("{ .let x = a; f y .where .let y = x .end }", "f a"),
    ("x .where .let x = y; .let y = a; .end", "a"),
    # Names
    ("{ .let x = a; .let y = x; .let `x = b; (x, y) }", "(b, a)"),
    ("{ .let `x = a; x }", "a"),
    ("{ .let a = b; a }", "b"),
    ("{ .let a = (a, b); a#0_2 }", "a"),
    ("{ (.let x = a; x, x) }", "‹2; a›"),
    ("{ .let w::(x, (y, _)) = (a, (b, c)); (w#0_2, y) }", "(a, b)"),
    ("λ (x: .let T = A; T, y: T): T = y", "λ (x y: A): A = y"),
    ("{ .rec S = [x: A, y: B]; λ (s: S): B = s#y }", "λ (s: [A, B]): B = s#1_2"),
    ("λ (s: [m: .Nat, v: «m; A»]): .Nat = s#m", "λ (m: .Nat, v: «m; A»): .Nat = m"),
    ("{ .let x = 1_2; λ (s: [x: A, y: B]): B = s#x }", "λ (x: A, y: B): B = y"),
    ("{ .let %my.x: A = a; %my.x }", "a"),
    # Sugar
    ("Π [x: A] [y: B] → C", "A → B → C"),
    (".Cn A", "A → ⊥"),
    (".Fn [A, B] → C", ".Cn [[A, B], .Cn C]"),
    (".Fn [T: *] [T] → T", "Π [T: *] → .Cn [T, .Cn T]"),
    (".Fn [m: .Nat] → «m; A»", ".Cn [m: .Nat, .Cn «m; A»]"),
    (".fn (x: A): B = return (f x)", ".cn (x: A, r: .Cn B) = r (f x)"),
    (".fn (x: A) = return (f x)", ".cn (x: A, r: .Cn B) = r (f x)"),
    ("λ (x: A) = f x", "λ (x: A): B = f x"),
    ("λ x = f x", "λ (x: A): B = f x"),
    (".cn (g: .Fn B → A) = .ret x = g $ b; k x", ".cn (g: .Fn B → A) = g (b, .cn (x: A) = k x)"),
    ("{ .rec g = λ (x: A): A = x; g a }", "a"),
    # Normal forms
    ("((a), [A], ‹1; a›, «1; A»)", "(a, A, a, A)"),
    ("(‹0; a›, «0; A»)", "((), [])"),
    ("((a, a, a), [A, A, A])", "(‹3; a›, «3; A»)"),
    ("(t#0_3, t#1_3, t#2_3)", "t"),
    ("«j: n; A»", "«n; A»"),
    ("«j: 2; (A, B)#j»", "[A, B]"),
    ("‹j: 3; j›", "(0_3, 1_3, 2_3)"),
    ("(«(2, 3); A», ‹(2, n); a›)", "(«2; «3; A»», ‹2; ‹n; a››)"),
    ("«(3, 3); A»", "«3; «3; A»»"),
    ("«(2, 3)#c; A»", "(«2; A», «3; A»)#c"),
    ("(⊥:[A, B], ⊤:«n; A»)", "((⊥:A, ⊥:B), ‹n; ⊤:A›)"),
    ("λ (x: .Idx 1): .Idx 1 = x", "λ (_: .Idx 1): .Idx 1 = 0_1"),
    ("a#0_1", "a"),
    ("((a, b, c)#1_3, ‹3; a›#i)", "(b, a)"),
    ("t#(2_3, i)", "(t#2_3, t#i)"),
    (".ins (t, i, a)#i", "a"),
    (".ins (t, 0_3, a)#1_3", "t#1_3"),
    ("(.ins ((a, b), 0_2, u), .ins (‹3; a›, 1_3, u))", "((u, b), (a, u, a))"),
    (".ins (.ins (t, i, u), i, a)", ".ins (t, i, a)"),
    (".ins (‹100000000; a›, 7_100000000, u)#8_100000000", "a"),
    # Filters
    ("{ .lam sum(m: .Nat): .Nat = (%core.nat.add (m, sum (%core.nat.sub (m, 1))), 0)#(%core.ncmp.e (m, 0)); sum 200 }",
     "20100"),
    ("{ .lam g(m: .Nat)@(%core.pe.known m): A = a; g 1 }", "a"),
    ("{ .con g(x: A)@.tt = k x; g a }", "k a"),
    ("{ .con g(T: *)(x: T) = k a; g B }", ".cn (x: B) = k a"),
]  # fmt: skip

DIFFERENT = [
    ("((a, b), c)", "(a, b, c)"),
    ("Π .[x: A] → B", "A → B"),
    ("«⊤:.Nat; A»", "«4; A»"),
    ("λ (x: A): B = f x", "f"),
    ("{ .lam g(m: .Nat)@(%core.pe.known m): A = a; λ (x: .Nat): A = g x }", "λ (x: .Nat): A = a"),
    ("{ .con g(x: A) = k x; g a }", "k a"),
]

TYPES = [
    ("*", "□"),
    ("□", ".Type (2:.Univ)"),
    ("(.Nat, [], ⊥, ⊤)", "«4; *»"),
    (".Idx", ".Nat → *"),
    ("[T: *, T]", "□"),
    ("Π [T: *] → T", "□"),
    ("«3; *»", "□"),
    ("(2, (a, u))", "[.Nat, «2; A»]"),
    ("‹j: n; j›", "«n; .Idx n»"),
    ("p#c", "(A, B)#c"),
    (".ins (t, i, a)", "«3; A»"),
    ("0:(.Idx n)", ".Idx n"),
    ("(λ (m: .Nat, v: «m; A»)@.ff: «m; A» = v) (3, t)", "«3; A»"),
    ("{ .rec S = [T: *, T]; S }", "□"),
    ("%core.wrap.add @256", ".Nat → [.I8, .I8] → .I8"),
    ("%mem.load (%mem.m, ⊥:(%mem.Ptr0 A))", "[%mem.M, A]"),
]

VALID = [
    ".let v: [m: .Nat, «m; .Nat»] = (2, (7, 8));",
    ".let v: «⊤:.Nat; A» = t;",
    ".let v: .Idx ⊤:.Nat = 1I32; .ax %u.v: .Idx ⊤:.Nat; .let w: .I32 = %u.v;",
    ".lam g(x: .Idx ⊤:.Nat): [.I8, .Idx ⊤:.Nat] = (x, 5I8);",
    ".rec L = [A, %mem.Ptr0 L]; .rec K = [x: A, y: %mem.Ptr0 K]; .lam g(l: L): K = l;",
    ".rec P = [A, %mem.Ptr0 Q] .and Q = [B, %mem.Ptr0 P]; .lam g(x: P): Q = ⊥:Q;",
    ".rec S = [x: A]; .lam g(s: S): A = s#x;",
    ".rec S = [x: A, y: B]; .lam g(s: S): S = (s#x, b);",
    ".rec K = .Cn [A, K]; .con g(x: A, h: K) = h (x, h);",
    ".con even(x: A) = odd x .and .con odd(x: A) = (even, k)#c x;",
    ".con g(m: A) = { .let m = a; k m };",
    ".con g(m: A) = .let `m = a; k m;",
    ".ax %u.t(x = y, z): A, fold, 1, 2; .ax %u.t(w): B; .lam g(): [A, A, B] = (%u.t.y, %u.t.z, %u.t.w);",
    ".ccon g [A, .Cn B]; .cfun h [x: A]: B; .ccon j A; .con l(r: .Cn B) = (g, h)#c (a, r);",
    ".lam %my.g(x: A): A = x; .lam h(x: A): A = %my.g x",
    ".fun g.(T: *)(x: T): T = return x; .con h() = g (a, k);",
    ".fun g(m: .Nat): «m; A» = return ‹m; a›;",
    ".lam g(m: .Nat, Ts: «m; *»)(v: «j: m; Ts#j», j: .Idx m): Ts#j = v#j;",
    ".lam g(h: Π [T: *, x: T] → T): A = h (A, a);",
    ".lam g(_: A, _: B): A = a;",
    ".ccon return [A]; .let r = return; .fun g(x: A): A = r x;",
    ".ax %u.g: A → [A, B]; .let %my.r = %u.g a; .lam h(): A = %my.r#0_2;",
    ".con g(x: A) = .let two = (g, h); two#c x .and .con h(x: A) = (g, h)#c a;",
    ".lam g(m: .Nat): .Bool = (h m, .tt)#(%core.ncmp.e (m, 0)) .and .lam h(m: .Nat): .Bool = g 0;",
    ".rec S = [%mem.Ptr0 (.Cn [m: .Nat, «m; S»]), A]; .ccon g [.Cn [m: .Nat, «m; S»]];",
    ".rec S = []; .rec O = [[A, B]]; .rec P: □ = Π [T: *] → P; .lam g(s: S, o: O, q: P): A = o#0_1#0_2;",
    ".lam g(v: «⊤:.Nat; A», j: .I32): A = .ins (v, j, a)#3I8;",
    ".con g[x: A, B, [y z: A]] = k z;",
]

INVALID = [
    (".let v = 1.5;", "needs its type"),
    (".let v = 1.5:.I32;", "no float literals"),
    (".let v = 0x1.8:%math.F64;", "expected|unexpected|cannot be called"),
    (".let v = 1:.Idx 4;", "parentheses"),
    (".let v = 5:(.Idx 5);", "does not fit"),
    (".let v = 1:(.Idx n);", "does not fit"),
    (".let v = 1:(.Idx ⊤:.Nat);", "does not fit"),
    (".let v = 1I65;", "between 1 and 64"),
    (".let v = 18446744073709551616;", "does not fit"),
    (".let v = 1I32:.I32;", "`:`"),
    (".let v = 'é';", "not ASCII"),
    (r'.let v = "\q";', "unknown escape"),
    ("/* /* */ */", "unexpected"),
    (".let v = <2; <3; a>>;", "> >"),
    (".let _ = a; .let v = _;", "binds nothing"),
    (".let v = w; .let w = a;", "declared before its use"),
    (".let v = v;", "unknown name"),
    (".let v = { .let w = a; w }; .let x = w;", "unknown name"),
    (".let v = a; .let v = a;", "redeclaration"),
    (".con g(m: A) = .let m = a; k m;", "redeclaration"),
    (".con g(x x: A) = k x;", "redeclaration"),
    (".lam g(x: .let T = A; T): T = ⊥:T;", "unknown name"),
    (".lam g(x: g): A = a;", "unknown name"),
    (".con g(x: A) = h x; .con h(x: A) = g x;", "`.and`"),
    (".con g(x: A) = k x; .and .con h(x: A) = k x;", "`.and`"),
    (".let v = x .where .let y = a; .let x = y; .end;", "unknown name"),
    (".lam g(s: [x: A, y: B]): B = s#y;", "unknown name"),
    (".lam g x: A → B = a;", "→"),
    (".con g(x: A): B = k x;", "`:`"),
    (".import core;", "before all declarations"),
    (".ax %u.t(x): A; .let v = %u.t;", "goes on with"),
    (".lam g(T: *): T = { .ax %u.x: T; %u.x };", "parameter `T`"),
    (".rec S = A → B;", "`.rec` needs"),
    (".rec S = { [A, B] };", "`.rec` needs"),
    (".rec S = [A, S];", "contains itself"),
    (".rec S: * = [T: *, T];", "sort"),
    (".let (x, y) = (a, b, c);", "2 parts"),
    (".let x: B = a;", "expected `%t.B`"),
    (".con g(h: .Fn A → B) = .ret x: A = h $ a; k a;", "expected `%t.A`"),
    (".con g() = .ret x = k $ a; k a;", "`.ret` needs"),
    (".let v: * = *;", "expected `\\*`"),
    (".let v = F [T: *, T];", "expected `\\*`"),
    (".let v = [a, A];", "expected a type"),
    (".let v = «a; A»;", "expected `.Nat`"),
    (".let v = t#‹n; i›;", "cannot select"),
    (".let v = t#‹100000000; i›;", "cannot select"),
    (".let v = t#0_2;", "arity"),
    (".let v = .ins (t, i, b);", "expected `%t.A`"),
    (".let v = a a;", "cannot be called"),
    (".lam g(x: A): B = x;", "expected `%t.B`"),
    (".lam g(x: A)@1: A = x;", "expected `.Bool`"),
    (".con g(x: A) = x;", "continuation"),
    (".let v: «⊤:.Nat; A» = a;", "expected"),
    (".let v: [A, B, .Bool] = ((a, b), c);", "3 values"),
    (".lam g(X: *)(Y: *)(x: X): Y = x;", "expected `Y`, found `X`"),
    (".lam id.(T: *)(x: T): T = x; .let v: A → A = id;", "expected"),
    (".con .extern g x = k a;", "cannot infer"),
    (".con g(x: A) = .con .extern h() = k x; h ();", "free variables"),
    (".lam g(m: .Nat): .Nat = (g (%core.nat.add (m, 1)), 0)#c; .let v = g n;", "--max-unfolding"),
    (".let v = %tensor.Mat;", "not supported"),
]

# Each is the body of `f` in the two editions.
I32, F64 = "(.Idx 4294967296)", "(%core.Real 64)"
PARAMETERS = f"(m: %mem.M, x: {I32}, y: {I32}, r: {F64}, p: %mem.Ptr ({I32}, 0), n: .Nat)"
RESPELLED = [
    ("%core.nop.mul (n, n)", "%core.nat.mul (n, n)"),
    ("%core.wrap.sub (1, 4294967296) (x, y)", "%core.wrap.sub 1 (x, y)"),
    ("%core.shr.a 4294967296 (x, y)", "%core.shr.a (x, y)"),
    ("%core.icmp.sl 4294967296 (x, y)", "%core.icmp.sl (x, y)"),
    ("%core.div.srem 4294967296 (m, x, y)", "%core.div.srem (m, (x, y))"),
    ("%core.bit1.neg 4294967296 x", "%core.bit1.neg 0 x"),
    ("%core.bit2._xor 4294967296 (x, y)", "%core.bit2.xor_ 0 (x, y)"),
    ("%core.bit2.nand 4294967296 (x, y)", "%core.bit2.nand 0 (x, y)"),
    (f"%core.rop.div (3, 64) (r, 2.5:{F64})", "%math.arith.div 3 (r, 2.5:%math.F64)"),
    (f"%core.rcmp.l (0, 64) (r, 4612811918334230528:{F64})", "%math.cmp.l 0 (r, 2.5:%math.F64)"),
    ("%core.conv.s2s (0, 4294967296) x", "%core.conv.s .i64 x"),
    ("%core.conv.u2u (256, 4294967296) x", "%core.conv.u .i8 x"),
    ("%core.conv.s2r (32, 4294967296) x", "%math.conv.s2f %math.f32 x"),
    ("%core.conv.u2r (64, 4294967296) x", "%math.conv.u2f %math.f64 x"),
    ("%core.conv.r2s (256, 64) r", "%math.conv.f2s .i8 r"),
    ("%core.conv.r2u (256, 64) r", "%math.conv.f2u .i8 r"),
    ("%core.conv.r2r (16, 64) r", "%math.conv.f2f %math.f16 r"),
    (f"%core.bitcast (.Nat, {I32}) x", "%core.bitcast .Nat x"),
    ("%core.pe.known .Nat n", "%core.pe.known n"),
    (f"%mem.load ({I32}, 0) (m, p)", "%mem.load (m, p)"),
    (f"%mem.store ({I32}, 0) (m, p, x)", "%mem.store (m, p, x)"),
    ("%refly.reflect .Nat (%refly.reify .Nat n)", "n"),
    ("%demo.constIdx 256", "42I8"),
]

UPGRADED = [
    (".cn k [x: .Nat] = k x;", ".con k(x: .Nat) = k x;"),
    (".cn f [x: .Nat];", ".ccon f [x: .Nat];"),
    (".cn k !(x: .Nat) = k x; .cn j (x: .Nat)@@ = k x;", ".con k(x: .Nat) = k x; .con j(x: .Nat) = k x;"),
    (".cn k (x: .Nat)@(0:(.Idx 2)) = k x;", ".con k(x: .Nat) = k x;"),
    (".lam f x: .Nat → .Nat = x;", ".lam f(x: .Nat): .Nat = x;"),
    (".lam f [x: .Nat] → .Nat = f x;", ".lam f(x: .Nat)@.ff: .Nat = f x;"),
    (".lam T [n: .Nat] → * = .Idx n; .cn f [T 2];", ".lam T(n: .Nat): * = .Idx n; .ccon f [.Bool];"),
    (".import tool; .cn f [%core.Real 32];", ".ccon f [%math.F32];"),
    (".let R = %core.Real 4294967296; .cn f [[a: .Nat, b: []]];", ".ccon f [a: .Nat, b: []];"),
    (".ax %t.F: * → *; .cn f [%t.F .Cn .Nat];", ".ax %t.F: * → *; .ccon f [%t.F (.Cn .Nat)];"),
]


def values(*expressions):
    lets = [f".let it{position} = {expression};" for position, expression in enumerate(expressions)]
    module = parse(PRELUDE + "\n".join(lets), edition="2024")
    return module.world, [module._reader.scopes.visible[f"it{position}"].value for position in range(len(lets))]


@pytest.mark.parametrize(("left", "right"), SAME)
def test_two_spellings_give_one_term(left, right):
    world, (first, second) = values(left, right)
    with roomy():
        assert world.equal(first, second)


@pytest.mark.parametrize(("left", "right"), DIFFERENT)
def test_terms_stay_apart(left, right):
    world, (first, second) = values(left, right)
    assert not world.equal(first, second)


@pytest.mark.parametrize(("term", "type"), TYPES)
def test_the_type_of_a_term(term, type):
    world, (value, expected) = values(term, type)
    assert world.equal(value.type, expected)


@pytest.mark.parametrize("expression", [row[0] for row in SAME + DIFFERENT + TYPES])
def test_a_term_prints_and_parses_back(expression):
    assert_round_trip(parse(f"{PRELUDE} .lam it() = {expression};"))


@pytest.mark.parametrize("text", VALID)
def test_a_valid_program_checks_and_prints(text):
    assert_round_trip(parse(PRELUDE + text))


@pytest.mark.parametrize(("text", "cause"), INVALID)
def test_an_invalid_program_is_refused_at_its_line(text, cause):
    with pytest.raises(ThorinError, match=cause) as caught:
        try:
            parse(PRELUDE + text)
        except ThorinError as error:
            error.add_note("\n".join(note.message for note in error.notes))
            raise
    assert caught.value.span.line == PRELUDE.count("\n") + 1


@pytest.mark.parametrize(("old", "new"), RESPELLED)
def test_a_2022_operation_is_a_native_one(old, new):
    native = PARAMETERS.replace(F64, "%math.F64")
    assert str(parse(f".lam f {PARAMETERS} = {old};", edition="2022")) == str(parse(f".lam f {native} = {new};"))


@pytest.mark.parametrize(("old", "new"), UPGRADED)
def test_a_2022_file_is_detected_and_upgraded(old, new):
    assert str(parse(old)) == str(parse(new, edition="2024"))


def test_comments_do_not_decide_the_edition():
    assert "k x" in str(parse("// .plugin core; λ\n.cn k [x: .Nat] = k x;"))


@pytest.mark.parametrize(
    ("text", "edition", "cause"),
    [
        (".con k(x: .Nat) = k x;", "2022", "not part of the 2022 edition"),
        (".cn k [x: .Nat] = k x;", "2024", "2022"),
        (".cn k [x: .Nat] = k x;\n.let a = 1I32;", None, "2022"),
        (".Sigma S: *, 1 = {.Nat};", None, "not supported"),
        (".let a = b;", None, "unknown name `b`"),
    ],
)
def test_a_file_in_the_wrong_edition_says_so(text, edition, cause):
    with pytest.raises(ThorinError) as caught:
        parse(text, edition=edition)
    assert cause in " ".join([caught.value.message, *[note.message for note in caught.value.notes]])
