"""Globals, C strings and variadic C functions, in the text syntax."""

import pytest
from support.native_tools import PRELUDE, needs

import thorin

MAIN = ".fun .extern main(mem: M): [M, .I32] ="
F = ".fun .extern f(mem: M, x: .I32): [M, .I32] ="
STEP = ".let Step = .Fn .I32 → .I32; .fun same(x: .I32): .I32 = return x;"


def parse(text):
    return thorin.parse(PRELUDE + text)


def test_a_global_lasts_across_calls_and_is_shared():
    module = parse(f"""
        .let total = %static.var "total" 10I32;
        {F} .let (`mem, old) = %mem.load (mem, total);
            return (%mem.store (mem, total, %core.wrap.add 0 (old, x)), old);
        .fun .extern peek(mem: M): [M, .I32] = return (%mem.load (mem, total));""")
    for level in 0, 2:
        exports = module.jit(level)
        assert [exports.f(1), exports.f(2), exports.peek()] == [10, 11, 13]


def test_a_global_holds_closures_and_what_is_left_is_no_leak():
    module = parse(f"""{STEP}
        .let step = %static.var "step" same;
        {F} .let (`mem, old) = %mem.load (mem, step);
            .ret y = old $ 1I32;
            return (%mem.store (mem, step, .fn (z: .I32): .I32 = return (%core.wrap.add 0 (x, z))), y);
        {MAIN} .ret (`mem, _) = f $ (mem, 5I32); f ((mem, 7I32), return);""")
    assert module.interpret().status == module.interpret(check_leaks=True).status == 6
    assert "%heap.pin" not in str(thorin.parse(str(module)).run("reclaim"))
    for level in 0, 2:
        exports = module.jit(level)
        assert [exports.f(x) for x in (5, 7, 9)] == [1, 6, 8]


@pytest.mark.parametrize(
    ("kind", "table"),
    [
        ("const", "(" + ", ".join(f"{i % 7}I32" for i in range(100)) + ")"),
        ("var", "‹100; 3I32›"),
        ("const", ".ins (‹100; 0I32›, 3_100, 3I32)"),
    ],
)
def test_tables(kind, table):
    module = parse(f"""
        .let table = %static.{kind} "a table with a name that is longer than 32 characters" {table};
        {F} return (%mem.load (mem, %mem.lea (⊤:.Nat, ‹⊤:.Nat; .I32›, 0) (table, x)));""")
    assert module.call("f", 3) == module.jit(0).f(3) == module.jit(2).f(3) == 3


def test_a_large_blank_global_takes_no_room_in_the_output():
    text = f""".let table = %static.var "table" ‹10000000; 0I32›;
        {F} return (%mem.load (mem, %mem.lea (⊤:.Nat, ‹⊤:.Nat; .I32›, 0) (table, x)));"""
    assert len(parse(text).to_llvm()) < 2000
    assert parse(text).call("f", 9_999_999) == parse(text).jit().f(9_999_999) == 0


def test_strings():
    module = parse(f"""
        .let Str = Ptr «⊤:.Nat; .I8»;
        .ccon "strlen" length [M, Str, .Cn [M, .I32]];
        .let words = %static.const "words" (%static.string "", %static.string "x", %static.string "{"ab" * 20}\\xFF");
        {F} .let (`mem, word) = %mem.load (mem, %mem.lea (⊤:.Nat, ‹⊤:.Nat; Str›, 0) (words, x));
            length (mem, word, return);""")
    for program in module, thorin.parse(str(module)):
        assert [program.call("f", i) for i in range(3)] == [*map(program.jit().f, range(3))] == [0, 1, 41]


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ('return (%mem.load (mem, %static.var "g" x));', "starts with a constant"),
        ('return (%mem.load (%mem.store (mem, %static.var "g" 1I32, x), %static.var "g" 2I32));', "two different"),
        ("return (%mem.load (mem, %static.var (%core.conv.u 256 x) 1I32));", "must be literals"),
    ],
)
def test_what_is_no_global(body, words):
    with pytest.raises(thorin.ThorinError, match=words) as caught:
        parse(f"{F} {body}").to_llvm()
    assert caught.value.span


@pytest.mark.parametrize(
    ("effect", "words"),
    [
        ('%mem.store (mem, %static.const "g" 1I32, x)', "store into a constant"),
        ('%mem.free (mem, %static.string "abc")', "free of static memory"),
    ],
)
def test_the_interpreter_guards_static_memory(effect, words):
    with pytest.raises(thorin.ThorinError, match=words):
        parse(f"{F} return ({effect}, x);").call("f", 0)


def test_a_gradient_through_a_global_is_refused():
    module = parse("""
        .let cell = %static.var "cell" 0.0:F64;
        .fun .extern f(mem: M, x: F64): [M, F64] =
            .let (`mem, y) = %mem.load (%mem.store (mem, cell, %math.arith.mul 0 (x, x)), cell);
            return (mem, y);""")
    with pytest.raises(thorin.ThorinError, match="loses a gradient"):
        module.gradient("f")


@needs("cc")
def test_a_variadic_function_of_ones_own(tmp_path):
    source = tmp_path / "sum.c"
    source.write_text("""#include <stdarg.h>
        int sum(int n, ...) {
            va_list rest; va_start(rest, n);
            double total = 0;
            while (n--) total += va_arg(rest, double);
            return total;
        }""")
    module = parse(f"""
        .cfun "sum" one [M, .I32, %math.F32] .variadic 1: [M, .I32];
        .ccon "sum" two [M, .I32, %math.F64, %math.F64, .Cn [M, .I32]] .variadic 1;
        {F} .ret (`mem, y) = one $ (mem, 1I32, %math.conv.s2f %math.f32 x);
            two (mem, 2I32, %math.conv.s2f %math.f64 y, 30.5:%math.F64, return);""")
    module = thorin.parse(str(module))
    assert module.call("f", 12, link=[source]) == module.jit(link=[source]).f(12) == 42
