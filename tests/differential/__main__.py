"""A long differential run. From the folder `tests`: `python -m differential --programs 5000`."""

import argparse
import sys
import time
from collections import Counter
from contextlib import suppress

from differential.generator import notes_of, programs
from differential.harness import Disagreement, compare
from differential.shrinking import shrink
from hypothesis import HealthCheck, Phase, given, seed, settings


class Enough(BaseException):
    """Ends the search. Hypothesis would take an `Exception` for a failure."""


def search(count, first_seed, size, stop):
    """Compare `count` different programs. Keeps the shortest failure of each kind, or stops at the first."""
    tally, notes, failures, seen = Counter(), Counter(), {}, set()

    @seed(first_seed)
    @settings(
        max_examples=10 * count,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    @given(programs(size))
    def agree(text):
        if text in seen:
            return
        if tally["agree"] + tally["disagree"] >= count or (stop and failures):
            raise Enough
        try:
            forms = compare(text)
        except Disagreement as error:
            tally["disagree"] += 1
            failures[error.kind] = min(failures.get(error.kind, (sys.maxsize,)), (len(text), str(error), text))
        else:
            tally.update(["skipped"] if forms is None else ["agree", *forms])
        seen.add(text)
        notes.update(notes_of(text))
        tally["lines"] += text.count("\n")
        if len(seen) % 250 == 0:
            print(f"{len(seen)} programs, {tally['disagree']} disagree", file=sys.stderr, flush=True)

    with suppress(Enough):
        agree()
    return tally, notes, failures


def main():
    parser = argparse.ArgumentParser(prog="python -m differential", description=__doc__)
    parser.add_argument("--programs", type=int, default=5000, help="how many different ones to compare")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--size", type=int, default=4, help="about how many statements a program has")
    parser.add_argument("--shrink", action="store_true", help="stop at the first failure, and make it small")
    options = parser.parse_args()
    start = time.monotonic()
    tally, notes, failures = search(options.programs, options.seed, options.size, options.shrink)
    for _, problem, text in failures.values():
        print(f"// {problem!r}\n{shrink(text) if options.shrink else text}")
    agree, disagree, skipped, lines = (tally.pop(key, 0) for key in ("agree", "disagree", "skipped", "lines"))
    print(f"{agree} programs agree, {disagree} disagree, {skipped} were skipped for running too long")
    total = agree + disagree + skipped
    print(f"{lines // total} lines on average, {time.monotonic() - start:.0f} s in all")
    for title, counts, among in ("In the source", notes, total), ("When compiled", tally, agree):
        print(f"{title}:")
        for what, count in counts.most_common():
            print(f"{count / among:5.0%}  {what}")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
