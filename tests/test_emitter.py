import os
import subprocess
import sys
import threading
from pathlib import Path

import llvmlite.binding as llvm
import pytest
from support.native_tools import CLANG, needs
from support.pass_checks import PRELUDE

import thorin

BRUSSEL = Path(__file__).parents[1] / "examples" / "brussel.thorin"


@pytest.mark.parametrize("level", [0, 1, 2])
def test_llvm_accepts_the_text(level):
    text = thorin.load(BRUSSEL).to_llvm(level, verify=True)
    llvm.parse_assembly(text).verify()
    assert "define i32 @main()" in text


def test_the_same_input_gives_the_same_bytes():
    command = [sys.executable, "-m", "thorin", "compile", "-O0", BRUSSEL]
    texts = {subprocess.check_output(command, env=os.environ | {"PYTHONHASHSEED": seed}) for seed in ("1", "2")}
    assert len(texts) == 1


@pytest.mark.parametrize("passes", ["lower", "mem-normalize", "optimize", "closure-convert", "reclaim"])
def test_the_text_after_any_pass_compiles(passes):
    source = BRUSSEL.with_name("early_exit.thorin")
    piped = thorin.parse(str(thorin.load(source).run(passes)))
    llvm.parse_assembly(piped.to_llvm(verify=True)).verify()
    assert piped.run("reclaim").interpret().stdout == "8\n"


def test_a_loop_invariant_is_computed_before_its_loop_and_the_rest_in_its_arm():
    text = """
    .fun .extern f(n: .I32, x: %math.F64): %math.F64 =
        .con loop(i: .I32, sum: %math.F64) =
            .con more() = loop (pred i, %math.arith.add 0 (sum, %math.tri.tan 0 x));
            (more, .cn () = return (%math.arith.mul 0 (sum, %math.er.f 0 x)))#(zero i) ();
        loop (n, x);
    """
    code = thorin.parse(PRELUDE + text).to_llvm(0)
    assert code.index("@tan") < code.index("phi double") < code.index("@erf")


def test_threads_may_call_an_export_at_once():
    text = """
    .fun chain(n: .I32): Op =
        .con more() = .ret rest = chain $ pred n; return (.fn (x: .I32): .I32 = rest (add (x, n), return));
        (more, .cn () = return (.fn (x: .I32): .I32 = return x))#(zero n) ();
    .fun .extern f(n: .I32): .I32 = .ret g = chain $ n; g (0I32, return);
    """
    f, found = thorin.parse(PRELUDE + text).jit(0).f, []
    threads = [threading.Thread(target=lambda: found.extend(f(2000) for _ in range(50))) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert found == [2000 * 2001 // 2] * 200


def _wide_tail_calls():
    """Two closures call each other ten million times, with more arguments and results than there are registers."""
    ints, floats = [f"i{k}" for k in range(9)], [f"x{k}" for k in range(10)]
    params = f"n {' '.join(ints)}: .I32, {' '.join(floats)}: %math.F64, wide: «20; .I32»"
    rotated = ", ".join(["pred n", *ints[1:], "add (i0, salt)", *floats[1:], "x0", "wide"])
    results = "[.I32, .I32, .I32, .I32, %math.F64]"
    return f"""{PRELUDE}
    .rec Step = .Cn [[Step, {params}], .Cn {results}];
    .fun make(salt: .I32): Step =
        .fun step(other: Step, {params}): {results} =
            (.cn () = other ((step, {rotated}), return), .cn () = return (i0, i4, i8, wide#19_20, x9))#(zero n) ();
        return step;
    .fun .extern main(mem: M): [M, .I32] =
        .ret a = make $ 1I32;
        .ret b = make $ 1I32;
        .ret (p, q, r, s, x) = a $ (b, 9000000I32, {", ".join(f"{k}I32" for k in range(9))},
            {", ".join(f"{k}.0:%math.F64" for k in range(10))}, ‹20; 7I32›);
        return (%io.print.float (%io.print.int (mem, add (add (p, q), add (r, s))), x), 0I32);
    """


@needs(CLANG)
@pytest.mark.parametrize("optimization", ["-O0", "-O2"])
def test_wide_tail_calls_run_in_constant_stack(optimization, tmp_path):
    (tmp_path / "a.ll").write_text(thorin.parse(_wide_tail_calls()).to_llvm(0, verify=True))
    subprocess.run([CLANG, "-w", optimization, "-fverify-intermediate-code", "a.ll"], cwd=tmp_path, check=True)
    assert subprocess.check_output([tmp_path / "a.out"], text=True) == f"{3_000_000 + 12 + 7}9"


@needs(CLANG)
def test_a_long_chain_of_closures_is_freed_without_recursion(tmp_path):
    text = """
    .fun .extern main(mem: M): [M, .I32] =
        .con loop(i: .I32, g: Op) =
            .con more() = loop (pred i, .fn (x: .I32): .I32 = (.cn () = g (x, return), .cn () = return i)#(zero x) ());
            (more, .cn () = g (0I32, .cn last: .I32 = return (mem, last)))#(zero i) ();
        loop (2000000I32, .fn (x: .I32): .I32 = return x);
    """
    (tmp_path / "a.ll").write_text(thorin.parse(PRELUDE + text).to_llvm(0))
    subprocess.run([CLANG, "-w", "a.ll"], cwd=tmp_path, check=True)
    assert subprocess.run([tmp_path / "a.out"]).returncode == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (".ax %my.op: .I32 → .I32; .fun .extern f(x: .I32): .I32 = return (%my.op x);", "cannot be compiled"),
        (".ax %my.k: .Cn .I32; .con .extern f(x: .I32) = %my.k x;", "cannot be compiled"),
        (".ax %my.c: .I32; .fun .extern f(): .I32 = return %my.c;", "cannot be compiled"),
        (".fun .extern f(x: %math.BF16): %math.BF16 = return x;", "cannot exist at run time"),
        (".fun .extern llvm.trap(): [] = return ();", "reserved"),
    ],
)
def test_what_has_no_code_is_a_diagnostic(text, message):
    with pytest.raises(thorin.ThorinError, match=message) as error:
        thorin.parse(text).to_llvm()
    assert error.value.span.line == 1


@pytest.mark.parametrize("space", [257, 270, 271, 1 << 24])
def test_memory_in_an_address_space_that_llvm_would_misread_is_a_diagnostic(space):
    text = f"\n.fun .extern f(mem: %mem.M): %mem.M = return (%mem.free (%mem.alloc (.I8, {space}) mem));"
    with pytest.raises(thorin.ThorinError, match=f"address space {space}") as error:
        thorin.parse(text).to_llvm()
    assert error.value.span.line == 2


def test_a_loop_fills_memory_in_a_high_address_space():
    text = """
    .fun .extern f(mem: %mem.M, p: %mem.Ptr («⊤:.Nat; .I8», 300), n: .I64): %mem.M =
        .con loop(mem: %mem.M, i: .I64) =
            .let cell = %mem.lea (⊤:.Nat, ‹⊤:.Nat; .I8›, 300) (p, i);
            .con more(mem: %mem.M) = loop (%mem.store (mem, cell, 7I8), %core.wrap.add 0 (i, 1I64));
            (return, more)#(%core.icmp.ul (i, n)) mem;
        loop (mem, 0I64);
    """
    data = bytearray(100)
    thorin.parse(text).jit().f(data, 99)
    assert data == b"\7" * 99 + b"\0"


def test_the_size_top_is_64_bits_at_run_time():
    text = """
    .fun next(n: .Nat, x: .Idx n): .I64 = return (%core.conv.u 0 (%core.wrap.add 0 (x, %core.idx n 0 1)));
    .fun .extern f(x: .I64): .I64 = .ret y = next $ (⊤:.Nat, x); next ((⊤:.Nat, y), return);
    """
    module = thorin.parse(text)
    assert module.jit(0).f(40) == module.jit(2).f(40) == module.call("f", 40) == 42
    assert "i64 undef" not in module.to_llvm(0)
