"""`thorin-py compile`: the kinds of output, the header and the depfile."""

import ctypes

import pytest
from support.native_tools import PRELUDE, THORIN, call, needs, output, refusal

import thorin
from thorin.backends.c.header import header

COMPILE = [*THORIN, "compile", "main.thorin"]
PROGRAM = """
.ccon offset [M, .Cn [M, .I32]];
.lam .extern twice(x: .I32): .I32 = %core.wrap.add 0 (x, x);
.fun .extern main(mem: M): [M, .I32] = offset (mem, .cn (mem: M, x: .I32) = return (mem, twice x));
"""


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "main.thorin").write_text(PRELUDE + PROGRAM)
    (tmp_path / "host.c").write_text("int offset(void) { return 21; }")
    return tmp_path


@needs("cc")
@pytest.mark.parametrize("name", ["out.s", "out.o"])
def test_assembly_and_objects_need_no_tools_and_link(folder, name):
    output([*COMPILE, "-o", name], folder, PATH="")
    output(["cc", name, "host.c", "-o", "program"], folder)
    assert call(["./program"], folder).returncode == 42


@needs("cc")
def test_executable_and_shared_library(folder):
    output([*COMPILE, "--link", "host.c", "-o", "program"], folder)
    assert call(["./program"], folder).returncode == 42
    output([*COMPILE, "--link", "host.c", "-o", "lib.so"], folder)
    assert ctypes.CDLL(str(folder / "lib.so")).twice(4) == 8


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
def test_cc_links_for_another_target(folder):
    command = [*COMPILE, "--target", "aarch64-linux-gnu", "--link", "host.c", "-o", "program"]
    output(command, folder, CC="aarch64-linux-gnu-gcc -static")
    assert call(["qemu-aarch64", "program"], folder).returncode == 42


def test_an_object_for_macos_is_mach_o(folder):
    output([*COMPILE, "--target", "arm64-apple-darwin", "-o", "out.o"], folder)
    assert (folder / "out.o").read_bytes().startswith(b"\xcf\xfa\xed\xfe")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "out.o", "--link", "host.c"], "--link needs"),
        (["--depfile", "out.d"], "--depfile needs"),
        (["-o", "main.thorin"], "would overwrite"),
        (["-o", "out.o", "--target", "riscv64"], "cannot compile for the target"),
        (["-o", "out", "--link", "host.c", "--depfile", "out.d"], "cannot run the C compiler `absent-cc`"),
    ],
)
def test_a_refusal_leaves_no_file(folder, options, message):
    assert message in refusal([*COMPILE, *options], folder, CC="absent-cc")
    assert sorted(path.name for path in folder.iterdir()) == ["host.c", "main.thorin"]


@needs("make")
def test_make_reads_the_depfile(tmp_path):
    odd = tmp_path / "a b#c$d:e"
    odd.mkdir()
    (odd / "part.thorin").write_text("")
    (tmp_path / "main.thorin").write_text(".import part;")
    output([*COMPILE, "-I", odd, "-o", "out.ll", "--depfile", "out.d"], tmp_path)
    (tmp_path / "Makefile").write_text("out.ll:\n\ttrue\ninclude out.d\n")
    assert call(["make", "-q"], tmp_path).returncode == 0
    (odd / "part.thorin").unlink()
    assert call(["make", "-q"], tmp_path).returncode == 1


AWKWARD = """
.rec List = [class: .I8, next: Ptr List, int: «2; [.I16, F64]»];
.rec Hooks = [start: .Fn [M, .I32] → [M, .Bool], List];
.fun .extern walk(mem: M, List: List, new: Ptr [.I8, F32], (errno: .Nat, I: .Idx 100)): [M, «3; F32»] =
    return (mem, ‹3; 0.0:F32›);
.fun .extern hook(mem: M, hooks: Hooks, closures: Ptr (.Cn M)): [M, .I8, [.I64, F32]] =
    return (mem, 1I8, (2I64, 0.0:F32));
.rec std = [mean: F32, std: F32];
.lam .extern SCREEN_WIDTH(x: std): F32 = x#std;
.fun .extern nothing(mem: M): M = return mem;
.lam .extern internal_helper(x: .I32): .I32 = x;
.fun .extern main(mem: M): [M, .I32] = return (mem, 0I32);
"""


def test_the_header_keeps_names_and_leaves_out_what_is_not_for_c():
    text = header(thorin.parse(PRELUDE + AWKWARD).world)
    assert "walk(struct List List, struct walk_new_ *new_, uint64_t errno_, uint8_t I_);" in text
    assert "bool (*start)(int32_t arg0);" in text and "void **closures" in text and "void nothing(void);" in text
    assert "internal_helper" not in text and "main" not in text


@pytest.mark.parametrize("compiler", [pytest.param(name, marks=needs(name)) for name in ("gcc", "g++")])
def test_the_header_is_valid_c_and_cpp(tmp_path, compiler):
    (tmp_path / "api.h").write_text(header(thorin.parse(PRELUDE + AWKWARD).world))
    (tmp_path / "use.c").write_text(
        '#include <errno.h>\n#include "api.h"\n#include "api.h"\nchar a[sizeof(List) - 47];'
    )
    assert output([compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", "use.c"], tmp_path) == ""


@pytest.mark.parametrize("name", ["double", "std", "unix", "INT32_MAX", "UINT64_C", "intptr_t", "__int128", "a.b"])
def test_an_export_that_c_cannot_name_has_no_header(name):
    with pytest.raises(thorin.ThorinError, match=f"`{name}` cannot be declared"):
        header(thorin.parse(f".lam .extern {name}(x: .I32): .I32 = x;").world)
