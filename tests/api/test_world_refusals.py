"""What the `World` takes from Python code, what it refuses, and what a failure leaves behind."""

import pytest

import thorin
from thorin.testing import assert_rewrites, assert_same

IDENTITY = ".lam .extern f(x: .I32): .I32 = x;"


def test_literals():
    with thorin.Module().edit() as world:
        f64, i8 = world.annex("%math.F64"), world.idx(world.nat_lit(256))
        assert world.lit(f64, 0x3FF0 << 48) is world.lit(f64, 1.0) is not world.lit(f64, 1)
        assert world.lit(i8, -1) is world.lit(i8, 255)


@pytest.mark.parametrize(
    "nonsense",
    [
        lambda w: w.lit(w.idx(w.nat_lit(256)), -129),
        lambda w: w.lit(w.nat, 1.5),
        lambda w: w.lit(w.annex("%math.F32"), 1 << 32),
        lambda w: w.lit(w.annex("%math.F32"), -1),
        lambda w: w.lit(w.sigma([w.nat, w.bool_type]), 0),
        lambda w: w.lit(w.true, 0),
        lambda w: w.nat_lit(1 << 64),
        lambda w: w.lam(w.nat),
        lambda w: w.define(w.define(w.lam(w.pi(w.nat, w.nat)), w.nat_lit(0)), w.nat_lit(1)),
        lambda w: w.exports.update({"a\0b": w.exports["f"]}),
        lambda w: w.exports.update(g=w.lam(w.cn(w.nat))),
    ],
)
def test_nonsense_is_refused_at_its_line_and_changes_nothing(nonsense):
    module = thorin.parse(IDENTITY)
    with pytest.raises(thorin.ThorinError) as caught, module.edit() as world:
        nonsense(world)
    assert caught.value.span
    assert_same(module, IDENTITY)


@pytest.mark.parametrize("misuse", [lambda w: w.idx(2**32), lambda w: w.tuple([1, 2]), lambda w: w.cn("x")])
def test_a_python_object_is_no_node(misuse):
    with pytest.raises(TypeError, match="expected a node"), thorin.Module().edit() as world:
        misuse(world)


def test_a_failed_pass_changes_nothing():
    module = thorin.parse(IDENTITY)
    with pytest.raises(thorin.InternalError):
        module.run("mem-normalize", thorin.Pass("spoil", lambda world: 1 / 0))
    assert_same(module, IDENTITY)


def test_a_built_module_gets_warnings():
    module = thorin.Module()
    with module.edit() as world:
        token, f64 = world.annex("%mem.M"), world.annex("%math.F64")
        f = world.lam(world.cn(world.sigma([token, world.call("%mem.Ptr0", f64), world.cn(token)])), "f")
        mem, pointer, ret = world.parts(f.var)
        world.call("%mem.store", world.tuple([mem, pointer, world.lit(f64, 1)]))
        world.exports["f"] = world.define(f, world.app(ret, mem))
    denormal, lost = module.warnings
    assert "bit pattern" in denormal.message and "never happens" in lost.message
    assert (lost.span.file, lost.span.line) == (__file__, denormal.span.line + 1)


@pytest.mark.parametrize("symbol", ["null?", "größe", 'a "b" \\', "_", "1st", "%x"])
def test_any_symbol_survives_printing(symbol):
    module = thorin.parse(IDENTITY)
    with module.edit() as world:
        world.exports[symbol] = world.exports.pop("f")
    again = thorin.parse(str(module))
    assert again.call(symbol, 7) == again.jit()[symbol](7) == 7
    assert str(again) == str(module)


def test_the_expected_program_is_brought_into_the_needed_forms():
    nothing = thorin.Pass("nothing", lambda world: None, needs=(thorin.MEM_FIRST,))
    assert_rewrites(IDENTITY, nothing, IDENTITY)
    with pytest.raises(AssertionError):
        assert_rewrites(IDENTITY, nothing, IDENTITY.replace("= x", "= 0I32"))
