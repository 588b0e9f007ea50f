"""Groups are spread within their limit, in a partition that is still valid, or the run is refused."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j.errors import UsageError
from gpart_neo4j.partitioning import methods, metrics, spreading
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.groups import Groups
from gpart_neo4j.partitioning.incremental.repartitioning import repartition
from gpart_neo4j.partitioning.problem import Problem
from gpart_neo4j.partitioning.repair import repair
from tests.graphs import column, graph_of, grid
from tests.partitioning.test_validity import PLANS, assert_valid, cases


def groups_of(values):
    return Groups.of_values(column(values), "kind", np.ones(len(values), bool))


def assert_spread(part, goal, lists):
    assert_valid(part, goal)
    for name in {name for own in lists for name in own}:
        parts = [p for p, own in zip(part.tolist(), lists, strict=True) if name in own]
        limit = (1 + goal.imbalance) * math.ceil(len(parts) / goal.num_parts)
        assert max(map(parts.count, parts)) <= limit


@settings(max_examples=40)
@given(case=cases(), overlap=st.sampled_from([1, 1, 3]), is_update=st.booleans(), data=st.data())
def test_any_partition_is_spread_or_refused(case, overlap, is_update, data):
    graph, goal = case
    size, parts = graph.num_nodes, st.integers(0, goal.num_parts - 1)
    own = st.lists(st.sampled_from("abcde"), max_size=overlap)
    lists = [["a"], *data.draw(st.lists(own, min_size=size - 1, max_size=size - 1))]
    pins = data.draw(st.just({}) | st.dictionaries(st.integers(0, size - 1), parts, max_size=4))
    pinned = np.array([pins.get(node, -1) for node in range(size)], np.int32)
    goal = replace(goal, groups=groups_of(lists), pinned=pinned if pins else None)
    start = goal.with_pins(np.array(data.draw(st.lists(parts, min_size=size, max_size=size))))
    start, problem = start.astype(np.int32), Problem.from_graph(graph, goal.num_parts)
    try:
        goal.require_feasible()
        if is_update:
            part = repartition(problem, goal, start, goal.num_parts, size // 4, "cpu", 0)
        else:
            part = methods.spread(problem, goal, repair(problem, goal, start), PLANS["fast"])
    except UsageError:
        assert pins or overlap > 1 or set(goal.node_weight) != {1}
        return
    assert_spread(part, goal, lists)
    assert {node: part[node] for node in pins} == pins


SIDE = 30
CORNER = [["train"] if node // SIDE < 9 and node % SIDE < 10 else [] for node in range(SIDE**2)]
GOAL = Goal(4, 0.03, np.ones(SIDE**2), groups=groups_of(CORNER))


@pytest.mark.parametrize("name", ["fast", "best", "metis", "multilevel", "gap"])
def test_every_method_spreads_a_group_that_sits_in_one_corner(name):
    part = methods.partition(grid(SIDE), GOAL, replace(PLANS[name], device="cpu")).part
    assert_spread(part, GOAL, CORNER)
    # Four quadrants cut 60 edges, and sharing the corner's rows out among them some 50 more.
    assert metrics.edge_cut(grid(SIDE), part) < (200 if name == "gap" else 125)


def test_hundreds_of_groups_smaller_than_the_parts_get_a_part_for_each_node():
    lists = [[node // 3] for node in range(SIDE**2)]
    goal = replace(GOAL, groups=groups_of(lists))
    first, second = (methods.partition(grid(SIDE), goal, PLANS["fast"]).part for _ in range(2))
    assert_spread(first, goal, lists)
    assert (first == second).all()


def test_groups_that_no_partition_can_spread_are_refused_by_name():
    goal = Goal(2, 0.03, np.ones(3), groups=groups_of([["a", "b"], ["b", "c"], ["c", "a"]]))
    with pytest.raises(UsageError, match=r"2 nodes of '[abc]' and may have 1.*`balance_by`"):
        methods.partition(graph_of(3, [(0, 1)]), goal, PLANS["fast"])


def test_pins_that_crowd_a_group_are_refused():
    pinned = np.array([0 if own else -1 for own in CORNER], np.int32)
    with pytest.raises(UsageError, match=r"pinned.*90 nodes of 'train' and may have 23"):
        replace(GOAL, pinned=pinned).require_feasible()


def test_an_update_moves_few_nodes_and_an_idle_one_none():
    problem = Problem.from_graph(grid(SIDE), 4)
    old = methods.solve(problem, GOAL, PLANS["fast"]).part
    assert (repartition(problem, GOAL, old, 4, 0, "cpu", 0) == old).all()
    lists = [*CORNER[:-12], *[["train"]] * 12]
    goal = replace(GOAL, groups=groups_of(lists))
    part = repartition(problem, goal, old, 4, 0, "cpu", 0)
    assert_spread(part, goal, lists)
    assert 0 < np.count_nonzero(part != old) <= 24
    more = replace(goal, num_parts=5)
    part = repartition(replace(problem, num_parts=5), more, old, 4, 360, "cpu", 0)
    assert_spread(part, more, lists)
    assert np.count_nonzero(part != old) <= 360


def test_a_workload_and_groups_are_both_spread():
    load = (np.arange(SIDE**2) >= SIDE**2 - 4 * SIDE) * 1.0
    cut = methods.partition(grid(SIDE), GOAL, PLANS["fast"])
    part = spreading.with_load_spread(cut, load, grid(SIDE), GOAL, PLANS["fast"]).part
    assert_spread(part, GOAL, CORNER)
    assert (
        np.bincount(part, load).max() <= 1.28 * load.sum() / 4 < np.bincount(cut.part, load).max()
    )


@pytest.mark.parametrize(
    ("values", "names", "sizes"),
    [
        (["b", None, "a", "b"], ["a", "b"], [1, 2]),
        ([1.0, math.nan, 2.0, 2.0], [1, 2], [1, 2]),
        ([[1, 1, 2], [], [2], None], [1, 2], [1, 2]),
        ([True, 1, "1", ["1", None]], [1, "1", True], [1, 2, 1]),
    ],
)
def test_each_value_or_item_is_a_group(values, names, sizes):
    groups = groups_of(values)
    assert (repr(groups.names), groups.sizes.tolist()) == (repr(names), sizes)


@pytest.mark.parametrize(
    ("values", "cause"),
    [
        ([1.0, 2.5], "holds 2.5, which is a measure"),
        ([[0.25, 1.0], None], "holds 0.25, which is a measure"),
        (["a", math.inf], "holds inf"),
        ([*range(30), 0, 1], "nearly unique: 28 of its 30 values"),
        ([[], None], "no node to balance has a value"),
    ],
)
def test_a_property_that_is_no_category_is_refused(values, cause):
    with pytest.raises(UsageError, match=cause):
        groups_of(values)
