"""`positiveClass` names the class whose probability is reported."""

import json

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from gpart_neo4j import GPart, UsageError
from tests.graphs import communities, noisy_features, write_folder

Y, EDGES = communities(300)
QUICK = {"target_property": "kind", "method": "sage", "epochs": 30, "device": "cpu"}


@pytest.fixture
def graph_with(tmp_path, monkeypatch):
    """Writes a graph whose three communities have the given classes."""
    monkeypatch.setenv("GPART_HOME", str(tmp_path / "home"))
    return lambda *classes: write_folder(
        tmp_path / "graph", EDGES, kind=[classes[y] for y in Y], x=noisy_features(Y, 2)
    )


def test_the_probability_is_that_of_the_named_class_also_from_the_saved_model(graph_with):
    gp = GPart.from_files(graph_with("a", "b", "c"))
    plain = gp.classify(**QUICK).nodes
    named = gp.classify(**QUICK, positive_class="b", model_name="m").nodes
    assert named.predictedClass.tolist() == plain.predictedClass.tolist()
    is_b, probability = plain.predictedClass == "b", named.predictedProbability
    assert 80 < is_b.sum() < 120
    assert probability[is_b].tolist() == pytest.approx(plain.predictedProbability[is_b].tolist())
    assert (probability[~is_b] <= 1 - plain.predictedProbability[~is_b] + 1e-6).all()
    served = gp.predict(model_name="m", device="cpu").nodes
    assert average_precision_score(Y == 1, served.predictedProbability) > 0.95


@pytest.mark.parametrize("positive", ["rare", "common"])
def test_average_precision_is_that_of_the_named_class(tmp_path, positive):
    kind = np.where(Y == 0, "rare", "common")
    split = np.array(["train", "train", "validation", "test"])[np.arange(300) % 4]
    _, random_edges = communities(300, affinity=0)
    folder = write_folder(tmp_path, random_edges, kind=kind, split=split, x=noisy_features(Y, 1))
    result = GPart.from_files(folder).classify(
        **QUICK, positive_class=positive, split_property="split"
    )
    is_test = split == "test"
    expected = average_precision_score(
        kind[is_test] == positive, result.nodes.predictedProbability[is_test]
    )
    assert result.metrics["test"]["average_precision"] == pytest.approx(expected, abs=1e-3)


@pytest.mark.parametrize(
    ("classes", "text"),
    [((False, True, False), "true"), ((5, 7, 9), "7"), ((["a"], ["a", "b"], ["c"]), "b")],
    ids=["boolean", "integer", "list"],
)
def test_the_command_line_names_a_class_of_any_type(cli, graph_with, tmp_path, classes, text):
    words = ["--target-property", "kind", "--method", "sage", "--epochs", 30, "--json"]
    words += ["--graph", graph_with(*classes), "--output", tmp_path / "rows.parquet"]
    summary = json.loads(cli("classify", *words, "--positive-class", text).stdout)
    assert summary["configuration"]["positiveClass"] == text
    probability = pd.read_parquet(tmp_path / "rows.parquet").predictedProbability
    assert average_precision_score(Y == 1, probability) > 0.95


def test_an_unknown_class_suggests_the_nearest(graph_with):
    gp = GPart.from_files(graph_with("fraud", "honest", "honest"))
    with pytest.raises(UsageError, match=r"positive_class.*Did you mean 'fraud'"):
        gp.classify(**QUICK, positive_class="fruad")
