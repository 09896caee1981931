"""A quick differential run, and proof that the harness sees what goes wrong."""

import random
from unittest.mock import patch

import pytest
from differential import harness
from differential.generator import Generator, notes_of, programs
from differential.harness import Disagreement, compare
from differential.shrinking import shrink
from hypothesis import HealthCheck, Phase, assume, given, seed, settings

from thorin.dialects import heap
from thorin.dialects.core.arithmetic import Wrap

ADDER = """.plugin core; .plugin io;
.fun adder(n: .I32): .Fn .I32 → .I32 = return (.fn x: .I32 : .I32 = return (%core.wrap.add 0 (x, n)));
.fun .extern main(mem: %mem.M, argc: .I32): [%mem.M, .I32] =
    .ret add = adder $ argc;
    .ret other = adder $ 4I32;
    .ret four = other $ 0I32;
    .ret sum = add $ four;
    return (%io.print.int (mem, sum), 0I32);"""


@seed(1)
@settings(
    max_examples=30, deadline=None, database=None, phases=[Phase.generate], suppress_health_check=list(HealthCheck)
)
@given(programs(4))
def test_every_way_to_run_a_generated_program_agrees(text):
    with patch.object(harness, "REFERENCE_SECONDS", 0.2):  # the long run takes the slow programs
        assume(compare(text) is not None)  # a disagreement raises


FEATURES = [
    "match", "list", "tree", "sum with a tag", "sum of empty cases and boxes", "recursion that rebuilds data",
    "closure in data", "Ref with a closure", "Array with data", "overwritten reference", "slot with a closure",
    "freed allocation with references", "possible cycle", "aggregate of closures in a tail call",
    "array of over 16 closures", "selection among fresh closures", "slot in a loop", "slot of run-time size in a loop",
    "slot of a function that is suspended", "handler that is passed down", "handler that throws again",
    "throw with a counted payload", "generator", "return that is entered again",
    "wide struct", "array of 1000 elements or more", "large value with closures", "large value with boxes",
    "large parameter", "large loop variable", "large value in a sum or a box", "large value in memory",
    "insertion into a value that stays live", "insertion into a dead value", "nested insertion",
    "very many parameters and captures", "self-application", "pure call under branches",
    "recursive call that selections share", "function with an awkward name", "export with an awkward name",
]  # fmt: skip


@pytest.fixture(scope="module")
def sample():
    below = random.Random(1).randrange
    return [Generator(below, 4).program() for _ in range(500)]


@pytest.mark.parametrize("feature", FEATURES)
def test_the_shortest_program_with_a_feature_agrees(feature, sample):
    having = [text for text in sample if feature in notes_of(text)]
    assert having, "the generator does not reach it"
    assert compare(min(having, key=len)) is not None


@pytest.mark.parametrize(
    "body",
    [
        """.lam g(x: .I32)@(.ff): .I32 = x;
        .let y = g argc;
        .lam r(b: .Bool)@(.ff): .I32 = (s .tt, y)#b .and .lam s(b: .Bool)@(.ff): .I32 = (r b, argc)#b;
        return (mem, (r, s)#odd (%core.icmp.e (s odd, argc)))""",
        ".lam r(b: .Bool)@(.ff): .I32 = (r .tt, argc)#b; return (mem, r (%core.bit1.neg 0 odd))",
    ],
    ids=["a call that a recursive group needs", "a recursive call without the function's own parameter"],
)
def test_programs_that_once_disagreed(body):
    head = ".plugin core; .fun .extern main(mem: %mem.M, argc: .I32): [%mem.M, .I32] ="
    assert compare(f"{head} .let odd = %core.conv.u 2 argc; {body};") is not None


def test_the_closure_forms_are_reported():
    assert "heap closure" in compare(ADDER)


def test_a_wrong_result_is_noticed(monkeypatch):
    monkeypatch.setattr(Wrap, "emit", lambda self, b, call: b.values(call.arg)[0])
    with pytest.raises(Disagreement, match="native code at -O0: another result"):
        compare(ADDER)


def test_a_failure_is_shrunk(monkeypatch):
    monkeypatch.setattr(Wrap, "emit", lambda self, b, call: b.values(call.arg)[0])
    body = "return (%io.print.int (mem, argc), %core.wrap.add 0 (argc, 4I32))"
    small = shrink(f".fun .extern main(mem: %mem.M, argc: .I32): [%mem.M, .I32] = {body};")
    assert "%io" not in small
    with pytest.raises(Disagreement, match="native code at -O0: another result"):
        compare(small)


def test_a_crash_is_noticed(monkeypatch):
    monkeypatch.setattr(Wrap, "emit", lambda self, b, call: b.instr("load volatile i32, ptr null"))
    with pytest.raises(Disagreement, match="native code at -O0: SIG"):
        compare(ADDER)


def test_a_leak_is_noticed(monkeypatch):
    monkeypatch.setattr(heap.Count, "execute", lambda *_: None)
    with pytest.raises(Disagreement, match=r"after reclaim at -O0: .*never freed"):
        compare(ADDER)


def test_a_program_that_runs_too_long_is_skipped(monkeypatch):
    monkeypatch.setattr(harness, "REFERENCE_SECONDS", 0.2)
    assert compare(".con .extern main(mem: %mem.M, n: .I32) = main (mem, n);") is None
