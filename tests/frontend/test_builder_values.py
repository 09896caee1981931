"""Numbers, tuples, data, memory, globals and C in the structured builder."""

import math

import numpy
import pytest
from support.building import function_f, results

import thorin


@pytest.fixture
def module():
    return thorin.Module()


@pytest.mark.parametrize(
    ("expression", "expected"),
    [
        (lambda b, x: (3 - x) * 2 + (x << 1) - -x, -1),
        (lambda b, x: (x & 12 | 1) ^ ~x, 15),
        (lambda b, x: x.sdiv(2) * 10 + x.srem(2), -31),
        (lambda b, x: x.udiv(1 << 62) + x.urem(4), 4),
        (lambda b, x: x.sshr(1) * 100 + x.ushr(60), -385),
        (lambda b, x: x.slt(0).uconv(b.i64) * 10 + x.ult(0).uconv(b.i64), 10),
        (lambda b, x: abs(x) + x.uconv(b.i8).uconv(b.i64) + x.sconv(b.i8).sconv(b.i64), 249),
        (lambda b, x: (abs(x.sconv(b.f64) / 2) ** 2 % 5 * 4).sconv(b.i64), 9),
        (lambda b, x: (numpy.float64(1.5) * x.sconv(b.f32)).sconv(b.f64).sconv(b.i64), -10),
        (lambda b, x: (-(x - x).sconv(b.f64)).bitcast(b.i64).ushr(63), 1),
        (lambda b, x: (x.sconv(b.f64) != math.nan).uconv(b.i64), 1),
        (lambda b, x: b.op("%math.hypot", 0)(x.sconv(b.f64), 24).sconv(b.i64), 25),
        (lambda b, x: b.op("%core.extrema.smax")(x, -2), -2),
        (lambda b, x: b.value((1, 2, x))[-x - 5] + b.value((x, 1.5)).replace(0, 4)[0], -3),
        (lambda b, x: sum(b.value((x, (x, x)))[1]), -14),
    ],
)
def test_operators(module, expression, expected):
    with function_f(module) as (b, x):
        b.return_(expression(b, x))
    assert results(module, -7) == [expected]


def test_variants_that_mention_each_other(module):
    with module.build_program() as b:
        tree, forest = b.variant("Tree"), b.variant("Forest")
        tree.define({"leaf": b.i64, "node": forest, "empty": ()})
        forest.define({"nil": (), "cons": b.Box((tree, forest))})
        total, totals = b.function("total", {"t": tree}, b.i64), b.function("totals", {"ts": forest}, b.i64)
        with total, b.match(total.t) as match:
            with match.case(tree["leaf"]) as n:
                b.return_(n)
            with match.default():
                t = total.t
                b.return_(b.cond(tree["node"].test(t), lambda: totals(tree["node"].payload(t)), lambda: 100))
        with totals, b.match(totals.ts) as match:
            with match.case(forest["cons"]) as (first, rest):
                b.return_(total(first) + totals(rest))
            with match.case(forest["nil"]):
                b.return_(0)
        with b.function("f", {"x": b.i64}, b.i64, export=True) as f:
            trees = b.var(forest["cons"](tree["empty"](), forest["nil"]()))
            with b.for_(0, f.x) as loop:
                trees.set(forest["cons"](tree["leaf"](loop.index), trees.get()))
            b.return_(total(tree["node"](trees.get())))
    assert results(module, 0, 5) == [100, 110]


def test_cells_arrays_and_raw_memory(module):
    with function_f(module) as (b, x):
        cell, array, buffer, pair = b.ref(b.box(x)), b.array(x, 1.5), b.alloc(b.i32, x), b.slot((b.i8, b.i64))
        cell.set(b.box(cell.get().unbox() + array.length()))
        array[1], buffer[x - 1] = 4, 7
        pair.set((1, 2))
        pair.at(1).set(20)
        last = buffer[x - 1].sconv(b.i64)
        b.free(buffer)
        b.return_(cell.get().unbox() + (array[0] * array[1]).sconv(b.i64) + last + pair[1])
    assert results(module, 3) == [39]


def test_exports_share_globals_that_hold_data(module):
    with module.build_program() as b:
        stack = b.variant("Stack")
        stack.define({"empty": (), "top": b.Box((b.i64, stack))})
        items, squares = b.global_(stack["top"](-1, stack["empty"]())), b.global_([0, 1, 4, 9], constant=True)
        with b.function("push", {"i": b.i64}, export="push!") as push:
            items.set(stack["top"](squares[push.i], items.get()))
        with b.function("pop", {}, b.i64, export=True):
            item, rest = stack["top"].payload(items.get())
            items.set(rest)
            b.return_(item)
    for exports in module.jit(0), thorin.parse(str(module)).jit(2):
        exports["push!"](2)
        exports["push!"](3)
        assert [exports.pop() for _ in range(3)] == [9, 4, -1]


def test_c_functions_and_strings(module):
    with module.build_program() as b:
        printf = b.c_function("printf", [b.cstr], b.i32, variadic=True)
        strlen = b.c_function("strlen", [b.cstr], b.i64)
        with b.function("main", {}, b.i32, export=True):
            printf("%s %ld %.1f %c\n", "größe", strlen(""), b.value(2.5, b.f32), b.string("xy")[1])
            b.op("%io.print.int")(strlen("größe"))
            b.return_(printf("\n"))
    assert module.interpret() == thorin.parse(str(module)).interpret() == (1, "größe 0 2.5 y\n7\n")


def test_a_function_from_text_can_be_called():
    module = thorin.parse(".con .extern g(mem: %mem.M, x: .I64, k: .Cn [%mem.M, .I64]) = k (mem, x);")
    with function_f(module) as (b, x):
        b.return_(b.value(module.world.exports["g"])(x) + 1)
    assert results(module, 1) == [2]


@pytest.mark.parametrize("name", ["initialized", "\0initialized"])
def test_no_name_of_a_global_is_reserved(module, name):
    with function_f(module) as (b, x):
        mine, boxed = b.global_(False, name=name), b.global_(b.box(5))
        b.return_(mine.get().uconv(b.i64) + boxed.get().unbox() + x)
    assert results(module, 0) == [5]


def test_a_variable_without_a_value_holds_no_reference(module):
    with function_f(module) as (b, x):
        late = b.var(type=b.Ref(b.i64))
        with b.for_(0, x) as loop:
            late.set(b.ref(loop.index))
        b.return_(b.cond(x == 0, lambda: -1, lambda: late.get().get()))
    assert results(module, 0, 3) == [-1, 2]


def test_the_null_pointer(module):
    with function_f(module) as (b, x):
        null = b.value(0).bitcast(b.cstr)
        b.return_((b.cond(x == 0, lambda: null, lambda: "a") == null).uconv(b.i64))
    assert results(module, 0, 1) == [1, 0]


def test_a_buffer_takes_an_index_of_any_width(module):
    with function_f(module) as (b, x):
        b.return_(b.string("abc")[x.uconv(b.i32)].uconv(b.i64))
    assert results(module, 1) == [ord("b")]


def test_a_slot_outlives_a_tail_call(module):
    with function_f(module) as (b, x):
        with b.function("read", {"p": b.Ptr(b.i64)}, b.i64) as read:
            b.slot(b.i64).set(0)
            b.return_(read.p.get())
        slot = b.slot(b.i64)
        slot.set(x)
        b.return_(read(slot))
    assert results(module, 7) == [7]


def test_tail_calls_with_more_variants_than_registers(module):
    with function_f(module) as (b, x):
        value = b.variant("Any", {"bool": b.bool, "int": b.i64, "cell": b.Ref(b.i64)})
        ping, pong = [b.function(name, dict.fromkeys("pqrs", value), b.i64) for name in ("ping", "pong")]
        for this, other in (ping, pong), (pong, ping):
            with this:
                with b.if_(value["int"].test(this.p)):
                    b.return_(value["int"].payload(this.p))
                b.return_(other(this.q, this.r, this.s, this.p))
        no, yes = value["bool"](False), value["int"](x)
        b.return_(ping(no, no, no, yes) + pong(no, no, yes, no))
    assert results(module, 4) == [8]


@pytest.mark.parametrize("make", [lambda b: b.ref(1), lambda b: b.array(2, 1)])
def test_cells_and_arrays_are_equal_only_to_themselves(module, make):
    with function_f(module) as (b, x):
        first, second = make(b), make(b)
        chosen = b.value((first, second))[x]
        b.return_((chosen == first).uconv(b.i64) * 10 + (chosen != first).uconv(b.i64))
    assert results(module, 0, 1) == [10, 1]
