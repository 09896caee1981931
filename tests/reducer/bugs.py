"""Bugs to plant in the compiler. `python -m reducer.bugs NAME ARG ...` is `thorin-py ARG ...` with one of them."""

import sys
from typing import NamedTuple
from unittest.mock import patch

from thorin.cli.main import main
from thorin.dialects.affine import For
from thorin.dialects.core.arithmetic import Wrap
from thorin.ir.nodes import Lit
from thorin.passes.closure_convert import captures
from thorin.passes.mem_normalize.shapes import Shape
from thorin.passes.optimize import params
from thorin.passes.reclaim import counting


def skip_the_first_iteration(lower, self, world, call):
    begin, end, step, *rest = world.parts(call.arg)
    second = world.call("%core.wrap.add", world.nat_lit(0), world.tuple([begin, step]))
    return lower(self, world, world.app(call.callee, world.tuple([second, end, step, *rest])))


def miscount_a_nested_tuple(join, self, leaves):
    if any(len(part.leaves) > 1 for part in self.parts or ()):
        next(leaves)
    return join(self, leaves)


def take_one_literal_for_all(constant, census, sources, only_returns):
    literals = {param: arg for param, args in sources.items() for arg in args if isinstance(arg, Lit)}
    return literals | constant(census, sources, only_returns)


def forget_the_third_capture(search, self, function):
    found = search(self, function)
    return found[:2] + found[3:]


def copy_no_reference(count, self, how, value):
    if how != "dup":
        count(self, how, value)


def multiply_by_adding(emit, self, builder, call):
    return emit(Wrap("add") if self.sub == "mul" else self, builder, call)


class Bug(NamedTuple):
    owner: object
    name: str
    fault: object  # gets the right function, and its arguments
    options: str  # of `reduce`
    seed: int  # of a generated program that shows it

    def planted(self):
        right = getattr(self.owner, self.name)
        return patch.object(self.owner, self.name, lambda *args: self.fault(right, *args))


BUGS = {  # by the step that has it
    "lower": Bug(For, "lower", skip_the_first_iteration, "--disagrees", 6),
    "mem-normalize": Bug(Shape, "join", miscount_a_nested_tuple, "--crashes", 10),
    "optimize": Bug(params, "_constant", take_one_literal_for_all, "--disagrees", 3),
    "closure-convert": Bug(
        captures._References, "_search", forget_the_third_capture, "--crashes -O0 --verify-each", 12
    ),
    "reclaim": Bug(counting._Counting, "_count", copy_no_reference, "--disagrees -O0", 0),
    "native code": Bug(Wrap, "emit", multiply_by_adding, "--disagrees", 5),
}

if __name__ == "__main__":
    with BUGS[sys.argv[1]].planted():
        sys.exit(main(sys.argv[2:]))
