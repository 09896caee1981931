"""The public API, used as its manual says."""

import subprocess
import sys
from pathlib import Path

import pytest

import thorin
from thorin import CLOSED, MEM_FIRST, App, Axiom, Lit, Module, Pass, ThorinError, Tuple
from thorin.passes.manager import Observer
from thorin.testing import assert_same

ADDER = Path(__file__).parents[2] / "examples/adder.thorin"


def function_type(world):
    i32 = world.idx(world.nat_lit(1 << 32))
    return world.cn(world.sigma([i32, world.cn(i32)]))


def add(world, a, b):
    return world.call("%core.wrap.add", world.nat_lit(0), world.tuple([a, b]))


def test_every_public_name_exists_and_is_in_the_manual():
    manual = (ADDER.parents[1] / "docs/python.md").read_text(encoding="utf-8")
    assert [name for name in thorin.__all__ if not hasattr(thorin, name) or f"`{name}" not in manual] == []


def test_importing_and_compiling_load_nothing_heavy():
    script = f"""if 1:
        import sys, thorin
        assert "thorin.passes.pipeline" not in sys.modules
        from thorin.cli.main import main
        main(["compile", {str(ADDER)!r}, "-o", "/dev/null"])
        print([name for name in ("graphviz", "llvmlite", "thorin.backends.dot") if name in sys.modules])
    """
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "[]\n"


def test_a_function_built_by_hand_prints_runs_and_compiles():
    module = Module()
    with module.edit() as world:
        double = world.lam(function_type(world), "double")
        x, ret = world.parts(double.var)
        world.exports["double"] = world.define(double, world.app(ret, add(world, x, x)))
    assert_same(module, ".fun .extern double(x: .I32): .I32 = return (%core.wrap.add 0 (x, x));")
    assert module.call("double", 21) == module.jit().double(21) == 42


def inside_out(world):
    """`f x = (λy. x + y) 1`, with the inner function made before the outer one."""
    inner = world.lam(function_type(world), "inner")
    outer = world.lam(function_type(world), "outer")
    (y, inner_return), (x, outer_return) = world.parts(inner.var), world.parts(outer.var)
    world.define(inner, world.app(inner_return, add(world, x, y)))
    again = world.lam(outer_return.type, "again")
    world.define(again, world.app(inner, world.tuple([again.var, outer_return])))
    world.exports["f"] = world.define(outer, world.app(inner, world.tuple([world.lit(x.type, 1), again])))


@pytest.mark.parametrize("level", [0, 2])
def test_lambdas_may_be_made_in_any_order(level):
    by_hand = Module()
    inside_out(by_hand.world)
    assert by_hand.jit(level).f(20) == 41
    by_pass = thorin.parse(".fun .extern f(x: .I32): .I32 = return x;").add_pass(Pass("inside-out", inside_out))
    assert by_pass.jit(level).f(20) == 41
    assert by_pass.call("f", 20) == 20  # compiling leaves the module as it is


def test_a_deep_graph_can_be_built():
    module, limit = Module(), sys.getrecursionlimit()
    with module.edit() as world:
        f = world.lam(function_type(world))
        x, ret = world.parts(f.var)
        total = x
        for _ in range(3 * limit):
            total = add(world, total, x)
        world.exports["f"] = world.define(f, world.app(ret, total))
    assert module.call("f", 1) == 3 * limit + 1
    assert sys.getrecursionlimit() == limit


def test_a_type_error_by_hand_points_at_the_python_line():
    with pytest.raises(ThorinError, match="cannot be called") as failure, thorin.load(ADDER).edit() as world:
        world.app(world.true, world.false)
    span = failure.value.span
    assert (span.file, span.source.text[span.start : span.end]) == (__file__, "world.app(world.true, world.false)")


def test_an_unfinished_or_open_export_is_refused_but_can_be_looked_at():
    module = Module()
    with pytest.raises(ThorinError, match="`f` has no body"), module.edit() as world:
        f = world.exports["f"] = world.lam(function_type(world), "f")
        assert "<unfinished>" in str(module) and "no body" in module.dot().source
    with pytest.raises(ThorinError, match="is free in it"), module.edit():
        other = world.lam(f.type, "other")
        world.exports["f"] = world.define(f, world.app(world.part(f.var, 1), world.part(other.var, 0)))
    world.exports["f"] = f
    with pytest.raises(ThorinError, match="is free in it"):
        module.to_llvm()


def test_nodes_can_be_matched():
    module = thorin.parse(".fun .extern f(x: .I32): .I32 = return (%core.wrap.mul 0 (x, 5I32));")
    found = []
    for node in thorin.nodes(module.world.exports.values()):
        match node:
            case App(axiom=Axiom("%core.wrap.mul"), arg=Tuple([Lit(factor), x])):
                found.append((factor, x.name, node.span.line))
    assert found == [(5, "x", 1)]


def test_two_modules_share_no_node():
    one, two = thorin.load(ADDER), thorin.load(ADDER)
    assert thorin.nodes(one.world.exports.values()).keys().isdisjoint(thorin.nodes(two.world.exports.values()))
    text = str(two)
    assert str(one.run("reclaim")) != text == str(two)
    assert one.interpret() == two.interpret() == (0, "42\n")


class Steps(Observer, list):
    def after(self, step, world):
        self.append(step)


@pytest.mark.parametrize(
    ("needs", "before", "after"),
    [
        ((), None, "mem-normalize"),
        ((MEM_FIRST,), "mem-normalize", "optimize"),
        ((CLOSED,), "closure-convert", "reclaim"),
    ],
)
def test_an_added_pass_runs_as_soon_as_its_needs_are_met(needs, before, after):
    steps = Steps([None])
    thorin.load(ADDER).add_pass(Pass("mine", lambda world: None, needs)).to_llvm(observers=[steps])
    position = steps.index("mine")
    assert (steps[position - 1], steps[position + 1], steps.count("mine")) == (before, after, 1)


def test_a_need_brings_the_earlier_forms_with_it():
    steps = Steps()
    thorin.load(ADDER).run(Pass("mine", lambda world: None, (CLOSED,)), observers=[steps])
    assert steps[-3:] == ["mem-normalize", "closure-convert", "mine"]


def test_bad_arguments_are_refused():
    module = thorin.load(ADDER)
    for method, argument in (module.to_llvm, -1), (module.run, "inlin"), (module.dot, "side"):
        with pytest.raises(ThorinError, match=str(argument)):
            method(argument)
    with pytest.raises(TypeError, match="expected a name or a `Pass`"):
        module.run(print)
