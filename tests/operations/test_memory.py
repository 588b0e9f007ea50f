"""Estimates and refusals follow the size of the network, on graphs in files."""

from dataclasses import replace

import numpy as np
import pytest

from gpart_neo4j import GPart, GPartError, UsageError
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.serialization.file_format import CODEC
from gpart_neo4j.learning.tasks.classification.classifier import Classifier
from gpart_neo4j.learning.trainer import Trainer
from gpart_neo4j.operations import models
from gpart_neo4j.operations.config.gap import GapKeys
from gpart_neo4j.operations.core import footprints
from gpart_neo4j.operations.cuts.gap import gap_memory
from gpart_neo4j.partitioning import limits
from gpart_neo4j.stores.request import Size
from tests.graphs import communities, noisy_features, write_folder

SIZE = Size(100_000, 1_000_000, 50)


@pytest.fixture
def gp(tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path / "home"))
    y, edges = communities()
    return GPart.from_files(write_folder(tmp_path, edges, y=y, x=noisy_features(y, 1)))


@pytest.mark.parametrize(
    ("method", "key", "value"),
    [
        *[(method, "hidden_size", 4096) for method in ("auto", "gcn", "n-gcn", "graph-inception")],
        *[(method, "layers", 100) for method in ("auto", "sage", "cluster-gcn")],
        ("n-gcn", "scales", 16),
    ],
)
def test_a_larger_network_needs_more_to_train(method, key, value):
    usual = footprints.training(SIZE, TrainingOptions(method)).host
    larger = footprints.training(SIZE, TrainingOptions(method, overrides={key: value})).host
    assert larger > 1.1 * usual


def test_many_classes_need_at_least_a_table_of_probabilities_more():
    more = footprints.training(replace(SIZE, classes=2000)).host - footprints.training(SIZE).host
    assert more > SIZE.nodes * 2000 * 4


@pytest.mark.parametrize("keys", [{"hidden_size": 16_384}, {"hidden_size": 2048, "layers": 128}])
def test_a_network_that_cannot_fit_is_refused_before_training(gp, keys, monkeypatch):
    monkeypatch.setenv("GPART_MEMORY", "4GiB")
    monkeypatch.setattr(Trainer, "fit", lambda *_: pytest.fail("training began"))
    with pytest.raises(GPartError, match="Lower `hidden_size` or `layers`"):
        gp.classify(target_property="y", **keys)
    with pytest.raises(GPartError, match="Lower `hidden_size` or `layers`"):
        gp.train_gap(model_name="m", parts=2, feature_properties="x", **keys)


def test_too_many_classes_for_the_memory_are_refused_before_training(tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_MEMORY", "2GiB")
    monkeypatch.setattr(Trainer, "fit", lambda *_: pytest.fail("training began"))
    y, edges = communities(30_000, classes=2000, degree=2)
    with pytest.raises(GPartError, match=r"2,000 classes .* GiB"):
        GPart.from_files(write_folder(tmp_path, edges, y=y)).classify(target_property="y")


def test_a_wider_saved_classifier_needs_more_to_predict(gp):
    needs = []
    for size in (16, 512):
        name = f"sage-{size}"
        gp.classify(target_property="y", method="sage", hidden_size=size, epochs=1, model_name=name)
        saved = models.load(gp._store, name, "classifier")
        classifier = CODEC.decode(Classifier, saved.architecture, saved.arrays)
        needs.append(footprints.predicting(SIZE, classifier).host)
    assert needs[1] - needs[0] > SIZE.nodes * 512 * 4


def test_gap_needs_more_for_a_wider_network():
    usual, wide = (gap_memory(GapKeys(hidden_size=size), SIZE, 4).host for size in (None, 4096))
    assert wide - usual > SIZE.nodes * 4096 * 4


def test_gaps_limit_applies_to_each_training_graph(tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path / "home"))
    edges = np.vstack([communities(60)[1] + 60 * copy for copy in range(3)])
    gp = GPart.from_files(write_folder(tmp_path, edges, copy=np.arange(180) // 60))
    keys = {"model_name": "m", "replace_model": True, "parts": 2, "epochs": 1}
    monkeypatch.setattr(limits, "_MAX_PROBABILITIES", 120)
    assert gp.train_gap.estimate(graph_property="copy", **keys).node_count == 180
    assert gp.train_gap(graph_property="copy", **keys).graph_count == 3
    with pytest.raises(UsageError, match="180 nodes times 2 parts"):
        gp.train_gap(**keys)
    monkeypatch.setattr(limits, "_MAX_PROBABILITIES", 119)
    with pytest.raises(UsageError, match="60 nodes times 2 parts"):
        gp.train_gap(graph_property="copy", **keys)


def test_to_pyg_refuses_a_graph_that_cannot_fit(gp, monkeypatch):
    monkeypatch.setenv("GPART_MEMORY", "50MiB")
    with pytest.raises(GPartError, match="need about"):
        gp.to_pyg()


def test_to_pyg_refuses_text_that_is_too_large_once_it_is_dense(tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_MEMORY", "1GiB")
    words = np.random.default_rng(0).integers(15_000, size=(12_000, 10))
    text = [" ".join(f"word{number}" for number in row) for row in words]
    gp = GPart.from_files(write_folder(tmp_path, [(0, 1)], text=text, x=words[:, 0] / 7))
    assert gp.to_pyg(feature_properties="x").x.shape == (12_000, 1)
    with pytest.raises(GPartError, match="text_dimensions"):
        gp.to_pyg(feature_properties="text")
