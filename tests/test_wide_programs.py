"""Twice as wide a program takes twice the work, which is counted in calls and in the length of the output."""

import cProfile
import random

import pytest
from support.native_tools import CLANG, ROOT, needs, output
from wide_shapes import SHAPES

import thorin
from thorin.backends.dot.outline import Outline

LINEAR = """guards live_values live_closures live_shuffled live_refs pure_calls parameters record_types chained_types
struct_fields table match_cases slots insertions switch_arms function_table"""


def work(action, shape, size):
    """The calls that `action` makes, and the length of its result."""
    text = SHAPES[shape](size).source
    with cProfile.Profile() as profile:
        result = action(thorin.parse(text))
    return sum(entry.callcount for entry in profile.getstats()), len(result)


def assert_linear(action, shape):
    work(action, shape, 12)  # loads the dialects
    for small, medium, large in zip(*[work(action, shape, size) for size in (54, 108, 216)], strict=True):
        assert large - medium <= 2.1 * max(medium - small, 0) + small / 100


@pytest.mark.parametrize("shape", LINEAR.split())
def test_compiling_is_linear(shape):
    assert_linear(lambda module: module.to_llvm(), shape)


@pytest.mark.parametrize("shape", ["table", "switch_arms"])
def test_drawing_is_linear(shape):
    assert_linear(lambda module: Outline(module.world).inputs, shape)


@needs(CLANG)
@pytest.mark.parametrize("shape", SHAPES)
def test_the_result_is_right(shape, tmp_path):
    program = SHAPES[shape](120)
    (tmp_path / "wide.ll").write_text(thorin.parse(program.source).to_llvm())
    output([CLANG, "-w", "wide.ll", ROOT / "tests/cases/support.c", "-o", "wide"], tmp_path)
    assert output([tmp_path / "wide"], tmp_path) == program.output


def test_an_element_is_the_latest_that_was_inserted_there():
    rng, world = random.Random(0), thorin.parse("").world
    start = world.var(world.arr(world.nat_lit(6), world.nat))
    versions = [(start, world.parts(start))]
    for value in map(world.nat_lit, range(200)):
        (array, elements), position = rng.choice(versions[-4:]), rng.randrange(6)
        changed = [*elements[:position], value, *elements[position + 1 :]]
        versions.append((world.insert(array, world.index(position, 6), value), changed))
    assert all(world.parts(array) == elements for array, elements in versions)


@pytest.mark.parametrize("shape", ["live_in_cps", "shuffled_in_cps"])
def test_continuations_do_not_each_copy_all_live_values(shape):
    small, large = [len(thorin.parse(SHAPES[shape](size).source).to_llvm()) for size in (120, 480)]
    assert large < 5.5 * small


def test_a_type_that_holds_another_twice_is_not_spelled_out():
    levels = "".join(f".let T{k + 1} = [T{k}, .I8, T{k}];" for k in range(40))
    text = f""".let M = %mem.M; .let T0 = .I8; {levels}
    .fun .extern f(mem: M, p: %mem.Ptr0 T40): [M, .I8] =
        return (%mem.load (mem, %mem.lea (3, (T39, .I8, T39), 0) (p, 1_3)));"""
    assert len(thorin.parse(".plugin core;" + text).to_llvm()) < 5000
