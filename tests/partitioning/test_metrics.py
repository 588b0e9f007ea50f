import numpy as np
import pytest

from gpart_neo4j.partitioning import metrics
from tests.graphs import graph_of


def test_scores_match_a_count_by_hand():
    # A triangle, a doubled bridge from it, and a loop on the far side.
    edges = [(0, 1), (1, 2), (2, 0), (2, 3), (3, 2), (3, 3)]
    graph = graph_of(4, edges, weight=[1, 1, 1, 2, 0.5, 4])
    scores = metrics.score(graph, np.array([0, 0, 0, 1], np.int32), 2, np.ones(4))
    assert scores.edge_cut == 2.5
    assert scores.cut_fraction == pytest.approx(2.5 / 9.5)
    assert scores.part_sizes == [3, 1]
    assert scores.imbalance == 0.5
    assert scores.normalized_cut == pytest.approx(2.5 / 8.5 + 2.5 / 10.5)
    assert scores.balancedness == pytest.approx(2 * (1 - 9 / 16 - 1 / 16))
    assert scores.communication_volume == 2
