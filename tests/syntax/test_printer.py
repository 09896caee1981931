"""The printer: what it writes, and that it can be read again."""

from pathlib import Path
from textwrap import dedent

import pytest
from support.syntax_checks import assert_round_trip

from thorin.api.module import Module, load, parse
from thorin.ir.source import ThorinError
from thorin.syntax.printer import print_flat, show

ROOT = Path(__file__).parents[2]
OWN = sorted([*ROOT.glob("examples/**/*.thorin"), *ROOT.glob("tests/cases/**/*.thorin")])
OUTSIDE = sorted(ROOT.parent.glob("shared/cases/public-*/**/*.thorin"))
PASSES = ("lower", "mem-normalize", "optimize", "closure-convert", "reclaim")

# Each is printed just as it is written.
CANONICAL = {
    "sugar": """
        .plugin core;
        .plugin mem;

        .cfun next [mem: %mem.M, _: .I32]: [%mem.M, .I32];

        .fun .extern main(mem: %mem.M, p: %mem.Ptr (.I32, 0)): [%mem.M, .Bool] =
            .let (loaded, x) = %mem.load (mem, p);
            .ret (called, y) = next $ (loaded, %core.wrap.add 0 (-1I32, x));
            return (called, %core.icmp.sl (y, x));
        """,
    "groups": """
        .con .extern f(n: .Nat, c: .Bool, k: .Cn .Nat) =
            .con even(_: .Nat) =
                (odd, k)#c n
            .and .con odd(m: .Nat) =
                even m;
            even 0;
        """,
    "types": """
        .plugin mem;

        .rec List = [head: .I8, tail: %mem.Ptr (List, 0)];
        .ax %my.op: Π .[T: *] → T → List;

        .lam first .(n: .Nat)(v: «n; List»)@(.ff): List =
            %my.op v#0:(.Idx n);
        """,
    "literals": r"""
        .plugin math;

        .lam f(): [%math.F32, %math.F64, «4; .I8», .Idx 5] =
            (0.1:%math.F32, 0x7ff0000000000000:%math.F64, "a\"\n\0", 3_5);
        """,
    "coercions": """
        .ccon wide [_: .Idx ⊤:.Nat];

        .con .extern f(x: .I8) =
            wide x;

        .lam g(x: .I8): .Idx ⊤:.Nat =
            (λ (x: .Idx ⊤:.Nat) = x) x;
        """,
    "outer return": """
        .fun .extern f(x: .Nat): .Nat =
            .let return_1 = return;
            .fun g(y: .Nat): .Nat =
                return_1 y;
            g (x, return_1);
        """,
}


@pytest.mark.parametrize("name", CANONICAL)
def test_canonical_text_is_left_as_it_is(name):
    text = dedent(CANONICAL[name]).lstrip()
    assert assert_round_trip(parse(text)) == text


def test_clashing_names_are_numbered_but_symbols_stay():
    text = assert_round_trip(
        parse("""
        .con g(k: .Cn .Nat) = .con f(x: .Nat) = .ccon c [.Nat]; c x; f 1;
        .con .extern f(x: .Nat) = .let y = x; .ccon c [.Nat, .Nat]; .con h(x: .Nat) = c (x, y); h 2;
        """)
    )
    assert ".con f_1(x: .Nat)" in text and ".con .extern f(x: .Nat)" in text
    assert "c_1 (x_1, x)" in text and ".ccon c " in text and '.ccon "c" c_1 ' in text


def test_the_order_of_commutative_operands_does_not_depend_on_node_numbers():
    lets = [".let a = %core.nat.sub (x, 1);", ".let b = %core.nat.sub (y, 1);"]
    texts = {
        str(parse(f".lam f(x y: .Nat): .Nat = {' '.join(order)} %core.nat.mul (b, a);")) for order in (lets, lets[::-1])
    }
    assert len(texts) == 1


def test_a_function_under_two_symbols_prints_both():
    module = parse(".con .extern f(k: .Cn []) = k ();")
    module.world.exports["g"] = module.world.exports["f"]
    assert list(parse(str(module)).world.exports) == ["f", "g"]


def test_deep_nesting_gives_linear_text():
    depth = 1500
    opening = [f".con k{level}(x{level + 1}: .Nat) =" for level in range(depth)]
    closing = [f"g (x{level}, x0, k{level});" for level in reversed(range(depth))]
    header = ".ccon g [.Nat, .Nat, .Cn .Nat]; .con .extern f(x0: .Nat, r: .Cn .Nat) ="
    assert len(str(parse(" ".join([header, *opening, f"r x{depth};", *closing])))) < 200 * depth


def test_a_tuple_and_its_type_may_nest_deeper_than_the_c_stack():
    depth = 70_000
    type, value = "[" * depth + ".I32" + ", .I8]" * depth, "(" * depth + "x" + ", 1I8)" * depth
    assert str(parse(f".lam f(x: .I32): {type} = {value};")).count("1I8") == depth


def test_a_shared_node_is_printed_once():
    module = parse(".lam d(T: *): * = [T, .Bool, T]; .ccon f [" + "d (" * 60 + ".Nat" + ")" * 60 + "];")
    assert len(assert_round_trip(module)) < 5000
    assert len(show(module.world, module.world.reading.declared[-1].type)) <= 160


def test_a_broken_graph_still_prints():
    world = Module().world
    stray, hole = world.var(world.nat, "stray"), world.hole(world.star)
    unfinished = world.lam(world.cn(world.nat), "todo")
    world.exports["f"] = world.define(world.lam(world.cn(world.nat), "f"), world.app(unfinished, stray))
    listing = print_flat(world)
    assert "<unfinished>" in listing and f"todo_{unfinished.gid} stray_{stray.gid}" in listing
    assert show(world, world.tuple([unfinished, hole, stray])) == "(todo, ?, stray)"


@pytest.mark.parametrize("path", OWN + OUTSIDE, ids=lambda path: "/".join(path.parts[-2:]))
def test_a_file_parses_back_before_and_after_each_pass(path):
    try:
        module = load(path)
    except ThorinError:
        pytest.skip("it does not type-check")
    assert_round_trip(module)
    for name in PASSES:
        try:
            module.run(name)
        except ThorinError:  # it is meant only for checking
            return
        assert_round_trip(module)
