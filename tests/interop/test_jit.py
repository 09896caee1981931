"""`Module.jit`."""

import array
import copy
import ctypes
import gc
import inspect
import pickle
import random
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from interop import c_signatures
from support.native_tools import PRELUDE, needs, output

import thorin

np = pytest.importorskip("numpy")

PROGRAM = """
.rec Sample = [tag: .I8, value: F64];
.rec Point = [x: F32, y: F32];
.rec Slice = [n: .Nat, data: Ptr «n; F64»];

.lam .extern scalars(a: .I8, b: .I32, c: .Bool, d: .Idx 100, e: F16): [.I8, .I32, .Bool, .Idx 100, F16] =
    (a, b, c, d, e);
.lam .extern swap(s: Sample, (a: .I64, b: «2; F32»)): [«2; F32», Sample, .I64] = (b, s, a);

.fun .extern get(mem: M, n: .Nat, data: Ptr «n; F64», i: .Idx n): [M, F64] =
    return (%mem.load (mem, %mem.lea (n, ‹n; F64›, 0) (data, i)));
.fun .extern put(mem: M, cell: Ptr .I32, x: .I32): M = return (%mem.store (mem, cell, x));
.fun .extern matrix(mem: M, r c: .Nat, data: Ptr «r; «c; F32»»): M = return mem;
.fun .extern square(mem: M, n: .Nat, data: Ptr «%core.nat.mul (n, n); .I8»): M = return mem;
.fun .extern slice(mem: M, s: Slice): [M, .Nat] = return (mem, s#0_2);
.fun .extern samples(mem: M, data: Ptr «2; Sample»): [M, «2; Sample»] = return (%mem.load (mem, data));
.fun .extern points(mem: M, data: Ptr «2; Point»): [M, «2; Point»] = return (%mem.load (mem, data));
.fun .extern packed(mem: M, arrays: Ptr [Ptr «2; F64», Ptr .I32]): [M, .I32] =
    .let (`mem, (_, cell)) = %mem.load (mem, arrays);
    return (%mem.load (mem, cell));
.fun .extern same(mem: M, cell: Ptr .I32): [M, Ptr .I32] = return (mem, cell);

.fun .extern divide(mem: M, x: .I32, divisor: .Fn [M, .I32] → [M, .I32]): [M, .I32] =
    .ret (`mem, y) = divisor $ (mem, x);
    return (%core.div.sdiv (mem, (x, y)));
"""


@pytest.fixture(scope="module", params=[0, 2])
def lib(request):
    return thorin.parse(PRELUDE + PROGRAM).jit(request.param)


def test_exports_by_attribute_and_by_name(lib):
    assert lib["get"] is lib.get and "get" in lib and "absent" not in lib
    assert repr(lib.get) == "<Thorin function get(n, data, i)>"
    with pytest.raises(AttributeError, match="exports no `absent`"):
        lib.absent()


def test_numbers_and_tuples(lib):
    assert lib.scalars(-1, 2**32 - 5, np.True_, np.int16(99), np.float32(1.5)) == (255, -5, True, 99, 1.5)
    assert lib.swap((7, 0.25), (-3, np.array([1, 2]))) == ((1.0, 2.0), (7, 0.25), -3)


def test_buffers_are_not_copied(lib):
    for cell in np.zeros(1, np.int32), np.zeros(3, np.uint32), array.array("i", [0]), (ctypes.c_int32 * 1)():
        assert lib.put(cell, 9) is None and cell[0] == 9


def test_a_buffer_is_released_after_the_call(lib):
    cell = array.array("i", [0])
    lib.put(cell, 1)
    cell.append(2)
    assert list(cell) == [1, 2]


def test_sizes_follow_from_earlier_arguments(lib):
    assert lib.get(3, np.arange(3.0), 2) == 2
    assert lib.slice((4, np.zeros(4))) == 4
    assert lib.matrix(2, 3, np.zeros((2, 3), "f")) is lib.matrix(2, 3, np.zeros(6, "f")) is None
    assert lib.square(3, bytearray(9)) is lib.square(0, b"") is None


def test_records(lib):
    dtype = np.dtype([("tag", "u1"), ("value", "f8")], align=True)
    assert lib.samples(np.array([(1, 2.5), (3, 4.5)], dtype)) == ((1, 2.5), (3, 4.5))
    assert lib.points(np.array([[1, 2], [3, 4]], "f")) == ((1, 2), (3, 4))
    assert lib.packed([np.zeros(2), np.full(1, 5, "i")]) == 5


def test_a_read_only_buffer_is_taken_where_it_is_only_read(lib):
    assert lib.get(2, np.frombuffer(np.array([1.0, 2.0]).tobytes()), 1) == 2


def test_a_pointer_from_c_can_be_read_and_passed_back(lib):
    cell = np.array([4], np.int32)
    pointer = lib.same(cell)
    lib.put(pointer, pointer[0] + 1)
    assert cell[0] == 5


MISALIGNED = np.zeros(17, np.uint8)[1:].view(np.float64)
SWAPPED = np.dtype({"names": ["tag", "value"], "formats": ["u1", "f8"], "offsets": [7, 8]})


@pytest.mark.parametrize(
    ("name", "args", "error", "message"),
    [
        ("get", (1,), TypeError, "takes 3 arguments, not 1"),
        ("get", (2, np.zeros(2, "f"), 0), TypeError, "`data` must hold float64, not float32"),
        ("get", (2, np.zeros(2, ">f8"), 0), TypeError, "must hold float64"),
        ("get", (2, np.zeros(2, object), 0), TypeError, "must hold float64"),
        ("get", (2, np.zeros(2, "M8[s]"), 0), TypeError, "must be an array"),
        ("get", (2, [1.0, 2.0], 0), TypeError, "must be an array"),
        ("get", (2, None, 0), TypeError, "not NoneType"),
        ("get", (2, 4096, 0), TypeError, "not int"),
        ("get", (3, np.zeros(2), 0), ValueError, r"shape \(3\), not \(2\)"),
        ("get", (2, np.zeros(4)[::2], 0), ValueError, "contiguous"),
        ("get", (2, MISALIGNED, 0), ValueError, "aligned"),
        ("get", (2, np.zeros(2), 2), OverflowError, "`i` must be between 0 and 1"),
        ("get", (-1, np.zeros(2), 0), OverflowError, "`n` must be between 0"),
        ("get", (2.0, np.zeros(2), 0), TypeError, "must be an integer"),
        ("matrix", (2, 3, np.zeros((3, 2), "f")), ValueError, "shape"),
        ("matrix", (2, 3, np.zeros((2, 3), "f", order="F")), ValueError, "row-major"),
        ("square", (2**32, b""), ValueError, "overflows"),
        ("slice", ((4, np.zeros(3)),), ValueError, r"`s`\[1\] must have the shape"),
        ("put", (np.zeros(0, "i"), 1), ValueError, "shape"),
        ("put", (np.frombuffer(bytes(4), "i"), 1), ValueError, "read-only"),
        ("put", (np.zeros(1, "i"), 2**32), OverflowError, "between"),
        ("samples", (np.zeros(2, "u1,f8"),), TypeError, "must hold records"),
        ("samples", (np.zeros(2, SWAPPED),), TypeError, "must hold records"),
        ("packed", (np.zeros(2, np.uint64),), TypeError, "must hold float64"),
        ("packed", ([np.zeros(2)],), ValueError, "2 elements"),
        ("packed", ([np.zeros(1), np.zeros(1, "i")],), ValueError, "shape"),
        ("swap", ((1, "2"), (3, (4, 5))), TypeError, "must be a float"),
        ("swap", (1, (3, (4, 5))), TypeError, "must be a tuple"),
        ("divide", (1, 2), TypeError, "must be a function"),
        ("divide", (1, lambda x: "one"), TypeError, "its result must be an integer"),
    ],
)
def test_a_wrong_argument_is_an_exception(lib, name, args, error, message):
    assert lib.get(2, np.zeros(2), 0) == 0 and lib.put(np.zeros(1, "i"), 1) is None  # a near miss is checked anew
    for _ in range(2):
        with pytest.raises(error, match=message):
            lib[name](*args)


def test_keywords_and_the_signature(lib):
    assert str(inspect.signature(lib.get)) == "(n, data, i)"
    assert lib.get(3, i=2, data=np.arange(3.0)) == 2
    for keywords, message in ({"n": 1}, "multiple values.*`n`"), ({"j": 1}, "unexpected.*`j`"), ({"i": 0}, "`data` is"):
        with pytest.raises(TypeError, match=message):
            lib.get(1, **keywords)


def test_names_that_python_cannot_spell():
    f = thorin.parse(".lam .extern f(lambda self _: .I8): .I8 = %core.wrap.sub 0 (lambda, self);").jit(0).f
    assert str(inspect.signature(f)) == "(lambda_, self, arg2)"
    assert f(arg2=0, self=1, lambda_=3) == 2


def test_pickling_is_refused_at_once(lib):
    for value in lib, lib.get, thorin.Module():
        with pytest.raises(TypeError, match="cannot pickle"):
            pickle.dumps(value)
    assert copy.copy(lib.get) is copy.deepcopy(lib).get is lib.get


def test_plain_numbers_arrive_as_any_others_do():
    """Python's own numbers take a shortcut, and NumPy's take the general way."""
    cases = {
        ".Bool": [0, 1],
        ".I8": [-128, 255],
        ".I16": [-1, 65535],
        ".I32": [-(2**31), 2**32 - 1],
        ".I64": [-(2**63), 2**64 - 1],
        ".Nat": [0, 2**64 - 1],
        ".Idx 100": [0, 99],
        "F32": [0.1, 3, float("inf")],
        "F64": [0.1, 2**60 + 1],
    }
    text = "".join(f".lam .extern f{i}(x: {type}): {type} = x;" for i, type in enumerate(cases))
    lib = thorin.parse(PRELUDE + text).jit(0)
    for i, values in enumerate(cases.values()):
        for value in values:
            unusual = np.longdouble(value) if isinstance(value, float) else np.array(value)[()]
            assert repr(lib[f"f{i}"](value)) == repr(lib[f"f{i}"](unusual))
    for i, value in (0, 2), (1, -129), (1, 256), (5, -1), (5, 2**64), (6, 100):
        with pytest.raises(OverflowError):
            lib[f"f{i}"](value)


def test_callbacks_nest(lib):
    assert lib.divide(100, lambda x: lib.divide(x, lambda y: 20)) == 20


def test_a_function_pointer_from_thorin_is_callable():
    lib = thorin.parse(f"""{PRELUDE}
        .let Step = .Fn [M, .I32] → [M, .I32];
        .fun negate(mem: M, x: .I32): [M, .I32] = return (mem, %core.wrap.sub 0 (0I32, x));
        .fun .extern lend(mem: M, user: .Fn [M, Step] → [M, .I32]): [M, .I32] = user ((mem, negate), return);""").jit()
    assert lib.lend(lambda negate: negate(3) * 2) == -6


def test_an_exception_in_a_callback_ends_the_call(lib):
    """Going on with a result of zero would divide by it."""
    with pytest.raises(KeyError):
        lib.divide(1, lambda x: lib.divide(x, {}.__getitem__))
    assert lib.divide(6, lambda x: 2) == 3


def test_threads_keep_their_callbacks_apart(lib):
    with ThreadPoolExecutor(4) as pool:
        assert (
            list(pool.map(lambda n: lib.divide(5040, lambda x: n), [*range(1, 8)] * 30))
            == [5040 // n for n in range(1, 8)] * 30
        )


def test_a_callable_keeps_its_code_alive():
    functions = [thorin.parse(f".lam .extern f(x: .I32): .I32 = {n}I32;").jit().f for n in range(3)]
    del functions[1]
    gc.collect()
    assert [function(0) for function in functions] == [0, 2]


def test_random_signatures_reach_python_and_come_back():
    def value(type, rng):
        if isinstance(type, c_signatures.Scalar):
            return rng.randrange(min(type.bound, 2**31)) if type.bound else rng.randint(-99, 99) / 4
        parts = type.members if isinstance(type, c_signatures.Struct) else [type.element] * type.length
        return tuple(value(part, rng) for part in parts)

    signatures = [s for s in map(c_signatures.generate, range(60)) if "void *" not in str(s) and len(s.params) > 1]
    text = c_signatures.thorin_structs(signatures)
    for s in signatures:
        params, result = ", ".join(map(c_signatures.thorin_type, s.params)), c_signatures.thorin_type(s.result)
        types = f"[{params}], .Cn [M, {result}]"
        text += (
            f".con .extern {s.name}(mem: M, f: .Cn [M, {types}], a: [{params}], k: .Cn [M, {result}]) = f (mem, a, k);"
        )
    lib, rng = thorin.parse(PRELUDE + text).jit(), random.Random(0)
    assert len(signatures) > 10
    for s in signatures:
        args, result, seen = tuple(value(p, rng) for p in s.params), s.result and value(s.result, rng), []
        assert lib[s.name](lambda a, seen=seen, result=result: seen.append(a) or result, args) == result
        assert seen == [args]


@needs("cc")
def test_linked_code_wins_over_libc_and_calls_back(tmp_path):
    (tmp_path / "host.c").write_text("int twice(int); int abs(int x) { return twice(x) + 1; }")
    module = thorin.parse(f"""{PRELUDE}
        .ccon abs [M, .I32, .Cn [M, .I32]];
        .lam .extern twice(x: .I32): .I32 = %core.wrap.add 0 (x, x);
        .fun .extern f(mem: M, x: .I32): [M, .I32] = abs (mem, x, return);""")
    assert (module.jit(link=[tmp_path / "host.c"]).f(-4), module.jit().f(-4)) == (-7, 4)


def test_an_unresolved_symbol_is_an_error():
    with pytest.raises(thorin.ThorinError, match=r":3:.*`absent`"):
        thorin.parse(PRELUDE + ".ccon absent [M, .Cn M]; .fun .extern f(mem: M): M = absent (mem, return);").jit()


def test_output_stays_in_order_and_numpy_is_not_needed(tmp_path):
    text = PRELUDE + ".fun .extern show(mem: M, x: .I32): M = return (%io.print.int (mem, x));"
    script = f"""import sys; sys.modules["numpy"] = None
import thorin
show = thorin.parse({text!r}).jit().show
print(1, end=""); show(2); print(3)"""
    assert output([sys.executable, "-c", script], tmp_path) == "123\n"
