"""What the optimizer counts."""

import pytest
from support.small_programs import Program, named

from thorin.analysis.census import Census

EXPORT = ".con .extern f(mem: M, n: .I32, k: Return) ="
TWICE = ".con twice(mem: M, x: .I32, j: Return) = j (mem, add (x, x));"
STEP = ".let Step = .Cn [M, .I32, Return];"


def census_of(text):
    program = Program(text)
    return program, program.world.analysis(Census)


def test_a_lambda_is_known_if_each_use_is_a_call():
    program, census = census_of(f"""{TWICE} {EXPORT}
    .con after(mem: M, y: .I32) = twice (mem, y, k);
    twice (mem, n, after);
    """)
    assert census.uses[program["twice"]] == 2 and named(census.callers[program["twice"]]) == ["f", "after"]
    assert census.is_known(program["twice"])
    assert not census.is_known(program["after"])  # it is passed on
    assert not census.is_known(program["f"])  # being exported is a use


def test_a_c_function_is_not_known():
    program, census = census_of(f".ccon abs[M, .I32, Return]; {EXPORT} abs (mem, n, k);")
    assert not census.is_known(program["abs"])


NESTED = f"""{EXPORT}
    .con inner(mem: M, i: .I32) =
        .con closed(mem: M, x: .I32, j: Return) = j (mem, x);
        .let fixed = mul (n, n);
        .let varying = add (i, fixed);
        closed (mem, varying, k);
    inner (mem, n);
"""


def test_the_parent_follows_from_the_variables_and_not_from_the_text():
    program, census = census_of(NESTED)
    parents = {name: named(census.parent(program[name])) for name in ("varying", "fixed", "inner", "closed")}
    assert parents == {"varying": "inner", "fixed": "f", "inner": "f", "closed": None}


def test_the_size_counts_what_a_copy_would_copy():
    _, census = census_of(NESTED)
    # `inner` has `varying` and its call. `f` has `fixed`, its call, and `inner`.
    assert named(census.size) == {"closed": 1, "inner": 2, "f": 4}


def test_a_slot_gives_a_frame_to_its_function_and_not_to_its_block_or_its_caller():
    _, census = census_of(f"""
    .con g(mem: M, x: .I32, j: Return) =
        .con block(mem: M) =
            .let (`mem, cell) = %mem.slot (.I32, 0) (mem, 0);
            j (%mem.load (%mem.store (mem, cell, x), cell));
        block mem;
    {EXPORT} g (mem, n, k);
    """)
    assert named(census.with_frame) == {"g"}


def test_a_lambda_mentions_what_it_calls_passes_and_stores():
    program, census = census_of(f"""{TWICE}
    .con .extern f(mem: M, cell: %mem.Ptr0 [Return, .I32], k: Return) =
        .con stored(mem: M, y: .I32) = k (mem, pred y);
        .con passed(mem: M, z: .I32) = stored (mem, z);
        twice (%mem.store (mem, cell, (stored, 1I32)), 2I32, passed);
    """)
    assert named(set(census.mentions[program["f"]])) == {"twice", "passed", "stored"}
    assert census.recursive == {}


def test_one_lambda_of_a_cycle_counts_as_recursive():
    _, census = census_of(f"""
    .con ping(mem: M, i: .I32, j: Return) = pong (mem, pred i, j)
    .and .con pong(mem: M, i: .I32, j: Return) = ping (mem, pred i, j);
    {EXPORT} ping (mem, n, k);
    """)
    assert named(census.recursive) == {"ping": ["pong"]}


@pytest.mark.parametrize(
    ("call", "expected"),
    [
        ("repeat (mem, step, y, j)", {0: 1, 2: 1}),
        ("repeat (mem, twice, y, j)", {2: 1}),
        ("repeat (mem, step, y, .cn (mem: M, z: .I32) = j (mem, pred z))", {0: 1}),
        ("repeat (mem, step, y, .cn (mem: M, z: .I32) = j (mem, z))", {0: 1, 2: 1}),  # it only stands for `j`
        ("repeat (mem, step, x, j)", {0: 1, 2: 1}),  # `x` is no function
    ],
)
def test_functions_that_a_recursion_passes_along(call, expected):
    program, census = census_of(f"""{TWICE} {STEP}
    .con repeat(mem: M, step: Step, x: .I32, j: Return) = step (mem, x, .cn (mem: M, y: .I32) = {call});
    {EXPORT} repeat (mem, twice, n, k);
    """)
    assert census.passed_along(program["repeat"]) == expected


def test_a_recursion_that_passes_itself_on_passes_nothing_along():
    program, census = census_of(f"""{STEP}
    .con apply(mem: M, step: Step, x: .I32, j: Return) = step (mem, x, j);
    {EXPORT} apply (mem, f, pred n, k);
    """)
    assert program["f"] in census.recursive and census.passed_along(program["f"]) == {}


def test_a_census_lasts_until_a_pass_changes_the_program():
    program, census = census_of(NESTED)
    assert program.world.analysis(Census) is census
    program.module.run("inline")
    assert named(list(program.world.analysis(Census).bodies)) == ["f"]
