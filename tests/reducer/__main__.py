"""Reduces a generated program for each planted bug, twice. From the folder `tests`: `python -m reducer [NAME ...]`."""

import os
import random
import re
import subprocess
import sys
import time

from differential.generator import Generator
from reducer.bugs import BUGS

MIN_INPUT, MAX_RESULT, MAX_SECONDS = 100, 25, 180


def reduce(name, source, hash_seed):
    """The result, the number of tests, and the seconds on the clock and on the processor."""
    command = [sys.executable, "-m", "reducer.bugs", name, "reduce", "-", *BUGS[name].options.split(), "-o", "-"]
    start, used = time.monotonic(), sum(os.times()[2:4])
    done = subprocess.run(
        command, input=source, capture_output=True, text=True, env=os.environ | {"PYTHONHASHSEED": hash_seed}
    )
    if done.returncode or f"keeping this: {name}:" not in done.stderr:
        sys.exit(f"{name}: {done.stderr}")
    tests = re.search(r"in (\d+) tests", done.stderr)[1]
    return done.stdout, tests, time.monotonic() - start, sum(os.times()[2:4]) - used


def check(name):
    source = Generator(random.Random(BUGS[name].seed).randrange, 8).program()
    (result, tests, clock, processor), (again, _, clock_again, _) = (reduce(name, source, seed) for seed in "12")
    before, after, slower = source.count("\n"), result.count("\n"), max(clock, clock_again)
    print(f"// {name}: from {before} lines to {after} in {tests} tests, {processor:.0f} s of processor time")
    print(
        f"// The slower run took {slower:.0f} s, and both gave {'the same' if result == again else 'ANOTHER'} result."
    )
    print(result, flush=True)
    return before >= MIN_INPUT and after <= MAX_RESULT and slower <= MAX_SECONDS and result == again


if __name__ == "__main__":
    missed = [name for name in sys.argv[1:] or BUGS if not check(name)]
    sys.exit(f"out of bounds: {', '.join(missed)}" if missed else 0)
