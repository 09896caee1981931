"""`-g`: what gdb shows, and that it changes nothing else."""

import re
import sys

import pytest
from support.native_tools import CLANG, PRELUDE, ROOT, THORIN, call, needs, output

import thorin

DWARFDUMP = "llvm-dwarfdump-19"
with_gdb = needs("gdb", "cc")

VARIABLES = (
    PRELUDE
    + """.rec Point = [x: .I32, y: F64];
.fun pick .(T: *)(a b: T, c: .Bool): T = return ((a, b)#c);
.fun show(mem: M, p: Point, v: «3; .I16», unused: .I64, flag: .Bool): [M, .I32] =
    .let five = 5I32;
    .let twice = %core.wrap.mul 0 (p#x, 2I32);
    .let same = twice;
    .let pair = (twice, 7I64);
    .let (`mem, cell) = %mem.slot (Point, 0) (mem, 0);
    .let (`mem, q) = %mem.load (%mem.store (mem, cell, p), cell);
    .con done(total: .I32) =
        .let `twice = %math.conv.s2f %math.f32 total;
        .let `mem = %io.print.int (mem, %math.conv.f2s 256 twice);
        return (mem, %core.wrap.add 0 (q#x, five));
    .con loop(i sum: .I32) =
        .let next = %core.wrap.add 0 (i, 1I32);
        .con more() =
            loop (next, %core.wrap.add 0 (sum, i));
        (.cn () = done sum, more)#(%core.icmp.sl (i, pair#0_2)) ();
    loop (0I32, 0I32);
.fun .extern main(mem: M, argc: .I32): [M, .I32] =
    .ret k = pick $ (argc, 1I32, .ff);
    .ret (`mem, r) = show $ (mem, (k, 2.5:F64), (1I16, 2I16, 3I16), 9I64, .tt);
    .ret (`mem, s) = show $ (mem, (r, 0.5:F64), (1I16, 2I16, 3I16), 9I64, .ff);
    return (mem, 0I32);
"""
)

DATA = (
    PRELUDE
    + """.let Number = %data.Sum (.I32, F64);
.rec List = %data.Sum ([], %data.Box [.I32, List]);
.fun look(mem: M, n: Number, xs: List, r: %data.Ref .I64, a: %data.Array .I32, f: .Fn .I32 → .I32): [M, .I32] =
    .let (`mem, x) = %data.get (mem, r);
    return (%io.print.int (mem, x), 0I32);
.fun .extern main(mem: M, argc: .I32): [M, .I32] =
    .fun plus(x: .I32): .I32 = return (%core.wrap.add 0 (x, argc));
    .let Cases = ([], %data.Box [.I32, List]);
    .let xs = %data.inject Cases 1_2 (%data.box (argc, %data.inject Cases 0_2 ()));
    .let (`mem, r) = %data.ref (mem, 8I64);
    .let (`mem, a) = %data.array (mem, 3I64, 6I32);
    look ((mem, %data.inject (.I32, F64) 1_2 1.5:F64, xs, r, a, plus), return);
"""
)

NESTED = (
    PRELUDE
    + """.fun say(mem: M, n: .I32): M =
    return (%io.print.int (mem, n));
.fun twice(mem: M, f: .Fn [M, .I32] → M, x: .I32): M =
    .ret `mem = f $ (mem, x);
    .ret `mem = f $ (mem, %core.wrap.add 0 (x, 10I32));
    return (%io.newline mem);
.fun .extern main(mem: M, argc: .I32): [M, .I32] =
    .ret `mem = twice $ (mem, say, argc);
    .ret `mem = twice $ (mem, say, 5I32);
    return (mem, 0I32);
"""
)


def build(module, folder, level=0):
    (folder / "program").write_bytes(module.build("executable", level, debug=True))
    (folder / "program").chmod(0o755)


def gdb(folder, *commands):
    words = [word for command in commands for word in ("-ex", command)]
    return output(
        ["gdb", "-nx", "-batch", "-iex", "set debuginfod enabled off", *words, "program"], folder, LC_ALL="C.UTF-8"
    )


def printed(text):
    return re.findall(r"\$\d+ = (.*)", text)


def frames(text):
    """The function and the line of each frame in the user's source."""
    found = re.findall(r"(?m)^#\d+ +(?:0x\w+ in )?([^<\n]+?) \(.*\) at .*:(\d+)$", text)
    return [(name, int(line)) for name, line in found]


def line_of(text, part):
    return text[: text.index(part)].count("\n") + 1


@with_gdb
@pytest.mark.parametrize("where", ["add", "adder.thorin:8"])
def test_a_closure_shows_its_parameter_its_capture_and_its_caller(where, tmp_path):
    output([*THORIN, "compile", ROOT / "examples/adder.thorin", "-g", "-O0", "-o", "program"], tmp_path)
    text = gdb(tmp_path, f"break {where}", "run", "print x", "print n", "backtrace", "continue")
    assert printed(text) == ["40", "2"]
    assert frames(text) == [("add", 8), ("main", 13)]
    assert ".fun add(mem" in text and "42\n" in text and "exited normally" in text


@with_gdb
@pytest.mark.parametrize("where", ["add", "adder.ml:3"])
def test_the_same_in_ml(where, tmp_path):
    lines = [
        "let make_adder n =",
        "  let add x =",
        "    n + x in",
        "  add",
        "let () =",
        "  let add_two = make_adder 2 in",
    ]
    (tmp_path / "adder.ml").write_text("\n".join([*lines, "  print_int (add_two 40)"]))
    output([sys.executable, "-m", "examples.ml", tmp_path / "adder.ml", "-g", "-O0", "-o", tmp_path / "program"], ROOT)
    text = gdb(tmp_path, f"break {where}", "run", "print x", "print n", "backtrace", "info locals")
    assert printed(text) == ["40", "2"]
    assert frames(text) == [("add", 3), ("main", 7)]
    assert "n + x in" in text and text.endswith("\nn = 2\n") and "x = 40" not in text


@with_gdb
def test_a_function_that_is_a_loop_and_one_that_may_raise(tmp_path):
    lines = ["let rec sum n acc =", "  if n = 0 then acc", "  else sum (n - 1) (acc + n)", "let rec once n ="]
    lines += "  if n = 0 then 7 else once (n - 1)", "let () =", "  let a = sum 3 4 in", "  let b = once a in"
    (tmp_path / "s.ml").write_text("\n".join([*lines, "  print_int (sum a b)"]))
    output([sys.executable, "-m", "examples.ml", tmp_path / "s.ml", "-g", "-O0", "-o", tmp_path / "program"], ROOT)
    text = gdb(tmp_path, "tbreak sum", "tbreak s.ml:9", "run", "continue", "backtrace", "print a", "print b")
    assert "sum (n=3, acc=4)" in text
    assert frames(text) == [("main", 9)] and printed(text) == ["10", "7"]


@with_gdb
def test_variables_have_their_types_and_values(tmp_path):
    build(thorin.parse(VARIABLES, "v.thorin"), tmp_path)
    expected = {
        **{"p": "{x = 1, y = 2.5}", "v": "{1, 2, 3}", "unused": "9", "flag": "true", "five": "5", "twice": "2"},
        **{"same": "2", "pair": "{_0 = 2, _1 = 7}", "cell->y": "2.5", "q.x": "1", "i": "1", "sum": "0", "next": "2"},
    }
    in_loop, at_end = line_of(VARIABLES, "loop (next"), line_of(VARIABLES, "q#x")
    prints = [f"print {name}" for name in expected]
    text = gdb(
        tmp_path, f"break {in_loop}", f"break {at_end}", "run", "continue", *prints, "continue", "print twice / 2"
    )
    assert printed(text) == [*expected.values(), "0.5"]


@with_gdb
def test_a_polymorphic_function_that_has_become_a_block_has_a_frame(tmp_path):
    build(thorin.parse(VARIABLES, "v.thorin"), tmp_path)
    text = gdb(tmp_path, "break pick", "run", "backtrace")
    assert "pick (a=1, b=1, c=false)" in text
    assert frames(text) == [("pick", line_of(VARIABLES, ".fun pick")), ("main", line_of(VARIABLES, "pick $"))]


@with_gdb
def test_stepping_follows_the_lines(tmp_path):
    (tmp_path / "v.thorin").write_text(VARIABLES, encoding="utf-8")
    build(thorin.load(tmp_path / "v.thorin"), tmp_path)
    lines = re.findall(r"(?m)^(\d+)\t", gdb(tmp_path, "break show", "run", *["next"] * 10))
    start = line_of(VARIABLES, ".let five")
    assert [int(line) - start for line in lines] == [0, 1, 2, 3, 4, 5, 15, 11, 14, 13, 11]


@with_gdb
def test_data_on_the_heap(tmp_path):
    build(thorin.parse(DATA, "d.thorin"), tmp_path)
    names = "n.tag + 0", "n.payload._1", "xs->value", "r->value", "a->length", "a->elements[2]", "f->code"
    *values, code = printed(gdb(tmp_path, "break look", "run", *[f"print {name}" for name in names]))
    assert values == ["1", "1.5", "{_0 = 1, _1 = 0x0}", "8", "3", "6"] and "<plus>" in code


@with_gdb
def test_each_inlined_copy_has_its_own_calls(tmp_path):
    module = thorin.parse(NESTED, "n.thorin")
    assert module.to_llvm(2).count("define internal") == 1  # so it is not LLVM that inlines them
    build(module, tmp_path, level=2)
    text = gdb(tmp_path, "break say", "run", *["backtrace", "continue"] * 4)
    say, twice, main = [line_of(NESTED, part) for part in ("%io.print", "f $", "twice $")]
    calls = [[("say", say), ("twice", twice + j), ("main", main + i)] for i in (0, 1) for j in (0, 1)]
    assert frames(text) == [frame for call in calls for frame in call]
    assert "say (n=15)" in text


@with_gdb
def test_what_llvm_inlines_has_a_frame_too(tmp_path):
    build(thorin.load(ROOT / "examples/lists.thorin"), tmp_path, level=2)
    found = frames(gdb(tmp_path, "break square", "run", "backtrace"))
    assert found[:2] == [("square", 32), ("map", 20)] and found[-1] == ("main", 34)


@with_gdb
def test_odd_names_and_positions_in_several_files(tmp_path):
    module, file = thorin.Module(), 'a "b" \\ é.lua'
    with module.build_program(file) as b, b.function("main", {"argc": b.i32}, b.i32, export=True) as main:
        with b.at(3, 1 << 20), b.function('f "é" \\', {"a b": b.i32}, b.i32) as f:
            total = b.var(f.params["a b"], name='größe"')
            b.at(4, 1)
            total.set(total.get() + 6)
            b.at(5, 1)
            b.return_(total.get() * 2)
        b.return_(f(main.argc))
        here = sys._getframe().f_lineno - 1
    build(module, tmp_path)
    text = gdb(tmp_path, f"break '{file}':5", "run", "info args", "info locals", "backtrace")
    assert 'a b = 1\ngröße" = 7\n' in text and f"at {file}:5" in text and f"test_gdb.py:{here}" in text
    assert frames(text) == [('f "é" \\', 5), ("main", here)]


SAMPLE = [*sorted((ROOT / "tests/cases/closures").glob("*.thorin"))[::12], ROOT / "examples/brussel_grad.thorin"]


@needs(DWARFDUMP)
@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("path", SAMPLE, ids=lambda path: path.stem)
def test_the_dwarf_is_valid_and_names_no_built_in_file(path, level, tmp_path):
    (tmp_path / "program.o").write_bytes(thorin.load(path).build("object", level, debug=True))
    assert "No errors" in output([DWARFDUMP, "--verify", "program.o"], tmp_path)
    assert output([DWARFDUMP, "--show-sources", "program.o"], tmp_path).split() == [str(path)]


@needs(CLANG, DWARFDUMP)
@pytest.mark.parametrize("target", ["x86_64-linux", "aarch64-linux", "x86_64-darwin", "arm64-darwin"])
def test_clang_takes_it_for_each_target(target, tmp_path):
    exports_puts = ".fun .extern puts(x: .I32): .I32 = return x;"  # which adds an attribute to each function
    text = thorin.parse(VARIABLES + exports_puts).to_llvm(0, target=target, debug=True)
    (tmp_path / "program.ll").write_text(text)
    triple = text.split('"')[1]
    done = call([CLANG, "-c", "-Wno-override-module", f"--target={triple}", "program.ll"], tmp_path)
    assert (done.returncode, done.stderr) == (0, "")
    assert "No errors" in output([DWARFDUMP, "--verify", "program.o"], tmp_path)
    assert "DW_TAG_inlined_subroutine" in output([DWARFDUMP, "program.o"], tmp_path)


def instructions(text):
    """Without metadata, and without the names that a program's values lend to registers."""
    lines = [line for line in text.splitlines() if line and not line.startswith("!") and "llvm.dbg." not in line]
    return [re.sub(r",? !dbg !\d+|(?<=%)[\w.$]+(?=\.\d+\b)", "", line) for line in lines]


@pytest.mark.parametrize("path", SAMPLE, ids=lambda path: path.stem)
def test_optimized_code_is_the_same(path):
    assert instructions(thorin.load(path).to_llvm(debug=True)) == instructions(thorin.load(path).to_llvm())


def test_the_module_stays_as_it_is():
    module, fresh = thorin.parse(VARIABLES), thorin.parse(VARIABLES)
    module.to_llvm(0, debug=True)
    assert (str(module), module.to_llvm(0)) == (str(fresh), fresh.to_llvm(0))
