"""Names: those of the program, of the run-time library, of C and of LLVM."""

import re
from pathlib import Path

import pytest
from support.native_tools import PRELUDE

import thorin
from thorin.backends.llvm.targets import find_target
from thorin.backends.native.codegen import Code
from thorin.dialects import heap

RUNTIME = Path(heap.__file__).with_name("runtime.ll").read_text()
RUNTIME_CALLS = re.findall(r"^declare .* @(\w+)\(", RUNTIME, re.MULTILINE)
USES_THE_HEAP = """
.fun chain(n: .I32): (.Fn .I32 → .I32) =
    .con more() =
        .ret rest = chain $ %core.wrap.sub 0 (n, 1I32);
        return (.fn (x: .I32): .I32 = rest (%core.wrap.add 0 (x, n), return));
    (more, .cn () = return (.fn (x: .I32): .I32 = return x))#(%core.icmp.e (n, 0I32)) ();
.fun .extern f(mem: M, n: .I32): [M, .I32] =
    .let (`mem, zeros) = %data.array (mem, 1000I64, 0I32);
    .let (`mem, zero) = %data.read (mem, zeros, 999I64);
    .ret g = chain $ n;
    g (zero, .cn x: .I32 = return (mem, x));
.fun .extern keep(mem: M, n: .I32, cell: Ptr (.Fn .I32 → .I32)): M =
    .ret g = chain $ n;
    return (%mem.store (mem, cell, g));
"""
FILLS = """
.let Bytes = Ptr «⊤:.Nat; .I8»;
.fun .extern f(mem: M, p: Bytes, n: .I64): M =
    .con loop(mem: M, i: .I64) =
        .let cell = %mem.lea (⊤:.Nat, ‹⊤:.Nat; .I8›, 0) (p, i);
        .con more(mem: M) = loop (%mem.store (mem, cell, 7I8), %core.wrap.add 0 (i, 1I64));
        (return, more)#(%core.icmp.ul (i, n)) mem;
    loop (mem, 0I64);
"""


def exporting(name, text):
    return thorin.parse(f"{PRELUDE}{text}\n.lam .extern {name}(x: .I32): .I32 = x;")


def mentions(module, name, level, target="x86_64-linux-gnu"):
    """The instructions that refer to a symbol."""
    assembly = Code(module.to_llvm(level, target=target), find_target(target), level).assembly()
    return re.findall(rf"^\t\w+\t\S*(?<![\w.]){name}\b.*", assembly, re.MULTILINE)


@pytest.mark.parametrize("name", ["const", "constant", "llvm.count", "thorin.malloc", "malloc", "printf", "heap", "v1"])
def test_an_internal_function_may_have_any_name(name, capfd):
    text = f"""
    .fun {name}(mem: M, n: .I32): [M, .I32] =
        .con more(mem: M) =
            .ret (`mem, x) = {name} $ (mem, %core.wrap.sub 0 (n, 1I32));
            return (%io.print.int (mem, x), %core.wrap.add 0 (x, 2I32));
        (more, .cn mem: M = return (mem, 0I32))#(%core.icmp.e (n, 0I32)) mem;
    .fun .extern f(mem: M, n: .I32): [M, .I32] = {name} ((mem, n), return);
    """
    assert thorin.parse(PRELUDE + text).jit(0).f(3) == 6
    assert capfd.readouterr().out == "024"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("pow", ".lam .extern f(x: F64): F64 = %math.pow 0 (x, x);"),
        ("sinf", ".lam .extern f(x: F16): F16 = %math.tri.sin 0 x;"),
        ("tanh", ".lam .extern f(x: F64): F64 = %math.tri.tanh 0 x;"),
        ("fmod", ".lam .extern f(x y: F64): F64 = %math.arith.rem 0 (x, y);"),
        ("__truncsfhf2", ".lam .extern f(x: F16): F16 = %math.arith.add 0 (x, x);"),
        ("printf", ".fun .extern f(mem: M): M = return (%io.newline mem);"),
        ("free", ".fun .extern f(mem: M, p: Ptr .I8): M = return (%mem.free (mem, p));"),
        ("malloc", USES_THE_HEAP),
        ("puts", ".con .extern f(mem: M, k: .Cn M) = .ccon puts [M, .Cn M]; puts (mem, k);"),
    ],
)
def test_an_export_cannot_take_the_place_of_what_the_program_calls(name, text):
    with pytest.raises(thorin.ThorinError, match=f"`{name}` takes the place") as error:
        exporting(name, text).to_llvm()
    assert error.value.span.line == (PRELUDE + text).count("\n") + 2


@pytest.mark.parametrize("level", [0, 2])
@pytest.mark.parametrize("name", sorted({*RUNTIME_CALLS, "memset", "memcpy"} - {"malloc", "free"}))
def test_the_run_time_library_gives_way_to_an_export(name, level):
    module = exporting(name, USES_THE_HEAP)
    library = module.jit(level)
    assert (library.f(100), library[name](5)) == (5050, 5)
    assert not mentions(module, name, level)


@pytest.mark.parametrize("target", ["x86_64-linux-gnu", "aarch64-linux-gnu"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("memset", FILLS),
        ("sincos", ".lam .extern f(x: F64): [F64, F64] = (%math.tri.sin 0 x, %math.tri.cos 0 x);"),
        ("ldexp", ".lam .extern f(n: .I32): F64 = %math.exp.exp2 0 (%math.conv.s2f %math.f64 n);"),
        ("exp2", ".lam .extern f(x: F64): F64 = %math.pow 0 (2.0:F64, x);"),
    ],
)
def test_llvm_does_not_call_an_export_unasked(name, text, target):
    assert mentions(exporting("harmless", text), name, 2, target)
    assert not mentions(exporting(name, text), name, 2, target)


def test_an_export_may_wrap_what_is_an_instruction():
    assert thorin.parse(PRELUDE + ".lam .extern sqrt(x: F64): F64 = %math.rt.sq 0 x;").jit().sqrt(9.0) == 3.0


def test_an_export_may_have_the_name_of_a_helper_that_is_not_needed():
    assert exporting("__udivti3", "").jit()["__udivti3"](4) == 4


@pytest.mark.parametrize("name", ["llvm.trap", "thorin.malloc", "_GLOBAL_OFFSET_TABLE_"])
def test_reserved_symbols(name):
    with pytest.raises(thorin.ThorinError, match="reserved"):
        exporting(name, "").to_llvm()
