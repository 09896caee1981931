"""A long run of random ML programs. From the root: `PYTHONPATH=tests python -m random_ml --programs 500`."""

import argparse
import sys

from random_ml.generator import program
from random_ml.harness import agreed


def main():
    parser = argparse.ArgumentParser(prog="python -m random_ml", description=__doc__)
    parser.add_argument("--programs", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0, help="that of the first program")
    options = parser.parse_args()
    failures = lines = 0
    for seed in range(options.seed, options.seed + options.programs):
        text = program(seed)
        lines += text.count("\n")
        try:
            agreed(text, levels=[2 if seed % 2 else seed // 2 % 2])
        except Exception as error:
            failures += 1
            print(f"(* seed {seed}: {error!r} *)\n{text}", flush=True)
    print(f"{options.programs - failures} programs agree and leak nothing, {failures} fail; {lines} lines in all")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
