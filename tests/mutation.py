"""Token-level mutations of valid programs. Each mutant must compile, or get a diagnostic in its own text.

python tests/mutation.py --count 20000 [--seed N] [FILE...]
"""

import argparse
import random
import signal
import sys
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

from thorin.api.module import parse
from thorin.ir.source import Limits, Source, ThorinError
from thorin.syntax import edition2024
from thorin.syntax.diagnostics import render
from thorin.syntax.mim import tokens as mim

ROOT = Path(__file__).parent.parent
SECONDS = 20  # of processor time for one mutant
LIMITS = Limits(unfolding=20_000)  # many mutants recurse for ever
LEXERS = {".thorin": edition2024.LEXER, ".mim": mim.LEXER}
ODD_TOKENS = "0 1 -1 0_1 1_2 0I64 18446744073709551615 1e999 _ return %mem.M %mem.m () [] ⊥:⊥".split()


class Hang(BaseException):
    pass


def valid_programs(paths=None, suffix=".thorin"):
    """Each file that type-checks by itself; by default, of the project's own."""
    paths = paths or sorted([*ROOT.glob(f"examples/**/*{suffix}"), *ROOT.glob(f"tests/cases/**/*{suffix}")])
    for path in paths:
        source = Source(f"mutant{path.suffix}", path.read_text(encoding="utf-8", errors="replace"))
        try:
            if "errors" not in path.parts and parse(source.text, source.name).world.reading.constants:
                yield source
        except ThorinError:
            continue


def mutate(source, rng):
    """Half of the mutations swap in a token of the same kind, so that they get past the parser."""
    text, lexer = source.text, LEXERS[Path(source.name).suffix]
    tokens = lexer.tokenize(source)
    position = rng.randrange(len(tokens))
    token, following = tokens[position], tokens[(position + 1) % len(tokens)]
    if rng.random() < 0.5:
        token = rng.choice([token for token in tokens if token.text[-1].isalnum()])
        nearby = sorted(tokens, key=lambda other: abs(other.start - token.start))[: rng.choice([40, len(tokens)])]
        new = rng.choice([other for other in nearby if other.type == token.type]).text
    else:
        other = rng.choice([rng.choice(tokens).text, rng.choice([*lexer.fixed, *ODD_TOKENS])])
        new = rng.choice(["", other, f"{token.text} {other}", f"{token.text} {token.text}", None])
        if new is None and following.start > token.start:
            return f"{text[: token.start]}{following.text} {token.text}{text[following.end :]}"
    return f"{text[: token.start]} {new or ''} {text[token.end :]}"


def outcome(source, level):
    """`compiled` or `refused`. Anything else is raised."""
    try:
        with _alarm():
            parse(source.text, source.name, limits=LIMITS).to_llvm(level)
    except ThorinError as error:
        assert error.span and not error.span.source.builtin, f"no position in the file: {error}"
        assert render("error", error.message, error.span, error.notes).startswith(f"{source.name}:")
        return "refused"
    return "compiled"


def mutants(programs, seed, count):
    for number in range(seed, seed + count):
        rng = random.Random(number)
        source = rng.choice(programs)
        yield number, Source(source.name, mutate(source, rng)), rng.choice([0, 2])


@contextmanager
def _alarm():
    def ring(*_):
        raise Hang

    previous = signal.signal(signal.SIGVTALRM, ring)
    signal.setitimer(signal.ITIMER_VIRTUAL, SECONDS)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_VIRTUAL, 0)
        signal.signal(signal.SIGVTALRM, previous)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="default: the examples and the cases")
    parser.add_argument("--count", type=int, default=20_000)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, default=Path(), help="the folder for the mutants that fail")
    args = parser.parse_args()
    tally = Counter()
    for number, source, level in mutants(list(valid_programs(args.files)), args.seed, args.count):
        try:
            tally[outcome(source, level)] += 1
        except (Exception, Hang) as error:
            tally["failed"] += 1
            path = args.keep / f"{number}-{source.name}"
            path.write_text(source.text, encoding="utf-8")
            print(f"{path} at -O{level}: {type(error).__name__}: {error}", flush=True)
        if tally.total() % 1000 == 0 or tally.total() == args.count:
            print(dict(tally), flush=True)
    return bool(tally["failed"])


if __name__ == "__main__":
    sys.exit(main())
