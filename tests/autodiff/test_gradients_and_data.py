"""`%data` may serve a differentiated function, but no gradient passes through it."""

import pytest
from support.data_programs import LISTS
from support.gradient_tools import program

import thorin

TOOLS = f"""{LISTS} .let Box = %data.Box R; .let Maybe = ([], R); \
.lam real(n: Int): R = %math.conv.s2f %math.f64 n; \
.lam big(x: R): .Bool = %math.cmp.g 0 (x, 2.0:R); \
.fun product(xs: List, x: R): R = %data.match xs (.cn () = return 1.0:R, .cn (cell: Cell) = \
    .let (n, rest) = %data.unbox cell; .ret y = product $ (rest, x); return (mul (add (x, real n), y))); \
.fun open(box: Box, n: Int): R = \
    (.cn () = open ((box, minus (n, 1I64)), return), .cn () = return (%data.unbox box))#(is_zero n) (); \
"""
MAIN = """
.fun .extern main(mem: M, argc: .I32): [M, .I32] =
    .ret (`mem, y) = run $ (mem, add (2.0:R, %math.conv.s2f %math.f64 argc), plus (1I64, %core.conv.u .i64 argc));
    return (mem, %math.conv.f2s .i32 y);
"""
RUN = ".fun .extern run(mem: M, x: R, n: Int): [M, R] ="
BY_X = " .ret ((`mem, _), back) = %autodiff.ad f $ (mem, x); back ((mem, 1.0:R), return);"
F = " .fun f(mem: M, x: R): [M, R] ="

# Each gives its slope at x = 3 and n = 2.
ACCEPTED = {
    "a captured list": (9, f"""{RUN} .ret xs = range $ (n, nil); {F} .ret y = product $ (xs, x); return (mem, y);
        {BY_X}"""),
    "a list that it makes": (9, f"""{RUN} {F} .ret xs = range $ (n, nil); .ret y = product $ (xs, x); return (mem, y);
        {BY_X}"""),
    "a list as an argument": (9, f"""{RUN} .ret xs = range $ (n, nil);
        .ret (_, back) = %autodiff.ad product $ (xs, x); .ret (_, slope) = back $ 1.0:R; return (mem, slope);"""),
    "a list from an integer argument": (9, f"""{RUN}
        .fun f(x: R, n: Int): R = .ret xs = range $ (n, nil); product ((xs, x), return);
        .ret (_, back) = %autodiff.ad f $ (x, n); .ret (slope, _) = back $ 1.0:R; return (mem, slope);"""),
    "a list as a result": (6, f"""{RUN}
        .fun f(x: R): [R, List] = .ret xs = range $ (n, nil); return (mul (x, x), xs);
        .ret ((_, xs), back) = %autodiff.ad f $ x; .ret slope = back $ (1.0:R, xs); return (mem, slope);"""),
    "a box on a path that is not taken": (6, f"""{RUN} {F}
        .con boxed() = .let (`mem, cell) = %data.ref (mem, %data.box (real n));
            .let (`mem, box) = %data.get (mem, cell); return (mem, mul (x, %data.unbox box));
        (boxed, .cn () = return (mem, mul (x, x)))#(big x) (); {BY_X}"""),
    "constant floats in a box": (2, f"""{RUN} {F} .ret c = open $ (%data.box (real n), n); return (mem, mul (c, x));
        {BY_X}"""),
    "a constant float beside a varied integer": (5, f"""{RUN}
        .fun f(mem: M, x: R, n: Int): [M, R] = .let (`mem, cell) = %data.ref (mem, %data.box (n, 5.0:R));
            .let (`mem, box) = %data.get (mem, cell); return (mem, mul (x, (%data.unbox box)#1_2));
        .ret ((`mem, _), back) = %autodiff.ad f $ (mem, x, n);
        .ret (`mem, slope, _) = back $ (mem, 1.0:R); return (mem, slope);"""),
    "an array that changes after it is read": (2, f"""{RUN} .let (`mem, array) = %data.array (mem, n, real n);
        {F} .let (`mem, c) = %data.read (mem, array, 1I64); return (%data.write (mem, array, 1I64, 9.0:R), mul (c, x));
        {BY_X}"""),
    "a varied float that only steers": (6, f"""{RUN} {F} .let (`mem, cell) = %data.ref (mem, 0.0:R);
        .let (`mem, seen) = %data.get (%data.set (mem, cell, x), cell); return (mem, (x, mul (x, x))#(big seen));
        {BY_X}"""),
    "a float that is stopped": (3, f"""{RUN} {F} .ret c = open $ (%data.box (%autodiff.stop x), n);
        return (mem, mul (c, x)); {BY_X}"""),
    "a box that is stopped": (3, f"""{RUN} {F} .ret c = open $ (%autodiff.stop (%data.box x), n);
        return (mem, mul (c, x)); {BY_X}"""),
    "a closure in a cell": (27, f"""{RUN} {F} .let square = mul (x, x);
        .let (`mem, cell) = %data.ref (mem, %data.box @Map (.fn (y: R): R = return (mul (y, square))));
        .let (`mem, box) = %data.get (mem, cell); .ret y = %data.unbox box $ x; return (mem, y); {BY_X}"""),
    "a list of closures": (27, f""".rec Chain = %data.Sum ([], %data.Box [Map, Chain]);
        .let Link = %data.Box [Map, Chain];
        .fun chain(x: R, n: Int, rest: Chain): Chain = .fun scale(y: R): R = return (mul (x, y));
            .let longer = %data.inject ([], Link) 1_2 (%data.box (scale, rest));
            (.cn () = chain ((x, minus (n, 1I64), longer), return), .cn () = return rest)#(is_zero n) ();
        .fun apply(fs: Chain, x: R): R = %data.match fs (.cn () = return x, .cn (link: Link) =
            .let (g, rest) = %data.unbox link; .ret y = g $ x; apply ((rest, y), return));
        {RUN} {F} .ret fs = chain $ (x, n, %data.inject ([], Link) 0_2 ()); .ret y = apply $ (fs, x); return (mem, y);
        {BY_X}"""),
    "a sum of constants in a loop": (12, f"""
        .fun power(x: R, n: Int, scale: %data.Sum Maybe): R =
            .con more() = .ret y = power $ (x, minus (n, 1I64), scale); return (mul (x, y));
            (more, .cn () = %data.match scale (.cn () = return 1.0:R, return))#(is_zero n) ();
        {RUN} {F} .ret y = power $ (x, n, %data.inject Maybe 1_2 (real n)); return (mem, y); {BY_X}"""),
    "a pointer to constants": (2, f"""{RUN} .let (`mem, p) = %mem.slot (R, 0) (mem, 0);
        .let (`mem, cell) = %data.ref (%mem.store (mem, p, real n), p);
        {F} .let (`mem, c) = %mem.load (%data.get (mem, cell)); return (mem, mul (c, x)); {BY_X}"""),
    "a list in memory": (9, f"""{RUN} .ret xs = range $ (n, nil); {F} .let (`mem, p) = %mem.alloc (List, 0) mem;
        .let (`mem, ys) = %mem.load (%mem.store (mem, p, xs), p);
        .ret y = product $ (ys, x); return (%mem.free (mem, p), y); {BY_X}"""),
    "a second derivative": (2, f"""{RUN} .ret xs = range $ (n, nil); .fun g(x: R): R = product ((xs, x), return);
        {F} .ret (_, back) = %autodiff.ad g $ x; .ret slope = back $ 1.0:R; return (mem, slope); {BY_X}"""),
}  # fmt: skip


@pytest.mark.parametrize("name", ACCEPTED)
def test_data_without_a_gradient_gives_the_right_slope_and_is_freed(name):
    slope, text = ACCEPTED[name]
    module = program(TOOLS + text + MAIN)
    assert module.interpret(check_leaks=True).status == slope
    assert module.jit(0).run(3.0, 2) == module.jit(2).run(3.0, 2) == slope


CHOOSE = """.fun choose .(T: *)(a: T, n: Int): T =
    (.cn () = choose @T ((a, minus (n, 1I64)), return), .cn () = return a)#(is_zero n) ();""".replace("\n", "")

# The gradient would get into data on line 2.
REFUSED = {
    "a box": f"{RUN} {F} .let box =\n %data.box x;\n .ret y = open $ (box, n); return (mem, y); {BY_X}",
    "a sum": f"""{CHOOSE} {RUN} {F} .let some =\n %data.inject Maybe 1_2 x;\n .ret s = choose $ (some, n);
        %data.match s (.cn () = return (mem, 0.0:R), .cn (y: R) = return (mem, y)); {BY_X}""",
    "a box in a box": f"""{CHOOSE} {RUN} {F} .let box =\n %data.box (n, x);\n .ret outer = choose $ (%data.box box, n);
        return (mem, (%data.unbox (%data.unbox outer))#1_2); {BY_X}""",
    "a new cell": f"{RUN} {F} .let (`mem, cell) =\n %data.ref (mem, x);\n return (%data.get (mem, cell)); {BY_X}",
    "a cell that is set": f"""{RUN} {F} .let (`mem, cell) = %data.ref (mem, 0.0:R); .let `mem =
        %data.set (mem, cell, x);\n .let (`mem, other) = %data.ref (mem, 1.0:R);
        return (%data.get (mem, (cell, other)#(%core.conv.u 2 n))); {BY_X}""",
    "a captured cell": f"""{RUN} .let (`mem, cell) = %data.ref (mem, 0.0:R); {F}
        return (%data.set (mem, cell, x), x);\n {BY_X}""",
    "a new array": f"""{RUN} {F} .let (`mem, a) =\n %data.array (mem, n, x);
        return (%data.read (mem, a, 1I64)); {BY_X}""",
    "an array that is written": f"""{RUN} {F} .let (`mem, a) = %data.array (mem, n, 0.0:R); .let `mem =
        %data.write (mem, a, 1I64, x);\n return (%data.exchange (mem, a, 1I64, 0.0:R)); {BY_X}""",
    "a box in memory": f"""{RUN} {F} .let (`mem, p) = %mem.alloc (Box, 0) mem; .let box =\n %data.box x;
        .let (`mem, again) = %mem.load (%mem.store (mem, p, box), p); return (mem, %data.unbox again); {BY_X}""",
    "a box in a closure": f"""{CHOOSE} {RUN} {F} .let box =\n %data.box x;
        .ret g = choose $ (.fn (y: R): R = open ((box, n), return), n); .ret y = g $ 1.0:R; return (mem, y); {BY_X}""",
    "a box that is cast": f"""{RUN} {F} .let box =\n %data.box x;
        return (%mem.load (mem, %core.bitcast P box)); {BY_X}""",
    "a pointer in a cell": f"""{RUN} {F} .let (`mem, p) = %mem.slot (R, 0) (mem, 0); .let (`mem, cell) =
        %data.ref (%mem.store (mem, p, x), p);\n return (%mem.load (%data.get (mem, cell))); {BY_X}""",
    "a pointer in a sum": f"""{CHOOSE} {RUN} {F} .let (`mem, p) = %mem.slot (R, 0) (mem, 0); .let some =
        %data.inject ([], P) 1_2 p;\n .ret s = choose $ (some, n);
        return (%mem.load (%mem.store (mem, p, x), %data.payload s 1_2)); {BY_X}""",
    "a result": f"""{RUN} .fun f(x: R): Box =\n return (%data.box x);
        .ret (box, back) = %autodiff.ad f $ x; .ret slope = back $ box; return (mem, slope);""",
    "an argument": f"""{RUN} .fun f(box: Box): R = open ((box, n), return); .ret (_, back) =
        %autodiff.ad f $ (%data.box x);\n .ret box = back $ 1.0:R; return (mem, %data.unbox box);""",
    "a pointer in an argument": f"""{RUN} .fun f(mem: M, b: %data.Box P): [M, R] = \
        return (%mem.load (mem, %data.unbox b)); .let (`mem, p) = %mem.slot (R, 0) (mem, 0); .ret (y, _) =
        %autodiff.ad f $ (mem, %data.box p);\n return y;""",
    "integers": f"""{RUN} .fun f(n: Int): Int = .let cell =\n %data.box (n, nil);
        total ((%data.inject ([], Cell) 1_2 cell, 0I64), return);
        .ret (_, back) = %autodiff.ad f $ n; .ret slope = back $ 1I64; return (mem, real slope);""",
    "the tape of an inner derivative": f"""{RUN} {F} .let box =\n %data.box x;
        .fun g(y: R): R = .let (`mem, cell) = %data.ref (mem, box); .let (_, again) = %data.get (mem, cell);
            return (mul (y, %data.unbox again));
        .ret (_, back) = %autodiff.ad g $ 1.0:R; .ret slope = back $ 1.0:R; return (mem, slope); {BY_X}""",
    "a function that is known at run time": f"""\
        .fun by(g: .Fn Box → R, x: R, n: Int): R = .fun f(x: R): R = .let box =\n %data.box x;\n g (box, return);
            .con now() = .ret (_, back) = %autodiff.ad f $ x; back (1.0:R, return);
            (.cn () = by ((.fn (b: Box): R = return 1.0:R, x, minus (n, 1I64)), return), now)#(is_zero n) ();
        {RUN} .ret y = by $ (.fn (b: Box): R = return 2.0:R, x, n); return (mem, y);""",
}  # fmt: skip


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("name", REFUSED)
def test_a_gradient_through_data_is_refused_at_its_line(name, level):
    with pytest.raises(thorin.ThorinError, match="no gradient passes `%data`") as caught:
        program(TOOLS + REFUSED[name]).to_llvm(level)
    assert caught.value.span.line == 2
