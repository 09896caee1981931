"""Makes a program small on which the runs disagree."""

import sys

from differential.generator import NOTES, notes_of
from differential.harness import SECONDS, Disagreement, compare, prepared
from differential.memory import CYCLES

import thorin
from thorin.reduce.isolation import Allowance, isolated
from thorin.reduce.search import Reduction, Verdict


def shrink(text):
    """The result disagrees at the same stage and in the same way. Undefined behaviour would be another: the source."""
    notes = f"{NOTES}{CYCLES}\n" if CYCLES in notes_of(text) else ""

    def test(program, wanted):
        def work(tell):
            try:
                compare(notes + program.text)
            except Disagreement as error:
                tell(Verdict(True, error.kind))
            else:
                tell(Verdict(False, "all runs agree"))

        return isolated(work, Allowance(seconds=10 * SECONDS))[0]

    prepared()  # once, and not in each child
    reduction = Reduction(thorin.parse(text), test)
    if not reduction.verdict.fails:
        return text
    for doing in reduction.run():
        if reduction.tests % 25 == 0:
            print(f"{reduction.best.size.lines} lines after {reduction.tests} tests, {doing}", file=sys.stderr)
    return notes + reduction.best.text
