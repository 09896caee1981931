"""Variables, branches, loops, functions and handlers in the structured builder."""

import pytest
from support.building import forms, function_f, results

import thorin


@pytest.fixture
def module():
    return thorin.Module()


def test_variables_are_registers_through_loops_and_branches(module):
    with function_f(module) as (b, x):
        total = b.var(0, name="total")
        with b.for_(0, x) as outer:
            with b.if_(outer.index == 2):
                outer.continue_()
            with b.loop() as inner:
                total.set(total.get() + outer.index)
                with b.if_(total.get().sgt(20)):
                    outer.break_()
                with b.else_():
                    inner.break_()
        b.return_(total.get())
    assert results(module, 0, 4, 100) == [0, 4, 26]
    assert "%data" not in str(module)


def test_only_what_differs_becomes_a_parameter(module):
    with function_f(module) as (b, x):
        same, other = b.var(x, name="same"), b.var(x, name="other")
        with b.if_(x.slt(0)):
            same.set(x)
            other.set(-x)
        b.return_(same.get() + other.get())
    assert results(module, -3, 3) == [0, 6]
    assert "endif(mem: %mem.M, other: .I64)" in str(module)


def test_a_closure_that_outlives_a_variable_keeps_it(module):
    with module.build_program() as b:
        with b.function("counter", {"step": b.i64}, b.Fn([], b.i64)) as counter:
            count, step = b.var(0), b.var(counter.step)
            with b.function("next", {}, b.i64) as next_:
                count.set(count.get() + step.get())
                b.return_(count.get())
            b.return_(next_)
        with b.function("f", {"x": b.i64}, b.i64, export=True) as f:
            first, second = counter(f.x), counter(100)
            b.return_(first() + first() + second())
    assert results(module, 1) == [103]
    assert str(module).count("%data.ref") == 1  # `step` is never set again


def test_each_round_of_a_loop_has_its_own_variable(module):
    with function_f(module) as (b, x):
        with b.function("zero", {}, b.i64) as zero:
            b.return_(0)
        closures = b.array(3, zero)
        with b.for_(0, 3) as loop:
            own = b.var(loop.index)
            with b.function("read", {}, b.i64) as read:
                b.return_(own.get())
            closures[loop.index] = read
            own.set(own.get() * 10)
        b.return_(closures[x]())
    assert results(module, 0, 1, 2) == [0, 10, 20]


def each(b):
    with b.function("each", {"n": b.i64, "visit": b.Fn([b.i64])}) as function, b.for_(0, function.n) as loop:
        function.visit(loop.index)
    return function


def test_a_return_from_an_outer_function(module):
    with module.build_program() as b:
        for_each = each(b)
        with b.function("f", {"x": b.i64}, b.i64, export=True) as f:
            with b.function("visit", {"i": b.i64}) as visit, b.if_((visit.i * visit.i).sge(f.x)):
                f.return_(visit.i)
            for_each(10, visit)
            b.return_(-1)
    assert results(module, 17, 100) == [5, -1]
    assert not any(row.cps for row in module.explain(0))


def test_an_inner_function_breaks_and_continues_a_loop(module):
    with function_f(module) as (b, x):
        for_each, total, rounds = each(b), b.var(0), b.var(0)
        with b.for_(0, 10) as loop:
            rounds.set(rounds.get() + 1)
            with b.function("visit", {"i": b.i64}) as visit:
                with b.if_(visit.i == loop.index):
                    loop.continue_()
                total.set(total.get() + 1)
                with b.if_(total.get() == x):
                    loop.break_()
            for_each(100, visit)
        b.return_(total.get() * 100 + rounds.get())
    assert results(module, 4, 1000) == [404, 4510]


def test_mutual_recursion_through_joins_takes_no_stack(module):
    with function_f(module) as (b, x):
        even, odd = [b.function(name, {"n": b.i64}, b.i64) for name in ("even", "odd")]
        for function, other, answer in (even, odd, x), (odd, even, 0):
            with function:
                n = function.n
                b.return_(b.cond(n == 0, lambda answer=answer: answer, lambda other=other, n=n: other(n - 1)))
        b.return_(even(x))
    assert results(module, 6, 7) == [6, 0]
    assert module.jit(0).f(20_000_000) == 20_000_000


def test_a_call_before_a_store_is_no_tail_call(module):
    with function_f(module) as (b, x):
        shared = b.var(0)
        with b.function("get", {}, b.i64) as get:
            b.return_(shared.get() + x)
        with b.function("put", {}, b.i64) as put:
            shared.set(get())
            b.return_(shared.get())
        put()
        b.return_(get())
    assert results(module, 5) == [10]


def test_a_handler_sees_the_variables_as_they_were(module):
    with function_f(module) as (b, x):
        with b.function("check", {"n": b.i64}, raises=b.i64) as check, b.if_(check.n == x):
            b.raise_(check.n * 10)
        progress = b.var(0)
        with b.try_(b.i64):
            for step in 1, 2, 3:
                progress.set(step)
                check(step)
            with b.if_(x == 4):
                b.raise_(7)
        with b.catch() as code:
            progress.set(progress.get() + code)
        b.return_(progress.get())
    assert results(module, 0, 1, 3, 4) == [3, 11, 33, 10]
    assert "%data" not in str(module)
    assert not any(row.cps for row in module.explain(0))


def test_a_recursion_catches_and_raises_again(module):
    with function_f(module) as (b, x):
        with b.function("down", {"n": b.i64}, b.i64, raises=b.Box(b.i64)) as down:
            with b.if_(down.n == 0):
                b.raise_(b.box(x))
            with b.try_(b.Box(b.i64)):
                b.return_(down(down.n - 1))
            with b.catch() as caught:
                b.raise_(b.box(caught.unbox() + down.n))
        with b.try_(b.Box(b.i64)):
            with b.try_(()):  # of another type, so it is passed over
                down(3)
            with b.catch():
                pass
            b.return_(-1)
        with b.catch() as caught:
            b.return_(caught.unbox())
    assert results(module, 100) == [106]
    assert not any(row.cps for row in module.explain(0))


def test_a_helper_that_captures_nothing_can_be_used_anywhere(module):
    with module.build_program() as b:
        with b.function("first", {}), b.function("down", {"n": b.i64}, b.i64) as down:
            b.return_(b.cond(down.n.sle(0), lambda: 42, lambda: down(down.n - 1)))
        with b.function("f", {"x": b.i64}, b.i64, export=True) as f:
            b.return_(down(f.x))
    assert results(module, 3) == [42]


def test_short_circuits(module):
    with function_f(module) as (b, x):
        divides = b.and_(x != 0, lambda: b.value(12).srem(x) == 0)
        b.return_(b.or_(divides, lambda: x == 0).uconv(b.i64))
    assert results(module, 0, 4, 5) == [1, 1, 0]


def test_what_follows_a_jump_is_dropped(module):
    with function_f(module) as (b, x), b.while_(lambda: True):
        b.return_(x)
        x.sdiv(0)
    assert results(module, 1) == [1]


def test_explain_shows_the_functions_at_their_positions(module):
    with function_f(module, file="a.lua") as (b, x):
        b.at(line=4, column=3)
        with b.function("add", {"y": b.i64}, b.i64) as add:
            b.return_(x + add.y)
        b.return_(b.ref(add).get()(1))
    row = forms(module)["add"]
    assert (row.file, row.line, row.column, row.form, row.captures) == ("a.lua", 4, 3, "heap closure", ("x",))
    assert forms(module).keys() == {"f", "add"}
    assert "a.lua:4" in module.dot("calls").source + module.dot("flow").source


def test_the_work_is_linear_in_the_statements():
    def nodes_made(count):
        module = thorin.Module()
        with function_f(module) as (b, x):
            variables = [b.var(x + i) for i in range(count)]
            for i, variable in enumerate(variables):
                with b.if_(variable.get().slt(0)):
                    variable.set(variables[i - 1].get())
            b.return_(variables[-1].get())
        return module.world.gid

    assert nodes_made(1000) < 10 * nodes_made(100)


def test_a_cell_is_a_register_again_once_its_closure_is_inlined(module):
    with function_f(module) as (b, x):
        total = b.var(0)
        with b.function("add", {"i": b.i64}) as add:
            total.set(total.get() + add.i)
        each(b)(x, add)
        b.return_(total.get())
    assert results(module, 5) == [10]
    assert "thorin.allocate" in module.to_llvm(0) and "thorin.allocate" not in module.to_llvm(2)


def test_a_block_runs_once_and_can_be_left_early(module):
    with function_f(module) as (b, x):
        result = b.var(x)
        with b.block() as block:
            with b.if_(x.slt(0)):
                block.break_()
            result.set(result.get() + 10)
        b.return_(result.get())
    assert results(module, -3, 3) == [-3, 13]
