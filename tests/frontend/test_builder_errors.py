"""What the structured builder refuses, and the positions that it gives."""

import inspect
from contextlib import suppress

import pytest
from support.building import function_f

import thorin

TEXT = "local x = 1\r\nreturn x / 0\r\n"


def refusal(mistake):
    module = thorin.Module()
    with pytest.raises(thorin.ThorinError) as caught, function_f(module, file="a.lua", text=TEXT) as (b, x):
        b.at(line=2, column=8, length=5)
        mistake(b, x)
        b.return_(x)
    assert not module.world.exports
    return caught.value


def late(b, x):
    function, younger = b.function("early", {}, b.i64), x.sdiv(x)
    with function:
        b.return_(younger)


def no_return(b, x):
    with b.function("g", {}, b.i64) as g, b.if_(x == 0):
        b.return_(0)
    g()


def no_catch(b, x):
    with b.try_(b.i64):
        pass


def missing_arm(b, x):
    option = b.variant("Option", {"none": (), "some": b.i64})
    with b.match(option["some"](x)) as match, match.case(option["none"]):
        pass


def captured_by_export(b, x):
    with b.function("g", {}, b.i64, export=True):
        b.return_(x)


def without_size(b, x):
    cycle = b.variant("Cycle")
    cycle.define({"again": (b.i64, cycle)})


def stray_else(b, x):
    with b.else_():
        pass


def swallowed(b, x):
    with suppress(thorin.ThorinError), b.loop():
        x + 1.5


def after_the_arms(b, x):
    with b.match(b.variant("One", {"one": ()})["one"]()) as match:
        with match.default():
            pass
        b.ref(x)


def after_the_match(b, x):
    one = b.variant("One", {"one": ()})["one"]
    with b.match(one()) as match, match.default():
        pass
    with match.case(one):
        pass


def case_by_name(b, x):
    with b.match(b.variant("One", {"one": ()})["one"]()) as match, match.case("one"):
        pass


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda b, x: x + 1.5, "expected `.I64`, found `%math.F64`"),
        (lambda b, x: x < 1, "write `slt` or `ult`"),
        (lambda b, x: x.uconv(b.i8) + 256, "256 does not fit `.I8`"),
        (lambda b, x: x(), "cannot be called"),
        (lambda b, x: x.get(), "expected a `Ref` or a pointer"),
        (lambda b, x: x + b.var(0, name="v"), "the variable `v` is no value; write `.get()`"),
        (lambda b, x: x + None, "expected a value, found None"),
        (lambda b, x: b.var(0).set(1.5), "expected `.I64`"),
        (lambda b, x: b.var().get(), "has no type"),
        (lambda b, x: b.value((x, 1.5))[2], "has no element 2"),
        (lambda b, x: b.function("g", {"n": int}), "expected a type"),
        (lambda b, x: b.function("g", {})(x), "`g` takes 0 arguments, but gets 1"),
        (lambda b, x: b.function("g", {})(), "`g` is used, but has no body"),
        (lambda b, x: b.function("g", {}, raises=b.i8)(), "nothing handles `.I8`"),
        (lambda b, x: b.function("f", {}, export=True), "exported twice"),
        (lambda b, x: b.global_(x), "starts with a constant"),
        (lambda b, x: b.global_(1, constant=True).set(2), "cannot be changed"),
        (lambda b, x: b.if_(x == 0), "`if_` does nothing without `with`"),
        (lambda b, x: b.for_(0, x), "`for_` does nothing without `with`"),
        (lambda b, x: b.var(0) == 0, "write `.get()`"),
        (lambda b, x: b.var(0) != 0, "write `.get()`"),
        (lambda b, x: list(b.array(2, x)), "is no tuple"),
        (lambda b, x: b.function("g", [b.i64]), "need names"),
        (lambda b, x: b.Fn(b.i64), "a list of parameter types"),
        (lambda b, x: b.function("g", {"n": b.i64})(), "takes 1 argument, but"),
        (lambda b, x: b.string("\ud800"), "cannot be written in UTF-8"),
        (swallowed, "this block is incomplete"),
        (after_the_arms, "nothing but its arms"),
        (after_the_match, "directly inside its `match`"),
        (case_by_name, "expected a case"),
        (late, "is younger than `early`"),
        (no_return, "`g` can reach its end"),
        (no_catch, "has no `catch`"),
        (missing_arm, "no arm for `some`"),
        (captured_by_export, "cannot use the values of another function"),
        (without_size, "contains itself"),
        (stray_else, "right after an `if_`"),
    ],
)
def test_a_mistake_is_named_at_the_line_of_the_front_end(mistake, words):
    shown = thorin.diagnostic(refusal(mistake))
    assert shown.startswith("a.lua:2:8: error: ")
    assert words in shown
    assert "2 | return x / 0\n" in shown and "|        ^^^^^\n" in shown + "\n"


def test_a_value_outside_its_block_names_both_places():
    def escape(b, x):
        with b.if_(x == 0), b.at(line=1, column=7):
            inner = x.sdiv(2).named("half")
        return inner + 1

    assert str(refusal(escape)) == "a.lua:2:8: `half` is used after the end of its block; it was made at a.lua:1:7"


def test_a_value_is_no_python_condition():
    with pytest.raises(TypeError, match=r"with b\.if_"), function_f(thorin.Module()) as (_, x):
        bool(x == 0)


def test_the_branches_of_an_expression_are_lambdas():
    with pytest.raises(TypeError, match="lambda"), function_f(thorin.Module()) as (b, x):
        b.cond(x == 0, x, x)


@pytest.mark.parametrize("use", [lambda b, x: b.function("g", {}, export=True), lambda b, x: b.loop(), lambda b, x: -x])
def test_a_builder_ends_with_its_with(use):
    with function_f(thorin.Module()) as (b, x):
        b.return_(x)
    with pytest.raises(thorin.ThorinError, match="after the end of its `with`"):
        use(b, x)


def test_a_module_has_one_builder_at_a_time():
    module = thorin.Module()
    with function_f(module) as (b, x):
        with pytest.raises(thorin.ThorinError, match="being built already"), module.build_program():
            pass
        b.return_(x)
    assert module.call("f", 3) == 3


def use_after_free(b, x):
    pointer = b.alloc(b.i64)
    b.free(pointer)
    with b.at(line=70, column=5):
        return pointer.get()


def division(b, x):
    with b.at(line=70, column=5):
        return x.sdiv(x)


@pytest.mark.parametrize(("fault", "words"), [(use_after_free, "use after free"), (division, "division by zero")])
def test_a_fault_at_run_time_names_its_line_even_without_the_text(fault, words):
    module = thorin.Module()
    with function_f(module, file="a.lua") as (b, x):
        b.return_(fault(b, x))
    with pytest.raises(thorin.ThorinError, match=f"^a.lua:70:5: .*{words}"):
        module.call("f", 0)


def test_without_a_position_it_is_the_python_line():
    module = thorin.Module()
    with function_f(module) as (b, x):
        quotient, line = x.sdiv(x), inspect.currentframe().f_lineno
        b.return_(quotient)
    with pytest.raises(thorin.ThorinError) as caught:
        module.call("f", 0)
    assert (caught.value.span.file, caught.value.span.line) == (__file__, line)


def test_a_front_end_reports_its_own_mistakes_at_its_position():
    def complain(b, x):
        raise b.error("no such thing")

    assert thorin.diagnostic(refusal(complain)).startswith("a.lua:2:8: error: no such thing")
