"""`thorin.testing` must accept what differs only in names and order, and nothing more."""

import pytest

from thorin import App, Axiom, InternalError, Lit, Pass, Rewriter
from thorin.testing import assert_preserves, assert_rewrites, assert_same, run_passes


def function(body, params="a b: .I32"):
    return f".fun .extern f({params}): .I32 = {body};"


class Bump(Rewriter):
    def visit(self, old):
        return self.world.lit(old.type, 8) if isinstance(old, Lit) and old.value == 7 else super().visit(old)


BUMP = Pass("bump", lambda world: Bump(world).run())
CALLS = ".fun g(x: .I32): .I32 = return x; .fun h(x: .I32): .I32 = return x;"


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (function("return (%core.wrap.sub 0 (a, b))"), function("return (%core.wrap.sub 0 (x, y))", "x y: .I32")),
        (
            function("return (%core.wrap.add 0 (%core.wrap.mul 0 (a, a), %core.wrap.mul 0 (a, b)))"),
            function("return (%core.wrap.add 0 (%core.wrap.mul 0 (b, a), %core.wrap.mul 0 (a, a)))"),
        ),
        (function(".con l(i: .I32) = l i; l a"), function(".con loop(j: .I32) = loop j; loop a")),
        (CALLS + function("g (a, return)"), CALLS + function("h (a, return)")),
    ],
)
def test_names_and_commutative_order_do_not_count(left, right):
    assert_same(left, right)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (function("return (%core.wrap.sub 0 (a, b))"), function("return (%core.wrap.sub 0 (b, a))")),
        (function("return (%core.wrap.add 0 (a, b))"), function("return (%core.wrap.add 1 (a, b))")),
        (function("return (%core.wrap.add 0 (a, b))"), function("return (%core.wrap.mul 0 (a, b))")),
        (function("return a"), function("return a", "a: .I32, b: .I8")),
        (function("return a"), function("return a").replace(" f(", " g(")),
        (
            function(".con k(x: .I32) = return x; k b", "b: .I32"),
            function(".con k(x: .I32) = return b; k b", "b: .I32"),
        ),
        (CALLS + function(".ret x = g $ a; g (x, return)"), CALLS + function(".ret x = g $ a; h (x, return)")),
        (".cfun p [.I32]: .I32;" + function("p (a, return)"), ".cfun q [.I32]: .I32;" + function("q (a, return)")),
    ],
)
def test_all_else_counts(left, right):
    for actual, expected in (left, right), (right, left):
        with pytest.raises(AssertionError):
            assert_same(actual, expected)


def test_a_failure_names_the_difference_and_shows_a_diff():
    with pytest.raises(AssertionError) as failure:
        assert_rewrites(function("return 7I32", ""), BUMP, function("return 9I32", ""))
    first, *diff = str(failure.value).splitlines()
    assert first == "in `f`, expected `9I32`, found `8I32`"
    assert [line[0] + line[1:].strip() for line in diff[-2:]] == ["-return 9I32;", "+return 8I32;"]


def test_a_differing_parameter_is_named():
    with pytest.raises(AssertionError, match="expected `b`, found `a`"):
        assert_same(function("return a"), function("return b"))


def test_programs_without_exports_are_not_vacuously_the_same():
    with pytest.raises(AssertionError, match="nothing to compare"):
        assert_same(".lam f(x: .Nat): .Nat = x;", ".lam f(x: .Nat): .Nat = 1;")


def test_a_changed_result_is_found():
    assert_preserves(function("return a"), [BUMP, "mem-normalize"], (1, 2))
    with pytest.raises(AssertionError, match=r"-result: 7\n\+result: 8"):
        assert_preserves(function("return 7I32"), BUMP, (1, 2))


@pytest.mark.parametrize("name", ["main", "other"])
def test_changed_output_is_found(name):
    program = f".fun .extern {name}(mem: %mem.M): [%mem.M, .I32] = return (%io.print.int (mem, 7I32), 0I32);"
    assert_preserves(program, "mem-normalize, closure-convert")
    with pytest.raises(AssertionError, match=r"-'7'\n\+'8'"):
        assert_preserves(program, BUMP)


def test_new_undefined_behaviour_is_found():
    class Promise(Rewriter):
        def visit(self, old):
            if isinstance(old, App) and isinstance(old.axiom, Axiom) and old.axiom.name == "%core.wrap.add":
                return self.world.call("%core.wrap.add", self.world.nat_lit(3), self.rewrite(old.arg))
            return super().visit(old)

    promise = Pass("promise", lambda world: Promise(world).run())
    with pytest.raises(AssertionError, match=r"\+error: "):
        assert_preserves(function("return (%core.wrap.add 0 (a, b))"), promise, (2**32 - 1, 1))


def test_each_pass_is_verified():
    def forget(world):
        world.exports["f"] = world.lam(world.exports["f"].type, "f")

    with pytest.raises(InternalError, match="forget: it left a broken graph: `f` has no body"):
        run_passes(function("return a"), Pass("forget", forget))
