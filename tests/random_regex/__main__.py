"""A long run of random regular expressions. From the root: `PYTHONPATH=tests python -m random_regex`."""

import argparse
import sys

from random_regex.harness import cases, disagreements, native

BATCH = 100


def main():
    parser = argparse.ArgumentParser(prog="python -m random_regex", description=__doc__)
    parser.add_argument("--expressions", type=int, default=2000)
    parser.add_argument("--texts", type=int, default=20, help="for each expression")
    parser.add_argument("--seed", type=int, default=0, help="that of the first expression")
    options = parser.parse_args()
    seeds, failures, results = range(options.seed, options.seed + options.expressions), 0, []
    for number, first in enumerate(range(0, len(seeds), BATCH)):
        batch = list(cases(seeds[first : first + BATCH], options.texts))
        found = native(batch, level=2 * (number % 2))
        results += found
        for line in disagreements(batch, found):
            failures += 1
            print(line, flush=True)
    matches = sum(matched for matched, _ in results)
    print(f"{len(seeds)} expressions on {len(results)} texts, of which {matches} match: {failures} disagree")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
