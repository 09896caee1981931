"""A matrix is freed with its last reference, wherever that is kept, unless it has reached C."""

import ctypes
import signal

import numpy as np
import pytest
from support.matrix_programs import program, result, with_main
from support.native_tools import call, needs, output

# `n` is 3, and so is each result. `other` would take the room of a matrix that was freed too early.
OTHER = ".lam other(mem: M): M = (vector (mem, 2, 99I64))#0_2; .let V = Vec (2, Int);"
HOLDERS = {
    "a closure": """.fun make(mem: M, n: Int): [M, .Fn M → [M, Int]] =
            .let (`mem, v) = vector (mem, 2, n); return (mem, .fn (mem: M): [M, Int] = return (get (mem, v, 1I64)));
        .fun f(mem: M, n: Int): [M, Int] =
            .ret (`mem, g) = make $ (mem, n);
            .let (`mem, cells) = %data.array (mem, 1I64, g);
            .let (`mem, h) = %data.read (other mem, cells, 0I64);
            h (mem, return);""",
    "a sum, in a box": """.let Maybe = %data.Sum ([], V);
        .fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, v) = vector (mem, 2, n);
            .let maybe = (%data.inject ([], V) 0_2 (), %data.inject ([], V) 1_2 v)#(%core.icmp.ne (n, 0I64));
            .let (`mem, cell) = %data.ref (mem, %data.box maybe);
            .let (`mem, box) = %data.get (other mem, cell);
            %data.match (%data.unbox box) (.cn () = return (mem, 0I64), .cn (w: V) = return (get (mem, w, 1I64)));""",
    "an allocation, and a large value": """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, v) = vector (mem, 2, n);
            .let (`mem, cell) = %mem.alloc ([Int, «40; V»], 0) mem;
            .let (`mem, (_, all)) = %mem.load (other (%mem.store (mem, cell, (n, ‹40; v›))), cell);
            return (get (other (%mem.free (mem, cell)), all#(at (40, n)), 1I64));""",
    "a slot, and a loop": """.con renew(mem: M, slot: %mem.Ptr0 V, i: Int, k: .Cn M) =
            .let (`mem, v) = vector (mem, 2, i);
            .let `mem = %mem.store (mem, slot, v);
            .con again(mem: M) = renew (mem, slot, plus (i, -1I64), .cn mem: M = k (other mem));
            (again, k)#(%core.icmp.e (i, 3I64)) mem;
        .fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, slot) = %mem.slot (V, 0) (mem, 0);
            .con done(mem: M) = .let (`mem, v) = %mem.load (mem, slot); return (get (mem, v, 0I64));
            renew (mem, slot, plus (n, n), done);""",
    "a matrix": """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, v) = vector (mem, 2, 0I64);
            .let (`mem, w) = vector (mem, 2, n);
            .let (`mem, x) = %matrix.constMat (2, (2, 3), V) (mem, v);
            .let (`mem, `x) = %matrix.insert (2, (2, 3), V) (mem, x, (1_2, 2_3), w);
            .let (`mem, y) = %matrix.transpose ((2, 3), V) (other mem, x);
            .let (`mem, u) = %matrix.read (2, (3, 2), V) (other mem, y, (2_3, 1_2));
            return (get (other mem, u, 1I64));""",
    "a matrix of closures and boxes": """.fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, v) = vector (mem, 2, n);
            .fun g(mem: M): [M, Int] = return (get (mem, v, 1I64));
            .let (`mem, unset) = %matrix.init (1, nat n, [.Fn M → [M, Int], %data.Box Int], mem);
            .let (`mem, x) = set (mem, unset, 1I64, (g, %data.box n));
            .let (`mem, (h, _)) = get (other mem, x, 1I64);
            h (other mem, return);""",
    "a type that holds itself through a matrix": """.rec Node = [x: Int, children: Vec (2, Node)];
        .fun f(mem: M, n: Int): [M, Int] =
            .let (`mem, leaves) = %matrix.constMat (1, 2, Node) (mem, (n, ⊥:(Vec (2, Node))));
            .let (`mem, roots) = %matrix.constMat (1, 2, Node) (mem, (0I64, leaves));
            .let (`mem, (_, children)) = get (other mem, roots, 0I64);
            .let (`mem, (x, _)) = get (other mem, children, 1I64);
            return (mem, x);""",
    "a continuation that is resumed twice": """.fun mark(mem: M, cell: %data.Ref (.Cn [M, Int])): [M, Int] =
            return (%data.set (mem, cell, return), 0I64);
        .fun f(mem: M, n: Int): [M, Int] =
            .con nowhere(mem: M, _: Int) = nowhere (mem, 0I64);
            .let (`mem, v) = vector (mem, 2, n);
            .let (`mem, cell) = %data.ref (mem, nowhere);
            .ret (`mem, seen) = mark $ (mem, cell);
            .let (`mem, x) = get (other mem, v, 1I64);
            .let (`mem, again) = %data.swap (mem, cell, nowhere);
            (.cn mem: M = return (mem, x), .cn mem: M = again (mem, x))#(%core.icmp.e (seen, 0I64)) mem;""",
}


def executable(module, folder, *link, level=2, **options):
    (folder / "program").write_bytes(module.build("executable", level, link=link, **options))
    (folder / "program").chmod(0o755)
    return "./program"


def valgrind(program, leaks="all"):
    return ["valgrind", "-q", "--error-exitcode=9", "--leak-check=full", f"--errors-for-leak-kinds={leaks}", program]


@pytest.mark.parametrize("name", HOLDERS)
def test_what_holds_a_matrix(name):
    assert result(OTHER + HOLDERS[name]) == 3


@needs("cc", "valgrind")
@pytest.mark.parametrize("name", HOLDERS)
def test_valgrind_finds_nothing(name, tmp_path):
    built = executable(with_main(OTHER + HOLDERS[name]), tmp_path, level=0, plain_malloc=True)
    assert output(valgrind(built), tmp_path) == "3"


# `square` is exported, and takes a matrix from C, but neither keeps what Thorin gives it or gets from it.
SQUARES = """.let X = Mat (8, 8, R);
    .fun .extern square(mem: M, x: X): [M, X] =
        .let (`mem, y) = %matrix.transpose ((8, 8), R) (mem, x);
        return (%matrix.prod (8, 8, 8, f64) (mem, x, y));
    .fun .extern squares(mem: M, first: X, count: Int): [M, R] =
        .con turn(i: Int, (mem: M, x: X), next: .Cn [M, X]) = square ((mem, x), next);
        .con done(mem: M, x: X) = return (%matrix.sum (2, (8, 8), f64) (mem, x));
        %affine.For (.i64, 2, (M, X)) (0I64, count, 1I64, (mem, first), turn, done);"""


@needs("cc")
@pytest.mark.parametrize("level", [0, 2])
def test_a_million_matrices_take_constant_memory(level, tmp_path):
    (tmp_path / "main.c").write_text("""#include <stdio.h>
        double squares(double *, long);
        int main(void) { double x[64] = {[0] = 1, [9] = 1}; printf("%g", squares(x, 500000)); }""")
    built = executable(program(SQUARES), tmp_path, tmp_path / "main.c", level=level)
    assert output(["sh", "-c", f"ulimit -v 20000; exec {built}"], tmp_path) == "2"


TO_C = """.let V = Vec (2, Int); .rec Pair = [a b: V, n: Int];
    .cfun keep[M, V]: M; .cfun keep_pair[M, Pair]: M; .cfun keep_all[M, Vec (2, V)]: M;
    .cfun keep_at[M, %mem.Ptr0 V]: M; .cfun keep_made[M, .Fn [M, Int] → [M, V]]: M;
    .cfun lend[M]: [M, V]; .cfun total[M]: [M, Int];
    .fun make(mem: M, x: Int): [M, V] = return (vector (mem, 2, x));
    .fun f(mem: M, n: Int): [M, Int] =
        .ret (`mem, lent) = lend $ mem;
        .let (`mem, v) = vector (mem, 2, 1I64);      .ret `mem = keep $ (mem, v);
        .let (`mem, `v) = vector (mem, 2, 10I64);     .ret `mem = keep_pair $ (mem, (v, lent, n));
        .let (`mem, `v) = vector (mem, 2, 100I64);
        .let (`mem, all) = vector (mem, 2, v);       .ret `mem = keep_all $ (mem, all);
        .let (`mem, `v) = vector (mem, 2, 1000I64);
        .let (`mem, slot) = %mem.slot (V, 0) (mem, 0); .ret `mem = keep_at $ (%mem.store (mem, slot, v), slot);
        .ret `mem = keep_made $ (mem, make);
        .let (`mem, _) = vector (mem, 2, 0I64);
        total (mem, return);"""
KEEPER = """static long *kept[9], count, own[] = {100000, 100000};
    struct Pair { long *a, *b, n; };
    long *lend(void) { return own; }
    void keep(long *v) { kept[count++] = v; }
    void keep_pair(struct Pair pair) { keep(pair.a), keep(pair.b); }
    void keep_all(long **all) { keep(all[1]); }
    void keep_at(long **place) { keep(*place); }
    void keep_made(long *make(long)) { keep(make(10000)); }
    long total(void) { long sum = 0; for (int i = 0; i < count; i++) sum += kept[i][1]; return sum; }"""


@needs("cc", "valgrind")
def test_what_reaches_c_stays_valid(tmp_path):
    (host := tmp_path / "host.c").write_text(KEEPER)
    assert with_main(TO_C).interpret(link=[host], check_leaks=True).stdout == "111111"
    assert with_main(TO_C).interpret(link=[host]).stdout == "111111"
    assert with_main(TO_C).jit(link=[host]).entry(3) == 111111
    built = executable(with_main(TO_C), tmp_path, host, level=0, plain_malloc=True)
    assert output(valgrind(built, leaks="none"), tmp_path) == "111111"


def test_python_and_the_header_see_a_pointer():
    module, x = program(SQUARES), np.arange(64.0).reshape(8, 8)
    assert "double *square(double *x);" in module.header()
    square = module.jit().square
    first, second = square(x), square(2 * x)
    assert isinstance(first, ctypes.POINTER(ctypes.c_double))
    assert [first[:64], second[:64]] == [(x @ x.T).ravel().tolist(), (4 * x @ x.T).ravel().tolist()]
    with pytest.raises(ValueError, match=r"shape \(8, 8\)"):
        square(np.zeros((8, 7)))


@needs("cc")
def test_a_size_beyond_64_bits_is_out_of_memory(tmp_path):
    text = """.fun f(mem: M, n: Int): [M, Int] =
        .let side = nat (%core.wrap.shl 0 (n, 32I64));
        .let (`mem, x) = %matrix.constMat (2, (side, side), Int) (mem, n);
        return (%matrix.read (2, (side, side), Int) (mem, x, ‹2; at (side, n)›));"""
    done = call(["sh", "-c", f"ulimit -c 0; exec {executable(with_main(text), tmp_path, level=0)}"], tmp_path)
    assert (done.returncode, done.stderr) == (-signal.SIGABRT, "thorin: out of memory\n")
