"""The programs of tests/cases/closures and memory: in the interpreter, and built by clang without its help."""

import re
import subprocess
import tomllib
from pathlib import Path

import pytest
from support.native_tools import CLANG, needs

import thorin

CASES = Path(__file__).parent / "cases"
SPECS = {
    f"{folder}/{name}": spec
    for folder in ("closures", "memory")
    for name, spec in tomllib.loads((CASES / folder / "cases.toml").read_text(encoding="utf-8")).items()
}
TEXTS = {name: (CASES / name).read_text(encoding="utf-8") for name in SPECS}
each_case = pytest.mark.parametrize("name", SPECS)

# In place of support.c, so that the interpreter needs no C compiler.
SUPPORT = {
    "println_i32": "(mem: %mem.M, x: .I32, k: .Cn %mem.M) = k (%io.newline (%io.print.int (mem, x)))",
    "println_i64": "(mem: %mem.M, x: .I64, k: .Cn %mem.M) = k (%io.newline (%io.print.int (mem, x)))",
    "opaque_i32": "(mem: %mem.M, x: .I32, k: .Cn [%mem.M, .I32]) = k (mem, x)",
}
INTERPRETED = [name for name in SPECS if SPECS[name].get("interpret", True) and "_f64 " not in TEXTS[name]]


def short_runs(name):
    return [run for run in SPECS[name]["runs"] if not run.get("heavy")]


def expected(run):
    return run.get("exit", 0), run.get("stdout", "")


def has_tag(name, tag):
    return tag in SPECS[name].get("tags", [])


def keeps_memory(name):
    """These never free what they allocate, pin a closure by a cast, or leave a cycle."""
    return "alloc" in TEXTS[name] or has_tag(name, "closure-cast") or has_tag(name, "cycle")


def build(name, level, folder, **options):
    ll = folder / "case.ll"
    ll.write_text(thorin.load(CASES / name).to_llvm(level, **options))
    flags = ["-w", "-O0", "-fverify-intermediate-code"]
    subprocess.run([CLANG, *flags, ll, CASES / "support.c", "-lm", "-o", folder / "case"], check=True)
    return folder / "case"


@pytest.mark.parametrize("name", INTERPRETED)
def test_in_the_interpreter_before_and_after_the_passes(name):
    declaration = rf"\.ccon ({'|'.join(SUPPORT)}) .*;"
    module = thorin.parse(re.sub(declaration, lambda found: f".con {found[1]}{SUPPORT[found[1]]};", TEXTS[name]))
    run = short_runs(name)[0]
    assert tuple(module.interpret(run.get("args", []))) == expected(run)
    module.run("reclaim", verify=True)
    assert tuple(module.interpret(run.get("args", []), check_leaks=not has_tag(name, "cycle"))) == expected(run)


@needs(CLANG)
@each_case
@pytest.mark.parametrize("level", [0, 2])
def test_in_constant_stack_without_help_from_llvm(name, level, tmp_path):
    program = build(name, level, tmp_path, verify=True)
    for run in SPECS[name]["runs"]:
        limits = f'ulimit -s 8192; ulimit -v {run.get("memory_mb", 4096) << 10} 2>/dev/null; exec "$@"'
        done = subprocess.run(["sh", "-c", limits, "sh", program, *run.get("args", [])], capture_output=True, text=True)
        assert (done.returncode, done.stdout) == expected(run)


@needs(CLANG, "valgrind")
@each_case
def test_valgrind_finds_no_invalid_access_and_no_leak(name, tmp_path):
    run = short_runs(name)[-1]
    leaks = "no" if keeps_memory(name) else "full"
    valgrind = ["valgrind", "-q", "--error-exitcode=99", f"--leak-check={leaks}"]
    command = [*valgrind, build(name, 0, tmp_path, plain_malloc=True), *run.get("args", [])]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, done.stdout) == expected(run), done.stderr
