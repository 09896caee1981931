"""Each kind of edit does its job, and all that they propose is a program, in any form."""

from pathlib import Path

import pytest

import thorin
from thorin.ir.process import roomy
from thorin.reduce.edits import edited
from thorin.reduce.program import Program
from thorin.reduce.proposals import KINDS, Proposals
from thorin.reduce.search import Reduction, Verdict
from thorin.testing import assert_same

DUMPS = Path(__file__).parents[1] / "released/dumps"


def results(source, doing):
    """The text after each single edit of one kind."""
    module = thorin.parse(source)
    program, texts = Program(str(module), module), []
    with roomy():
        for edit in Proposals(program).find(KINDS[doing]):
            try:
                texts.append(edited(program, [edit]))
            except thorin.ThorinError:
                continue
    return [text for text in texts if text]


def is_same(text, expected):
    try:
        assert_same(text, expected)
    except AssertionError:
        return False
    return True


F = ".con .extern f(mem: %mem.M, x: .I32, k: .Cn [%mem.M, .I32]) ="
C = ".ccon c [%mem.M, .I32, .Cn %mem.M];"
SQUARE = "%core.wrap.mul 0 (x, x)"
EDITS = {
    "dropping exports": (f"{F} k (mem, x); .con .extern g() = g ();", f"{F} k (mem, x);"),
    "skipping calls": (f"{C} {F} c (mem, x, .cn m: %mem.M = k (m, x));", f"{F} (.cn m: %mem.M = k (m, x)) mem;"),
    "choosing arms": (f"{F} k (mem, (x, 7I32)#(%core.conv.u 2 x));", f"{F} k (mem, 7I32);"),
    "inlining": (f"{F} (.cn y: .I32 = k (mem, y)) x;", f"{F} k (mem, x);"),
    "leaving early": (f"{C} {F} c (mem, x, .cn m: %mem.M = k (m, 7I32));", f"{F} k (mem, x);"),
    "dropping effects": (
        f"{F} k (%io.print.uint (%io.print.int (mem, x), x), x);",
        f"{F} k (%io.print.uint (mem, x), x);",
    ),
    "replacing values by 0": (f"{F} k (mem, {SQUARE});", f"{F} k (mem, 0I32);"),
    "replacing values by 1": (f"{F} k (mem, {SQUARE});", f"{F} k (mem, 1I32);"),
    "replacing values by operands": (f"{F} k (mem, {SQUARE});", f"{F} k (mem, x);"),
    "dropping parameters": (
        f"{F} .con g(m: %mem.M, (a b: .I32)) = k (m, b); g (mem, (x, 7I32));",
        f"{F} .con g(m: %mem.M, b: .I32) = k (m, b); g (mem, 7I32);",
    ),
    "shortening signatures": (
        f"{F} (.cn g: .Cn [.I32, .I8] = g (x, 1I8)) (.cn (a: .I32, _: .I8) = k (mem, a));",
        f"{F} (.cn g: .Cn .I32 = g x) (.cn a: .I32 = k (mem, a));",
    ),
    "erasing types": (
        f"{F} (.cn _: %data.Box .I32 = k (mem, x)) (%data.box x);",
        f"{F} (.cn _: .I32 = k (mem, x)) 0I32;",
    ),
    "exporting a callee": (f".con g(n: .I32) = g n; {F} g x;", ".con .extern g(n: .I32) = g n;"),
    "dropping uses": (f"{F} k (%io.print.int (mem, x), x);", f"{F} k (%io.print.int (mem, x), 0I32);"),
}


@pytest.mark.parametrize("doing", EDITS)
def test_a_kind_of_edit(doing):
    source, expected = EDITS[doing]
    assert any(is_same(text, expected) for text in results(source, doing))


def test_a_value_loses_its_name_and_its_line():
    (text,) = results(f"{F} .let square = {SQUARE}; k (mem, square);", "dropping names")
    assert f"k (mem, {SQUARE})" in text


def test_main_keeps_its_signature():
    source = ".fun .extern main(mem: %mem.M, argc: .I32): [%mem.M, .I32] = return (mem, 0I32);"
    assert results(source, "dropping parameters") == results(source, "shortening signatures") == []


def reduced(module, fails):
    reduction = Reduction(module, lambda program, _: Verdict(fails(program.text), "it has the words"))
    assert reduction.verdict.fails
    sizes = [reduction.best.size, *[reduction.best.size for _ in reduction.run()]]
    assert sizes == sorted(sizes, reverse=True)
    return reduction


@pytest.mark.parametrize(
    ("dump", "words"),
    [("closures-00-elaborate", "%mem.store"), ("closures-05-reclaim", "%clos.read"), ("cps-04-reclaim", "%clos.pack")],
)
def test_a_dump_of_any_pass_is_reduced(dump, words):
    reduction = reduced(thorin.load(DUMPS / f"{dump}.thorin"), lambda text: words in text)
    assert words in reduction.best.text and reduction.best.size.lines <= 12


def test_polymorphism_and_functions_that_no_export_needs():
    source = """.lam pick(T: *, b: .Bool, x y: T)@(.ff): T = (x, y)#b;
        .lam other(x: .I32)@(.ff): .I32 = %core.wrap.mul 0 (x, x);
        .lam unused(b: .Bool)@(.ff): .I32 = pick (.I32, b, other 1I32, %core.wrap.sub 0 (other 2I32, other 3I32));"""
    text = reduced(thorin.parse(source), lambda text: "pick (.I32" in text).best.text
    assert "other" not in text


def test_a_long_program_takes_few_tests_and_none_twice():
    prints = "".join(f".let m{i + 1} = %io.print.int (m{i}, {i + 1000}I32);" for i in range(300))
    module = thorin.parse(f".con .extern f(m0: %mem.M, k: .Cn %mem.M) = {prints} k m300;")
    seen = []
    reduction = reduced(module, lambda text: seen.append(text) or "1123I32" in text)
    assert reduction.best.text.count("%io.print") == 1
    assert len(seen) == len(set(seen)) < 50
