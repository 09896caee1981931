"""However deep a type is, and however often it holds the same one, each command ends with a result or a diagnostic."""

import subprocess
import sys

import pytest

import thorin
from thorin.dialects.base.layout import MAX_DEPTH

HEAD = ".plugin core; .let M = %mem.M; .let T0 = .I32;"
MAIN = ".fun .extern main(mem: M, n: .I32): [M, .I32] ="


def types(depth):
    return HEAD + "".join(f".let T{i + 1} = [T{i}, .I8];\n" for i in range(depth))


def value(depth):
    return ".let v0 = n;" + "".join(f".let v{i + 1} = (v{i}, 7I8);\n" for i in range(depth))


def loaded(depth):
    return f"""{types(depth)}
    .fun .extern f(mem: M, p: %mem.Ptr0 T{depth}): [M, .I8] = .let (`mem, x) = %mem.load (mem, p); return (mem, x#1_2);
    {MAIN} return (mem, 7I32);"""


def stored(depth):
    return f"""{types(depth)} {MAIN} {value(depth)}
    .let (`mem, p) = %mem.alloc (T{depth}, 0) mem;
    .let (`mem, x) = %mem.load (%mem.store (mem, p, v{depth}), p);
    return (%mem.free (mem, p), %core.conv.u 0x100000000 x#1_2);"""


def returned(depth):
    return f"""{types(depth)}
    .fun .extern f(mem: M, n: .I32): [M, T{depth}] = {{ {value(depth)} return (mem, v{depth}) }};
    {MAIN} .ret (`mem, x) = f $ (mem, n); return (mem, %core.conv.u 0x100000000 x#1_2);"""


def selected(depth):
    nest = "(" * depth + "n" + ", 7I8)" * depth
    return f"""{HEAD} {MAIN} .let v = {nest};
    return (mem, %core.conv.u 0x100000000 (v, (v#0_2, 8I8))#(%core.icmp.e (n, 0I32))#1_2);"""


def halves(depth):
    levels = "".join(f".rec T{i + 1} = [left: T{i}, mark: .Bool, right: T{i}];\n" for i in range(depth))
    return f"""{HEAD} {levels}
    .fun .extern f(mem: M, p: %mem.Ptr0 T{depth}): M = return (%mem.free (mem, p));
    {MAIN} return (mem, 7I32);"""


def outcome(folder, text, command):
    (folder / "deep.thorin").write_text(text, encoding="utf-8")
    words = [sys.executable, "-m", "thorin", *command.split(), "deep.thorin"]
    done = subprocess.run(words, cwd=folder, capture_output=True, text=True)
    return done.returncode, done.stderr


@pytest.mark.parametrize(
    ("program", "command", "status"),
    [
        (loaded, "compile -o x.ll", 1),
        (halves, "compile -o x.h", 0),
        (stored, "run --interpret", 7),
        (stored, "dot -o x.dot", 0),
        (stored, "opt -o x.thorin", 0),
        (returned, "compile -o x.h", 1),
        (selected, "run", 1),
        (selected, "dot -o x.dot", 0),
    ],
)
def test_a_type_beyond_the_limit(program, command, status, tmp_path):
    code, errors = outcome(tmp_path, program(MAX_DEPTH + 1), command)
    assert code == status, errors
    assert (f"nested more than {MAX_DEPTH} deep" in errors) == (status == 1)


def test_a_value_that_is_deeper_than_the_c_stack_allows(tmp_path):
    code, errors = outcome(tmp_path, selected(70_000), "compile -o x.ll")
    assert code == 1 and f"nested more than {MAX_DEPTH} deep" in errors


def test_a_deep_constant_is_not_spelled_out_at_each_level():
    module = thorin.parse(returned(200).replace(".let v0 = n;", ".let v0 = 1I32;"))
    assert len(module.to_llvm()) < 200_000 and module.jit().main(0) == 7


@pytest.mark.parametrize(("command", "status"), [("compile -o x.h", 0), ("run", 7), ("run --interpret", 7)])
def test_a_struct_that_holds_the_same_one_twice_at_each_level(command, status, tmp_path):
    assert outcome(tmp_path, halves(40), command) == (status, "")
