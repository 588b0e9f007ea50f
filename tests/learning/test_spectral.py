"""A stored embedding serves its own graph as that changes, and no other."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gpart_neo4j.errors import UsageError
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from tests.graphs import column, communities, graph_of
from tests.training import fit, saved_and_loaded

pytestmark = pytest.mark.xdist_group("spectral")  # The tests share a trained model.

CPU, NODES = torch.device("cpu"), 2400
# With more classes than trees take, and few labels in each, position tells more than neighbours.
Y, EDGES = communities(NODES, classes=40, degree=16, affinity=0.6)
SPLIT = np.array(["train", "val", "test", "test", "test", "test", "test"])[np.arange(NODES) % 7]


def keyed(edges, num_nodes=NODES):
    new = [None] * (num_nodes - NODES)
    graph = graph_of(num_nodes, edges, y=[*Y.tolist(), *new], split=[*SPLIT.tolist(), *new])
    return replace(graph, key_digest=np.arange(num_nodes))


@pytest.fixture(scope="module")
def model():
    fitted = fit(keyed(EDGES), TaskSpec("y", "split"), TrainingOptions(quality="fast"), CPU)
    assert fitted.scores["test"]["accuracy"] > 0.95
    assert any(network.hparams.spectral for network in fitted.model.ensemble.networks)
    return saved_and_loaded(fitted.model)


def test_a_new_node_is_placed_by_its_neighbours_and_one_among_strangers_is_reported(model):
    joins = [(NODES, node) for node in np.flatnonzero(Y == 7)[:8]]
    grown = keyed([*EDGES, *joins, (NODES + 1, NODES + 2)], NODES + 3)
    prediction = model.predict(grown, CPU)
    assert prediction.estimates[NODES].argmax() == 7
    assert "2 nodes" in prediction.left_out["structural embedding"]
    assert "8 nodes" in prediction.left_out["changes to the structure"]


def test_another_graph_is_refused_whether_or_not_it_has_the_same_keys(model):
    graph, order = keyed(EDGES), np.random.default_rng(0).permutation(NODES)
    for keys in (order, NODES + order):
        with pytest.raises(UsageError, match="other keys or mostly other relationships"):
            model.predict(replace(graph, key_digest=keys), CPU)


def test_without_it_a_model_carries_to_other_keys_but_needs_known_labels():
    graph, options = keyed(EDGES), TrainingOptions(quality="fast", embeds=False)
    portable = fit(graph, TaskSpec("y", "split"), options, CPU).model
    unsplit = {**graph.properties, "split": column([None] * NODES)}
    other = replace(graph, key_digest=NODES + np.arange(NODES), properties=unsplit)
    assert (portable.predict(other, CPU).estimates.argmax(axis=1) == Y).mean() > 0.7
    with pytest.raises(UsageError, match="relies mainly on the known 'y'"):
        portable.predict(replace(other, properties={}), CPU)
    milder = replace(portable, label_reliance=replace(portable.label_reliance, lost=0.3))
    assert "the neighbours' 'y'" in milder.predict(replace(other, properties={}), CPU).left_out
