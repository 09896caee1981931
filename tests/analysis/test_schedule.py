"""Which block computes a pure value."""

from support.small_programs import Program, named

from thorin.analysis.flow import Flow
from thorin.analysis.schedule import open_operands, schedule, uses_of

EXPORT = ".con .extern f(mem: M, n: .I32, k: Return) = .let square = mul (n, n);"


def places(text):
    """The block of each named value of `f`, in the order in which they are computed."""
    program = Program(text)
    flow = Flow(program.world)
    uses = {block: uses_of(flow, block) for block in flow.functions[program["f"]]}
    return named(schedule(flow, uses, open_operands))


def test_a_value_is_computed_as_late_as_possible():
    found = places(f"""{EXPORT}
    .con yes(mem: M) = k (mem, square);
    (.cn mem: M = k (mem, n), yes)#(zero n) mem;
    """)
    assert found["square"] == "yes"


def test_a_value_with_two_users_goes_to_their_common_dominator():
    found = places(f"""{EXPORT}
    .con fork(mem: M) = (.cn mem: M = k (mem, square), .cn mem: M = k (mem, pred square))#(zero (pred n)) mem;
    (.cn mem: M = k (mem, n), fork)#(zero n) mem;
    """)
    assert found["square"] == "fork"


def test_operands_come_before_their_users():
    found = places(f"{EXPORT} .let cube = mul (square, n); k (mem, add (cube, square));")
    assert [name for name in found if name in ("n", "square", "cube")] == ["n", "square", "cube"]


def test_a_constant_and_an_effect_have_no_place():
    found = places(f"{EXPORT} .let printed = %mem.remem mem; .let one = 1I32; k (printed, add (square, one));")
    assert "square" in found and "one" not in found and "printed" not in found


def test_a_value_leaves_each_loop_that_it_does_not_depend_on():
    found = places(f"""{EXPORT}
    .con outer(mem: M, i: .I32) =
        .con inner(mem: M, j: .I32) =
            .let row = mul (i, square);
            .let cell = add (row, j);
            .con again(mem: M) = inner (mem, cell);
            (again, .cn mem: M = outer (mem, pred i))#(zero j) mem;
        .con enter(mem: M) = inner (mem, n);
        (enter, .cn mem: M = k (mem, i))#(zero i) mem;
    outer (mem, n);
    """)
    assert (found["square"], found["row"], found["cell"]) == ("f", "enter", "again")


def test_a_value_that_is_used_after_a_loop_stays_there():
    found = places(f"""{EXPORT}
    .con loop(mem: M, i: .I32) =
        .con exit(mem: M) = .let sum = add (i, square); k (mem, sum);
        (.cn mem: M = loop (mem, pred i), exit)#(zero i) mem;
    loop (mem, n);
    """)
    assert found["square"] == found["sum"] == "exit"
