"""A partition is valid or refused, with every method, whatever the graph."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j.errors import UsageError
from gpart_neo4j.partitioning import methods, metrics
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.repair import repair
from tests.graphs import graph_of, ring_of_cliques, star

QUICK_GAP = methods.GapOptions(GapSettings(epochs=3))
PLANS = {
    "fast": methods.PartitionOptions("auto", "fast"),
    "balanced": methods.PartitionOptions("auto", "balanced"),
    "best": methods.PartitionOptions("auto", "best"),
    "metis": methods.PartitionOptions("metis"),
    "multilevel": methods.PartitionOptions("multilevel"),
    "multilevel best": methods.PartitionOptions("multilevel", "best"),
    "gap": methods.PartitionOptions("gap", gap=QUICK_GAP),
    "gap unrefined": methods.PartitionOptions("gap", gap=replace(QUICK_GAP, refine=False)),
}
WEIGHTS = st.sampled_from([0, 1e-300, 0.001, 0.5, 1, 1, 2, 7, 1e9, 1e200])


@pytest.fixture(scope="module", params=PLANS)
def plan(request, device):
    return replace(PLANS[request.param], device=device.type)


@st.composite
def cases(draw):
    nodes = draw(st.integers(1, 40))
    node = st.integers(0, nodes - 1)
    edges = draw(st.lists(st.tuples(node, node), max_size=120))
    weight = draw(st.none() | st.lists(WEIGHTS, min_size=len(edges), max_size=len(edges)))
    some = st.sampled_from([0, 0.25, 1, 1, 2, 3])
    node_weight = draw(st.just([1] * nodes) | st.lists(some, min_size=nodes, max_size=nodes))
    scale = draw(st.sampled_from([1, 1, 1e-6, 1e15]))
    imbalance = draw(st.sampled_from([0, 0.03, 0.03, 0.5, 20]))
    goal = Goal(draw(st.integers(1, nodes)), imbalance, scale * np.array(node_weight, float))
    return graph_of(nodes, edges, weight), goal


def assert_valid(part, goal):
    assert sorted(set(part.tolist())) == list(range(goal.num_parts))
    limit = (1 + goal.imbalance) * math.ceil(goal.node_weight.sum() / goal.num_parts)
    assert max(goal.node_weight[part == p].sum() for p in set(part)) <= limit * (1 + 1e-12)


@settings(max_examples=60)
@given(case=cases())
def test_any_graph_gives_a_valid_partition_or_a_refusal(plan, case):
    graph, goal = case
    try:
        part = methods.partition(graph, goal, plan).part
    except UsageError as error:
        refusal = str(error)
    else:
        return assert_valid(part, goal)
    assert "`imbalance`" in refusal
    # Filling the lightest part in turn always succeeds with this much slack.
    assert goal.node_weight.mean() * graph.num_nodes / goal.num_parts + goal.node_weight.max() > (
        goal.capacity
    )
    assert set(goal.node_weight) != {1}
    return None


@settings(max_examples=150)
@given(case=cases(), data=st.data())
def test_pinned_nodes_stay_in_a_valid_partition_or_it_is_refused(case, data):
    graph, goal = case
    parts = st.integers(0, goal.num_parts - 1)
    pinned, size = np.full(graph.num_nodes, -1, np.int32), graph.num_nodes
    for node, part in data.draw(
        st.dictionaries(st.integers(0, size - 1), parts, min_size=1)
    ).items():
        pinned[node] = part
    goal, is_pinned = replace(goal, pinned=pinned), pinned >= 0
    start = np.array(data.draw(st.lists(parts, min_size=size, max_size=size)), np.int32)
    try:
        goal.require_feasible()
        part = repair(Problem.from_graph(graph, goal.num_parts), goal, start)
    except UsageError:
        if set(goal.node_weight) == {1}:
            sizes = np.bincount(pinned[is_pinned], minlength=goal.num_parts)
            assert sizes.max() > goal.capacity or (sizes == 0).sum() > (~is_pinned).sum()
        return
    assert_valid(part, goal)
    assert (part[is_pinned] == pinned[is_pinned]).all()


SHAPES = {
    "star": star(6000),
    "pairs": graph_of(6000, [(i, i + 1) for i in range(0, 6000, 2)]),
    "one edge": graph_of(6000, [(0, 1)]),
    "a forest": graph_of(1400, np.random.default_rng(0).integers(1400, size=(600, 2))),
    "loops and repeats": graph_of(3000, [(i, i) for i in range(3000)] + [(0, 1), (1, 0)] * 500),
}


@pytest.mark.parametrize("shape", SHAPES)
def test_degenerate_shapes_give_valid_partitions(plan, shape):
    graph = SHAPES[shape]
    goal = Goal(7, 0.03, np.ones(graph.num_nodes))
    assert_valid(methods.partition(graph, goal, plan).part, goal)


def test_a_star_keeps_as_many_leaves_with_its_centre_as_fit(plan):
    goal = Goal(4, 0, np.ones(4000))
    assert metrics.edge_cut(star(3999), methods.partition(star(3999), goal, plan).part) == 3000


@pytest.mark.parametrize("name", ["fast", "balanced", "best", "metis", "multilevel"])
def test_a_ring_of_cliques_is_cut_between_the_cliques(name, device):
    graph, plan = ring_of_cliques(6, 12), replace(PLANS[name], device=device.type)
    part = methods.partition(graph, Goal(6, 0.03, np.ones(72)), plan).part
    assert metrics.edge_cut(graph, part) == 6


@pytest.mark.parametrize("name", ["fast", "balanced", "best", "metis", "multilevel"])
def test_the_lightest_edges_are_the_ones_cut(name, device):
    ring = [(i, (i + 1) % 40) for i in range(40)]
    graph = graph_of(40, ring, [0.001 if i in (6, 26) else 0.9 for i in range(40)])
    plan = replace(PLANS[name], device=device.type)
    part = methods.partition(graph, Goal(2, 0.2, np.ones(40)), plan).part
    assert metrics.edge_cut(graph, part) == pytest.approx(0.002)


def test_one_thread_gives_the_same_answer_twice(plan):
    if plan.method == "gap" and plan.device != "cpu":
        pytest.skip("a GPU adds floats up in no fixed order")
    graph = graph_of(3000, np.random.default_rng(0).integers(3000, size=(9000, 2)))
    goal = Goal(5, 0.03, np.ones(3000))
    first, second = (methods.partition(graph, goal, plan).part for _ in range(2))
    assert (first == second).all()


def test_a_node_heavier_than_a_part_is_refused_with_the_key_to_change():
    with pytest.raises(UsageError, match=r"one node weighs 100.*`imbalance`"):
        methods.partition(
            star(3), Goal(2, 0.03, np.array([100.0, 1, 1, 1])), methods.PartitionOptions()
        )
