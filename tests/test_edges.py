"""Empty arrays, limits of the machine, matches through `⊤`, top-level memory, and bits that are easily lost."""

import struct

import pytest
from support.pass_checks import PRELUDE, results

import thorin
from thorin.dialects.math.formats import Format
from thorin.testing import run_passes

F = ".fun .extern f(mem: M, n: .I32): [M, .I32] ="


def refusal(text):
    """The line of the error counts from the first of `text`."""
    with pytest.raises(thorin.ThorinError) as caught:
        thorin.parse(PRELUDE.replace("\n", " ") + text).to_llvm()
    return caught.value


# Arrays of size 0 and 1, which are `[]` and the element

OVER_A_VALUE = """
.fun sum(s: .Nat)(x: .I32): .I32 =
    .con body(i: .I32, (a: «s; .I32», acc: .I32), k: .Cn [«s; .I32», .I32]) =
        .let at = %core.conv.u s i;
        k (.ins (a, at, acc), add (acc, a#at));
    .con exit(_: «s; .I32», acc: .I32) = return acc;
    %affine.For (.i32, 2, («s; .I32», .I32)) (0I32, %core.bitcast .I32 s, 1I32, (‹s; x›, x), body, exit);
.fun .extern f(n: .I32): .I32 = sum SIZE (n, return);
"""
OVER_MEMORY = f"""
.fun sum(s: .Nat)(mem: M, p: %mem.Ptr0 «s; .I32», x: .I32): [M, .I32] =
    .con body(i: .I32, (m: M, acc: .I32), k: .Cn [M, .I32]) =
        .let (`m, y) = %mem.load (%mem.store (m, ADDRESS, x), ADDRESS);
        k (m, add (acc, y));
    %affine.For (.i32, 2, (M, .I32)) (0I32, %core.bitcast .I32 s, 1I32, (mem, x), body, return);
{F} .let (`mem, p) = %mem.slot («SIZE; .I32», 0) (mem, 0); sum SIZE ((mem, p, n), return);
"""
SUMS = {
    "value": OVER_A_VALUE,
    "memory": OVER_MEMORY.replace("ADDRESS", "%mem.lea (s, ‹s; .I32›, 0) (p, %core.conv.u s i)"),
    "memory through ⊤": OVER_MEMORY.replace("ADDRESS", "%mem.lea (⊤:.Nat, ‹⊤:.Nat; .I32›, 0) (p, i)"),
}


@pytest.mark.parametrize("size", [0, 1, 2])
@pytest.mark.parametrize("kind", SUMS)
def test_a_function_of_any_size_takes_the_smallest_ones(kind, size):
    text = SUMS[kind].replace("SIZE", str(size))
    assert results(text, 5) == 5 + 5 * size
    assert thorin.parse(str(run_passes(PRELUDE + text, "lower"))).call("f", 5) == 5 + 5 * size


def test_selecting_from_nothing_stays_an_error():
    assert "cannot select" in refusal(".lam .extern f(a: «0; .I32», i: .Idx 0): .I32 = a#i;").message


@pytest.mark.parametrize("size", [3, 100, 10**12])
def test_empty_elements_take_no_time(size):
    text = f"""{F} .let (`mem, p) = %mem.alloc («{size}; «0; .I32»», 0) mem;
        .let (`mem, all) = %mem.load (%mem.store (mem, p, ‹{size}; ()›), p);
        return (%mem.free (%mem.store (mem, p, .ins (all, %core.conv.u {size} n, ())), p), n);"""
    assert results(text, 2) == 2


# Limits of the machine

HUGE = f"«{2**61}; .I64»"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"return (%mem.free (%mem.alloc ({HUGE}, 0) mem), n)", "more than 64 bits"),
        (f"return (%mem.free (%mem.alloc ([.I8, «{2**64 - 1}; .I8»], 0) mem), n)", "more than 64 bits"),
        (f"return (mem, %core.bitcast .I32 (%core.trait.size {HUGE}))", "more than 64 bits"),
        (f"use (%mem.slot ({HUGE}, 0) (mem, 0), return)", "more than 64 bits"),
        (f"use (%mem.slot («{2**29}; .I64», 0) (mem, 0), return)", "stack frame"),
        (f"use (%mem.mslot («⊤:.Nat; .I64», 0) (mem, {2**32}, 0), return)", "stack frame"),
    ],
)
def test_a_size_that_no_machine_has_is_a_diagnostic(body, message):
    error = refusal(f".cfun use [M, %mem.Ptr0 «⊤:.Nat; .I64»]: [M, .I32]; {F}\n{body};")
    assert message in error.message and error.span.line == 2


def test_a_value_that_no_machine_has_room_for_is_a_diagnostic():
    error = refusal(f"""{F}
    .con loop(a: {HUGE}, i: .I32) = (.cn () = loop (.ins (a, %core.conv.u {2**61} i, 1I64), pred i), \
        .cn () = return (mem, %core.conv.u .i32 a#7_{2**61}))#(zero i) (); loop (‹{2**61}; 0I64›, n);""")
    assert "no machine has room" in error.message and error.span.line == 2


def test_a_pointer_may_point_to_more_than_there_can_be():
    text = f"""{F} .let (`mem, p) = %mem.slot («4; .I32», 0) (mem, 0);
        .let q = %mem.lea ({2**63}, ‹{2**63}; .I32›, 0) (%core.bitcast (%mem.Ptr0 «{2**63}; .I32») p, 3_{2**63});
        return (%mem.load (%mem.store (mem, q, n), q));"""
    assert results(text, 9) == 9


# Opaque types

SORTED = """.ax %shelf.Sorted: Π [order: TYPE] → *;
.lam direct(a: .I32): .Bool = zero a; .fun cps(a: .I32): .Bool = return (zero a);"""
ORDERS = pytest.mark.parametrize(("order", "type"), [("direct", ".I32 → .Bool"), ("cps", ".Fn .I32 → .Bool")])


@ORDERS
def test_a_type_that_is_indexed_by_a_function_exists_behind_a_pointer(order, type):
    text = SORTED.replace("TYPE", type) + f".let Shelf = %mem.Ptr0 (%shelf.Sorted {order});"
    text += ".cfun size [M, Shelf]: [M, .I32]; .fun .extern f(mem: M, s: Shelf): [M, .I32] = size ((mem, s), return);"
    assert "call i32 @size(ptr " in thorin.parse(PRELUDE + text).to_llvm(verify=True)


@ORDERS
def test_a_value_of_such_a_type_is_refused_in_the_words_of_the_source(order, type):
    error = refusal(
        SORTED.replace("TYPE", type) + f"\n.fun .extern f(s: [.I8, %shelf.Sorted {order}]): [] = return ();"
    )
    assert (error.message, error.span.line) == (f"a value of type `%shelf.Sorted {order}` cannot exist at run time", 3)


# Matches through ⊤


@pytest.mark.parametrize(
    ("found", "expected", "warns"),
    [
        ("Ptr .I32", "Ptr Any", True),
        ("Ptr Any", "Ptr .I8", True),
        ("Ptr «4; .I32»", "Ptr «⊤:.Nat; Any»", True),
        ("Ptr [.I64, .I16]", "Ptr [Any, Any]", True),
        ("[.I8, Ptr (Ptr .I32)]", "[.I8, Ptr (Ptr Any)]", True),
        ("%data.Ref .I32", "%data.Ref Any", True),
        ("Ptr .I64", "Ptr Any", False),
        ("Ptr «4; .I32»", "Ptr «⊤:.Nat; .I32»", False),
        ("Ptr .I32", "Ptr ⊤", False),
        (".I32", "Any", False),
        ("«40; .I32»", "«40; Any»", False),
    ],
)
def test_a_change_of_width_behind_a_pointer_gets_a_warning(found, expected, warns):
    text = f""".let Ptr = %mem.Ptr0; .let Any = .Idx ⊤:.Nat; .con use(x: {expected}, k: .Cn []) = k ();
    .con .extern f(x: {found}, k: .Cn []) = use (x, k);"""
    warnings = thorin.parse(text).warnings
    assert [(note.span.line, "behind a pointer" in note.message) for note in warnings] == [(2, True)] * warns


def test_each_element_of_a_long_array_is_widened():
    text = """.fun make(x: .I32): «40; .I32» = return (.ins (‹40; x›, 7_40, 3I32));
    .fun pick(a: «40; .Idx ⊤:.Nat», i: .I32): .I32 = return (%core.conv.u .i32 a#(%core.conv.u 40 i));
    .fun .extern f(n: .I32): .I32 = .ret a = make $ n; pick ((a, n), return);"""
    assert (results(text, 7), results(text, 8)) == (3, 8)


# Top-level memory

CELLS = {
    "alloc": ("%mem.alloc (.I32, 0) %mem.m", "%mem.store", "%mem.load"),
    "slot": ("%mem.slot (.I32, 0) (%mem.m, 0)", "%mem.store", "%mem.load"),
    "ref": ("%data.ref (%mem.m, 0I32)", "%data.set", "%data.get"),
}


@pytest.mark.parametrize("kind", CELLS)
def test_top_level_memory_that_two_functions_use_is_a_diagnostic(kind):
    make, write, read = CELLS[kind]
    error = refusal(f"""\n.let (_, cell) = {make};
    .lam get(mem: M): [M, .I32] = {read} (mem, cell);
    .fun set(mem: M, x: .I32): M = return ({write} (mem, cell, x));
    {F} .ret `mem = set $ (mem, n); return (get mem);""")
    assert error.span.line == 2 and [note.message for note in error.notes[:2]] == ["`set` uses it", "`f` uses it"]


@pytest.mark.parametrize("kind", CELLS)
def test_top_level_memory_is_one_for_all_the_blocks_of_one_function(kind):
    make, write, read = CELLS[kind]
    text = f""".let (_, cell) = {make};
    .fun unused(mem: M): [M, .I32] = return ({read} (mem, cell));
    {F} .let (`mem, own) = %mem.alloc (.I32, 0) mem;
        .con body(i: .I32, m: M, k: .Cn M) = .let (`m, x) = {read} (m, cell); k ({write} (m, cell, add (x, i)));
        .con exit(m: M) = return ({read} (%mem.free (%mem.store (m, own, 0I32), own), cell));
        %affine.For (.i32, 1, M) (0I32, n, 1I32, {write} (mem, cell, 100I32), body, exit);"""
    assert results(text, 5) == 110


def test_memory_that_only_serves_a_computation_is_not_shared():
    text = """.lam via(mem: M, x: .I32): [M, .I32] =
        .let (`mem, p) = %mem.alloc (.I32, 0) mem;
        .let (`mem, y) = %mem.load (%mem.store (mem, p, x), p);
        (%mem.free (mem, p), y);
    .let seven = %mem.rm (1, .I32, .I32) via 7I32;
    .fun g(x: .I32): .I32 = return (add (seven, x));
    .fun .extern f(n: .I32): .I32 = g (add (seven, n), return);"""
    assert results(text, 1) == 15


def test_a_function_without_a_token_has_no_place_for_top_level_memory():
    error = refusal("""\n.let (m, cell) = %mem.alloc (.I32, 0) %mem.m;
    .fun id(mem: M): M = return mem;
    .fun .extern f(n: .I32): .I32 = .ret mem = id $ %mem.store (m, cell, n); return (%mem.load (mem, cell))#1_2;""")
    assert "belongs to no function" in error.message and error.span.line == 2


# Bits


@pytest.mark.parametrize(("format", "bits"), [((10, 5), 0xFC01), ((23, 8), 0x7F800001), ((52, 11), 2**64 - 3)])
def test_a_nan_keeps_its_payload(format, bits):
    assert Format(*format).encode(Format(*format).decode(bits)) == bits


def test_a_nan_whose_payload_does_not_fit_stays_one():
    (nan,) = struct.unpack("<d", struct.pack("<Q", 0x7FF0000000000001))
    assert Format(23, 8).encode(nan) == 0x7FC00000


@pytest.mark.parametrize("bits", [0xFFC00005, 0xFF800005])
def test_the_absolute_value_of_a_nan_loses_only_the_sign(bits):
    text = ".lam .extern f(n: .I32): .I32 = %core.bitcast .I32 (%math.abs 0 (%core.bitcast %math.F32 n));"
    assert results(text, bits) == bits - 2**31


@pytest.mark.parametrize(
    ("type", "value", "word"),
    [("[.I32, C]", "(n, c)", 1), ("«2; [C, «2; C»]»", "‹2; (c, (c, c))›", 5), ("«40; [C, .I32]»", "‹40; (c, n)›", 78)],
)
def test_an_integer_of_three_bytes_fills_four_inside_an_aggregate(type, value, word):
    text = f""".let C = .Idx {2**24}; {F} .let c = %core.conv.u {2**24} n;
        .let (`mem, words) = %mem.slot («80; .I32», 0) (mem, 0);
        .let `mem = %mem.store (%mem.store (mem, words, ‹80; -1I32›), %core.bitcast (%mem.Ptr0 {type}) words, {value});
        return (%mem.load (mem, %mem.lea (80, ‹80; .I32›, 0) (words, {word}_80)));"""
    assert results(text, 5) == 5
