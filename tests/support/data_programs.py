"""What the tests of `%data` share. The declarations take one line, so a program keeps its line numbers."""

LISTS = """\
.let Int = .I64;
.lam plus(a b: Int): Int = %core.wrap.add 0 (a, b);
.lam minus(a b: Int): Int = %core.wrap.sub 0 (a, b);
.lam is_zero(a: Int): .Bool = %core.icmp.e (a, 0I64);
.rec List = %data.Sum ([], %data.Box [Int, List]);
.let Cell = %data.Box [Int, List];
.let nil = %data.inject ([], Cell) 0_2 ();
.lam cons(x: Int, xs: List): List = %data.inject ([], Cell) 1_2 (%data.box (x, xs));
.fun range(n: Int, acc: List): List =
    (.cn () = range ((minus (n, 1I64), cons (n, acc)), return), .cn () = return acc)#(is_zero n) ();
.fun total(xs: List, acc: Int): Int =
    %data.match xs (.cn () = return acc, .cn (cell: Cell) =
        .let (x, rest) = %data.unbox cell; total ((rest, plus (acc, x)), return));
.fun map(f: .Fn Int → Int, xs: List): List =
    %data.match xs (.cn () = return nil, .cn (cell: Cell) =
        .let (x, rest) = %data.unbox cell; .ret y = f $ x; .ret ys = map $ (f, rest); return (cons (y, ys)));
""".replace("\n", " ")

PRELUDE = f".plugin core; .plugin data; .plugin io; .plugin math; .let M = %mem.M; .let Ptr = %mem.Ptr0; {LISTS}"
