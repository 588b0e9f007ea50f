"""A rank's piece answers for the whole graph, however the nodes are shared out."""

from collections import Counter

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.learning.requirements.checks import PROPERTY, EncodedGraph, Input
from tests.ranks import PeerStoppedError, on_threads, piece_of

RANKS = 3


@st.composite
def shared_graphs(draw):
    """A small graph whose property `n` numbers its nodes, and each node's rank."""
    extra = draw(st.lists(st.integers(0, RANKS - 1), max_size=6))
    owner = np.array(draw(st.permutations([*range(RANKS), *extra])))
    node = st.integers(0, len(owner) - 1)
    edges = draw(st.lists(st.tuples(node, node, st.integers(0, 1)), max_size=12))
    source, target, code = np.array(edges, np.int32).reshape(-1, 3).T
    fields = {"type_names": ("A", "B"), "type_code": code}
    numbers = {"n": np.arange(len(owner))}
    return LocalGraph(len(owner), source, target, properties=numbers, **fields), owner


@given(shared_graphs())
def test_totals_and_values_are_those_of_the_whole_graph(shared):
    whole, owner = shared
    nodes = np.arange(whole.num_nodes)[::-2]

    def answers(graph):
        n = graph.properties["n"]
        return (
            graph.totals(),
            (graph.count(n % 2 == 0), graph.any(n == 0), graph.any(n < 0)),
            (graph.all(n > 0), graph.all(n >= 0)),
            graph.unique(n // 2).tolist(),
            graph.values_at(n, nodes).tolist(),
            graph.all_nodes(["n"]).properties["n"].tolist(),
            graph.used_types(),
        )

    found = on_threads(lambda comm: answers(piece_of(whole, owner, comm)), RANKS)
    assert found == [answers(whole)] * RANKS


@given(shared_graphs())
def test_a_rank_sees_each_relationship_at_its_nodes_and_the_values_beyond(shared):
    whole, owner = shared

    def check(comm):
        graph = piece_of(whole, owner, comm)
        around, n = graph.neighbourhood(), graph.neighbourhood_values(graph.properties["n"])
        seen = zip(n[around.source], n[around.target], around.type_code, strict=True)
        every = zip(whole.source, whole.target, whole.type_code, strict=True)
        assert Counter(seen) == Counter(e for e in every if comm.rank in owner[[*e[:2]]])
        fetched = graph.halo.fetch(torch.from_numpy(graph.properties["n"]))
        assert fetched.tolist() == n[graph.num_nodes :].tolist()

    on_threads(check, RANKS)


def test_a_property_is_constant_even_if_one_small_rank_has_the_only_other_value():
    owner = np.arange(200) == 0
    whole = LocalGraph.edgeless(200, properties={"p": np.where(owner, 7.5, 1.5)})
    encoding = FeatureEncoding.fit(whole, ["p"], [], whole.having(), None)

    def is_constant(comm):
        graph = piece_of(whole, owner, comm)
        return EncodedGraph(graph, encoding, encoding(graph), ()).is_constant(Input(PROPERTY, "p"))

    assert on_threads(is_constant) == [True, True]


def test_a_collective_that_one_rank_skips_fails_and_does_not_hang():
    with pytest.raises(PeerStoppedError):
        on_threads(lambda comm: comm.rank and comm.sum(1))
