"""Where an effect runs in a program that does not yet thread its token through every continuation."""

from support.small_programs import Program, named

from thorin.analysis.effects import in_order, place_effects
from thorin.analysis.sites import Sites
from thorin.dialects.base import is_effect

EXPORT = ".con .extern f(mem: M, p: %mem.Ptr0 .I32, n: .I32, k: Return) ="
WRITE = f"{EXPORT} .let write = %mem.store (mem, p, n);"


def placement_of(text):
    world = Program(text).world
    return in_order(world, place_effects(Sites(world, world.exports.values()), is_effect))


def on_entry(text):
    placement = placement_of(text)
    assert placement.on_edge == {}
    return named(placement.on_entry)


def test_effects_run_after_those_that_they_depend_on():
    assert on_entry(f"{WRITE} .let read = %mem.load (write, p); k read;") == {"f": ["write", "read"]}


def test_an_effect_that_nothing_uses_has_no_place():
    assert on_entry(f"{WRITE} k (mem, n);") == {}


def test_an_effect_without_a_variable_has_no_place():
    assert on_entry(f"{EXPORT} k (%mem.remem %mem.m, n);") == {}


def test_an_effect_belongs_to_the_deepest_binder_of_its_operands():
    assert on_entry(f"""{EXPORT}
    .con next(i: .I32) =
        .let first = %mem.store (mem, p, n);
        .let second = %mem.store (first, p, i);
        k (second, i);
    next n;
    """) == {"f": ["first"], "next": ["second"]}


def test_an_effect_moves_into_the_one_arm_that_needs_it():
    assert on_entry(f"""{WRITE}
    .con no() = k (mem, n);
    .con yes() = k (write, n);
    (no, yes)#(zero n) ();
    """) == {"yes": ["write"]}


def test_an_effect_moves_down_through_nested_branches():
    assert on_entry(f"""{WRITE}
    .con deep() = k (write, n);
    .con yes() = (.cn () = k (mem, 1I32), deep)#(zero (pred n)) ();
    (.cn () = k (mem, 2I32), yes)#(zero n) ();
    """) == {"deep": ["write"]}


def test_an_effect_that_every_arm_needs_stays():
    assert on_entry(f"{WRITE} (.cn () = k (write, 1I32), .cn () = k (write, 2I32))#(zero n) ();") == {"f": ["write"]}


def test_an_effect_that_the_selector_needs_stays():
    assert on_entry(f"""{EXPORT}
    .let read = %mem.load (mem, p);
    (.cn () = k (mem, n), .cn () = k read)#(zero read#1_2) ();
    """) == {"f": ["read"]}


def test_an_effect_that_some_arms_need_runs_in_each_of_them():
    placement = placement_of(f"""{WRITE}
    .con a() = k (write, 1I32);
    .con b() = k (mem, 2I32);
    .con c() = k (write, 3I32);
    (a, b, c)#(%core.conv.u 3 n) ();
    """)
    assert named(placement.on_entry) == {"a": ["write"], "c": ["write"]}


def test_an_effect_stays_out_of_an_arm_that_is_a_loop():
    placement = placement_of(f"""{WRITE}
    .con loop(m: M) = .let (`m, x) = %mem.load (m, p); (loop, .cn _: M = k (write, x))#(zero x) m;
    (.cn m: M = k (m, n), loop)#(zero n) mem;
    """)
    assert named(placement.on_edge) == {"f": {1: ["write"]}}
    assert "f" not in named(placement.on_entry)
