"""The graph algorithms, against their definitions."""

import random
from itertools import product

import pytest

import thorin
from thorin.analysis.dominators import Dominators
from thorin.ir.nodes import Lam, Var
from thorin.ir.varsets import VarSets
from thorin.ir.walk import components, nodes, reachable


def random_graph(seed):
    rng = random.Random(seed)
    size = rng.randint(2, 14)
    return {node: rng.sample(range(size), rng.randint(0, min(3, size))) for node in range(size)}


def test_dominators_also_in_irreducible_graphs():
    for seed in range(400):
        graph = random_graph(seed)
        tree = Dominators([0], graph.get)
        for a in tree.order[1:]:
            without = reachable([0], lambda node, a=a, graph=graph: [] if node == a else graph[node])
            assert all(tree.dominates(a, b) == (b == a or b not in without) for b in tree.order), seed


def test_components_come_after_those_that_they_reach():
    for seed in range(200):
        graph = random_graph(seed)
        place = {node: i for i, group in enumerate(components(graph, graph.get)) for node in group}
        reach = {node: reachable([node], graph.get) for node in graph}
        assert all((place[a] == place[b]) == (a in reach[b]) and place[b] <= place[a] for a in graph for b in reach[a])


@pytest.mark.parametrize("seed", range(20))
def test_free_variables_of_mutually_recursive_lambdas(seed):
    graph = random_graph(seed)
    members = [
        f".con g{i}(x: .I32) = (.cn () = k p{i}, .cn () = k x, {', '.join(f'.cn () = g{j} x' for j in calls)})"
        f"#(%core.conv.u {len(calls) + 2} x) ()"
        for i, calls in graph.items()
    ]
    params = " ".join(f"(p{i}: .I32)" for i in graph)
    text = f".con .extern f {params} (k: .Cn .I32) = {' .and '.join(members)}; g0 p0;"
    world = thorin.parse(text).world
    for lam in nodes(world.exports.values()):
        if isinstance(lam, Lam) and (lam.name or "").startswith("g"):
            inside = nodes([lam])
            expected = {var for var in inside if isinstance(var, Var) and var.lam not in inside}
            assert set(world.free.of(lam).to_list()) == expected


@pytest.mark.parametrize("seed", range(5))
def test_sets_of_variables(seed):
    rng, world, sets = random.Random(seed), thorin.parse("").world, VarSets()
    variables = rng.sample([world.var(world.nat) for _ in range(100)], 40)
    samples = [frozenset(rng.sample(variables, rng.choice([0, 1, 2, 5, 20, 38]))) for _ in range(20)]
    for a, b in product(samples, samples):
        for operation, expected in (sets.union, a | b), (sets.difference, a - b), (sets.intersection, a & b):
            found = operation(sets.of(a), sets.of(b))
            assert found is sets.of(expected)
            assert found.to_list() == sorted(expected, key=lambda var: -var.gid)
            assert found.age == max([var.gid for var in expected], default=-1)
            assert {var for var in variables if var in found} == expected
