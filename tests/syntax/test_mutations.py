from collections import Counter

from mutation import mutants, outcome, valid_programs


def test_a_mutant_compiles_or_gets_a_diagnostic():
    programs = sorted(valid_programs(), key=len)[:25]
    tally = Counter(outcome(text, level) for _, text, level in mutants(programs, seed=0, count=200))
    assert tally["compiled"] > 10 and tally["refused"] > 10
