"""`thorin-py run`."""

import pytest
from support.native_tools import PRELUDE, THORIN, call, needs, output, refusal

RUN = [*THORIN, "run", "main.thorin"]
MAIN = ".fun .extern main(mem: M, argc: .I32, argv: Ptr «⊤:.Nat; Ptr .I8»): [M, .I32] ="
ECHO = f"""
.ccon puts [M, Ptr .I8, .Cn [M, .I32]];
{MAIN}
    .con loop(mem: M, i: .I32) =
        .con next(mem: M) =
            .let (`mem, word) = %mem.load (mem, %mem.lea (⊤:.Nat, ‹⊤:.Nat; Ptr .I8›, 0) (argv, i));
            puts (mem, word, .cn (mem: M, _: .I32) = loop (mem, %core.wrap.add 0 (i, 1I32)));
        (next, .cn mem: M = return (mem, argc))#(%core.icmp.e (i, argc)) mem;
    loop (mem, 1I32);
"""
CALLS_ABS = f"""
.ccon abs [M, .I32, .Cn [M, .I32]];
.lam .extern twice(x: .I32): .I32 = %core.wrap.add 0 (x, x);
{MAIN} abs (mem, 20I32, return);
"""


def program(folder, text):
    (folder / "main.thorin").write_text(PRELUDE + text)
    return folder


@pytest.mark.parametrize("level", ["-O0", "-O2"])
def test_arguments_and_exit_status_with_no_tools_installed(tmp_path, level):
    done = call([*RUN, level, "--", "-O1", "two words", "--", "é"], program(tmp_path, ECHO), PATH="", CC="")
    assert (done.returncode, done.stdout, done.stderr) == (5, "-O1\ntwo words\n--\né\n", "")


def test_nothing_need_follow_the_dashes(tmp_path):
    assert call([*RUN, "-O1", "--"], program(tmp_path, ECHO)).returncode == 1


def test_the_interpreter_is_one_option_away(tmp_path):
    done = call(
        [*RUN, "--interpret", "--", "a"], program(tmp_path, f"{MAIN} return (%io.print.int (mem, argc), 7I32);")
    )
    assert (done.returncode, done.stdout) == (7, "2")


def test_helpers_for_wide_division_and_half_floats_resolve(tmp_path):
    text = f"""{MAIN}
        .let x = %core.conv.u 10000000000000000051 (%core.wrap.mul 0 (argc, 4000000000I32));
        .let half = %math.conv.f2f %math.f16 (%math.rt.cb 0 (%math.conv.u2f %math.f64 argc));
        .let `mem = %io.newline (%io.print.uint (mem, %core.wrap.mul 0 (x, x)));
        return (%io.print.float (mem, %math.arith.add 0 (half, 0.5:F16)), 0I32);"""
    assert output(RUN, program(tmp_path, text)) == f"{4000000000**2 % 10000000000000000051}\n1.5"


@needs("cc")
@pytest.mark.parametrize(
    ("host", "flags"), [("host.c", None), ("host.o", ["-c"]), ("host.so", ["-shared", "-fPIC"])], ids=["c", "o", "so"]
)
def test_linked_code_wins_over_libc_and_calls_back(tmp_path, host, flags):
    (tmp_path / "host.c").write_text("""#include <stdio.h>
        __attribute__((weak)) int twice(int), absent(int);
        int abs(int x) { fputs("mine", stdout); return absent ? 0 : twice(x); }""")
    if flags:
        output(["cc", *flags, "host.c", "-o", host], tmp_path)
    done = call([*RUN, "--link", host], program(tmp_path, CALLS_ABS))
    assert (done.returncode, done.stdout) == (40, "mine")


@needs("cc")
@pytest.mark.parametrize(("host", "flags"), [("host.o", ["-c"]), ("host.so", ["-shared", "-fPIC"])], ids=["o", "so"])
def test_objects_and_libraries_link_without_a_c_compiler(tmp_path, host, flags):
    (tmp_path / "host.c").write_text("int abs(int x) { return x + 1; }")
    output(["cc", *flags, "host.c", "-o", host], tmp_path)
    assert call([*RUN, "--link", host], program(tmp_path, CALLS_ABS), PATH="", CC="").returncode == 21
    assert "needs a C compiler" in refusal([*RUN, "--link", "host.c"], tmp_path, PATH="", CC="")


@pytest.mark.parametrize("link", [[], pytest.param(["--link", "empty.c"], marks=needs("cc"))])
def test_an_unresolved_symbol_is_blamed_on_its_declaration(tmp_path, link):
    (tmp_path / "empty.c").write_text("int unrelated;")
    message = refusal([*RUN, *link], program(tmp_path, CALLS_ABS.replace("abs", "no_such_function")))
    assert "main.thorin:4:" in message and "`no_such_function`" in message


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", [], "exports no `main`"),
        (".lam .extern main(x: F64): F64 = x;", [], "`main` can take only"),
        (ECHO, ["--link", "absent.c"], "cannot link absent.c"),
        pytest.param(ECHO, ["--link", "broken.c"], "broken.c:1", marks=needs("cc")),
    ],
    ids=["no main", "odd main", "no file", "bad C"],
)
def test_refusals(tmp_path, text, options, message):
    (tmp_path / "broken.c").write_text("this is not C")
    assert message in refusal([*RUN, *options], program(tmp_path, text))


@pytest.mark.parametrize("link", [[], pytest.param(["--link", "empty.c"], marks=needs("cc"))])
def test_a_main_without_a_result_exits_with_0(tmp_path, link):
    (tmp_path / "empty.c").write_text("int unrelated;")
    text = ".fun .extern main(mem: M): M = return (%io.print.int (mem, 12345I32));"
    assert output([*RUN, *link], program(tmp_path, text)) == "12345"
