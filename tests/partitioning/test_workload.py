"""Cuts for a workload's calls, and the weights that generated calls get."""

import numpy as np
import pytest

from gpart_neo4j.partitioning import methods, metrics
from gpart_neo4j.partitioning.goal import Goal
from gpart_neo4j.partitioning.spreading import with_load_spread
from gpart_neo4j.stores.neo4j.read.workload.weights import Draw, call_weights
from tests.graphs import graph_of


def test_busy_nodes_are_shared_out_though_they_would_fit_in_one_part():
    graph = graph_of(800, [(i, i + 1) for i in range(799)])
    goal, options = Goal(2, 0.03, np.ones(800)), methods.PartitionOptions(quality="fast")
    load = 1.0 * (np.arange(800) < 200)
    cut = methods.partition(graph, goal, options)
    part = with_load_spread(cut, load, graph, goal, options).part
    assert np.bincount(cut.part, load).max() == 200
    assert np.bincount(part, load).max() <= 125
    assert np.bincount(part).max() <= goal.capacity
    assert metrics.edge_cut(graph, part) <= 5


def test_generated_calls_are_weighted_like_the_samples_unless_those_look_evenly_drawn():
    sizes, draw = np.array([1] * 90 + [8] * 10), Draw(np.zeros(100, bool), 100, 0)
    _, test = call_weights(np.full(9, 9), sizes, draw)
    assert (test[:9].sum(), test[9:-1][sizes == 8].sum()) == (0, pytest.approx(0.95))
    _, test = call_weights(np.array([1] * 17 + [9] * 3), sizes, draw)
    assert test[20:-1][sizes == 8].sum() == pytest.approx(0.11, abs=0.01)


def test_held_out_calls_are_not_fitted_and_stand_for_the_nodes_without_a_call():
    is_held_out = np.arange(10) < 2
    fit, test = call_weights(np.ones(1, int), np.ones(10, int), Draw(is_held_out, 1000, 0))
    assert (fit[1:3].sum(), test[1:3].sum()) == (0, pytest.approx(0.992))
