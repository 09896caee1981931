"""What the manager runs unasked, and that the forms which decide it are true."""

import pytest

import thorin
from thorin.backends.interpreter import run_main
from thorin.passes.manager import Form, Observer
from thorin.passes.pipeline import FLAT, MEM_FIRST

PRELUDE = ".let M = %mem.M; .let Op = .Cn [M, .I32, .Cn [M, .I32]];"
ADD = ".con add(mem: M, x: .I32, j: .Cn [M, .I32]) = j (mem, %core.wrap.add 0 (x, n));"
IN_A_TUPLE = f"""{PRELUDE}
.con apply(mem: M, p: [Op, .I32], k: .Cn [M, .I32]) = p#0_2 (mem, p#1_2, k);
.con .extern main(mem: M, n: .I32, k: .Cn [M, .I32]) =
    {ADD}
    apply (mem, (add, n), .cn (mem: M, y: .I32) = apply (mem, (add, y), k));
"""
IN_A_SLOT = f"""{PRELUDE}
.con .extern main(mem: M, n: .I32, k: .Cn [M, .I32]) =
    {ADD}
    .let (`mem, cell) = %mem.slot ([Op, .I32], 0) (mem, 0);
    .con next(mem: M) = .let (`mem, p) = %mem.load (mem, cell); p#0_2 (mem, p#1_2, k);
    next (%mem.store (mem, cell, (add, 2I32)));
"""


class Steps(Observer, list):
    def after(self, step, world):
        self.append(step)


def steps_of(module, *passes):
    steps = Steps()
    module.run(*passes, verify=True, observers=[steps])
    return steps


def test_a_closure_in_a_tuple_parameter_stays_on_the_stack():
    module = thorin.parse(IN_A_TUPLE)
    assert MEM_FIRST.violation(module.world) is None and FLAT.violation(module.world)
    assert steps_of(module, "reclaim") == ["mem-normalize", "closure-convert", "reclaim"]
    printed = thorin.parse(str(module))
    assert run_main(printed.world, check_leaks=True).status == 3
    assert "%clos.pack.stack" in str(printed) and "@malloc" not in printed.to_llvm(0)


def test_a_form_that_a_pass_undoes_is_made_again():
    module = thorin.parse(IN_A_SLOT)
    assert steps_of(module, "promote-slots", "closure-convert")[-3:] == [
        "promote-slots",
        "mem-normalize",
        "closure-convert",
    ]
    assert module.interpret().status == 3


def test_a_converted_program_with_a_tuple_parameter_is_left_alone():
    module = thorin.parse(f"""{PRELUDE}
    .let D = [M, .I32, .Cn [M, .I32]];
    .con code(mem: M, self: %clos.Closure D, x: .I32, k: .Cn [M, .I32]) = k (mem, x);
    .con apply(mem: M, p: [%clos.Closure D, .I32], k: .Cn [M, .I32]) = %clos.call p#0_2 (mem, p#1_2, k);
    .con .extern main(mem: M, k: .Cn [M, .I32]) = apply (mem, (%clos.static D code, 7I32), k);
    """)
    text = str(module)
    assert str(module.run("mem-normalize", "optimize", verify=True)) == text
    assert module.jit().main() == 7


def test_a_form_of_ones_own_is_checked_after_the_one_that_it_builds_on():
    small = Form(
        "small", lambda world: thorin.CLOSED.violation(world) or thorin.Note("it is not"), builds_on=thorin.CLOSED
    )
    module = thorin.parse(IN_A_TUPLE)
    with pytest.raises(thorin.ThorinError, match="must be small, but it is not"):
        module.run(thorin.Pass("mine", print, needs=(small,)))
