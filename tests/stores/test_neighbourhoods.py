"""The search around a node, and the weights that make a sample stand for the whole graph."""

from dataclasses import replace

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.features.aggregates import Aggregate
from gpart_neo4j.features.type_detection import encoders_for
from gpart_neo4j.graph import Graph
from gpart_neo4j.learning.trees.walks import Step, Walks
from gpart_neo4j.nn.relations import EdgeSchema, Relations
from gpart_neo4j.stores.files.assembly import plain_graph
from gpart_neo4j.stores.files.index import IndexedTables, TableIndex
from gpart_neo4j.stores.neighbourhood import search
from gpart_neo4j.stores.neighbourhood.weighting import complete, weighted
from gpart_neo4j.stores.request import Request

NODES = 40
edge_lists = st.lists(
    st.tuples(st.integers(0, NODES - 1), st.integers(0, NODES - 1), st.sampled_from("AB")),
    min_size=1,
    max_size=150,
)


def index_of(edges, nodes=NODES):
    table = pa.table(dict(zip(["source", "target", "type"], zip(*edges, strict=True), strict=True)))
    return TableIndex(
        IndexedTables.of(plain_graph(pa.table({"id": range(nodes)}), table), None), Request()
    )


def relations_of(reached):
    graph, _ = weighted(reached)
    return Relations(LocalGraph(**vars(graph)), EdgeSchema([], directed=True, weight_unit=None))


@given(edge_lists, st.integers(0, 4))
def test_a_neighbourhood_that_fits_has_every_relationship_within_its_hops(edges, hops):
    near = {0}
    for _ in range(hops):
        near |= {end for a, b, _ in edges if {a, b} & near for end in (a, b)}
    index = index_of(edges)
    reached = search.search(index, 0, hops)
    graph, rows = complete(reached)
    assert reached.is_complete
    assert sorted(rows) == [row for row, (a, b, _) in enumerate(edges) if {a, b} & near]
    types = [index.type_names[code] for code in graph.type_code]
    found = zip(reached.ids[graph.source], reached.ids[graph.target], types, strict=True)
    assert [*found] == [edges[row] for row in rows]


@given(edge_lists, st.integers(1, 4), st.sampled_from([8, 1000]))
def test_a_sample_keeps_each_nodes_degree_by_type_and_direction(edges, hops, scanned):
    index = index_of(edges + [(0, leaf, "A") for leaf in range(NODES) for _ in range(1 + leaf % 2)])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "MAX_NODES", 5)
        patch.setattr(search, "MAX_SCANNED", scanned)
        patch.setattr(search, "SAMPLE_SIZES", (6, 3))
        reached = search.search(index, 0, hops)
    graph, _ = weighted(reached)
    assert not reached.is_complete
    assert len(reached.ids) <= 5 + 6 + 3
    tables = index.indexed.tables
    source, target, code = tables.source, tables.target, tables.type_code
    for side, (whole, own) in enumerate([(source, graph.source), (target, graph.target)]):
        expected = np.bincount(whole * 2 + code, minlength=2 * NODES).reshape(-1, 2)[reached.ids]
        found = np.bincount(own * 2 + graph.type_code, graph.multiplicity[:, side], expected.size)
        is_listed = ~reached.is_cut
        assert np.allclose(found.reshape(-1, 2)[is_listed], expected[is_listed])
        assert (found.reshape(-1, 2) < expected + 1e-6).all()


def test_a_hubs_sample_is_bounded_and_stands_for_all_of_its_neighbours():
    leaves = 60_000
    edges = [(leaf, 0, "A") for leaf in range(1, leaves + 1)] + [(0, leaves + 1, "B")]
    reached = search.search(index_of(edges, leaves + 2), 1, hops=3)
    undirected = relations_of(reached).undirected
    assert len(reached.ids) < 2 * search.SAMPLE_SIZES[0]
    assert leaves + 1 in reached.ids  # The only neighbour of its type.
    assert undirected[[0]].sum() == pytest.approx(leaves + 1, rel=1e-3)
    assert undirected[0, 1] == 1  # The start is no sample of the other leaves.
    assert (undirected[[0]] @ reached.ids)[0] / leaves == pytest.approx(leaves / 2, rel=0.05)


def test_walks_in_a_sample_do_not_get_stuck_at_its_rim():
    buyers = np.arange(1, 5001)
    edges = [pair for n in buyers for pair in [(n, 0, "AT"), (n, n + 5000, "BY")]]
    index = index_of(edges, 10_001)
    reached = search.search(index, 1, hops=3)
    graph = LocalGraph(**vars(weighted(reached)[0]) | {"type_names": index.type_names})
    path = [Step("AT", "out"), Step("AT", "in"), Step("BY", "out")]
    is_far_end = (reached.ids > 5000)[:, None].astype(np.float32)
    assert is_far_end.sum() < 600
    assert Walks(graph).degree(path[1])[0] == pytest.approx(5000)
    assert Walks(graph).along(path, reached.ids == 1)(is_far_end).item() == pytest.approx(1)


def test_parallel_relationships_of_a_hub_count_as_one_neighbour():
    edges = [pair for leaf in range(1, 5001) for pair in [(leaf, 0, "A"), (0, leaf, "A")]]
    reached = search.search(index_of(edges, 5001), 0, hops=1)
    assert relations_of(reached).undirected[[0]].sum() == pytest.approx(5000, rel=1e-3)


def test_a_sampled_hub_keeps_the_aggregates_of_its_relationships_properties():
    leaves = 5000
    amount = np.random.default_rng(0).pareto(1, leaves)
    whole = Graph(leaves + 1, np.arange(1, leaves + 1), np.zeros(leaves, int))
    reached = search.search(index_of([(n, 0, "A") for n in whole.source], leaves + 1), 1, hops=2)
    sample, rows = weighted(reached, with_values=True)
    aggregate = Aggregate("amount", [], False, encoders_for(amount, None)).with_sums(
        amount[:, None]
    )
    found, expected = (
        aggregate(replace(graph, relationship_properties={"amount": values}))[0]
        for graph, values in [(sample, amount[rows]), (whole, amount)]
    )
    assert sample.num_nodes < leaves / 2
    assert np.allclose(found, expected, atol=1e-5)
