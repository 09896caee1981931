"""The heap at run time: its stack, reuse, failure, threads, callbacks and leaks."""

import platform
import re
import signal
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from support.data_programs import PRELUDE
from support.native_tools import ROOT, THORIN, call, needs, output, refusal

import thorin

each_level = pytest.mark.parametrize("level", [0, 2])


def main(body, before=""):
    """`n` is the number of words on the command line. The body starts on line 2, and ends in `show (mem, x)`."""
    return f"""{PRELUDE} {before} .fun .extern main(mem: M, argc: .I32): [M, .I32] = .let n = %core.conv.u .i64 argc; \
        .con show(mem: M, x: Int) = return (%io.print.int (mem, x), 0I32);\n{body};"""


def executable(text, folder, level=2, **options):
    (folder / "program").write_bytes(thorin.parse(text).build("executable", level, **options))
    (folder / "program").chmod(0o755)
    return "./program"


def limited(limit, program):
    return ["sh", "-c", f"ulimit -c 0; ulimit {limit}; exec {program}"]


# Dropping

SECOND = """.con second(mem: M, cell: Cell, k: .Cn [M, Int]) = %data.match (%data.unbox cell)#1_2
    (.cn () = k (mem, 0I64), .cn (next: Cell) = k (mem, (%data.unbox next)#0_2));"""
LONG = {
    "list": main(
        """.ret xs = range $ (%core.wrap.mul 0 (n, 10000000I64), nil);
        %data.match xs (.cn () = show (mem, 0I64), .cn (cell: Cell) = second (mem, cell, show))""",
        SECOND,
    ),
    "chain of closures, cells and arrays": main(
        """.con grow(mem: M, i: Int, f: Thunk) =
            .let (`mem, array) = %data.array (mem, 2I64, f);
            .let (`mem, cell) = %data.ref (mem, array);
            .fun g(mem: M): [M, Int] =
                .let (`mem, array) = %data.get (mem, cell); return (%data.length (mem, array));
            (.cn mem: M = grow (mem, minus (i, 1I64), g), .cn mem: M = f (mem, show))#(is_zero i) mem;
        grow (mem, %core.wrap.mul 0 (n, 200000I64), .fn (mem: M): [M, Int] = return (mem, 0I64))""",
        ".let Thunk = .Fn M → [M, Int];",
    ),
}


@needs("cc")
@each_level
@pytest.mark.parametrize("name", LONG)
def test_dropping_takes_constant_stack(name, level, tmp_path):
    assert output(limited("-s 64", executable(LONG[name], tmp_path, level)), tmp_path) == "2"


# Reuse

MAPS = """
    .ret first = range $ (plus (n, 99I64), nil);
    .con again(i: Int, xs: List) =
        .con more() = .ret ys = map $ (.fn (x: Int): Int = return (plus (x, 1I64)), xs); again (minus (i, 1I64), ys);
        .con done() = .ret sum = total $ (xs, 0I64); .ret both = total $ (KEPT, sum); show (mem, both);
        (more, done)#(is_zero i) ();
    again (%core.wrap.mul 0 (n, 10I64), first)"""


@needs("cc", "valgrind")
@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize(("kept", "sum", "boxes"), [("nil", 6050, 100), ("first", 6050 + 5050, 200)])
def test_map_allocates_only_for_a_list_that_is_shared(kept, sum, boxes, level, tmp_path):
    """Ten maps over a hundred elements. The one other block is the buffer of standard output."""
    program = executable(main(MAPS.replace("KEPT", kept)), tmp_path, level, plain_malloc=True)
    done = call(["valgrind", program], tmp_path)
    assert done.stdout == str(sum)
    assert re.search(r"(\S+) allocs", done.stderr)[1] == str(boxes + 1)


# Running out

TOO_MUCH = {
    "boxes": ".ret xs = range $ (minus (0I64, n), nil); .ret sum = total $ (xs, 0I64); show (mem, sum)",
    "an array": """.let (`mem, array) = %data.array (mem, %core.wrap.shl 0 (n, 40I64), n);
        show (%data.read (mem, array, n))""",
    "an array whose size overflows": """.let (`mem, array) = %data.array (mem, %core.wrap.shl 0 (n, 61I64), n);
        show (%data.read (mem, array, n))""",
}


@needs("cc")
@pytest.mark.skipif(platform.system() != "Linux", reason="needs a limit on memory")
@pytest.mark.parametrize("plain_malloc", [False, True])
@pytest.mark.parametrize("name", TOO_MUCH)
def test_a_program_that_runs_out_of_memory_says_so_and_aborts(name, plain_malloc, tmp_path):
    text = main(f'.con go(mem: M) = {TOO_MUCH[name]}; go (%io.print.str (mem, "so far"))')
    done = call(limited("-v 32768", executable(text, tmp_path, plain_malloc=plain_malloc)), tmp_path)
    assert (done.returncode, done.stdout, done.stderr) == (-signal.SIGABRT, "so far", "thorin: out of memory\n")


# Calls from C

EXPORTS = f"""{PRELUDE}
.fun compute(n: Int): Int =
    .ret xs = range $ (n, nil);
    .ret ys = map $ (.fn (x: Int): Int = return (plus (x, n)), xs);
    .ret sum = total $ (xs, 0I64);
    total ((ys, sum), return);
.fun .extern work(n: Int): Int = compute (n, return);
.fun .extern nested(n: Int, through: .Fn [.Fn Int → Int, Int] → Int): Int =
    .ret xs = range $ (n, nil);
    .ret sum = through $ (compute, n);
    total ((xs, sum), return);
"""
# Once a record may outlive its call, the heaps come from a pool.
HEAPS = {
    "in the frame": EXPORTS,
    "pooled": f"""{EXPORTS}
        .fun .extern keep(mem: M, p: Ptr List): M = return (%mem.store (mem, p, cons (1I64, nil)));""",
}


def work(n):
    return n * (n + 1) + n * n


@pytest.fixture(scope="module", params=HEAPS)
def module(request):
    module = thorin.parse(HEAPS[request.param])
    assert ("@thorin.pool" in module.to_llvm()) == (request.param == "pooled")
    return module


@pytest.fixture(scope="module")
def host(module, tmp_path_factory):
    """Runs cases/heap_host.c on the shared library, and gives the bytes in use after each of two rounds."""
    if platform.libc_ver()[0] != "glibc":
        pytest.skip("needs mallinfo2")
    folder = tmp_path_factory.mktemp("host")
    (folder / "lists.so").write_bytes(module.build("library"))
    output(["cc", ROOT / "tests/cases/heap_host.c", "./lists.so", "-pthread", "-o", "host"], folder)
    return lambda *args: [int(word) for word in output(["./host", *args], folder).split()]


@needs("cc")
def test_eight_threads_call_a_library_at_once(host):
    assert max(host("race", 1, 1)) < 2**21  # the host checks each result


@needs("cc")
@pytest.mark.parametrize(("what", "times"), [("call", 1_000_000), ("thread", 1000), ("callback", 100_000)])
def test_memory_does_not_grow(host, what, times):
    before, after = host(what, 20, times)
    assert after <= before


def test_eight_threads_call_the_jit_at_once(module):
    lib, start = module.jit(), threading.Barrier(8)
    sizes = [range(2000 + i, 2200 + i) for i in range(8)]

    def run(some):
        start.wait()
        return [lib.work(n) for n in some]

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(run, sizes)) == [[work(n) for n in some] for some in sizes]


@each_level
def test_a_callback_allocates_while_its_caller_holds_a_list(module, level):
    lib = module.jit(level)
    assert lib.nested(100, lambda _, n: lib.work(n) + lib.nested(n, lambda _, n: lib.work(n))) == 2 * (work(100) + 5050)


# Cycles

KNOT = """.let (`mem, cell) = %data.ref (mem, %data.inject Cases 0_2 ());
    .let `mem = %data.set (mem, cell, %data.inject Cases 1_2 cell);"""
KNOTS = ".rec Knot = %data.Sum ([], %data.Ref Knot); .let Cases = ([], %data.Ref Knot);"


def test_the_interpreter_names_the_line_of_a_cycle(tmp_path):
    (tmp_path / "knot.thorin").write_text(main(f"{KNOT} show (mem, n)", KNOTS), encoding="utf-8")
    assert output([*THORIN, "run", "--interpret", "knot.thorin"], tmp_path) == "1"
    said = refusal([*THORIN, "run", "--check-leaks", "knot.thorin"], tmp_path)
    assert re.match(r"knot.thorin:2:\d+: error: what is made here is never freed, since it is on a cycle", said)


def test_a_cycle_that_is_cut_is_freed():
    text = main(f"{KNOT} show (%data.set (mem, cell, %data.inject Cases 0_2 ()), n)", KNOTS)
    assert thorin.parse(text).interpret(check_leaks=True) == (0, "1")


# Whole programs

EVERYTHING = main(
    """.ret xs = range $ (plus (n, 99I64), nil);
    .let (`mem, cell) = %data.ref (mem, xs);
    .let (`mem, table) = %data.array (mem, 40I64, %data.inject Cases 0_3 (%data.box xs));
    .fun shift(x: Int): Int = total ((xs, x), return);
    .con fill(mem: M, i: Int) =
        .con more(mem: M) =
            .let (`mem, old) = %data.get (mem, cell);
            .ret new = map $ (.fn (x: Int): Int = return (plus (x, i)), old);
            .let item = (%data.inject Cases 1_3 (i, new), %data.inject Cases 2_3 shift)#(%core.conv.u 2 i);
            fill (%data.write (%data.set (mem, cell, new), table, i, item), minus (i, 1I64));
        (more, .cn mem: M = add (mem, 39I64, 0I64))#(is_zero i) mem
    .and .con add(mem: M, i sum: Int) =
        .let (`mem, item) = %data.read (mem, table, i);
        .con next(sum: Int) = (.cn () = add (mem, minus (i, 1I64), sum), .cn () = show (mem, sum))#(is_zero i) ();
        %data.match item (
            .cn (box: %data.Box List) = total ((%data.unbox box, sum), next),
            .cn (k: Int, ys: List) = total ((ys, plus (k, sum)), next),
            .cn (f: .Fn Int → Int) = f (sum, next));
    fill (mem, 4I64)""",
    ".let Cases = (%data.Box List, [Int, List], .Fn Int → Int);",
)
SUM = str(40 * 5050 + (4 + 100 * 4) + (2 + 100 * (4 + 3 + 2)))


def test_the_interpreter_finds_no_leak():
    assert thorin.parse(EVERYTHING).interpret(check_leaks=True) == (0, SUM)


@needs("aarch64-linux-gnu-gcc", "qemu-aarch64")
@each_level
def test_on_aarch64(level, tmp_path, monkeypatch):
    monkeypatch.setenv("CC", "aarch64-linux-gnu-gcc -static")
    program = executable(EVERYTHING, tmp_path, level, target="aarch64-linux-gnu")
    assert output(["qemu-aarch64", program], tmp_path) == SUM


@needs("cc", "valgrind")
@pytest.mark.parametrize("flags", [["-O0", "--plain-malloc"], ["-O2", "--plain-malloc"], ["-O2"]], ids=" ".join)
def test_valgrind_finds_no_invalid_access_and_no_block_left(flags, tmp_path):
    (tmp_path / "all.thorin").write_text(EVERYTHING, encoding="utf-8")
    output([*THORIN, "compile", "all.thorin", *flags, "-o", "all"], tmp_path)
    valgrind = ["valgrind", "-q", "--error-exitcode=99", "--leak-check=full", "--errors-for-leak-kinds=all"]
    assert output([*valgrind, "./all"], tmp_path) == SUM
