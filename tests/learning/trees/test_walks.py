"""Means along typed paths, checked against walking each path by hand."""

from dataclasses import replace

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j.learning.trees.walks import Step, Walks
from tests.graphs import graph_of
from tests.ranks import on_threads, piece_of

NODES = 8
node = st.integers(0, NODES - 1)
relationships = st.lists(st.tuples(node, node, st.sampled_from("AB")), min_size=1, max_size=25)
steps = st.builds(
    Step, st.sampled_from(["A", "B", "C", None]), st.sampled_from(["out", "in", "both"])
)


def by_hand(edges, values, path, start):
    if not path:
        return values[start]
    own = [(a, b) for a, b, kind in edges if a != b and path[0].type in (None, kind)]
    ends = [b for a, b in own if a == start and path[0].direction != "in"]
    ends += [a for a, b in own if b == start and path[0].direction != "out"]
    return np.mean([by_hand(edges, values, path[1:], end) for end in ends] or [0])


@settings(max_examples=60, derandomize=True, deadline=None)
@given(relationships, st.lists(steps, max_size=3), st.sets(node, min_size=1))
def test_one_process_and_two_ranks_give_the_mean_over_all_walks(edges, path, starts):
    code = np.array([kind == "B" for *_, kind in edges], np.int32)
    graph = replace(graph_of(NODES, [e[:2] for e in edges]), type_names=("A", "B"), type_code=code)
    values, is_start = np.arange(1.0, NODES + 1) ** 2, np.isin(np.arange(NODES), [*starts])

    def means(piece):
        expected = Walks(piece).along(path, piece.local_rows(is_start))
        return piece.gather(expected(piece.local_rows(values)[:, None]), np.flatnonzero(is_start))

    right = [[by_hand(edges, values, path, start)] for start in sorted(starts)]
    owner = np.arange(NODES) % 2
    for found in [means(graph), *on_threads(lambda comm: means(piece_of(graph, owner, comm)))]:
        np.testing.assert_allclose(found, right, rtol=1e-9)
