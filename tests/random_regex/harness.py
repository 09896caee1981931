"""Compares the dialect with the reference, on many expressions in one module."""

from random import Random

from random_regex.generator import expression, literals, sample, spelled
from random_regex.reference import match

import thorin

PRELUDE = ".plugin core; .plugin regex; .let M = %mem.M; .let Text = Str (⊤:.Nat);\n"


def cases(seeds, texts):
    """For each seed an expression, and texts with their starts."""
    for seed in seeds:
        random = Random(seed)
        regex = expression(random, random.choice([2, 3, 3, 4, 4, 5]))
        yield regex, [sample(random, regex) for _ in range(texts)]


def functions(cases, export=""):
    return "".join(
        f".fun {export} f{i}(mem: M, text: Text, at: .I32): [M, .Bool, .I32] = "
        f"return (({spelled(regex)}) (mem, text, at));\n"
        for i, (regex, _) in enumerate(cases)
    )


def native(cases, level):
    exports = thorin.parse(PRELUDE + functions(cases, ".extern")).jit(level)
    return [
        tuple(getattr(exports, f"f{i}")(bytearray(text), start))
        for i, (_, samples) in enumerate(cases)
        for text, start in samples
    ]


def interpreted(cases):
    calls = [
        f".ret (`mem, `matched, `end) = f{i} $ (mem, %static.string {literals(text)}, {at}I32);"
        ".let `mem = %io.print.uint (%io.print.str (%io.print.uint (mem, matched), ' '), end);"
        ".let `mem = %io.newline mem;\n"
        for i, (_, samples) in enumerate(cases)
        for text, at in samples
    ]
    main = f".fun .extern main(mem: M): [M, .I32] = {''.join(calls)} return (mem, 0I32);"
    lines = thorin.parse(PRELUDE + functions(cases) + main).interpret().stdout.splitlines()
    return [tuple(map(int, line.split())) for line in lines]


def disagreements(cases, results):
    samples = [(regex, text, start) for regex, samples in cases for text, start in samples]
    return [
        f"{spelled(regex)} on {text} from {start}: {result}, not {expected}"
        for (regex, text, start), result in zip(samples, results, strict=True)
        if result != (expected := match(regex, text, start))
    ]
