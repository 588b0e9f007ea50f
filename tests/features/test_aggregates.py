"""Relationship properties as node features."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from gpart_neo4j.features import MAX_AGGREGATE_COLUMNS
from gpart_neo4j.features.aggregate_fitting import fit_aggregates
from gpart_neo4j.features.blocks import dense
from gpart_neo4j.features.encoding import FeatureEncoding
from tests.graphs import column, graph_of
from tests.ranks import on_threads, piece_of

NODES = 50


def random_graph(seed, types=2, size=300):
    """It has loops, parallel relationships, nodes with none, and gaps in each property."""
    rng = np.random.default_rng(seed)
    graph = graph_of(NODES, rng.integers(NODES - 5, size=(size, 2)), age=rng.normal(size=NODES))
    colours = rng.choice(np.array(["red", "green", None]), size)
    amounts = np.where(rng.random(size) < 0.3, np.nan, rng.lognormal(size=size))
    return replace(
        graph,
        type_names=tuple(f"T{number}" for number in range(types)),
        type_code=rng.integers(types, size=size, dtype=np.int32),
        relationship_properties={"amount": amounts, "colour": column(colours.tolist())},
        key_digest=np.arange(NODES),
    )


def encoding_of(graph):
    types = dict.fromkeys(graph.relationship_properties, graph.type_names)
    aggregates = fit_aggregates(graph, types, graph.having(), None).aggregates
    own = FeatureEncoding.fit(graph.sample()[0], ["age"], [], np.ones(NODES, bool), None)
    return replace(own, aggregates=aggregates)


@pytest.mark.parametrize("seed", range(3))
def test_each_aggregate_is_what_pandas_computes(seed):
    graph = random_graph(seed)
    frame = pd.DataFrame(graph.relationship_properties)
    aggregates = encoding_of(graph).aggregates
    assert len(aggregates) == 8
    for one in aggregates:
        rows = np.array(graph.type_names)[graph.type_code] == one.types[0]
        node = (graph.source if one.outgoing else graph.target)[rows]
        values, x = frame[one.name][rows], one(graph)
        given, (encoder,) = values.notna().to_numpy(), one.encoders
        encoded = pd.DataFrame(dense(encoder(values.to_numpy()[given])))
        mean = encoded.groupby(node[given]).mean()
        np.testing.assert_allclose(x[mean.index, : mean.shape[1]], mean, atol=1e-5)
        share = pd.Series(given).groupby(node).mean()
        np.testing.assert_allclose(x[share.index, mean.shape[1]], share, atol=1e-6)
        if one.name == "amount":
            found = values[given].groupby(node[given]).agg(["min", "max", "sum"])
            assert (pd.DataFrame(x[found.index, -3:]).rank().values == found.rank().values).all()


@pytest.mark.parametrize("seed", range(3))
def test_features_depend_neither_on_the_order_of_relationships_nor_on_ranks(seed):
    graph = random_graph(seed)
    x = encoding_of(graph)(graph)
    shuffled = replace(graph, **graph.relationships(np.random.default_rng(0).permutation(300)))
    np.testing.assert_allclose(encoding_of(shuffled)(shuffled), x, atol=1e-5)

    def on_rank(comm):
        piece = piece_of(graph, np.arange(NODES) % 3, comm)
        return piece.gather(encoding_of(piece)(piece))

    np.testing.assert_allclose(on_threads(on_rank, 3)[0], x, atol=1e-5)


def test_taking_an_input_out_of_the_features_equals_encoding_a_graph_without_it():
    graph = random_graph(0)
    encoding = encoding_of(graph)
    x, colour = encoding(graph), graph.relationship_properties["colour"]
    np.testing.assert_array_equal(
        encoding.without(x, [], [], [("amount", graph.having())]),
        encoding(replace(graph, relationship_properties={"colour": colour})),
    )
    fewer = graph.with_relationships(graph.type_code == 0)
    np.testing.assert_array_equal(encoding.with_relationships_of(x, fewer), encoding(fewer))


def test_plain_columns_have_each_number_once_and_no_soft_bin():
    graph = random_graph(0)
    encoding = encoding_of(graph)
    x, plain = encoding(graph), encoding.plain_columns
    value, is_missing = x[:, encoding.columns_of("age")][:, plain[encoding.columns_of("age")]].T
    assert (value.argsort() == graph.properties["age"].argsort()).all()
    assert not is_missing.any()
    assert plain[encoding.columns_of("amount", of_relationships=True)].sum() == 4 * 6
    assert plain[encoding.columns_of("colour", of_relationships=True)].all()


def test_hundreds_of_types_and_properties_give_a_bounded_width():
    graph = random_graph(0, types=300, size=3000)
    assert encoding_of(graph)(graph).shape[1] < 250
    amount = graph.relationship_properties["amount"]
    own = {f"p{n}": np.where(graph.type_code == n, amount, np.nan) for n in range(100)}
    types = {f"p{n}": [f"T{n}"] for n in range(100)}
    graph = replace(graph, relationship_properties=own)
    kept, too_wide = fit_aggregates(graph, types, graph.having(), None)
    assert len(kept) + len(too_wide) == 200
    assert FeatureEncoding({}, [], kept)(graph).shape[1] < MAX_AGGREGATE_COLUMNS + 64
