"""Types are in one class exactly if they are equal."""

import random
from itertools import combinations

import pytest

import thorin
from thorin.analysis.type_classes import TypeClasses
from thorin.ir.fingerprint import Fingerprints


def read(declarations, names):
    params = ", ".join(f"%mem.Ptr0 {name}" for name in names)
    world = thorin.parse(f".plugin core; {declarations} .lam .extern f(x: [.I8, {params}]): [] = ();").world
    return world, world.exports["f"].type.dom.ops[1:]


def random_type(rng, names, depth):
    if not depth:
        return rng.choice(names[-2:])
    a, b = random_type(rng, names, rng.randrange(depth)), random_type(rng, names, rng.randrange(depth))
    return f"[%mem.Ptr0 {a}, %mem.Ptr0 {b}]"


@pytest.mark.parametrize("seed", range(10))
def test_random_recursive_types(seed):
    rng, names, text = random.Random(seed), [".I8"], ""
    for k in range(16):
        names = [*names[: rng.randint(1, len(names))], f"T{k}"]
        text += f".rec T{k} = {random_type(rng, names, 2)};"
    world, types = read(text, [f"T{k}" for k in range(16)])
    classes, fingerprints = TypeClasses(world), Fingerprints(world)
    for a, b in combinations(types, 2):
        assert world.equal(a, b) == (classes.of(a) is classes.of(b))
        assert not world.equal(a, b) or fingerprints.of(a) == fingerprints.of(b)


@pytest.mark.parametrize(
    "declarations",
    [
        ".rec A = [.I8, %mem.Ptr0 A]; .rec B = [.I8, %mem.Ptr0 [.I8, %mem.Ptr0 B]];",
        ".rec A = [%mem.Ptr0 A, %mem.Ptr0 A]; .rec B = [%mem.Ptr0 A, %mem.Ptr0 B];",
        ".rec A = [%mem.Ptr0 A, %mem.Ptr0 A]; .let B = «2; %mem.Ptr0 A»;",
        ".rec A = %data.Sum ([], %data.Box A); .let B = %data.Sum ([], %data.Box A);",
        ".let A = [n: .Nat, «n; .I8»]; .let B = [m: .Nat, «m; .I8»];",
    ],
)
def test_other_spellings(declarations):
    world, (a, b) = read(declarations, "AB")
    classes = TypeClasses(world)
    assert a is not b and classes.of(a) is classes.of(b)


def test_types_that_differ_only_deep_down():
    chain = "".join(f".rec T{k + 1} = [%mem.Ptr0 T{k + 1}, %mem.Ptr0 T{k}];" for k in range(50))
    world, types = read(".let T0 = .I8;" + chain, [f"T{k}" for k in range(50)])
    assert len(set(map(Fingerprints(world).of, types))) == 50
