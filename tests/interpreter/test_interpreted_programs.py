"""What programs mean."""

import tracemalloc

import pytest
from support.interpreting import PRELUDE, program, run

import thorin
from thorin.backends.interpreter import call, run_main
from thorin.dialects.base import Dialect, Effect, Op

STAGES = [[], ["lower"], ["mem-normalize"], ["optimize"], ["closure-convert"], ["reclaim"]]

PROGRAMS = {
    "an effect that nothing needs is dead": (".let _ = show (m, 1I32); return (show (m, 2I32), 0I32)", "2"),
    "equal effects happen once": (
        """.con k(a b: M) = return (a, 0I32);
        k (show (m, argc), show (m, argc))""",
        "1",
    ),
    "an effect moves into the arm that needs it": (
        """.con no() = return (show (m, 1I32), 0I32);
        .con yes() = return (show (m, 2I32), 0I32);
        (no, yes)#(%core.icmp.e (argc, 1I32)) ()""",
        "2",
    ),
    "a closure captures the loaded value": (
        """.let (m1, p) = %mem.slot (.I32, 0) (m, 0);
        .let (m2, x) = %mem.load (%mem.store (m1, p, argc), p);
        .con later(m: M) = return (show (m, x), 0I32);
        .con change(m: M) = later (%mem.store (m, p, 9I32));
        change m2""",
        "1",
    ),
    "an effect without variables happens in each lambda that uses it": (
        """.con second(_: M) = return (show (%mem.m, 7I32), 0I32);
        second (show (%mem.m, 7I32))""",
        "7 7",
    ),
    "only the selected call is made": (
        """.lam sum(n: .I32)@(.ff): .I32 =
            (%core.wrap.add 0 (n, sum (%core.wrap.sub 0 (n, 1I32))), 0I32)#(%core.icmp.e (n, 0I32));
        return (show (m, sum (%core.wrap.mul 0 (argc, 10I32))), 0I32)""",
        "55",
    ),
    "a direct-style call returns twice": (
        """.let (m1, cell) = %mem.alloc (.Cn [M, .I32], 0) m;
        .fun mark(m: M): [M, .I32] = return (%mem.store (m, cell, return), 1I32);
        .let (m2, x) = %direct.cps2ds (M, [M, .I32]) mark m1;
        .let (m3, again) = %mem.load (show (m2, x), cell);
        .con more(m: M) = again (m, %core.wrap.add 0 (x, 1I32));
        .con done(m: M) = return (m, 0I32);
        (more, done)#(%core.icmp.e (x, 3I32)) m3""",
        "1 2 3",
    ),
    "a counted loop": (
        """.con body(i: .I32, m: M, next: .Cn M) = next (show (m, i));
        %affine.For (.i32, 1, M) (argc, 8I32, 3I32, m, body, .cn m: M = return (m, 0I32))""",
        "1 4 7",
    ),
    "types and sizes are arguments": (
        """.con keep(T: *, n: .Nat, m: M, x: T, k: .Cn [M, T]) = {
            .let (m1, p) = %mem.alloc («n; T», 0) m;
            .let last = %mem.lea (n, ‹n; T›, 0) (p, %core.idx n 0 (%core.nat.sub (n, 1)));
            k (%mem.load (%mem.store (m1, last, x), last)) };
        .con done(m: M, (_: .I8, x: .I32)) = return (show (m, x), 0I32);
        keep ([.I8, .I32], %core.nat.mul (3, %core.bitcast .Nat argc), m, (1I8, 5I32), done)""",
        "5",
    ),
    "a long array": (
        """.let (m1, p) = %mem.alloc («100000; .I32», 0) m;
        .let last = %mem.lea (100000, ‹100000; .I32›, 0) (p, 99999_100000);
        .let (m2, x) = %mem.load (%mem.store (m1, p, ‹100000; argc›), last);
        return (show (m2, .ins (‹40; x›, 3_40, 8I32)#(%core.conv.u 40 argc)), 0I32)""",
        "1",
    ),
    "a pack that uses its index": (
        "return (show (m, ‹i: 40; %core.conv.u .i32 i›#(%core.conv.s 40 (%core.minus 0 argc))), 0I32)",
        "39",
    ),
    "an operation as a value": (
        """.con apply(f: [.I32, .I32] → .I32) = return (show (m, f (argc, 6I32)), 0I32);
        apply (%core.wrap.sub @.i32 0)""",
        "-5",
    ),
    "a pointer survives as an integer": (
        """.let (m1, p) = %mem.alloc ([.I32, .I32], 0) m;
        .con read(m: M, address: .I64) = {
            .let (m2, x) = %mem.load (m, %core.bitcast (Ptr .I32) (%core.wrap.add 0 (address, 4I64)));
            return (show (m2, x), 0I32) };
        read (%mem.store (m1, p, (3I32, 4I32)), %core.bitcast .I64 p)""",
        "4",
    ),
    "undefined values may be computed and copied": (
        """.let (m1, p) = %mem.slot (.I32, 0) (m, 0);
        .let (m2, unset) = %mem.load (m1, p);
        .con k(m: M, unused: .I32) = return (show (m, 0I32), 0I32);
        k (%mem.store (m2, p, unset), %core.wrap.shl 0 (unset, 99I32))""",
        "0",
    ),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_program_means_the_same_before_and_after_each_pass(name):
    body, expected = PROGRAMS[name]
    module = program(body)
    for passes in STAGES:
        outcome = run_main(module.run(*passes).world, capture=True, check_leaks=passes == ["reclaim"])
        assert (outcome.status, outcome.stdout.split()) == (0, expected.split()), passes


def test_main_gets_its_command_line():
    body = """.let (m1, word) = %mem.load (m, %mem.lea (⊤:.Nat, ‹⊤:.Nat; Ptr .I8›, 0) (argv, 2I32));
        .let (m2, letter) = %mem.load (m1, word);
        return (%io.print.str (m2, (letter, '!')), %core.wrap.add 0 (argc, 256I32))"""
    assert run(body, args=["one", "two"]) == (3, "t!")


def test_output_that_is_not_captured_goes_to_the_standard_output(capfd):
    assert run_main(program("return (%io.print.float (m, 0.1:%math.F64), 0I32)").world) == (0, None)
    assert capfd.readouterr().out == "0.1"


COUNTDOWN = """.fun .extern down(n: .I32): .I32 =
    .con zero() = return 0I32;
    .con more() = down (%core.wrap.sub 0 (n, 1I32), {});
    (more, zero)#(%core.icmp.e (n, 0I32)) ();"""


def test_deep_recursion_needs_no_stack():
    world = thorin.parse(PRELUDE + COUNTDOWN.format(".cn r: .I32 = return (%core.wrap.add 0 (r, 2I32))")).world
    assert call(world, "down", [10_000]) == 20_000


def test_a_long_loop_needs_no_more_memory_than_a_short_one(monkeypatch):
    monkeypatch.setattr("thorin.backends.interpreter.machine.COLLECT_EVERY", 200)
    world, peaks = thorin.parse(PRELUDE + COUNTDOWN.format("return")).world, []
    for count in (300, 1500):
        tracemalloc.start()
        call(world, "down", [count])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 2 * peaks[0]


SWAP = ".fun .extern swap(m: M, (a: .I8, x: %math.F32)): [%math.F32, M, [.I8, .I8]] = return (x, m, (a, 1I8));"


@pytest.mark.parametrize("passes", STAGES)
def test_call_takes_and_gives_numbers(passes):
    world = thorin.parse(PRELUDE + SWAP).run(*passes).world
    assert call(world, "swap", [(-1, 0.5)]) == call(world, "swap", [255, 0.5]) == (0.5, (255, 1))


@pytest.mark.parametrize(
    ("name", "args", "message"),
    [
        ("other", [], "exports no `other`"),
        ("swap", [1], "takes 2 numbers, but got 1"),
        ("swap", [256, 0.5], "256 is not a value of type `.I8`"),
        ("swap", [1, "x"], "'x' is not a value"),
    ],
)
def test_call_refuses_what_does_not_fit(name, args, message):
    with pytest.raises(thorin.ThorinError, match=message):
        call(thorin.parse(PRELUDE + SWAP).world, name, args)


def test_a_plugin_gives_meaning_by_execute_or_by_lower():
    dialect = Dialect("mine", ".ax %mine.greet: %mem.M → %mem.M; .ax %mine.twice: .I32 → .I32; .ax %mine.odd: .I32;")

    @dialect.op("greet")
    class Greet(Effect):
        def execute(self, machine, mem):
            machine.write(b"hello")

    @dialect.op("twice")
    class Twice(Op):
        def lower(self, world, call):
            return world.call("%core.wrap.add", world.nat_lit(0), world.tuple([call.arg, call.arg]))

    def run_with(result):
        text = f".fun .extern main(m: M, argc: .I32): [M, .I32] = return (%mine.greet m, {result});"
        return run_main(thorin.parse(PRELUDE + text, dialects=[dialect]).world, capture=True)

    assert run_with("%mine.twice argc") == (2, "hello")
    with pytest.raises(thorin.ThorinError, match=r"`%mine.odd` cannot be interpreted"):
        run_with("%mine.odd")
