"""`thorin.Editor`, and the example passes that use it."""

import io
from pathlib import Path

import pytest
from differential.generator import programs
from hypothesis import HealthCheck, Phase, given, seed, settings
from support.pass_writing import PROGRAM, named

import thorin
from thorin.testing import assert_preserves, assert_rewrites, run_passes

PLUGINS = Path(__file__).parents[2] / "examples/plugins"


def editing(change):
    def run(world):
        editor = thorin.Editor(world)
        change(editor, named(world), thorin.Analysis(world), world)
        editor.apply()

    return thorin.Pass("edit", run, needs=(thorin.MEM_FIRST,), leaves=(thorin.MEM_FIRST,))


def behaviour(module):
    output = io.BytesIO()
    return module.call("f", 1, output=output), output.getvalue().decode()


def i32(world, value):
    return world.lit(world.idx(world.nat_lit(2**32)), value)


def test_the_program_as_it_is():
    assert behaviour(thorin.parse(PROGRAM)) == (21, "14")


def test_parameters_change_with_all_calls_values_and_exports():
    def change(editor, n, analysis, world):
        editor.remove_param(n.sum, n.unused)
        for function in n.shift, n.f, n.loop:
            editor.reorder_params(function, analysis.params(function)[::-1])
            editor.add_param(function, world.true, "flag")

    text = str(assert_preserves(PROGRAM, editing(change), [3]))
    assert "unused" not in text and text.count(": .Bool)") == 3 and ".extern f(mem: %mem.M, x: .I32, return:" in text


def test_a_new_parameter_takes_the_place_of_a_capture():
    def change(editor, n, analysis, world):
        depth = editor.add_param(n.sum, i32(world, 0), "depth")
        editor.set_argument(
            n.more, depth, world.call("%core.wrap.add", world.nat_lit(0), world.tuple([depth, n.unused]))
        )
        editor.at_start(n.sum, "%io.print.int", depth)

    assert behaviour(run_passes(PROGRAM, editing(change))) == (21, "14" + "0" + "7" + "14" + "21" + "28" + "35" + "42")


def test_a_removed_parameter_can_be_replaced():
    def change(editor, n, analysis, world):
        y = analysis.params(n.shift)[0]
        editor.remove_param(n.shift, y)
        editor.replace(y, i32(world, 2))

    assert behaviour(run_passes(PROGRAM, editing(change))) == (10, "22")


def test_effects_and_calls_go_where_they_are_put():
    def change(editor, n, analysis, world):
        editor.before_call(n.shift, "%io.print.str", world.string(b"]"))
        editor.at_start(n.shift, "%io.print.str", world.string(b"["))
        end = editor.exit_of(n.f)
        editor.at_start(end, "%io.print.int", editor.at_start(end, n.sum, i32(world, 3), i32(world, 0)))
        editor.before_call(end, "%io.newline")

    assert behaviour(run_passes(PROGRAM, editing(change))) == (21, "[1][4]6\n")


def test_inlining():
    def change(editor, n, analysis, world):
        editor.inline(n.body)
        editor.inline(n.more)  # a recursive call, once

    module = assert_preserves(PROGRAM, editing(change), [3])
    assert "apply" not in str(module) and str(module).count("%core.icmp.e") == 2


def test_a_clone_calls_itself_and_is_edited_alone():
    def change(editor, n, analysis, world):
        copy = editor.clone(n.sum, "loud")
        editor.at_start(copy, "%io.print.int", world.part(copy.var, 1))
        editor.set_callee(n.done, copy)

    assert behaviour(run_passes(PROGRAM, editing(change))) == (21, "14" + "6543210")


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda e, n, a, w: e.set_argument(n.done, n.unused, w.true), "end of `done` does not fit `sum`: expected"),
        (lambda e, n, a, w: e.set_callee(n.done, n.apply), "end of `done` does not fit `apply`"),
        (lambda e, n, a, w: e.at_start(n.done, n.sum, w.true), "end of `done` does not fit `sum`"),
        (lambda e, n, a, w: e.remove_param(n.sum, n.n), "`sum` loses its parameter `n`, but `sum` uses it"),
        (lambda e, n, a, w: e.remove_param(n.sum, n.i), "`i` is no parameter of `sum`"),
        (lambda e, n, a, w: e.reorder_params(n.sum, [n.n]), "no order of the 3 parameters of `sum`"),
        (lambda e, n, a, w: e.add_param(n.sum, n.n), "not in scope for the call at the end of `.*`, of `sum`"),
        (lambda e, n, a, w: e.inline(n.apply), "end of `apply` is not of a known function"),
        (lambda e, n, a, w: e.replace(a.params(n.f)[0], n.twice), "computed from it"),
    ],
)
def test_a_mismatch_names_the_function_and_the_call(change, message):
    with pytest.raises(thorin.ThorinError, match=message) as caught:
        run_passes(PROGRAM, editing(change))
    assert caught.value.span.file == "<string>"


def test_the_profiler_counts_calls(capfd):
    main = ".con .extern main(mem: M, k: .Cn [M, .I32]) = f (mem, 1I32, k);"
    module = thorin.parse(PROGRAM + main, plugins=[PLUGINS / "profiler.py"]).add_pass("profile")
    assert module.jit().main() == 21
    counts = {line.split()[1]: int(line.split()[0]) for line in capfd.readouterr().err.splitlines()}
    assert counts == {"main": 1, "f": 1, "apply": 2, "shift": 2, "sum": 7}


def test_tidy_params():
    program = """.let M = %mem.M; .let F = %math.F64;
        .con g(mem: M, {}, k: .Cn [M, .I8, F]) = k (mem, a, x);
        .con wrapped(mem: M, {}, k: .Cn [M, .I8, F]) = g (mem, {}, k);
        .con .extern f(mem: M, x: F, k: .Cn [M, .I8, F]) = wrapped (mem, x, k);"""
    before, after = (
        program.format("a b: .I8, x: F", "x: F", "1I8, 2I8, x"),
        program.format("x: F, a: .I8", "x: F", "x, 1I8"),
    )
    assert_rewrites(thorin.parse(before, plugins=[PLUGINS / "tidy_params.py"]), "tidy-params", after)


def preserves_meaning(count):
    @seed(1)
    @settings(
        max_examples=count, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=HealthCheck
    )
    @given(programs(4))
    def check(text):
        for file, name in ("profiler.py", "profile"), ("tidy_params.py", "tidy-params"):
            assert_preserves(thorin.parse(text, plugins=[PLUGINS / file]), name, ["a", "b"], function="main")

    check()


def test_the_example_passes_preserve_the_meaning_of_generated_programs():
    preserves_meaning(8)
