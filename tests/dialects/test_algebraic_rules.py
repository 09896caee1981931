"""Every algebraic rule against native code.

A term is built with variables, so that the rules apply. With literals put in, it must fold to what native code gives
for the term as it was written, one operation at a time.
"""

from functools import cache
from itertools import product

import pytest
from support.fold_oracle import WORD, Native, folded, integers, new_world, subtags

from thorin.dialects.base import Undefined
from thorin.ir.nodes import App

WORLD = new_world()
SIZES = [1, 2, 3, 4, 5, 8, 1 << 32, 0]
WRAPS = [(name, mode) for name in subtags(WORLD, "%core.wrap") for mode in (0, 3)]
BITS = [(name, 0) for name in subtags(WORLD, "%core.bit2")]
COMPARISONS = [(name, None) for name in subtags(WORLD, "%core.icmp")]
EXTREMA = [(name, None) for name in subtags(WORLD, "%core.extrema")]


def spell(name, mode):
    return f"%core.bitcast .Nat ({name} {'' if mode is None else mode} (%core.idx n 2 a, %core.idx n 2 b))"


@cache
def native():
    return Native(spell(*op) for op in WRAPS + BITS + COMPARISONS + EXTREMA)


def apply(op, x, y):
    name, mode = op
    return WORLD.call(name, *[WORLD.nat_lit(mode or 0)] * (mode is not None), WORLD.tuple([x, y]))


def build(term, size, variables):
    """A term is a number, the name of a variable, or `(operation, term, term)`."""
    if isinstance(term, tuple):
        return apply(term[0], build(term[1], size, variables), build(term[2], size, variables))
    return variables[term] if isinstance(term, str) else WORLD.index(term, size or WORD)


def run(term, size, values):
    """The value by native code, and its size. The value is None where it is undefined."""
    if not isinstance(term, tuple):
        return values.get(term, term), size
    op, (x, size), (y, _) = term[0], run(term[1], size, values), run(term[2], size, values)
    return None if None in (x, y) else run_one(op, size, x, y), 2 if op in COMPARISONS else size


@cache
def run_one(op, size, x, y):
    meaning = WORLD.annex(op[0]).meaning
    try:
        meaning.evaluate(size, *[op[1]] * (op[1] is not None), (x, y))
    except Undefined:
        return None
    return native()[spell(*op)](x, y, size)


def check(terms, size, names="x"):
    """Returns how many results were compared."""
    variables = {name: WORLD.var(WORLD.idx(WORLD.nat_lit(size))) for name in names}
    compared = 0
    for term in terms:
        simplified = build(term, size, variables)
        for values in product(few(size), repeat=len(names)):
            expected, _ = run(term, size, dict(zip(names, values, strict=True)))
            if expected is not None:
                literals = {
                    var: WORLD.index(x, size or WORD) for var, x in zip(variables.values(), values, strict=True)
                }
                assert folded(WORLD.substitute(simplified, literals)) == expected, (term, values)
                compared += 1
    return compared


def few(size):
    count = size or WORD
    return integers(size) if count <= 8 else [0, 1, 5, count // 2 - 1, count // 2, count - 1]


@pytest.mark.parametrize("size", SIZES)
def test_one_operation_with_a_literal_or_twice_the_same_operand(size):
    operands = [("x", "x"), *[pair for c in few(size) for pair in [(c, "x"), ("x", c)]]]
    assert check([(op, *pair) for op in WRAPS + BITS + COMPARISONS + EXTREMA for pair in operands], size)


@pytest.mark.parametrize("size", SIZES)
def test_literals_are_gathered(size):
    sums = [op for op in WRAPS if op[0].endswith(("add", "sub"))]
    pairs = [*product(sums, sums), *[(op, op) for op in WRAPS + BITS if op not in sums]]
    assert check([(f, (g, "x", c), d) for f, g in pairs for c, d in product(few(size), repeat=2)], size)


@pytest.mark.parametrize("size", [4, 5])
def test_comparisons_of_the_same_operands_are_merged(size):
    pairs = zip(COMPARISONS * 3, COMPARISONS[::-1] + COMPARISONS[5:] + COMPARISONS[:5] + COMPARISONS, strict=True)
    terms = [(op, (f, "x", "y"), (g, "x", "y")) for (f, g), op in zip(pairs, BITS * 6, strict=True)]
    terms += [(op, (COMPARISONS[10], "x", "y"), (COMPARISONS[13], *pair)) for op in BITS for pair in ("xy", "yx")]
    assert check(terms, size, "xy")


@pytest.mark.parametrize("size", [8, 1 << 32, 0])
@pytest.mark.parametrize("mode", [0, 3])
def test_the_guard_of_a_negated_index(size, mode):
    """`-1 * i + n >= 0`"""
    negated = (("%core.wrap.mul", mode), (size or WORD) - 1, "x")
    assert check(
        [((WORLD.annex("%core.icmp.sge").name, None), (("%core.wrap.add", mode), negated, "y"), 0)], size, "xy"
    )


def test_rules_for_nats():
    x = WORLD.var(WORLD.nat)
    names = subtags(WORLD, "%core.nat") + subtags(WORLD, "%core.ncmp")
    code = Native(f"%core.bitcast .Nat ({name} (a, b))" for name in names)
    for name, c, value in product(names, [0, 1, 2], [0, 1, 2, 1 << 40]):
        for pair in [(c, x), (x, c), (x, x)]:
            simplified = apply((name, None), *[x if side is x else WORLD.nat_lit(side) for side in pair])
            result = folded(WORLD.substitute(simplified, {x: WORLD.nat_lit(value)}))
            a, b = (value if side is x else side for side in pair)
            assert a * b >= WORD or code[f"%core.bitcast .Nat ({name} (a, b))"](a, b, 0) == result, (name, pair, value)


@pytest.mark.parametrize("name", ["%core.bitcast", "%core.conv.u", "%core.conv.s"])
def test_two_conversions_in_a_row(name):
    def convert(size, x):
        return WORLD.call(name, WORLD.idx(WORLD.nat_lit(size)) if "bitcast" in name else WORLD.nat_lit(size), x)

    for source, middle, target in product([1, 2, 4, 5, 8, 256, 0], repeat=3):
        x = WORLD.var(WORLD.idx(WORLD.nat_lit(source)))
        simplified = convert(target, convert(middle, x))
        for literal in [WORLD.index(value, source or WORD) for value in few(source)]:
            step = convert(middle, literal)  # folds of literals are checked against native code by themselves
            expected = None if isinstance(step, App) else folded(convert(target, step))
            assert expected in (None, folded(WORLD.substitute(simplified, {x: literal}))), (source, middle, target)
