"""Regular expressions among the rest of the language."""

import ast
from pathlib import Path

import pytest

import thorin
from thorin.dialects import regex
from thorin.testing import run_passes

PRELUDE = """.plugin core; .plugin math; .plugin regex; .let M = %mem.M; .let Top = ⊤:.Nat; .let Real = %math.F64; \
.let word = %regex.quant.plus %regex.cls.w; .let digits = %regex.quant.plus %regex.cls.d; \
.let text = %static.string "12ab cd"; \
.lam score.(n: .Nat)(mem: M, matched: .Bool, end: .Idx n): [M, .I32] = \
(mem, %core.wrap.add 0 (%core.conv.u .i32 end, (0I32, 100I32)#matched));
"""
MAIN = ".fun .extern f(mem: M, one: .I32): [M, .I32] ="

# Each `f 1` gives the position, plus 100 for a match.
PROGRAMS = {
    "through lambdas": (
        f""".lam list(item: RE, comma: Char): RE =
            %regex.conj 2 (item, %regex.quant.star (%regex.conj 2 (%regex.lit comma, item)));
        .lam apply(operator: RE → RE)(r: RE): RE = operator r;
        {MAIN} return (score (apply %regex.quant.optional (list (word, ' ')) (mem, text, one)));""",
        107,
    ),
    "unrolled": (
        f""".lam times(n: .Nat, r: RE)@(%core.pe.known n): RE =
            (%regex.conj 2 (r, times (%core.nat.sub (n, 1), r)), %regex.empty)#(%core.ncmp.e (n, 0));
        {MAIN} return (score (times (2, %regex.any) (mem, text, one)));""",
        103,
    ),
    "polymorphic": (
        f""".fun scan.(n: .Nat)(mem: M, s: Str n, at: .Idx n)@(.ff): Res n = return (word (mem, s, at));
        {MAIN} .let (`mem, s) = %mem.slot («5; Char», 0) (mem, 0);
            .ret result = scan $ (%mem.store (mem, s, "ab_ \\0"), s, 1_5);
            return (score result);""",
        103,
    ),
    "run-time size": (
        f"""{MAIN} .let n = %core.nat.add (%core.bitcast .Nat one, 7);
            return (score (word (mem, %core.bitcast (Str n) text, %core.idx n 0 1)));""",
        104,
    ),
    "size 1": (
        f"""{MAIN} .let (`mem, s) = %mem.slot (Char, 0) (mem, 0);
            return (score ((%regex.quant.star word) @1 (%mem.store (mem, s, 0I8), s, 0_1)));""",
        100,
    ),
    "parameter": (
        f""".fun scan(mem: M, r: RE): [M, .I32] = return (score (r (mem, text, 0I32)));
        {MAIN} .ret (`mem, a) = scan $ (mem, digits); .ret (`mem, b) = scan $ (mem, %regex.cls.s);
            return (mem, %core.wrap.add 0 (a, b));""",
        102,
    ),
    "parameter at a size": (
        f""".fun scan(mem: M, r: RE): [M, .I32] = return (score (r (mem, %core.bitcast (Str 8) text, 1_8)));
        {MAIN} .ret (`mem, a) = scan $ (mem, digits); .ret (`mem, b) = scan $ (mem, %regex.cls.s);
            return (mem, %core.wrap.add 0 (a, b));""",
        103,
    ),
    "selected": (f"{MAIN} return (score ((digits, word)#(%core.icmp.e (one, 1I32)) (mem, text, 0I32)));", 104),
    "stored": (
        f"""{MAIN} .let (`mem, cell) = %mem.slot (RE, 0) (mem, 0);
            .let (`mem, r) = %mem.load (%mem.store (mem, cell, digits), cell);
            return (score (r (mem, text, 0I32)));""",
        102,
    ),
    "before a store": (
        f"""{MAIN} .let (`mem, s) = %mem.slot («3; Char», 0) (mem, 0);
            .let (`mem, matched, end) = word (%mem.store (mem, s, "ab\\0"), s, 0_3);
            .con later(mem: M) = return (score (%mem.store (mem, s, "  \\0"), matched, end));
            later mem;""",
        102,
    ),
    "table": (f"{MAIN} return (score (%regex.conj 200 ‹200; %regex.cls.w› (mem, text, one)));", 4),
}


@pytest.mark.parametrize(("text", "expected"), PROGRAMS.values(), ids=PROGRAMS)
def test_a_program_runs_and_parses_back_after_each_pass(text, expected):
    module = thorin.parse(PRELUDE + text)
    assert module.jit(0).f(1) == module.jit(2).f(1) == expected
    assert thorin.parse(str(module)).call("f", 1) == expected
    for name in "lower", "mem-normalize", "optimize", "closure-convert", "reclaim":
        assert thorin.parse(str(run_passes(module, name))).call("f", 1) == expected, name


def test_an_expression_has_one_function_for_all_sizes():
    uses = """.let (`mem, _, end) = word (mem, text, 0I32);
        .let (`mem, _, `end) = word (mem, %core.bitcast (Str 8) text, %core.conv.u 8 end);
        return (score (word (mem, text, end)));"""
    graph = thorin.nodes(thorin.parse(PRELUDE + MAIN + uses).run("lower").world.exports.values())
    assert sum(isinstance(node, thorin.Lam) and node.name == "regex" for node in graph) == 1


@pytest.mark.parametrize("pattern", ["word", "%regex.disj 2 (word, %regex.conj 200 ‹200; %regex.cls.w›)"])
def test_a_gradient_through_a_function_that_matches(pattern):
    module = thorin.parse(f"""{PRELUDE}
        .fun scaled(mem: M, x: Real): [M, Real] =
            .let (`mem, _, end) = ({pattern}) (mem, text, 0I32);
            return (mem, %math.arith.mul 0 (%math.arith.mul 0 (x, x), %math.conv.u2f %math.f64 end));
        .fun .extern f(mem: M, x: Real): [M, Real] =
            .ret ((`mem, _), pullback) = %autodiff.ad scaled $ (mem, x);
            pullback ((mem, 1.0:Real), return);""")
    assert module.jit(0).f(3.0) == module.jit(2).f(3.0) == module.call("f", 3.0) == 24.0


@pytest.mark.parametrize(
    ("pattern", "message"),
    [
        ("%regex.lit c", "`c` is not a literal"),
        ("%regex.range ('a', c)", "`c` is not a literal"),
        ("%regex.conj n ‹n; word›", "`n` is not a literal"),
        ("%regex.quant.star r", "`r` is not built from the operators"),
        ("%regex.quant.star (word, digits)#(%core.icmp.e (c, 'a'))", "is not built from the operators"),
        ("%regex.complement word", "only a class can be negated"),
    ],
)
def test_a_bad_expression_is_reported_at_its_line(pattern, message):
    text = f""".fun g(mem: M, c: Char, n: .Nat, r: RE): [M, .I32] =
        .let bad = {pattern};
        return (score (%regex.conj 2 (word, bad) (mem, text, 0I32)));
        {MAIN} g ((mem, 'a', 2, word), return);"""
    for use in thorin.Module.to_llvm, lambda module: module.call("f", 1):
        with pytest.raises(thorin.ThorinError, match=message) as caught:
            use(thorin.parse(PRELUDE + text))
        assert caught.value.span.line == 3


def test_an_operator_as_a_value_is_reported_where_it_is_passed():
    text = f""".fun g(mem: M, operator: RE → RE): [M, .I32] = return (score (operator word (mem, text, 0I32)));
        {MAIN} g ((mem, %regex.quant.star), return);"""
    with pytest.raises(thorin.ThorinError, match="known at compile time") as caught:
        thorin.parse(PRELUDE + text).to_llvm()
    assert (caught.value.span.file, caught.value.span.line) == ("<string>", 3)


def test_the_dialect_imports_only_public_names():
    for file in Path(regex.__file__).parent.glob("*.py"):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("thorin"):
                assert node.module.startswith(regex.__name__) or {name.name for name in node.names} <= {*thorin.__all__}
