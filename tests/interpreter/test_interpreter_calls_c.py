"""The interpreter calls C."""

import shutil
import subprocess

import pytest
from support.interpreting import failure, program, run

from thorin.backends.interpreter import run_main

needs_cc = pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")

ANSWER = ".cfun answer [M]: [M, .I32];"


def write(folder, name, text):
    (folder / name).write_text(text)
    return folder / name


def test_strings_floats_and_the_order_of_output():
    before = ".cfun puts [M, Ptr «3; .I8»]: [M, .I32]; .cfun ldexp [%math.F64, .I32]: %math.F64;"
    body = """.let (m1, p) = %mem.slot («3; .I8», 0) (show (m, 1I32), 0);
        .ret (m2, _) = puts $ (%mem.store (m1, p, "hi\\0"), p);
        .ret x = ldexp $ (1.5:%math.F64, argc);
        return (%io.print.float (m2, x), 0I32)"""
    assert run(body, before).stdout == "1\nhi\n3"


def test_c_fills_memory_and_gives_pointers():
    before = ".cfun strcpy [M, Ptr .I8, Ptr .I8]: [M, Ptr .I8];"
    body = """.let (m1, name) = %mem.load (m, %mem.lea (⊤:.Nat, ‹⊤:.Nat; Ptr .I8›, 0) (argv, 1I32));
        .let (m2, p) = %mem.alloc («3; .I8», 0) m1;
        .ret (m3, q) = strcpy $ (m2, %core.bitcast (Ptr .I8) p, name);
        .let (m4, text) = %mem.load (m3, %core.bitcast (Ptr «3; .I8») q);
        return (%mem.free (%io.print.str (m4, text), p), 0I32)"""
    assert run(body, before, ["ok"]).stdout == "ok"


def test_a_struct_result():
    before = ".cfun div [.I32, .I32]: [.I32, .I32];"
    assert run(".ret (q, r) = div $ (17I32, 5I32); return (show (m, q), r)", before) == (2, "3\n")


@pytest.mark.parametrize("passes", [[], ["mem-normalize"], ["reclaim"]])
def test_c_calls_back(passes):
    before = """.let Order = .Fn [M, Ptr .I8, Ptr .I8] → [M, .I32]; .cfun qsort [M, Ptr «3; .I8», .I64, .I64, Order]: M;
        .fun order(m: M, a b: Ptr .I8): [M, .I32] =
            .let (m1, x) = %mem.load (m, a);
            .let (m2, y) = %mem.load (m1, b);
            return (m2, %core.conv.s .i32 (%core.wrap.sub 0 (x, y)));"""
    body = """.let (m1, p) = %mem.slot («3; .I8», 0) (m, 0);
        .ret m2 = qsort $ (%mem.store (m1, p, "cab"), p, 3I64, 1I64, order);
        return (%io.print.str (%mem.load (m2, p)), 0I32)"""
    assert run_main(program(body, before).run(*passes).world, capture=True).stdout == "abc"


def test_a_fault_inside_a_callback():
    before = ".cfun qsort [M, Ptr .I16, .I64, .I64, .Fn M → [M, .I32]]: M;"
    body = """.fun order(m: M): [M, .I32] = return (%core.div.udiv (m, (1I32, 0I32)));
        .let (m1, p) = %mem.slot (.I16, 0) (m, 0);
        qsort ((m1, p, 2I64, 1I64, order), .cn m: M = return (m, 0I32))"""
    error = failure(body, before)
    assert (error.message, error.span.line) == ("division by zero", 3)


def test_exit_ends_only_the_program():
    assert run("exit (show (m, 1I32), 7I32)", ".ccon exit [M, .I32];") == (7, "1\n")


def test_a_crash_in_c_is_an_error_at_the_call():
    error = failure("\nabort m", ".ccon abort M;")
    assert "SIGABRT" in error.message and error.span.line == 4


def test_free_from_c_is_checked():
    body = """.let (m1, p) = %mem.alloc (.I32, 0) m;
        .ret m2 = free $ (m1, p);
        return (%mem.load (m2, p))"""
    assert "use after free" in failure(body, ".cfun free [M, Ptr .I32]: M;").message


def test_an_unknown_function():
    error = failure("answer (m, return)", ANSWER)
    assert "`answer` is not defined" in error.message and error.span.line == 3


def test_a_missing_file(tmp_path):
    assert "no such file" in failure("answer (m, return)", ANSWER, link=[tmp_path / "gone.c"]).message


@needs_cc
@pytest.mark.parametrize("flags", [None, ["-c", "-o", "first.o"], ["-shared", "-o", "first.so"]], ids=str)
def test_linked_files_win_over_libc_and_over_weak_symbols(tmp_path, flags):
    first = write(tmp_path, "first.c", "int time(void) { return 40; } int answer(void) { return 2; }")
    second = write(tmp_path, "second.c", "__attribute__((weak)) int answer(void) { return 9; }")
    if flags:
        subprocess.run(["cc", "-fPIC", *flags, first], cwd=tmp_path, check=True)
        first = tmp_path / flags[-1]
    body = ".ret (m1, a) = time $ m; .ret (m2, b) = answer $ m1; return (m2, %core.wrap.add 0 (a, b))"
    assert run(body, ANSWER + ".cfun time [M]: [M, .I32];", link=[first, second]).status == 42


@needs_cc
def test_exit_in_a_linked_file(tmp_path):
    text = '#include <stdio.h>\n#include <stdlib.h>\nint answer(void) { printf("bye"); exit(3); }'
    assert run("answer (m, return)", ANSWER, link=[write(tmp_path, "host.c", text)]) == (3, "bye")


@needs_cc
@pytest.mark.parametrize(
    ("text", "message"), [("int answer(", "host.c"), ("int f(); int answer() { return f(); }", "f")]
)
def test_a_file_that_cannot_be_linked(tmp_path, text, message):
    assert message in failure("answer (m, return)", ANSWER, link=[write(tmp_path, "host.c", text)]).message


@needs_cc
@pytest.mark.parametrize("integers", [4, 5, 6])
@pytest.mark.parametrize("in_memory", [False, True], ids=["scalar result", "result in memory"])
def test_a_struct_in_the_last_register_leaves_the_first_float_alone(integers, in_memory, tmp_path):
    params = "".join(f"long i{i}, " for i in range(integers))
    source = f"""struct S {{ int a, b; float c; }}; struct R {{ double sum[{3 if in_memory else 1}]; }};
    struct R sum(double x, {params}struct S s, double y) {{ return (struct R) {{{{ x + s.a + s.b + s.c + y }}}}; }}"""
    before = f""".let D = %math.F64; .rec S = [a b: .I32, c: %math.F32]; .rec R = [{"a b c" if in_memory else "a"}: D];\
    .cfun sum [M, D, «{integers}; .I64», S, D]: [M, R];"""
    body = f""".ret (m1, r) = sum $ (m, 0.5:D, ‹{integers}; 0I64›, (1I32, 20I32, 300.0:%math.F32), 4000.0:D);
        return (%io.print.float (m1, r#a), 0I32)"""
    assert run(body, before, link=[write(tmp_path, "sum.c", source)]).stdout == "4321.5"
