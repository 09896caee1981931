"""`%data` reaches C only behind a pointer."""

import ctypes

import pytest
from support.data_programs import PRELUDE
from support.native_tools import needs, output

import thorin

# With how the diagnostic starts to name the culprit.
TYPES = {
    "%data.Sum (.I8, .I32)": "T",
    "List": "%data.Sum",
    "%data.Box Int": "T",
    "%data.Ref Int": "T",
    "%data.Array Int": "T",
    "[.I8, «2; %data.Box Int»]": "%data.Box",
    "Holder": "%data.Ref",
}
F = ".fun .extern f(mem: M, n: Int): M ="
CROSSINGS = {
    "into an export": "\n.fun .extern f(x: T): Int = return 0I64;",
    "out of an export": "\n.fun .extern f(n: Int): T = return ⊥:T;",
    "out of a direct-style export": "\n.lam .extern f(n: Int): T = ⊥:T;",
    "into a C function": f"\n.cfun labs[M, T]: M; {F} labs ((mem, ⊥:T), return);",
    "out of a C function": f"\n.cfun labs[M]: [M, T]; {F} .ret (`mem, _) = labs $ mem; return mem;",
    "into a callback": f"\n.cfun labs[M, .Fn T → Int]: M; {F} labs ((mem, .fn (x: T): Int = return 0I64), return);",
    "through a pointer": f"""\n.cfun labs[M, Int]: [M, %ffi.Fn [M, T, .Cn M]]; {F} \
        .ret (`mem, g) = labs $ (mem, n); %ffi.call g (mem, ⊥:T, return);""",
}


def program(crossing, type):
    return thorin.parse(f"{PRELUDE} .rec Holder = [n: Int, cell: %data.Ref Int]; .let T = {type}; {crossing}")


def assert_refused(action, name):
    with pytest.raises(thorin.ThorinError, match=f"`{name}.* cannot pass to or from C by value") as caught:
        action()
    assert caught.value.span.line == 2


@pytest.mark.parametrize("type", TYPES)
def test_each_type_is_refused_by_value(type):
    assert_refused(program(CROSSINGS["into an export"], type).to_llvm, TYPES[type])


@pytest.mark.parametrize("crossing", CROSSINGS)
def test_each_crossing_is_refused_by_each_back_end(crossing):
    module = program(CROSSINGS[crossing], "List")
    for action in module.to_llvm, module.header, module.jit, lambda: module.call("f", 1):
        assert_refused(action, "%data.Sum")


def test_a_function_pointer_that_an_export_takes_is_refused():
    assert_refused(program("\n.fun .extern f(g: .Fn Int → T): Int = return 0I64;", "List").to_llvm, "%data.Sum")


HANDLES = f"""{PRELUDE}
.rec Holder = [n: Int, xs: List];
.fun .extern make(mem: M, n: Int): [M, Ptr List] =
    .ret xs = range $ (n, nil);
    .let (`mem, handle) = %mem.alloc (List, 0) mem;
    return (%mem.store (mem, handle, xs), handle);
.fun .extern sum(mem: M, handle: Ptr List): [M, Int] =
    .let (`mem, xs) = %mem.load (mem, handle);
    .ret ys = map $ (.fn (x: Int): Int = return (plus (x, x)), xs);
    .ret n = total $ (ys, 0I64);
    return (mem, n);
.fun .extern ignore(holder: Ptr Holder, boxes: Ptr «4; %data.Box Int», tagged: Ptr (%data.Sum (.I8, Int))): Int =
    return 0I64;
"""


def test_the_header_calls_a_pointer_to_data_void():
    header = thorin.parse(HANDLES).header()
    assert "void *make(int64_t n);" in header
    assert "int64_t ignore(void *holder, void *boxes, void *tagged);" in header
    assert "struct" not in header


@pytest.mark.parametrize("level", [0, 2])
def test_the_jit_passes_a_handle_and_nothing_else(level):
    lib = thorin.parse(HANDLES).jit(level)
    short, long = lib.make(3), lib.make(1000)
    assert isinstance(short, ctypes.c_void_p)
    assert [lib.sum(handle) for handle in (short, long, short, long)] == [12, 1001000] * 2
    for wrong in bytearray(8), [short]:
        with pytest.raises(TypeError, match=r"must be a ctypes\.c_void_p"):
            lib.sum(wrong)


@needs("cc")
def test_c_keeps_a_handle_between_calls(tmp_path):
    module = thorin.parse(HANDLES)
    (tmp_path / "lists.h").write_text(module.header())
    (tmp_path / "lists.o").write_bytes(module.build("object"))
    (tmp_path / "main.c").write_text("""
        #include <stdio.h>
        #include "lists.h"
        int main(void) { void *a = make(3), *b = make(10); printf("%d", (int)(sum(a) + sum(b) + sum(a))); }""")
    output(["cc", "main.c", "lists.o", "-o", "main"], tmp_path)
    assert output(["./main"], tmp_path) == "134"
