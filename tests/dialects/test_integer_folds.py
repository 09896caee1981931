"""Every integer fold against unfolded native code, for sizes that are literals and for sizes known only at run time."""

from itertools import product

import pytest
from support.fold_oracle import WORD, Native, folded, integers, new_world, subtags

SIZES = [1, 2, 3, 4, 5, 7, 8, 13, 256, 1 << 32, (1 << 32) + 5, WORD - 59, 0]
COMPILED = [1, 2, 5, 8, 1 << 32, WORD - 59, 0]  # the sizes that also get code of their own

WORLD = new_world()
MODES = {"%core.wrap": [0, 1, 2, 3], "%core.bit1": [0], "%core.bit2": [0]}


def family(tag):
    """Each operation, with its mode if it takes one."""
    names = subtags(WORLD, tag) or [tag]
    return [(name, mode) for name in names for mode in MODES.get(tag, [None])]


def spell(name, mode, size, arity):
    operands = ", ".join(f"%core.idx {size} 2 {operand}" for operand in "ab"[:arity])
    call = f"{name} {'' if mode is None else mode} ({operands})"
    if name.startswith(("%core.div", "%core.abs")):
        call = f"({name} (m, ({operands})))#1_2"
    return f"%core.bitcast .Nat ({call})"


def fold(name, mode, size, operands):
    arg = WORLD.tuple([WORLD.index(operand, size or WORD) for operand in operands])
    if name.startswith(("%core.div", "%core.abs")):
        arg = WORLD.tuple([WORLD.annex("%mem.m"), arg])
    return folded(WORLD.call(name, *[WORLD.nat_lit(mode or 0)] * (mode is not None), arg))


@pytest.mark.parametrize(
    ("tag", "arity"),
    [(f"%core.{tag}", 2) for tag in ["wrap", "shr", "div", "extrema", "icmp", "bit2"]]
    + [("%core.bit1", 1), ("%core.abs", 1)],
)
def test_folds_agree_with_native_code(tag, arity):
    operations = family(tag)
    native = Native(spell(*op, size, arity) for op in operations for size in [*COMPILED, "n"])
    for op, size in product(operations, SIZES):
        functions = [native[spell(*op, known, arity)] for known in ["n", *[size] * (size in COMPILED)]]
        results = {operands: fold(*op, size, operands) for operands in product(integers(size), repeat=arity)}
        defined = {operands: result for operands, result in results.items() if result is not None}
        assert defined or size == 1 or size & size - 1, (op, size)
        for (operands, result), function in product(defined.items(), functions):
            assert function(operands[0], operands[-1], size) == result, (op, size, operands)


@pytest.mark.parametrize("conversion", ["%core.conv.u {}", "%core.conv.s {}", "%core.bitcast (.Idx {})"])
def test_conversions_agree_with_native_code(conversion):
    def spelled(source, target):
        return f"%core.bitcast .Nat ({conversion.format(target)} (%core.idx {source} 2 a))"

    sizes = [1, 2, 5, 8, 100, 1 << 32, WORD - 59, 0]
    native = Native(spelled(source, target) for source in [*sizes, "b"] for target in [*sizes, "n"])
    for source, target in product(sizes, sizes):
        leading = WORLD.idx(WORLD.nat_lit(target)) if "bitcast" in conversion else WORLD.nat_lit(target)
        for x in integers(source):
            result = folded(WORLD.call(conversion.split()[0], leading, WORLD.index(x, source or WORD)))
            assert result is not None or "bitcast" in conversion
            for known in product([source, "b"], [target, "n"]) if result is not None else []:
                assert native[spelled(*known)](x, source, target) == result, (source, target, x, known)


@pytest.mark.parametrize("mode", [0, 2, 1 << 32])
def test_idx_agrees_with_native_code(mode):
    spelled = {size: f"%core.bitcast .Nat (%core.idx {size} {mode} a)" for size in [*SIZES, "n"]}
    native = Native(spelled.values())
    for size, x in product(SIZES, integers(0) + integers(17)):
        result = folded(WORLD.call("%core.idx", *map(WORLD.nat_lit, (size, mode, x))))
        assert (result is None) == (mode == 2 and x >= (size or WORD))
        assert result is None or native[spelled[size]](x, 0, 0) == native[spelled["n"]](x, 0, size) == result


def test_nat_folds_agree_with_native_code():
    names = subtags(WORLD, "%core.nat") + subtags(WORLD, "%core.ncmp")
    native = Native(f"%core.bitcast .Nat ({name} (a, b))" for name in names)
    for name, x, y in product(names, integers(0), integers(0)):
        result = folded(WORLD.call(name, WORLD.tuple([WORLD.nat_lit(x), WORLD.nat_lit(y)])))
        assert (result is None) == ({"add": x + y, "mul": x * y}.get(name[-3:], 0) >= WORD)
        assert result is None or native[f"%core.bitcast .Nat ({name} (a, b))"](x, y, 0) == result, (name, x, y)


@pytest.mark.parametrize(
    ("name", "mode", "size", "operands", "expected"),
    [
        ("wrap.add", 0, 256, (200, 100), 44),
        ("wrap.add", 0, 5, (4, 3), 2),
        ("wrap.add", 1, 256, (127, 1), None),
        ("wrap.add", 1, 256, (255, 1), 0),
        ("wrap.add", 2, 256, (255, 1), None),
        ("wrap.add", 1 << 32, 256, (255, 1), 0),
        ("wrap.mul", 1, 1 << 32, ((1 << 32) - 1, 5), (1 << 32) - 5),
        ("wrap.shl", 0, 256, (1, 8), None),
        ("shr.a", None, 256, (128, 7), 255),
        ("shr.a", None, 5, (4, 1), None),
        ("div.sdiv", None, 256, (249, 2), 253),
        ("div.srem", None, 256, (249, 2), 255),
        ("div.sdiv", None, 256, (128, 255), None),
        ("div.udiv", None, 256, (1, 0), None),
        ("abs", None, 256, (128,), None),
        ("extrema.sm", None, 256, (255, 1), 1),
        ("extrema.Sm", None, 256, (255, 1), 255),
        ("icmp.sl", None, 256, (255, 0), 1),
        ("icmp.ul", None, 256, (255, 0), 0),
        ("bit2.iff", 0, 16, (0b1100, 0b1010), 0b1011),
        ("bit2.niff", 0, 16, (0b1100, 0b1010), 0b0100),
        ("bit1.neg", 0, 5, (0,), None),
    ],
)
def test_results_that_the_language_defines_or_leaves_undefined(name, mode, size, operands, expected):
    assert fold(f"%core.{name}", mode, size, operands) == expected


def test_an_odd_width_integer_fills_its_c_type_in_memory():
    text = """{ .let (m1, p) = %mem.slot (.I32, 0) (m, 0);
        .let narrow = %core.bitcast (%mem.Ptr0 (.Idx 1000000)) p;
        .let m2 = %mem.store (%mem.store (m1, p, 0xFFFFFFFFI32), narrow, %core.idx 1000000 0 a);
        %core.bitcast .Nat (%mem.load (m2, p))#1_2 }"""
    assert Native([text])[text](7, 0, 0) == 7
