"""Random smooth programs with closures and memory, checked against central differences.

Run it for a longer search: `python tests/autodiff/smooth_programs.py FIRST_SEED COUNT`.
"""

import random
import sys
from typing import NamedTuple

import numpy as np

import thorin

PRELUDE = """
.plugin affine; .plugin autodiff; .plugin core; .plugin math;
.let M = %mem.M;
.let R = %math.F64;
.let Vec = %mem.Ptr0 «4; R»;
.let Map = .Fn [M, R] → [M, R];
.lam add(x y: R): R = %math.arith.add 0 (x, y);
.lam sub(x y: R): R = %math.arith.sub 0 (x, y);
.lam mul(x y: R): R = %math.arith.mul 0 (x, y);
.lam div(x y: R): R = %math.arith.div 0 (x, y);
.lam unit(x: R): R = mul (0.7:R, %math.tri.sin 0 x);
.lam positive(x: R): R = add (1.5:R, unit x);
.lam at(p: Vec, i: .I32): %mem.Ptr0 R = %mem.lea (4, ‹4; R›, 0) (p, %core.conv.u 4 i);
.fun twice(mem: M, g: Map, x: R): [M, R] = .ret (`mem, y) = g $ (mem, x); g ((mem, unit y), return);
.fun compose(g h: Map): Map =
    .fun both(mem: M, x: R): [M, R] = .ret (`mem, y) = h $ (mem, x); g ((mem, unit y), return);
    return both;
"""

# The second pullback adds to the shadows again, unless the function has overwritten what they stand for.
GRADIENT = """
.fun .extern gradient(mem: M, a b: R, n: .I32, p q: %autodiff.AD Vec, dp dq: Vec): [M, R, R, R, R, R] =
    .ret ((`mem, y), pullback) = %autodiff.ad f $ (mem, a, b, n, p, q);
    .ret (`mem, da, db, _, _, _) = pullback $ (mem, 1.0:R);
    .lam move(mem: M, from to: Vec): M =
        .let (`mem, values) = %mem.load (mem, from);
        %mem.store (%mem.store (mem, to, values), from, %autodiff.zero «4; R»);
    .ret (`mem, da2, db2, _, _, _) = pullback $ (move (move (mem, p#1_2, dp), q#1_2, dq), 2.0:R);
    return (mem, y, da, db, da2, db2);
"""

ANYWHERE = ["tri.sin", "tri.cos", "tri.tanh", "tri.atan", "tri.asinh", "er.f", "er.fc", "slf"]
NEAR_ZERO = ["tri.tan", "tri.asin", "tri.acos", "tri.atanh", "tri.sinh", "tri.cosh", "exp.exp", "exp.exp2", "exp.exp10"]
POSITIVE = ["exp.log", "exp.log2", "exp.log10", "rt.sq", "rt.cb", "gamma.t", "gamma.l", "rrt", "abs"]


class Scope(NamedTuple):
    reals: list
    ints: list
    vectors: list
    maps: list

    def extended(self, reals=(), ints=()):
        return Scope([*self.reals, *reals], [*self.ints, *ints], [*self.vectors], [*self.maps])


class Writer:
    def __init__(self, seed):
        self.random = random.Random(seed)
        self.count = 0

    def program(self):
        body = self.body(Scope(["a", "b"], ["n"], ["p", "q"], []), 2, "return")
        return f"{PRELUDE}.fun .extern f(mem: M, a b: R, n: .I32, p q: Vec): [M, R] =\n{body};\n{GRADIENT}"

    def fresh(self, stem):
        self.count += 1
        return f"{stem}{self.count}"

    def pick(self, names):
        return self.random.choice(names[-3:] if self.random.random() < 0.5 else names)

    def index(self, scope):
        return f"%core.wrap.add 0 ({self.pick(scope.ints)}, {self.random.randrange(4)}I32)"

    def condition(self, scope):
        if self.random.random() < 0.3:  # never near its threshold, but the compiler cannot know
            return f"%math.cmp.l 0 (unit ({self.real(scope, 1)}), {self.random.choice([-1.0, 1.0])}:R)"
        return f"%core.conv.u 2 ({self.index(scope)})"

    def cell(self, scope):
        return f"at ({self.pick(scope.vectors)}, {self.index(scope)})"

    def real(self, scope, depth=2):
        choose = self.random.choice
        if depth == 0:
            return self.pick(scope.reals) if self.random.random() < 0.9 else f"{self.random.uniform(-1, 1):.2f}:R"
        x, y = self.real(scope, depth - 1), self.real(scope, depth - 1)
        return choose(
            [
                f"{choose(['add', 'sub'])} ({x}, {y})",
                f"mul (unit ({x}), {y})",
                f"div ({x}, positive ({y}))",
                f"%math.pow 0 (positive ({x}), unit ({y}))",
                f"%math.{choose(ANYWHERE)} 0 ({x})",
                f"%math.{choose(NEAR_ZERO)} 0 (unit ({x}))",
                f"%math.{choose(POSITIVE)} 0 (positive ({x}))",
                f"({x}, {y})#(%core.conv.u 2 ({self.index(scope)}))",
                f"(.ins (‹3; {x}›, %core.conv.u 3 ({self.index(scope)}), {y}))#(%core.conv.u 3 ({self.index(scope)}))",
            ]
        )

    def body(self, scope, depth, exit):
        """Statements, and then a jump to `exit` with a token and a float."""
        known = len(scope.reals)
        simple = [self.let, self.load, self.load, self.store, self.store, self.allocate, self.pointers, self.call]
        nested = [self.closure, self.closure, self.loop, self.branch, self.recursion] * 2 if depth else []
        count = self.random.randint(1, 2 + depth)
        lines = [self.random.choice(simple + nested)(scope, depth - 1) for _ in range(count)]
        result = self.real(scope, 1)
        for name in scope.reals[known:]:
            result = f"add ({result}, unit {name})"
        last = self.fresh("x")
        lines.append(f".let (`mem, {last}) = %mem.load (mem, {self.cell(scope)});")
        return "\n".join([*lines, f"{exit} (mem, mul (0.5:R, add ({last}, {result})))"])

    def define(self, names, stem):
        names.append(self.fresh(stem))
        return names[-1]

    def let(self, scope, depth):
        value = self.real(scope)
        return f".let {self.define(scope.reals, 'x')} = {value};"

    def load(self, scope, depth):
        return f".let (`mem, {self.define(scope.reals, 'x')}) = %mem.load (mem, {self.cell(scope)});"

    def store(self, scope, depth):
        return f".let `mem = %mem.store (mem, {self.cell(scope)}, {self.real(scope)});"

    def allocate(self, scope, depth):
        room = self.random.choice(["%mem.slot («4; R», 0) (mem, 0)", "%mem.alloc («4; R», 0) mem"])
        values, name = ", ".join(self.real(scope, 0) for _ in range(4)), self.define(scope.vectors, "v")
        return f".let (`mem, {name}) = {room}; .let `mem = %mem.store (mem, {name}, ({values}));"

    def pointers(self, scope, depth):
        """An alias, by way of an array of pointers."""
        table, pair = self.fresh("t"), f"({self.pick(scope.vectors)}, {self.pick(scope.vectors)})"
        entry = f"%mem.lea (2, ‹2; Vec›, 0) ({table}, {self.condition(scope)})"
        return (
            f".let (`mem, {table}) = %mem.slot («2; Vec», 0) (mem, 0);\n"
            f".let (`mem, {self.define(scope.vectors, 'v')}) = %mem.load (%mem.store (mem, {table}, {pair}), {entry});"
        )

    def closure(self, scope, depth):
        x = self.fresh("x")
        body = self.body(scope.extended([x]), depth, "return")
        name = self.define(scope.maps, "g")
        return f".fun {name}(mem: M, {x}: R): [M, R] =\n{body};\n{self.call(scope, depth)}"

    def call(self, scope, depth):
        if not scope.maps:
            return self.let(scope, depth)
        g, h, x, made = self.pick(scope.maps), self.pick(scope.maps), self.real(scope, 1), self.fresh("g")
        condition, bind = self.condition(scope), f".ret (`mem, {self.define(scope.reals, 'x')}) ="
        return self.random.choice(
            [
                f"{bind} {g} $ (mem, {x});",
                f"{bind} twice $ (mem, {g}, {x});",
                f"{bind} ({g}, {h})#({condition}) $ (mem, {x});",
                f".ret {made} = compose $ ({g}, {h}); {bind} {made} $ (mem, {x});",
                f".let (`mem, {made}) = %mem.slot (Map, 0) (mem, 0); .let `mem = %mem.store (mem, {made}, {g});\n"
                f".let (`mem, `{made}) = %mem.load (mem, {made}); {bind} {made} $ (mem, {x});",
            ]
        )

    def with_result(self, scope, definition, name, args=""):
        return f"{definition};\n.ret (`mem, {self.define(scope.reals, 'x')}) = {name} $ (mem{args});"

    def loop(self, scope, depth):
        name, i, total = self.fresh("loop"), self.fresh("i"), self.fresh("x")
        exit = self.random.choice(["next", "next", f"(next, return)#(%core.icmp.e ({i}, 1I32))"])
        body = self.body(scope.extended([total], [i]), depth, exit)
        definition = (
            f".fun {name}(mem: M): [M, R] = .con body({i}: .I32, (mem: M, {total}: R), next: .Cn [M, R]) =\n{body};\n"
            f"%affine.For (.i32, 2, (M, R)) (0I32, n, 1I32, (mem, {self.real(scope, 0)}), body, return)"
        )
        return self.with_result(scope, definition, name)

    def branch(self, scope, depth):
        name, (yes, no) = self.fresh("branch"), [self.body(scope.extended(), depth, "return") for _ in range(2)]
        definition = (
            f".fun {name}(mem: M): [M, R] = .con yes(mem: M) =\n{yes};\n.con no(mem: M) =\n{no};\n"
            f"(no, yes)#({self.condition(scope)}) mem"
        )
        return self.with_result(scope, definition, name)

    def recursion(self, scope, depth):
        name, i, x, y = self.fresh("recurse"), self.fresh("i"), self.fresh("x"), self.fresh("x")
        arg, body = self.real(scope.extended([x]), 1), self.body(scope.extended([x, y], [i]), depth, "return")
        definition = (
            f".fun {name}(mem: M, {i}: .I32, {x}: R): [M, R] = .con base(mem: M) = return (mem, {x});\n"
            f".con deeper(mem: M) = .ret (`mem, {y}) = {name} $ (mem, %core.wrap.sub 0 ({i}, 1I32), {arg});\n{body};\n"
            f"(deeper, base)#(%core.icmp.e ({i}, 0I32)) mem"
        )
        return self.with_result(scope, definition, name, f", n, {self.real(scope, 0)}")


def central_differences(function, point, step=2e-5):
    """Of fourth order, so that the error is far below the tolerance."""
    weights = {-2: 1, -1: -8, 1: 8, 2: -1}
    slopes = [sum(w * function(point + k * step * axis) for k, w in weights.items()) for axis in np.eye(len(point))]
    return np.array(slopes) / (12 * step)


def relative_error(found, expected):
    return np.linalg.norm(found - expected) / max(np.linalg.norm(expected), 1e-3)


def error_of(seed):
    """The relative error of one program's gradient. Seeds take turns at the optimization levels."""
    native = thorin.parse(Writer(seed).program(), f"seed {seed}").jit(seed % 3)
    point, n = np.random.default_rng(seed).uniform(-1, 1, 10), 2 + seed % 2

    def f(x):
        return native.f(x[0], x[1], n, x[2:6].copy(), x[6:].copy())

    first, second = np.zeros(10), np.zeros(10)
    duals = (point[2:6].copy(), second[2:6]), (point[6:].copy(), second[6:])
    value, first[0], first[1], second[0], second[1] = native.gradient(*point[:2], n, *duals, first[2:6], first[6:])
    assert value == f(point)
    assert np.array_equal(second, 2 * first)
    return relative_error(first, central_differences(f, point))


if __name__ == "__main__":
    first_seed, count = map(int, sys.argv[1:])
    errors = []
    for seed in range(first_seed, first_seed + count):
        errors.append(error_of(seed))
        if not errors[-1] < 1e-6:
            print(f"seed {seed}: relative error {errors[-1]:.1e}", flush=True)
    print(f"{count} programs, largest relative error {max(errors):.1e}")
    sys.exit(not all(error < 1e-6 for error in errors))
