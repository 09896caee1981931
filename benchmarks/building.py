"""Times the structured builder on many statements, against reading the same program as text."""

import argparse
import time

import thorin

PER_ROUND, ROUNDS = 10, 10  # statements, and rounds in a function


def build(statements):
    module = thorin.Module()
    with module.build_program("many") as b:
        callee = b.c_function("labs", [b.i64], b.i64)
        for number in range(statements // (PER_ROUND * ROUNDS)):
            with b.function(f"f{number}", {"x": b.i64}, b.i64, export=True) as function:
                total = b.var(function.x)
                for index in range(ROUNDS):
                    b.at(line=number * ROUNDS + index + 1)
                    one_round(b, total, callee, number + index + 2)
                b.return_(total.get())
            callee = function
    return module


def one_round(b, total, callee, constant):
    step = b.var(total.get() * constant + 1)
    i = b.var(0)
    with b.if_(step.get().slt(constant)):
        step.set(step.get() ^ total.get())
    with b.else_():
        step.set(step.get() - constant)
    with b.while_(lambda: i.get().slt(step.get())):
        total.set(total.get() + i.get())
        i.set(i.get() + 1)
    result = b.var(callee(total.get()))
    total.set(result.get() & step.get())


def timed(work, argument):
    start = time.process_time()
    result = work(argument)
    return time.process_time() - start, result


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sizes", nargs="*", type=int, default=[10_000, 100_000], metavar="STATEMENTS")
    sizes = parser.parse_args().sizes
    thorin.parse(str(build(100)))  # loads the grammar and the dialects
    print("statements  build s  parse s")
    for size in sizes:
        building, module = timed(build, size)
        text = str(module)
        del module
        print(f"{size:10} {building:8.2f} {timed(thorin.parse, text)[0]:8.2f}", flush=True)


if __name__ == "__main__":
    main()
