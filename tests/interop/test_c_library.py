"""What libc, the loader and LLVM ask of the code that we run."""

import sys

import pytest
from support.native_tools import PRELUDE, THORIN, call, needs, output, refusal

import thorin

RUN = [*THORIN, "run", "main.thorin"]
MAIN = ".fun .extern main(mem: M, argc: .I32): [M, .I32] ="
PRINTS = rf"""
.let Text = «20; .I8»;
.let Params = [M, Ptr Text, F64, F32, .I8, .I64, .Cn [M, .I32]];
.ccon printf [M, Ptr Text, F64, F32, .I8, .I64, .Cn [M, .I32]];
{MAIN}
    .let (`mem, format) = %mem.slot (Text, 0) (mem, 0);
    .let `mem = %mem.store (mem, format, "%.2f %.2f %d %lld\n\0\0");
    CALLEE (mem, format, 1.5:F64, 2.25:F32, 200I8, 7I64, .cn (mem: M, _: .I32) = return (mem, 0I32));
"""
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs glibc")


def program(folder, text):
    (folder / "main.thorin").write_text(PRELUDE + text)
    return folder


def asking(function):
    return f"""
    .ccon {function} [M, .I32, .Cn [M, .I32]];
    .con .extern ask(mem: M, x: .I32, k: .Cn [M, .I32]) = {function} (mem, x, k);
    {MAIN} {function} (mem, argc, return);"""


def script(linked):
    return [sys.executable, "-c", f"import thorin; print(thorin.load('main.thorin').jit(link=['{linked}']).ask(1))"]


@pytest.mark.parametrize("option", ["-O0", "-O2", "--interpret"])
@pytest.mark.parametrize("callee", ["printf", "%ffi.call (%ffi.address printf)"], ids=["direct", "pointer"])
def test_a_variadic_function_gets_promoted_arguments(tmp_path, callee, option):
    assert output([*RUN, option], program(tmp_path, PRINTS.replace("CALLEE", callee))) == "1.50 2.25 200 7\n"


def test_apple_silicon_takes_variadic_arguments_on_the_stack():
    text = thorin.parse(PRELUDE + PRINTS.replace("CALLEE", "printf")).to_llvm(target="arm64-apple-darwin")
    assert "call i32 (ptr, ...) @printf(ptr" in text


@needs("cc")
def test_a_namesake_of_a_variadic_function_is_called_as_declared(tmp_path):
    (tmp_path / "host.c").write_text("int warn(float x, float y) { return x * y; }")
    text = f".ccon warn [M, F32, F32, .Cn [M, .I32]]; {MAIN} warn (mem, 2.0:F32, 3.0:F32, return);"
    assert call([*RUN, "--link", "host.c"], program(tmp_path, text)).returncode == 6


SAYS_BYE = """
.ccon atexit [M, .Cn [M, .Cn M], .Cn [M, .I32]];
.con bye(mem: M, k: .Cn M) = k (%io.print.str (mem, "bye"));
.fun .extern main(mem: M): [M, .I32] = atexit (mem, bye, return);
"""


def test_run_calls_exit_handlers(tmp_path):
    assert output(RUN, program(tmp_path, SAYS_BYE)) == "bye"


def test_an_exit_handler_outlives_its_library(tmp_path):
    code = "import gc, thorin; thorin.load('main.thorin').jit().main(); gc.collect()"
    assert output([sys.executable, "-c", code], program(tmp_path, SAYS_BYE)) == "bye"


def test_the_jit_takes_a_function_that_llvm_empties(tmp_path):
    text = ".fun .extern f(mem: M): M = return (%mem.store (mem, ⊥:(Ptr .I32), 1I32));"
    code = "import thorin; print(*thorin.load('main.thorin').jit())"
    assert output([sys.executable, "-c", code], program(tmp_path, text)) == "f\n"


def test_a_deep_program_on_a_thread_with_a_small_stack(tmp_path):
    code = """
import threading, thorin
def work():
    global module
    module = thorin.parse(".lam .extern f(x: .I32): .I32 = " + "%core.wrap.mul 0 (x, " * 3000 + "x" + ")" * 3000 + ";")
    print(deep.jit().f(bytearray(16004)))
deep = thorin.load("main.thorin")
threading.stack_size(512 * 1024)
thread = threading.Thread(target=work)
thread.start()
thread.join()
"""
    types = ".let T0 = .I32;" + "".join(f".let T{i + 1} = [T{i}, .I8];" for i in range(4000))
    text = """.fun .extern f(mem: M, bytes: Ptr .I8): [M, .I8] =
        .let (`mem, x) = %mem.load (mem, %core.bitcast (Ptr T4000) bytes); return (mem, x#1_2);"""
    assert output([sys.executable, "-c", code], program(tmp_path, types + text)) == "0\n"


@linux_only
@needs("cc")
@pytest.mark.parametrize("linked", ["host.c", "host.so"])
def test_a_linked_file_uses_the_allocator_of_the_process(tmp_path, linked):
    (tmp_path / "allocator.c").write_text("""#include <stddef.h>
        void *__libc_malloc(size_t), __libc_free(void *);
        static _Alignas(16) char special[64];
        int armed;
        void *malloc(size_t n) { return armed && n == 10 ? (armed = 0, special + 16) : __libc_malloc(n); }
        void free(void *p) { if (p != special + 16) __libc_free(p); }""")
    (tmp_path / "host.c").write_text("""#include <stdlib.h>
        #include <string.h>
        extern int armed __attribute__((weak));
        int answer(int x) { armed = 1; char *volatile p = strdup("some text"); free(p); return 7; }""")
    for name in "allocator", "host":
        output(["cc", "-shared", "-fPIC", f"{name}.c", "-o", f"{name}.so"], tmp_path)
    program(tmp_path, asking("answer"))
    assert output(script(linked), tmp_path, LD_PRELOAD=str(tmp_path / "allocator.so")) == "7\n"


@needs("cc")
def test_in_the_jit_a_shared_library_wins_over_libc_and_calls_back(tmp_path):
    (tmp_path / "host.c").write_text("""__attribute__((weak)) int twice(int);
        double fdim(double x, double y) { return twice(x) + y; }""")
    output(["cc", "-shared", "-fPIC", "host.c", "-o", "host.so"], tmp_path)
    text = """
    .ccon fdim [M, F64, F64, .Cn [M, F64]];
    .ccon abs [M, .I32, .Cn [M, .I32]];
    .lam .extern twice(x: .I32): .I32 = %core.wrap.add 0 (x, x);
    .con .extern theirs(mem: M, x y: F64, k: .Cn [M, F64]) = fdim (mem, x, y, k);
    .con .extern libc(mem: M, x: .I32, k: .Cn [M, .I32]) = abs (mem, x, k);"""
    library = thorin.parse(PRELUDE + text).jit(link=[tmp_path / "host.so"])
    assert (library.theirs(3, 0.5), library.libc(-4)) == (6.5, 4)


@needs("cc")
@pytest.mark.parametrize(
    "extra",
    [
        "__attribute__((constructor)) static void start(void) { ready = 7; }",
        "__attribute__((destructor)) static void stop(void) { ready = 0; }",
        "_Thread_local int own;",
    ],
)
def test_an_object_that_needs_the_loader_is_not_linked_in_memory(tmp_path, extra):
    (tmp_path / "host.c").write_text(f"static volatile int ready; {extra} int answer(int x) {{ return ready; }}")
    output(["cc", "-c", "-fPIC", "host.c"], tmp_path)
    program(tmp_path, asking("answer"))
    assert "needs a C compiler" in refusal([*RUN, "--link", "host.o"], tmp_path, PATH="", CC="")


def test_text_is_not_an_object(tmp_path):
    (tmp_path / "host.o").write_text("no object")
    program(tmp_path, asking("answer"))
    assert "not an object" in refusal([*RUN, "--link", "host.o"], tmp_path, PATH="", CC="")


@needs("cc", "ar")
@pytest.mark.parametrize("compiler", ["cc", pytest.param("cc -fuse-ld=gold", marks=needs("ld.gold"))])
def test_the_interpreter_takes_a_static_library(tmp_path, compiler):
    (tmp_path / "host.c").write_text("int answer(int x) { return 7; }")
    output(["cc", "-c", "-fPIC", "host.c"], tmp_path)
    output(["ar", "rcs", "libhost.a", "host.o"], tmp_path)
    program(tmp_path, asking("answer"))
    assert call([*RUN, "--interpret", "--link", "libhost.a"], tmp_path, CC=compiler).returncode == 7
