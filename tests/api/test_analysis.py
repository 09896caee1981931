"""`thorin.Analysis`."""

import pytest
from support.pass_writing import PROGRAM, named

import thorin


@pytest.fixture(scope="module")
def program():
    world = thorin.parse(PROGRAM).run("mem-normalize").world
    return thorin.Analysis(world), named(world), world


def test_free_variables_and_captures(program):
    analysis, n, _ = program
    assert analysis.free_variables(n.sum) == []
    assert analysis.free_variables(n.next) == [n.f.var, n.loop.var]
    assert analysis.captures(n.shift) == [n.twice]


def test_uses_see_a_parameter_that_is_passed_on_with_all_others():
    world = thorin.parse(".ccon g [.I8, .I32]; .con .extern f(a: .I8, b: .I32) = g (a, b);").world
    f = world.exports["f"]
    assert thorin.Analysis(world).uses(world.part(f.var, 1)) == [f.body]


def test_the_call_graph(program):
    analysis, n, _ = program
    assert set(analysis.functions) == {n.f, n.sum, n.apply, n.shift}
    assert set(analysis.callees(n.f)) == {n.apply, n.sum}
    assert (analysis.callees(n.apply), analysis.callees(n.sum), analysis.callees(n.shift)) == ([n.shift], [n.sum], [])
    assert set(analysis.callers(n.sum)) == {n.done, n.more}
    assert [analysis.is_value(function) for function in (n.f, n.shift, n.sum)] == [True, True, False]


def test_the_call_graph_after_closure_conversion():
    world = thorin.parse(PROGRAM).run("closure-convert").world
    assert [callee.name for callee in thorin.Analysis(world).callees(named(world).apply)] == ["shift"]


def test_blocks(program):
    analysis, n, _ = program
    assert analysis.blocks(n.f)[:2] == [n.f, n.loop]
    assert analysis.successors(n.loop) == [n.done, n.body] and analysis.successors(n.body) == [n.next]
    assert set(analysis.predecessors(n.loop)) == {n.f, n.next}
    assert (analysis.dominator(n.f), analysis.dominator(n.next)) == (None, n.body)
    assert analysis.dominates(n.loop, n.next) and not analysis.dominates(n.body, n.done)
    assert analysis.loops(n.f) == {n.loop: [n.loop, n.body, n.next]}
    assert analysis.return_param(n.f) is analysis.params(n.f)[-1] is analysis.call(n.done).args[-1]
    assert [effect.axiom.name for effect in analysis.effects(n.shift)] == ["%io.print.int"]


def test_the_block_of_a_pure_node(program):
    analysis, n, world = program
    total = analysis.call(n.body).args[1]
    (square,) = [part for part in world.parts(total.arg) if isinstance(part, thorin.App)]
    assert [analysis.block_of(node, n.f) for node in (total, square, n.twice)] == [n.body, n.f, n.f]
    assert analysis.block_of(total, n.sum) is None


def test_blocks_need_mem_first_form():
    with pytest.raises(thorin.ThorinError, match="mem-first"):
        _ = thorin.Analysis(thorin.parse(".lam .extern f(x: .I8): .I8 = x;").world).functions
