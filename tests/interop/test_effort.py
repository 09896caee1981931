"""Which functions `run` keeps from LLVM's optimizer."""

import pytest

from thorin.backends.native.effort import LONG, OFTEN, cold_functions, spare_cold_functions

FILLER = "  call void @tick()\n" * LONG
CALL = "  call void @long()\n"
LOOP = "  br label %again\nagain:\n{}  br i1 undef, label %again, label %done\ndone:\n"


def module(main, long=FILLER):
    return (
        f"define i32 @main() {{\nstart:\n{main}  ret i32 0\n}}\n\n"
        f"define internal void @long() {{\nstart:\n{long}  ret void\n}}\n"
    )


def test_a_long_function_that_runs_once_is_spared():
    assert "@long() noinline optnone {" in spare_cold_functions(module(CALL))
    assert cold_functions(module(CALL)) == {"long"}


@pytest.mark.parametrize(
    "text",
    [
        module(CALL, long=""),
        module(CALL, long=LOOP.format(FILLER)),
        module(CALL, long=FILLER + CALL),
        module(LOOP.format(CALL)),
        module(CALL * OFTEN),
        module(CALL + "  call void @atexit(ptr @long)\n"),
    ],
    ids=["short", "loops", "recursive", "in a loop", "called often", "address taken"],
)
def test_what_is_short_or_may_run_often_is_optimized(text):
    assert "long" not in cold_functions(text)
