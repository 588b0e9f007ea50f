"""A user's own PyG model gets gpart's features, batches, calibration and write-back."""

from functools import cache, partial

import numpy as np
import pytest
from torch import nn
from torch_geometric import nn as pyg

from gpart_neo4j import GPart, UsageError
from tests.graphs import communities, noisy_features, write_folder

Y, EDGES = communities(300)
X = noisy_features(Y, 1)
KEYS = {"target_property": "y", "epochs": 30, "concurrency": 1}


def sage(in_channels, out_channels, **more):
    return pyg.GraphSAGE(in_channels, 16, 2, out_channels, norm="batch_norm", **more)


class TakesData(nn.Module):
    """As PyG's introduction writes a model."""

    def __init__(self, num_features, num_classes):
        super().__init__()
        self.first = pyg.GCNConv(num_features, 16, cached=True)
        self.second = pyg.GCNConv(16, num_classes, cached=True)

    def forward(self, data):
        h = self.first(data.x, data.edge_index).relu()
        return self.second(h, data.edge_index).log_softmax(dim=1)


@pytest.fixture(scope="module")
def gp(tmp_path_factory):
    return GPart.from_files(write_folder(tmp_path_factory.mktemp("graph"), EDGES, y=Y, x=X))


@pytest.fixture(scope="module")
def trained(gp):
    return gp.classify(**KEYS, network=sage, model_name="own", replace_model=True)


@pytest.mark.parametrize(
    "factory",
    [
        lambda in_channels, out_channels: pyg.GraphSAGE(in_channels, 16, 2, out_channels),
        lambda inputs, classes: pyg.GCN(inputs, 16, 2, classes),
        partial(pyg.GAT, hidden_channels=16, num_layers=2),
        lambda: pyg.GraphSAGE(-1, 16, 2),
        TakesData,
    ],
    ids=["by name", "by position", "partial", "lazy, with no head", "forward(data), cached"],
)
@pytest.mark.parametrize("batches", [{}, {"parts": 3, "batch_size": 100}], ids=["whole", "parts"])
def test_a_model_learns_from_the_neighbours_however_it_is_written(gp, factory, batches):
    result = gp.classify(**KEYS, **batches, network=factory)
    assert [candidate["name"] for candidate in result.candidates] == ["network"]
    assert result.metrics["test"]["accuracy"] > 0.8


def test_predict_repeats_the_answers_with_the_same_factory(gp, trained):
    again = gp.predict(model_name="own", network=sage).nodes
    assert again["predictedClass"].equals(trained.nodes["predictedClass"])
    np.testing.assert_allclose(*(n["predictedProbability"] for n in (again, trained.nodes)), 1e-5)
    assert "network" not in trained.configuration


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (None, "your own network.*pass the same network= to predict"),
        (TakesData, "its weights have other shapes"),
        (partial(sage, aggr="max"), "other outputs with the same weights"),
        (partial(sage, act="tanh"), "other outputs with the same weights"),
    ],
)
def test_predict_refuses_any_other_model(gp, trained, factory, message):
    with pytest.raises(UsageError, match=message):
        gp.predict(model_name="own", network=factory)


def test_predict_notices_one_hop_less_among_ten(gp):
    def appnp(hops, inputs, classes):
        layers = [
            (nn.Linear(inputs, classes), "x -> x"),
            (pyg.APPNP(hops, 0.1), "x, edge_index -> x"),
        ]
        return pyg.Sequential("x, edge_index", layers)

    gp.classify(**KEYS, network=partial(appnp, 10), model_name="appnp")
    with pytest.raises(UsageError, match="other outputs"):
        gp.predict(model_name="appnp", network=partial(appnp, 9))


def test_predict_refuses_a_factory_that_it_would_ignore(gp):
    gp.classify(**KEYS | {"epochs": 1}, method="gcn", model_name="ours", replace_model=True)
    with pytest.raises(UsageError, match="leave `network` out"):
        gp.predict(model_name="ours", network=sage)


def test_a_model_that_is_handed_out_twice_is_trained_afresh(gp):
    same_model = cache(lambda in_channels, out_channels: sage(in_channels, out_channels))
    first, second = (gp.classify(**KEYS, network=same_model).nodes for _ in range(2))
    assert first.equals(second)


class Returns(nn.Module):
    def __init__(self, make):
        super().__init__()
        self.make = make

    def forward(self, x, edge_index):
        return self.make(x)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"network": sage(4, 3)}, "must make a model, and not be one"),
        ({"network": "sage"}, "`network` cannot be 'sage'"),
        ({"network": pyg.GraphSAGE}, "needs 'num_layers'"),
        ({"network": lambda: 3}, "must return a torch.nn.Module, not int"),
        ({"network": lambda: 1 / 0}, "could not make a model: ZeroDivisionError"),
        ({"network": lambda: sage(99, 3)}, "failed on a small graph"),
        ({"network": lambda: Returns(lambda x: (x, x))}, "returned tuple"),
        ({"network": lambda: Returns(lambda x: x.mean(0, True))}, r"returned the shape \[1, "),
        ({"network": lambda: Returns(nn.functional.dropout)}, "random even in eval mode"),
        ({"network": lambda a, b: pyg.MLP([a, b])}, "takes x but no edge_index"),
        ({"network": lambda a, b: pyg.RGCNConv(a, b, 1)}, "a layer for 1 relations"),
        ({"network": sage, "hidden_size": 8}, "cannot be used together"),
        ({"network": sage, "method": "gcn"}, "cannot be used together"),
    ],
)
def test_a_factory_that_cannot_work_is_refused_with_the_cause(gp, keys, message):
    with pytest.raises(UsageError, match=message):
        gp.classify(**KEYS, **keys)


def test_sync_needs_the_factory_and_without_it_updates_the_other_results(db):
    db.create(EDGES, y=Y.tolist(), x=X.tolist())
    gp, count = GPart(db.driver), "MATCH (p:Person) RETURN count(p.guess), count(p.part)"
    gp.classify(**KEYS, feature_properties=["x"], network=sage, write_property="guess")
    gp.partition(parts=3, write_property="part")
    db.rows("MATCH (p:Person) WHERE p.y = 1 WITH p LIMIT 6 MERGE (n:Person {x: $x}) CREATE (n)-[:KNOWS]->(p)", x=X[Y == 1].mean(axis=0).tolist())  # fmt: skip
    (skipped,) = gp.sync().left_out
    assert (skipped["name"], "pass the same network=" in skipped["reason"]) == ("guess", True)
    assert db.rows(count) == [[300, 301]]
    (skipped,) = gp.sync(network=TakesData).left_out
    assert (skipped["name"], "another network" in skipped["reason"]) == ("guess", True)
    assert db.rows(count) == [[300, 301]]
    assert not gp.sync(network=sage).left_out
    assert db.value("MATCH (p:Person) WHERE p.n IS NULL RETURN p.guess") == 1
