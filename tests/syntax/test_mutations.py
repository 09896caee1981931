from collections import Counter

import pytest
from mutation import LEXERS, mutants, outcome, valid_programs


@pytest.mark.parametrize("suffix", LEXERS)
def test_a_mutant_compiles_or_gets_a_diagnostic(suffix):
    programs = sorted(valid_programs(suffix=suffix), key=lambda source: len(source.text))[:25]
    tally = Counter(outcome(source, level) for _, source, level in mutants(programs, seed=0, count=200))
    assert tally["compiled"] > 10 and tally["refused"] > 10
