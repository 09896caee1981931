"""`%data`, from the parser to the JIT."""

import shutil

import pytest
from support.data_programs import PRELUDE
from support.pass_checks import count
from support.syntax_checks import assert_round_trip

import thorin
from thorin.backends.dot import VIEWS
from thorin.testing import assert_same

# `hide x` keeps folding and the optimizer from seeing `x`.
TOOLS = """.fun hidden .(T: *)(n: Int, x: T): T = \
    (.cn () = hidden @T ((minus (n, 1I64), x), return), .cn () = return x)#(is_zero n) (); \
.lam odd(n: Int): .Bool = %core.conv.u 2 n; .lam wide .(s: .Nat)(i: .Idx s): Int = %core.conv.u .i64 i; \
.let Two = (.I8, Int); .let Op = .Fn Int → Int;"""
F = ".fun .extern f(mem: M, n: Int): [M, Int] ="


def program(body, before=""):
    """The body of `f` starts on line 2."""
    before = before.replace("\n", " ")
    return thorin.parse(f"{PRELUDE} {TOOLS} {before} {F} .con give(x: Int) = return (mem, x);\n{body};")


GENERIC = """.lam Seq(T: *): * = .rec S = %data.Sum ([], %data.Box [T, S]); S;
.lam empty(T: *): Seq T = %data.inject ([], %data.Box [T, Seq T]) 0_2 ();
.lam push .(T: *)(x: T, xs: Seq T): Seq T = %data.inject ([], %data.Box [T, Seq T]) 1_2 (%data.box (x, xs));
.fun size .(T: *)(xs: Seq T): Int = %data.match xs (.cn () = return 0I64, .cn (cell: %data.Box [T, Seq T]) =
    .ret rest = size @T $ (%data.unbox cell)#1_2; return (plus (rest, 1I64)));"""

# What `f` gives for 2 and for 3, its body, and what is declared before it.
PROGRAMS = {
    "match": ((7, 3), """.ret x = hidden $ (n, (%data.inject Two 0_2 7I8, %data.inject Two 1_2 n)#(odd n));
        %data.match x (.cn (small: .I8) = give (wide small), give)"""),
    "a guard in an arm": ((7, 9), """.let x = (%data.inject Two 0_2 7I8, %data.inject Two 1_2 n)#(odd n);
        .let divisor = minus (n, 3I64); .let (later, quotient) = %core.div.udiv (mem, (n, divisor));
        %data.match x (.cn (small: .I8) = give (wide small),
            .cn (_: Int) = (.cn () = return (later, quotient), .cn () = give 9I64)#(is_zero divisor) ())"""),
    "case and payload": ((0, 4), """.ret x = hidden $ (n, (%data.inject Two 0_2 7I8, %data.inject Two 1_2 n)#(odd n));
        .let case = %data.case x;
        (.cn () = give (wide case), .cn () = give (plus (wide case, %data.payload x 1_2)))#case ()"""),
    "cases of one type": ((2, 103), """.let Same = ‹3; Int›;
        .ret x = hidden $ (n, (%data.inject Same 0_3 n, %data.inject Same 2_3 n)#(odd n));
        %data.match x (give, .cn (x: Int) = give 0I64, .cn (x: Int) = give (plus (x, 100I64)))"""),
    "empty cases": ((0, 2), """.let Enum = ‹3; []›;
        .ret x = hidden $ (n, (%data.inject Enum 0_3 (), %data.inject Enum 2_3 ())#(odd n));
        give (wide (%data.case x))"""),
    "one case": ((2, 3), """.ret x = hidden $ (n, %data.inject Int 0_1 n); %data.match x give"""),
    "one case that is a pair": ((3, 4), """.ret x = hidden $ (n, %data.inject [Int, %data.Box Int] 0_1
        (1I64, %data.box n)); %data.match x (.cn (a: Int, b: %data.Box Int) = give (plus (a, %data.unbox b)))"""),
    "the case of one": ((0, 0), """.ret x = hidden $ (n, %data.inject Int 0_1 n); give (wide (%data.case x))"""),
    "one case that is a box": ((2, 3), """.ret x = hidden $ (n, %data.inject (%data.Box Int) 0_1 (%data.box n));
        give (%data.unbox (%data.payload x 0_1))"""),
    "no case": ((2, 3), """.let Cases = (%data.Sum (), Int); .ret x = hidden $ (n, %data.inject Cases 1_2 n);
        %data.match x (.cn (never: %data.Sum ()) = %data.match never (), give)"""),
    "records in a word": ((2, 13), """.let Cases = ([], %data.Box Int, %data.Ref Int);
        .let (m, cell) = %data.ref (mem, plus (n, 10I64));
        .ret x = hidden $ (n, (%data.inject Cases 1_3 (%data.box n), %data.inject Cases 2_3 cell)#(odd n));
        %data.match x (.cn () = return (m, 0I64), .cn (box: %data.Box Int) = return (m, %data.unbox box),
            .cn (cell: %data.Ref Int) = return (%data.get (m, cell)))"""),
    "a sum in a sum": ((0, 3), """.let Outer = (%math.F64, %data.Sum Two);
        .ret x = hidden $ (n, (%data.inject Outer 0_2 0.5:%math.F64, %data.inject Outer 1_2 (%data.inject Two 1_2 n))
            #(odd n));
        %data.match x (.cn (r: %math.F64) = give (%math.conv.f2s .i64 r), .cn (y: %data.Sum Two) =
            give (%data.payload y 1_2))"""),
    "a match as a value": ((2, 3), """.ret go = hidden $ (n, %data.match (%data.inject Two 1_2 n));
        go (.cn (small: .I8) = give 0I64, give)"""),
    "operations as values": ((2, 3), """.ret (make, open) = hidden $ (n, (%data.box @Int, %data.unbox @Int));
        give (open (make n))"""),
    "boxes": ((7, 8), """.ret (a, b) = hidden $ (n, (%data.box (%data.box n), %data.box 5I64));
        give (plus (%data.unbox (%data.unbox a), %data.unbox b))"""),
    "an empty box": ((2, 3), """.let (m, cell) = %data.ref (mem, %data.box ()); .let (`m, box) = %data.get (m, cell);
        .ret _ = hidden $ (n, %data.unbox box); return (m, n)"""),
    "a token in a box": ((2, 3), """.ret box = hidden $ (n, %data.box mem); return (%data.unbox box, n)"""),
    "a closure in a box": ((4, 6), """.ret box = hidden $ (n, %data.box @Op (.fn (x: Int): Int = return (plus (x, n))));
        %data.unbox box (n, give)"""),
    "a cell": ((13, 16), """.ret xs = range $ (n, nil); .let (m, cell) = %data.ref (mem, nil);
        .let (`m, old) = %data.swap (%data.set (m, cell, xs), cell, cons (10I64, nil));
        .let (`m, new) = %data.get (m, cell);
        .ret sum = total $ (old, 0I64); .ret `sum = total $ (new, sum); return (m, sum)"""),
    "an array": ((19, 21), """.let (m, array) = %data.array (mem, n, %data.box n);
        .let (`m, old) = %data.exchange (%data.write (m, array, 1I64, %data.box 5I64), array, 1I64, %data.box 10I64);
        .let (`m, first) = %data.read (m, array, 0I64); .let (`m, second) = %data.read (m, array, 1I64);
        .let (`m, length) = %data.length (m, array);
        return (m, plus (plus (%data.unbox old, length), plus (%data.unbox first, %data.unbox second)))"""),
    "an array without elements": ((0, 1), """.let (m, array) = %data.array (mem, minus (n, 2I64), %data.box n);
        return (%data.length (m, array))"""),
    "an array of nothing": ((2, 3), """.let (m, array) = %data.array (mem, n, ());
        return (%data.length (%data.write (m, array, 1I64, ()), array))"""),
    "a list": ((7, 15), """.ret xs = range $ (n, nil); .ret ys = map $ (.fn (x: Int): Int = return (plus (x, n)), xs);
        total ((ys, 0I64), give)"""),
    "a generic list at two types": ((3, 3), """.ret a = size $ push (n, push (n, empty Int));
        .ret b = size $ push (push (odd n, empty .Bool), empty (Seq .Bool)); give (plus (a, b))""", GENERIC),
    "a function over any two cases": ((7, 3), """
        .ret x = either $ ((%data.inject Two 0_2 7I8, %data.inject Two 1_2 n)#(odd n),
            .fn (x: .I8): Int = return (wide x), .fn (x: Int): Int = return x); give x""",
        """.fun either .(A B: *)(x: %data.Sum (A, B), f: .Fn A → Int, g: .Fn B → Int): Int =
            %data.match x (.cn (a: A) = f (a, return), .cn (b: B) = g (b, return));"""),
    "a recursive tuple": ((2, 3), """.let Next = ([], %data.Box Node); .let last: Node = (n, %data.inject Next 0_2 ());
        .ret first = hidden @Node $ (n, (0I64, %data.inject Next 1_2 (%data.box @Node last)));
        give (%data.unbox (%data.payload first#next 1_2))#value""",
        ".rec Node = [value: Int, next: %data.Sum ([], %data.Box Node)];"),
    "types that contain each other": ((2, 3), """.let Trees = ([], %data.Box [Tree, Forest]);
        .let none: Forest = %data.inject Trees 0_2 (); .let leaf: Tree = (n, none);
        .ret forest = hidden @Forest $ (n, %data.inject Trees 1_2 (%data.box (leaf, none)));
        give (%data.unbox (%data.payload forest 1_2))#0_2#label""",
        ".rec Tree = [label: Int, children: Forest] .and Forest = %data.Sum ([], %data.Box [Tree, Forest]);"),
}  # fmt: skip
each_program = pytest.mark.parametrize("name", PROGRAMS)
MAIN = """.fun .extern main(mem: M, argc: .I32): [M, .I32] =
    .ret (`mem, x) = f $ (mem, plus (wide argc, 1I64)); return (%io.print.int (mem, x), 0I32)"""


def example(name, more=""):
    expected, body, *before = PROGRAMS[name]
    return program(f"{body}; {more}" if more else body, *before), expected


@each_program
def test_in_the_interpreter_and_without_a_leak(name):
    module, expected = example(name, MAIN)
    assert (module.call("f", 2), module.call("f", 3)) == expected
    for args, result in zip([[], ["one"]], expected, strict=True):
        assert module.interpret(args, check_leaks=True).stdout == str(result)


@each_program
@pytest.mark.parametrize("level", [0, 2])
def test_in_the_jit(name, level):
    module, expected = example(name)
    f = module.jit(level).f
    assert (f(2), f(3)) == expected


@each_program
def test_the_text_after_each_pass_is_the_same_program(name):
    module, expected = example(name)
    assert_round_trip(module)
    for pass_ in "lower", "mem-normalize", "contify", "closure-convert", "reclaim":
        again = thorin.parse(assert_round_trip(module.run(pass_, verify=True)))
        assert again.call("f", 3) == expected[1], pass_
    assert again.jit(0).f(3) == expected[1]


@each_program
def test_pictures_and_explanations(name):
    module, _ = example(name)
    assert "f" in [explanation.name for explanation in module.explain(0)]
    for passes in [], ["reclaim"]:
        pictures = {view: module.run(*passes).dot(view) for view in VIEWS}
        assert passes or "%data." in pictures["graph"].source
        if shutil.which("dot"):
            assert all(b"<svg" in picture.pipe("svg") for picture in pictures.values())


def test_explain_says_that_a_box_puts_a_closure_on_the_heap():
    module, _ = example("a closure in a box")
    (closure,) = [each for each in module.explain(0) if each.form == "heap closure"]
    assert (closure.captures, closure.reason) == (("n",), "put into a box at line 2")


@pytest.mark.parametrize(
    ("written", "folded"),
    [
        ("give (%data.unbox (%data.box n))", "give n"),
        ("give (%data.payload (%data.inject Two 1_2 n) 1_2)", "give n"),
        ("give (wide (%data.case (%data.inject Two 1_2 n)))", "give 1I64"),
        ("%data.match (%data.inject Two 1_2 n) (⊥:(.Cn .I8), give)", "give n"),
    ],
)
def test_taking_apart_what_was_just_made_folds(written, folded):
    assert_same(program(written), str(program(folded)))


def test_a_box_of_literals_is_not_allocated():
    made = [program(f".ret b = hidden $ (n, %data.box {x}); give (%data.unbox b)") for x in ("5I64", "n")]
    assert [count(module.run("reclaim"), "%data.new") for module in made] == [0, 1]


@pytest.mark.parametrize(
    ("type", "size"),
    [
        ("List", 8),
        ("%data.Sum ([], %data.Box Int, %data.Array Int)", 8),
        ("%data.Sum ([], [], [])", 1),
        ("%data.Sum (.I8, .I16)", 4),
        ("%data.Sum ([], Int, [Int, Int])", 24),
    ],
)
def test_the_size_of_a_sum(type, size):
    assert program(f"give (%core.idx .i64 0 (%core.trait.size ({type})))").jit(0).f(0) == size


SOME = ".ret x = hidden $ (n, %data.inject Two 1_2 n);"
ARRAY = ".let (m, array) = %data.array (mem, n, n);"
SIZE = ".let k = %core.bitcast .Nat n;"
USE = ".ret y = hidden $ (n, x); give n"

# What the message says, and a body with its fault on line 3.
REFUSED = {
    "a payload of another case": ("expected `.I8`", "\n.let x = %data.inject Two 0_2 n; give n"),
    "a case that is not there": ("expected `.Bool`", "\n.let x = %data.inject Two 2_3 n; give n"),
    "too few arms": ("expected", f"{SOME}\n%data.match x give"),
    "an arm of another type": ("expected", f"{SOME}\n%data.match x (give, give)"),
    "a match on a number": ("expected `%data.Sum", "\n%data.match n (give, give)"),
    "a cell as a box": ("expected `%data.Box", ".let (m, cell) = %data.ref (mem, n);\ngive (%data.unbox cell)"),
    "a store of another type": ("expected", f"{ARRAY}\nreturn (%data.write (m, array, n, 1I8), n)"),
    "an injection at run time": ("must be a literal", f"\n.let x = %data.inject (Int, Int) (odd n) n;\n{USE}"),
    "a payload at run time": (
        "must be a literal", ".ret x = hidden $ (n, %data.inject (Int, Int) 0_2 n);\ngive (%data.payload x (odd n))"),
    "a sum that holds itself": ("itself", f"\n.rec S = %data.Sum ([], [Int, S]); .let x = ⊥:S; {USE}"),
    "a sum of itself": ("itself", f"\n.rec S = %data.Sum ([], S); .let x = ⊥:S; {USE}"),
    "a cast of a sum": ("cannot reinterpret", f"{SOME}\ngive (%core.bitcast Int x)"),
    "a box of run-time size": ("only behind a pointer", f"{SIZE}\n.let x = %data.box ‹k; n›;\n{USE}"),
    "a cell of run-time size": ("only behind a pointer", f"{SIZE}\nreturn ((%data.ref (mem, ‹k; n›))#0_2, n)"),
    "as many cases as a variable says": (
        "must be a literal", f"{SIZE}\n.let x = %data.inject ‹k; Int› (%core.idx k 0 0) n;\n{USE}"),
}  # fmt: skip


@pytest.mark.parametrize("name", REFUSED)
def test_misuse_is_refused_at_its_line(name):
    message, body = REFUSED[name]
    with pytest.raises(thorin.ThorinError, match=message) as caught:
        program(body).to_llvm(0)
    assert caught.value.span.line == 3


UNDEFINED = {
    "the payload of case 0 is taken from a sum of case 1": f"{SOME}\ngive (wide (%data.payload x 0_2))",
    "the index 2 is out of bounds for 2 elements": f"{ARRAY}\nreturn (%data.read (m, array, n))",
    "the index 5 is out of bounds": f"{ARRAY}\nreturn (%data.write (m, array, 5I64, n), n)",
    "no room for": "\n.let (m, array) = %data.array (mem, minus (0I64, n), n); return (%data.length (m, array))",
}


@pytest.mark.parametrize("message", UNDEFINED)
def test_the_interpreter_finds_undefined_behaviour(message):
    with pytest.raises(thorin.ThorinError, match=message) as caught:
        program(UNDEFINED[message]).call("f", 2)
    assert caught.value.span.line == 3
