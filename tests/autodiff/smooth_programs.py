"""Random smooth programs with closures and memory, checked against central differences.

Run it for a longer search: `python tests/autodiff/smooth_programs.py FIRST_SEED COUNT DEPTH`.
"""

import math
import random
import re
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
.let Bytes = %mem.Ptr0 «⊤:.Nat; .I8»;
.let Row = %mem.Ptr0 «⊤:.Nat; R»;
.lam bytes(p: %mem.Ptr0 R): Bytes = %core.bitcast Bytes p;
.lam nth(p: Row, i: .I32): %mem.Ptr0 R = %mem.lea (⊤:.Nat, ‹⊤:.Nat; R›, 0) (p, i);
.cfun memcpy[M, Bytes, Bytes, .I64]: [M, Bytes];
.cfun memmove[M, Bytes, Bytes, .I64]: [M, Bytes];
.cfun memset[M, Bytes, .I32, .I64]: [M, Bytes];
.cfun calloc[M, .I64, .I64]: [M, Bytes];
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

# Called at once, a pullback reads its inputs again.
PROMPT = """
.fun .extern prompt(mem: M, a b: R, n: .I32, p q: %autodiff.AD Vec): [M, R, R] =
    .ret ((`mem, _), pullback) = %autodiff.ad f $ (mem, a, b, n, p, q);
    .ret (`mem, da, db, _, _, _) = pullback $ (mem, 1.0:R);
    return (mem, da, db);
"""

# Each has a moderate value and slope, by way of numbers near the ends of the range.
EXTREMES = [
    "div (%math.exp.log 0 (%math.slf 0 (mul (-250.0:R, positive ({})))), 250.0:R)",
    "sub (%math.tri.asinh 0 (mul (1e200:R, positive ({}))), 461.0:R)",
    "mul (1e-180:R, div (1e-10:R, mul (1e-190:R, positive ({}))))",
    "mul (1e-200:R, %math.hypot 0 (1e200:R, mul (1e200:R, {})))",
]

# The first value of a counter, the test under which its loop goes on, and its step.
COUNTERS = [
    ("0I32", "ul ({}, n)", 1),
    ("-1I32", "sg (n, {})", 1),
    ("n", "ne ({}, 0I32)", -1),
    ("n", "sg ({}, -1I32)", -1),
    ("3I32", "ul ({}, n)", 1),
    ("0I32", "sle ({}, n)", 2),
]

REFUSALS = r"cannot differentiate (memory that is reached|floats that are read|`%data)|this pointer may or may not"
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
        self.writes_arguments = self.random.random() < 0.5

    def program(self, depth):
        scope = Scope(["a", "b"], ["n"], ["p", "q"], [])
        body = f"{self.allocate(scope, 0)}\n{self.body(scope, depth, 'return')}"
        header = ".fun .extern f(mem: M, a b: R, n: .I32, p q: Vec): [M, R] ="
        return f"{PRELUDE}{header}\n{body};\n{GRADIENT if self.writes_arguments else PROMPT}"

    def target(self, scope):
        """A vector that may be written. The names of aliases start with `w`."""
        return self.pick([name for name in scope.vectors if self.writes_arguments or name[0] == "v"])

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
                choose(EXTREMES).format(x) if self.random.random() < 0.3 else x,
                f"({x}, {y})#(%core.conv.u 2 ({self.index(scope)}))",
                f"(.ins (‹3; {x}›, %core.conv.u 3 ({self.index(scope)}), {y}))#(%core.conv.u 3 ({self.index(scope)}))",
            ]
        )

    def body(self, scope, depth, exit):
        """Statements, and then a jump to `exit` with a token and a float."""
        known = len(scope.reals)
        simple = [self.let, self.load, self.load, self.store, self.store, self.allocate, self.pointers, self.call]
        simple += [self.copy, self.clear, self.walk, self.scratch, self.counted, self.counted, self.data]
        simple += [self.unsafe] * (self.random.random() < 0.2)
        nested = [self.closure, self.closure, self.loop, self.branch, self.recursion] * 3 if depth else []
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
        return f".let `mem = %mem.store (mem, at ({self.target(scope)}, {self.index(scope)}), {self.real(scope)});"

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
            f".let (`mem, {self.define(scope.vectors, 'w')}) = %mem.load (%mem.store (mem, {table}, {pair}), {entry});"
        )

    def copy(self, scope, depth):
        """Within one vector, the two runs overlap."""
        target, source, (to, at) = self.target(scope), self.pick(scope.vectors), self.random.sample(range(2), 2)
        name, size = self.random.choice([("memmove", 24), ("memcpy", 8)])
        pointers = f"bytes (at ({target}, {to}I32)), bytes (at ({source}, {at}I32))"
        return f".ret (`mem, _) = {name} $ (mem, {pointers}, {size}I64);"

    def clear(self, scope, depth):
        target = self.random.choice(["{}", "%autodiff.stop {}"]).format(self.target(scope))
        byte = self.random.choice([0, 63])
        return self.random.choice(
            [
                f".ret (`mem, _) = memset $ (mem, bytes (at ({target}, 1I32)), {byte}I32, 16I64);",
                f".let `mem = %mem.store (mem, at ({target}, {self.index(scope)}), 0.25:R);",
                f".let `mem = %mem.store (mem, %core.bitcast (%mem.Ptr0 .I64) (at ({target}, 2I32)), 0I64);",
            ]
        )

    def scratch(self, scope, depth):
        """It is filled as a whole, or starts as zeros, and is given back."""
        name, fill, value = self.fresh("s"), self.real(scope, 0), self.real(scope, 1)
        make = self.random.choice(
            [
                f".ret (`mem, {name}) = calloc $ (mem, 40I64, 8I64); .let `{name} = %core.bitcast Row {name};",
                f".let (`mem, {name}) = %mem.alloc («40; R», 0) mem;"
                f".let `mem = %mem.store (mem, {name}, ‹40; {fill}›);",
            ]
        )
        cells = [f"nth ({name}, %core.bit2.and_ 0 ({self.index(scope)}, 1I32))" for _ in range(2)]
        stored = f"%mem.store (mem, {cells[0]}, {value})"
        use = f".let (`mem, {self.define(scope.reals, 'x')}) = %mem.load ({stored}, {cells[1]});"
        return f"{make}\n{use} .let `mem = %mem.free (mem, {name});"

    def walk(self, scope, depth):
        name, start = self.fresh("walk"), self.pick(scope.vectors)
        definition = f""".fun {name}(mem: M): [M, R] =
            .con step(mem: M, left: .I32, here: Row, total: R) =
                .con more(mem: M) = .let (`mem, x) = %mem.load (mem, nth (here, 0I32));
                    step (mem, %core.wrap.sub 0 (left, 1I32), %core.bitcast Row (nth (here, 1I32)),
                        add (unit total, mul (x, unit x)));
                (more, .cn mem: M = return (mem, total))#(%core.icmp.e (left, 0I32)) mem;
            step (mem, n, {start}, {self.real(scope, 0)})"""
        return self.with_result(scope, definition, name)

    def counted(self, scope, depth):
        """A loop that calls nothing, perhaps around a branch or another."""
        name, i, total = self.fresh("count"), self.fresh("i"), self.fresh("x")
        (first, test, step), inner = self.random.choice(COUNTERS), scope.extended([total], [i])
        kinds = [self.load, self.store, self.let, self.allocate, *[self.counted, self.fork] * (depth >= 0)]
        lines = [self.load(inner, -1), *[self.random.choice(kinds)(inner, depth - 1) for _ in range(2)]]
        definition = f""".fun {name}(mem: M): [M, R] = .let leave = return;
            .con step(mem: M, {i}: .I32, {total}: R) =
                .con more(mem: M) = {" ".join(lines)}
                    step (mem, %core.wrap.add 0 ({i}, {step}I32), add (unit {total}, unit ({self.real(inner, 1)})));
                (.cn mem: M = leave (mem, {total}), more)#(%core.icmp.{test.format(i)}) mem;
            step (mem, {first}, {self.real(scope, 0)})"""
        return self.with_result(scope, definition, name)

    def fork(self, scope, depth):
        name, arms = self.fresh("fork"), [f"{self.store(scope, 0)} return (mem, {self.real(scope, 1)})" for _ in "ny"]
        choice = f"(.cn mem: M = {arms[0]}, .cn mem: M = {arms[1]})#({self.condition(scope)}) mem"
        return self.with_result(scope, f".fun {name}(mem: M): [M, R] = {choice}", name)

    def data(self, scope, depth):
        """An integer goes through an array, and a closure through a box."""
        name, g = self.fresh("d"), self.pick(scope.maps) if scope.maps else None
        index = f".let (`mem, {name}) = %data.array (mem, 2I64, {self.index(scope)});\n"
        index += f".let (`mem, {self.define(scope.ints, 'i')}) = %data.read (mem, {name}, 1I64);"
        if not g:
            return index
        boxed = f"%data.unbox ((%data.box {g}, %data.box {self.pick(scope.maps)})#({self.condition(scope)}))"
        return f"{index} .let {self.define(scope.maps, 'g')} = {boxed}; {self.call(scope, depth)}"

    def unsafe(self, scope, depth):
        """What may be refused: a pointer by way of an integer, a float as a word, and one in an array."""
        name, source, target, value = self.fresh("u"), self.cell(scope), self.target(scope), self.real(scope, 0)
        x, words = self.define(scope.reals, "x"), "%core.bitcast (%mem.Ptr0 .I64)"
        moved = f"%core.wrap.add 0 (%core.bitcast .I64 {target}, 8I64)"
        return self.random.choice(
            [
                f".let (`mem, {x}) = %mem.load (mem, %core.bitcast (%mem.Ptr0 R) ({moved}));",
                f".let (`mem, {name}) = %mem.load (mem, {words} ({source})); .let {x} = {value};\n"
                f".let `mem = %mem.store (mem, {words} (at ({target}, 0I32)), {name});",
                f".let (`mem, {name}) = %data.array (mem, 1I64, {value});"
                f".let (`mem, {x}) = %data.read (mem, {name}, 0I64);",
            ]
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


def error_of(seed, depth=2):
    """The relative error of one program's gradient, or None if it is refused. Seeds take turns at the levels."""
    writer = Writer(seed)
    module = thorin.parse(writer.program(depth), f"seed {seed}")
    try:
        native = module.jit(seed % 3)
    except thorin.ThorinError as error:
        assert re.match(REFUSALS, error.message) and error.span, error
        return None
    point, n = np.random.default_rng(seed).uniform(-1, 1, 10), 2 + seed % 2

    def f(x):
        return native.f(x[0], x[1], n, x[2:6].copy(), x[6:].copy())

    first, second, expected = np.zeros(10), np.zeros(10), central_differences(f, point)
    p, q = point[2:6].copy(), point[6:].copy()
    if writer.writes_arguments:
        duals = (p, second[2:6]), (q, second[6:])
        value, first[0], first[1], *second[:2] = native.gradient(*point[:2], n, *duals, first[2:6], first[6:])
        assert value == f(point)
        assert np.array_equal(second, 2 * first)
    else:
        first[:2] = native.prompt(*point[:2], n, (p, first[2:6]), (q, first[6:]))
        second[:2] = native.prompt(*point[:2], n, (p, second[2:6]), (q, q))  # as its own shadow, `q` is constant
        assert np.allclose(second[:6], first[:6], rtol=1e-12, atol=1e-14) and np.array_equal(q, point[6:])
    return relative_error(first, expected)


if __name__ == "__main__":
    first_seed, count, depth = map(int, sys.argv[1:])
    errors = []
    for seed in range(first_seed, first_seed + count):
        try:
            error = error_of(seed, depth)
        except Exception as failure:
            error = math.inf
            print(f"seed {seed}: {failure!r}", flush=True)
        errors += [] if error is None else [error]
        if not (error is None or error < 1e-6):
            print(f"seed {seed}: relative error {error:.1e}", flush=True)
    print(
        f"{len(errors)} programs have a largest relative error of {max(errors):.1e}; {count - len(errors)} are refused"
    )
    sys.exit(not all(error < 1e-6 for error in errors))
