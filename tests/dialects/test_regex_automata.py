"""The automata of `%regex`: they agree with the reference, are minimal, and have limits."""

from itertools import combinations

import pytest
from random_regex import harness, reference
from random_regex.generator import spelled

import thorin
from thorin.dialects.regex import automaton, matcher

A, B = ("lit", ord("a")), ("lit", ord("b"))
AB, NOTHING = ("conj", A, B), ("disj",)
STATED = [
    (A, b"ab", True, 1),
    (("quant.star", AB), b"abx", True, 2),
    (("quant.star", AB), b"aba", False, 3),
    (("conj", ("quant.plus", ("cls", "w")), A), b"abca", True, 4),
    (("quant.optional", A), b"x", True, 0),
    (("neg_lookahead", AB), b"ab", False, 2),
    (("neg_lookahead", AB), b"ax", True, 2),
    (("neg_lookahead", AB), b"a", True, 1),
    (("neg_lookahead", AB), b"xa", True, 1),
    (("neg_lookahead", AB), b"", True, 0),
    (("not_", AB), b"", False, 0),
    (("disj", ("not_", AB), ("conj", A, B, A)), b"aba", False, 2),
    (("not_", ("quant.star", A)), b"b", False, 0),
    (("disj", ("any",), AB), b"ab", True, 2),
    (("conj", ("quant.star", ("cls", "D")), ("cls", "d")), b"ab1", True, 3),
    (("not_", ("not_", A)), b"a", True, 1),
    (("complement", ("disj", ("lit", ord("!")), ("cls", "W"))), b"#", False, 0),
    (("complement", ("range", 254, 1)), b"\xff", True, 1),
    (("quant.star", ("range", 0, 255)), b"a\n\xff", True, 3),
    (("quant.plus", ("range", 200, 250)), b"\xc8\xfa\xfb", True, 2),
    (("conj",), b"a", True, 0),
    (("conj", A, NOTHING), b"aa", False, 1),
]


def test_the_stated_results():
    cases = [(regex, [(text + b"\0", 0)]) for regex, text, *_ in STATED]
    expected = [(matched, end) for *_, matched, end in STATED]
    assert [reference.match(regex, *samples[0]) for regex, samples in cases] == expected
    assert harness.interpreted(cases) == harness.native(cases, level=0) == expected


@pytest.mark.parametrize(("edges", "states"), [(100, 10), (-1, 10), (-1, 0)], ids=["code", "packed", "table"])
def test_random_expressions_agree_with_the_reference(edges, states, monkeypatch):
    monkeypatch.setattr(matcher, "MAX_CODED_EDGES", edges)
    monkeypatch.setattr(matcher, "MAX_PACKED_STATES", states)
    cases = list(harness.cases(range(30), texts=6))
    assert harness.disagreements(cases, harness.interpreted(cases)) == []
    assert harness.disagreements(cases, harness.native(cases, level=2)) == []


def automata(*texts):
    """The automaton of each expression, which is written in Thorin."""
    exports = [f".lam .extern r{i}(): RE = {text};" for i, text in enumerate(texts)]
    world = thorin.parse(harness.PRELUDE + "".join(exports)).world
    return [automaton(world, lam.body) for lam in world.exports.values()]


def alike_states(dfa):
    """The pairs that no text tells apart, by the table-filling algorithm."""
    steps = [{byte: target for target, bytes in edges.items() for byte in range(256) if bytes >> byte & 1}
             for _, edges in dfa]  # fmt: skip
    alike = {
        frozenset([p, q]): {frozenset([steps[p][byte], steps[q][byte]]) for byte in steps[p]}
        for p, q in combinations(range(len(dfa)), 2)
        if dfa[p].accepts == dfa[q].accepts and steps[p].keys() == steps[q].keys()
    }
    while apart := [pair for pair in alike if any(len(then) == 2 and then not in alike for then in alike[pair])]:
        for pair in apart:
            del alike[pair]
    return set(alike)


def test_random_automata_are_minimal():
    for dfa in automata(*[spelled(regex) for regex, _ in harness.cases(range(300), texts=0)]):
        reached = [0]
        for state in reached:
            reached += [target for target in dfa[state].edges if target not in reached]
        assert len(reached) == len(dfa) and not alike_states(dfa)


def nth_from_the_end(n):
    """`[ab]*a[ab]{n-1}`, whose automaton has to remember the last `n` bytes."""
    either = ("disj", A, B)
    return "conj", ("quant.star", either), A, *[either] * (n - 1)


@pytest.mark.parametrize(
    ("regex", "states"),
    [
        (("conj", ("quant.star", A), ("quant.star", A)), 1),
        (("quant.star", ("conj", ("quant.star", A), ("quant.star", B))), 1),
        (("conj", ("quant.star", ("disj", A, B)), A, B, B), 4),
        (nth_from_the_end(7), 128),
        (("conj", A, A, NOTHING), 3),  # it matches nothing, but fails at three positions
        (("not_", AB), 4),
    ],
)
def test_the_number_of_states(regex, states):
    assert len(*automata(spelled(regex))) == states


@pytest.mark.parametrize("n", [3, 4, 10])
def test_an_erratic_or_large_automaton_is_a_table(n):
    cases = [(nth_from_the_end(n), [(b"ba" + b"b" * count + b"\0", 1) for count in (n - 2, n - 1, n)])]
    assert harness.native(cases, level=2) == [(False, n), (True, n + 1), (False, n + 2)]
    assert thorin.parse(harness.PRELUDE + harness.functions(cases, ".extern")).to_llvm().count("br ") < 10


def chain(step, length):
    """Definitions that apply `step` to `a` again and again, and end in `r`."""
    steps = [f".let r{i + 1} = {step.replace('@', f'r{i}')};" for i in range(length)]
    return f".let r0 = %regex.lit 'a'; {' '.join(steps)}\n.let r = %regex.quant.plus r{length};"


def program(definitions):
    use = ".fun .extern f(mem: M, text: Text): [M, .Bool, .I32] = return (r (mem, text, 0I32));"
    return thorin.parse(f"{harness.PRELUDE}{definitions}\n{use}")


LONG = {
    "doubled choice": (chain("%regex.disj 2 (@, %regex.quant.optional @)", 60), 3),
    "deep": (chain("%regex.quant.star @", 10_000), 3),
    "deep class": (chain("%regex.not_ @", 10_000), 3),
    "deep sequence": (chain("%regex.conj 2 (@, %regex.quant.optional (%regex.lit 'b'))", 300), 3),
    "huge choice": (".let r = %regex.disj 1000000000000 ‹1000000000000; %regex.any›;", 1),
    "indexed": (".let r = %regex.conj 3 ‹i: 3; %regex.range (%core.conv.u 256 i, 'a')›;", 3),
}


@pytest.mark.parametrize(("definitions", "end"), LONG.values(), ids=LONG)
def test_a_long_expression_with_a_small_automaton(definitions, end):
    assert tuple(program(definitions).jit(0).f(bytearray(b"aaa\0"))) == (True, end)


EXCESSIVE = {
    "exponential": (f"\n.let r = {spelled(nth_from_the_end(40))};", "10,000 states"),
    "long": ("\n.let r = %regex.conj 10000 ‹10000; %regex.any›;", "10,000 states"),
    "doubled": (chain("%regex.conj 2 (@, @)", 60), "operands"),
    "huge pack": ("\n.let r = %regex.conj 1000000000000 ‹1000000000000; %regex.any›;", "operands"),
    "quadratic": ("\n.let r = %regex.conj 9000 ‹9000; %regex.quant.optional %regex.any›;", "steps"),
}


@pytest.mark.parametrize(("definitions", "limit"), EXCESSIVE.values(), ids=EXCESSIVE)
def test_a_limit_is_reported_at_the_expression(definitions, limit):
    with pytest.raises(thorin.ThorinError, match=f"too large: .*{limit}") as caught:
        program(definitions).to_llvm()
    assert [caught.value.span.line, *[note.span.line for note in caught.value.notes]] == [3, 4]
