"""`thorin-py explain`."""

import json

import pytest

from thorin import parse
from thorin.cli.main import main

PROGRAM = """\
.let F = .Fn [%mem.M, .I32] → [%mem.M, .I32];
.lam square(x: .I32): .I32 = %core.wrap.mul 0 (x, x);
.fun twice(mem: %mem.M, f: F, x: .I32): [%mem.M, .I32] =
    .ret (`mem, y) = f $ (mem, x);
    .ret (`mem, z) = f $ (mem, y);
    return (mem, square z);
.fun plain(mem: %mem.M, x: .I32): [%mem.M, .I32] = return (mem, square x);
.fun .extern f(mem: %mem.M, n m: .I32): [%mem.M, .I32] =
    .fun near(mem: %mem.M, x: .I32): [%mem.M, .I32] = return (mem, %core.wrap.add 0 (n, x));
    .fun kept(mem: %mem.M, x: .I32): [%mem.M, .I32] = return (mem, %core.wrap.sub 0 (%core.wrap.sub 0 (x, m), n));
    .fun called(mem: %mem.M, x: .I32): [%mem.M, .I32] = return (mem, %core.wrap.sub 0 (x, m));
    .let (`mem, cell) = %mem.alloc (F, 0) mem;
    .let `mem = %mem.store (mem, cell, kept);
    .ret (`mem, a) = twice $ (mem, near, 1I32);
    .ret (`mem, b) = twice $ (mem, plain, a);
    .ret (`mem, c) = called $ (mem, b);
    .ret (`mem, d) = called $ (mem, c);
    .con loop(mem: %mem.M, i: .I32) = loop (mem, %core.wrap.add 0 (i, 1I32));
    loop (mem, d);
"""


@pytest.fixture
def explain(tmp_path, capfd):
    def run(program, *options, status=0):
        (tmp_path / "program.thorin").write_text(program, encoding="utf-8")
        assert main(["explain", str(tmp_path / "program.thorin"), *options]) == status
        return capfd.readouterr()

    return run


def test_each_source_function_gets_its_form(explain):
    found = json.loads(explain(PROGRAM, "-O0", "--json").out)
    rows = [(e["line"], e["name"], e["form"], sorted(e["captures"]), e["environment_bytes"]) for e in found]
    assert rows == [
        (2, "square", "specialized away", [], 0),
        (3, "twice", "lifted", [], 0),
        (7, "plain", "static closure", [], 0),
        (8, "f", "lifted", [], 0),
        (9, "near", "stack closure", ["n"], 24),
        (10, "kept", "heap closure", ["m", "n"], 24),
        (11, "called", "lifted", ["m"], 0),
        (18, "loop", "block", [], 0),
    ]
    assert found[5]["reason"] == "stored at line 13"


def test_the_table_follows_the_level(explain):
    def row(level):
        return " ".join(next(line for line in explain(PROGRAM, level).out.splitlines() if "near" in line).split())

    assert row("-O0") == "9 near stack closure 24 n does not outlive the frame that makes it"
    assert row("-O2") == "9 near specialized away - - inlined or dropped by `optimize`"


def test_copies_are_counted(explain):
    program = """
        .fun same .(T: *)(x: T): T = same (x, .cn (y: T) = return x);
        .fun .extern f(a: .I32, b: .I8): [.I32, .I8] =
            same (a, .cn (x: .I32) = same (b, .cn (y: .I8) = return (x, y)));
    """
    found = json.loads(explain(program, "-O0", "--json").out)
    assert sum(entry["copies"] for entry in found if entry["name"] == "same") == 2


def test_a_function_that_stays_in_cps_says_why(explain):
    program = """
        .fun .extern f(mem: %mem.M): [%mem.M, .I32] =
            .let (`mem, cell) = %mem.alloc (.Cn [%mem.M, .I32], 0) mem;
            .let (`mem, k) = %mem.load (%mem.store (mem, cell, return), cell);
            k (mem, 1I32);
    """
    (row,) = parse(program).explain(0)  # the entry that C needs has none
    assert (
        row.cps
        == "the return of `f` is used as a value, at line 4, and such a continuation comes from memory, at line 4"
    )
    assert f"exported; stays in CPS: {row.cps}" in explain(program, "-O0").out


STORED_EXIT = """\
.let F = .Fn [%mem.M, .I32] → %mem.M;
.fun run(mem: %mem.M, cell: %mem.Ptr0 F, x: .I32): %mem.M =
    .let (`mem, f) = %mem.load (mem, cell);
    f ((mem, x), return);
.fun .extern main(mem: %mem.M, n: .I32): [%mem.M, .I32] =
    .let leave = return;
    .fun visit(mem: %mem.M, x: .I32): %mem.M =
        .con found(mem: %mem.M) = leave (mem, x);
        (return, found)#(%core.icmp.e (x, n)) mem;
    .let (`mem, cell) = %mem.alloc (F, 0) mem;
    .ret `mem = run $ (%mem.store (mem, cell, visit), cell, 1I32);
    .ret `mem = run $ (mem, cell, 2I32);
    return (mem, 0I32);
"""


def test_the_cause_of_cps_is_told_once_in_the_words_of_the_source():
    module = parse(STORED_EXIT)
    text, rows = str(module), module.explain(0)
    jump = "`visit` jumps to the return of `main`, at line 8, and `visit` is stored, at line 11"
    assert [(row.name, row.cps) for row in rows] == [
        ("run", "`run` calls a closure of the same type as `visit`, at line 4"),
        ("main", jump),
        ("visit", jump),
        ("found", None),
    ]
    assert sorted(rows[2].captures) == ["n", "return of main"]
    assert str(module) == text


def test_blocks_can_be_left_out(explain):
    def names(*options):
        return [entry["name"] for entry in json.loads(explain(PROGRAM, "-O0", "--json", *options).out)]

    assert [*names("--no-blocks"), "loop"] == names()


def test_what_the_compiler_makes_has_no_row():
    program = """
        .fun .extern f(n: .I32): .I32 =
            .let s = (%data.inject (.I32, .I8) 0_2 n, %data.inject (.I32, .I8) 1_2 1I8)#(%core.icmp.e (n, 0I32));
            .con body(i: .I32, sum: .I32, next: .Cn .I32) = next (%core.wrap.add 0 (i, sum));
            .con small(x: .I8) = %affine.For (.i32, 1, .I32) (0I32, n, 1I32, 0I32, body, return);
            %data.match s (.cn (x: .I32) = return (%core.wrap.add 0 (x, n)), small);
    """
    rows = parse(program).explain(0)
    assert [(row.name, row.copies) for row in rows] == [("f", 1), ("body", 1), ("small", 1), (None, 1)]


def test_a_converted_program_is_refused(explain):
    assert "converted already" in explain(str(parse(PROGRAM).run("closure-convert")), status=1).err


def test_the_line_that_makes_memory_foreign_is_named(explain):
    program = PROGRAM + ".fun .extern set(mem: %mem.M, p: %mem.Ptr0 F): %mem.M = return (%mem.store (mem, p, plain));"
    found = {entry["name"]: entry["reason"] for entry in json.loads(explain(program, "-O0", "--json").out)}
    assert found["kept"].endswith("never freed once it is in raw memory, since `set` is exported at line 20")
