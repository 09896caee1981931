"""Where `reclaim` counts, and where it need not."""

import pytest
from support.pass_checks import PRELUDE, count, forms, leak_free

from thorin.testing import run_passes

LISTS = """
.rec List = %data.Sum ([], %data.Box [.I32, List]);
.let Cell = %data.Box [.I32, List];
.let nil = %data.inject ([], Cell) 0_2 ();
.lam cons(x: .I32, xs: List): List = %data.inject ([], Cell) 1_2 (%data.box (x, xs));
.fun upto(n: .I32): List =
    (.cn () = upto (pred n, .cn xs: List = return (cons (n, xs))), .cn () = return nil)#(zero n) ();
.fun sum(xs: List, total: .I32): .I32 =
    .con more(cell: Cell) = .let (x, rest) = %data.unbox cell; sum ((rest, add (total, x)), return);
    %data.match xs (.cn () = return total, more);
"""
F = ".fun .extern f(mem: M, n: .I32): [M, .I32] ="
MAKE = ".fun make(n: .I32): Op = return (.fn (x: .I32): .I32 = return (add (x, n)));"


def counts(text, *operations):
    module = run_passes(PRELUDE + text, "contify,reclaim")
    return tuple(count(module, operation) for operation in operations)


def test_a_walk_through_a_list_costs_no_count():
    text = f"{LISTS} {F} .ret xs = upto $ n; .ret a = sum $ (xs, 0I32); .ret b = sum $ (xs, a); return (mem, b);"
    assert counts(text, "%heap.count.dup", "%heap.count.drop") == (0, 1)
    assert leak_free(text, 4) == 20


def test_a_box_that_is_taken_apart_gives_its_room_to_the_next():
    text = f"""{LISTS}
    .fun double(xs: List): List =
        .con more(cell: Cell) =
            .let (x, rest) = %data.unbox cell;
            double (rest, .cn ys: List = return (cons (add (x, x), ys)));
        %data.match xs (.cn () = return nil, more);
    {F} .ret xs = upto $ n; .ret ys = double $ xs; .ret zs = double $ ys;
        .ret a = sum $ (zs, 0I32); .ret b = sum $ (ys, a); return (mem, b);
    """
    assert counts(text, "%heap.take", "%data.renew") == (1, 1)
    assert leak_free(text, 4) == 60  # `ys` is shared, so it keeps its room


def test_a_box_of_literals_is_constant():
    text = f"""
    .fun peek(box: %data.Box .I32): .I32 = return (%data.unbox box);
    {F} .ret a = peek $ (%data.box 5I32); .ret b = peek $ (%data.box 6I32); return (mem, add (add (a, b), n));
    """
    assert counts(text, "%data.new") == (0,)
    assert leak_free(text, 1) == 12


@pytest.mark.parametrize("n", range(4))
def test_an_arm_that_several_cases_share_frees_each_of_them(n):
    text = f"""
    .let Cases = (%data.Box .I32, %data.Box .I32, %data.Box [.I32, .I64], %data.Ref .I32);
    .let S = %data.Sum Cases;
    {F}
        .let (`mem, cell) = %data.ref (mem, n);
        .con other() = return (mem, 1I32);
        .con use(s: S) =
            .con third() = return (mem, (%data.unbox (%data.payload s 2_4))#0_2);
            (other, other, third, other)#(%data.case s) ();
        (.cn () = use (%data.inject Cases 0_4 (%data.box n)), .cn () = use (%data.inject Cases 1_4 (%data.box n)),
         .cn () = use (%data.inject Cases 2_4 (%data.box (n, 0I64))), .cn () = use (%data.inject Cases 3_4 cell)
        )#(%core.conv.u 4 n) ();
    """
    assert leak_free(text, n) == (2 if n == 2 else 1)


def test_a_selection_makes_only_the_closure_that_it_selects():
    text = f"""
    .fun pick(n: .I32): Op =
        return ((.fn (x: .I32): .I32 = return (add (x, n)), .fn (x: .I32): .I32 = return (mul (x, n)))#(zero n));
    {F} .ret g = pick $ n; .ret h = pick $ (pred n); .ret a = g $ 5I32; .ret b = h $ a; return (mem, add (a, b));
    """
    assert counts(text, "%clos.pack.heap", "%heap.count.drop") == (2, 2)  # one drop for `g`, and one for `h`
    assert leak_free(text, 1) == 6


def test_a_closure_that_is_passed_down_to_a_join_point_is_on_the_stack():
    text = f"""{F}
        .fun plus(x: .I32): .I32 = return (add (x, n));
        .fun times(x: .I32): .I32 = return (mul (x, n));
        .con join(g: Op) = .ret a = g $ 3I32; return (mem, a);
        (.cn () = join plus, .cn () = join times)#(zero n) ();
    """
    assert leak_free(text, 2) == 5
    assert {forms(text)[name].form for name in ("plus", "times")} == {"stack closure"}


STORING = f"""{MAKE} .ccon free [M, %mem.Ptr0 Op, .Cn M];
{F}
    .let (`mem, cell) = %mem.alloc (Op, 0) mem;
    .ret g = make $ n;
    .ret h = make $ (pred n);
    .let (`mem, found) = %mem.load (%mem.store (%mem.store (mem, cell, g), cell, h), cell);
    .con done(mem: M) = .ret x = found $ 1I32; return (mem, x);
"""


def test_raw_memory_counts_what_is_stored_and_overwritten():
    text = STORING + "done (%mem.free (mem, cell));"
    assert counts(text, "%heap.pin", "%heap.swap") == (0, 2)
    assert leak_free(text, 5) == 5


@pytest.mark.parametrize(
    "ending", ["free (mem, cell, done);", "done (%mem.free (mem, %core.bitcast (%mem.Ptr0 .I8) cell));"]
)
def test_memory_that_goes_to_c_or_is_cast_pins_instead(ending):
    assert counts(STORING + ending, "%heap.pin", "%heap.swap") == (2, 0)


def test_a_value_that_a_loop_hands_round_through_its_blocks_is_freed():
    text = """
    .let Cell = %data.Ref .I32;
    .fun .extern f(mem: M, n: .I32): [M, .I32] =
        .let (`mem, cell) = %data.ref (mem, n);
        .con body(i: .I32, (m: M, same: Cell), next: .Cn [M, Cell]) = next (%data.set (m, same, i), same);
        .con exit(m: M, same: Cell) = .let (`m, x) = %data.get (m, cell); return (%data.set (m, same, x), x);
        %affine.For (.i32, 2, (M, Cell)) (0I32, n, 1I32, (mem, cell), body, exit);
    """
    assert leak_free(text, 3) == 2
