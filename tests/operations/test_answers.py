"""Every class's probability, ranking by a rare class, and replacing a model."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import average_precision_score

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.model_file import SavedModel
from gpart_neo4j.operations.classify import CLASSIFY
from tests.graphs import communities, noisy_features, write_folder
from tests.ranks import run_on_threads

NODES = 600
Y, EDGES = communities(NODES)
RISK = np.random.default_rng(0).normal(size=NODES)
FRAUD = RISK + np.random.default_rng(1).normal(0, 0.3, NODES) > 1.6
SPLIT = np.array(["train", "train", "val", "test"])[np.arange(NODES) % 4]
QUICK = {"method": "sage", "epochs": 15, "hidden_size": 16, "concurrency": 1}
SAVED = {"model_name": "m", "replace_model": True, **QUICK}


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.setenv("GPART_HOME", str(tmp_path / "home"))
    names = np.array(["pear", "apple", "fig"])[Y]
    columns = {"y": names, "fraud": FRAUD, "x": noisy_features(Y, 0.3), "risk": RISK}
    write_folder(tmp_path / "graph", EDGES, **columns, split=SPLIT, part=np.arange(NODES) % 2)
    return GPart.from_files(tmp_path / "graph")


def test_every_class_has_its_probability_in_the_order_of_the_classes(files):
    result = files.classify(target_property="y", include_predicted_probabilities=True, **SAVED)
    table = pd.DataFrame(result.nodes["predictedProbabilities"].tolist(), columns=result.classes)
    np.testing.assert_allclose(table.sum(axis=1), 1, atol=1e-5)
    assert table.idxmax(axis=1).tolist() == result.nodes["predictedClass"].tolist()
    assert table.max(axis=1).tolist() == result.nodes["predictedProbability"].tolist()
    figs = files.predict(model_name="m", positive_class="fig").nodes
    np.testing.assert_allclose(figs["predictedProbability"], table["fig"], atol=1e-5)
    assert "predictedProbabilities" not in figs


def test_a_rare_class_comes_with_its_threshold_the_chance_level_and_the_way_to_rank(files, cli):
    result = files.classify(target_property="fraud", split_property="split", **SAVED)
    ranked = files.predict(model_name="m", positive_class=result.positive_class)
    risk, is_test = ranked.nodes["predictedProbability"], SPLIT == "test"
    assert (result.positive_class, ranked.threshold) == (True, result.threshold)
    assert (risk > result.threshold).tolist() == result.nodes["predictedClass"].tolist()
    assert result.metrics["test"]["baseline_average_precision"] == FRAUD[is_test].mean()
    assert result.metrics["test"]["average_precision"] == pytest.approx(
        average_precision_score(FRAUD[is_test], risk[is_test])
    )
    printed = cli("predict", "--graph", files._store._path, "--model-name", "m").stdout
    assert f"threshold {result.threshold:.4f}" in " ".join(printed.split())
    assert "To rank by risk, pass --positive-class True" in printed


def test_the_members_shares_add_up_to_one(files):
    result = files.classify(target_property="y", quality="fast", epochs=3, concurrency=1)
    assert sum(candidate["weight"] for candidate in result.candidates) == pytest.approx(1)
    assert all(entry.endswith("%)") for entry in result.text_form().fields["made_of"])


def test_two_outputs_cannot_share_a_property(files):
    keys = {"predicted_probability_property": "p", "predicted_probabilities_property": "p"}
    with pytest.raises(UsageError, match="must differ"):
        files.predict(model_name="m", **keys)


def test_all_probabilities_are_streamed_written_synced_and_removed(db, gp, start_worker):
    db.create(EDGES, y=[*Y[:400].tolist(), *[None] * 200], x=noisy_features(Y, 1).tolist())
    gp.classify(target_property="y", feature_properties=["x"], **SAVED)
    written = {"predicted_probability_property": "one", "predicted_probabilities_property": "all"}
    gp.predict(model_name="m", write_property="guess", positive_class=2, **written)
    assert gp.sync().node_properties_written == 0
    for number in (NODES, NODES + 1):
        db.rows("MATCH (p:Person {n: 0}) CREATE (p)-[:KNOWS]->(:Person {n: $n, x: p.x})", n=number)
        assert gp.sync().nodes_added == 1
    start_worker()
    rows = db.rows(
        "CALL gpart.predict.stream({modelName: 'm', includePredictedProbabilities: true})"
        " YIELD nodeId, predictedProbabilities WITH gpart.util.asNode(nodeId) AS p,"
        " predictedProbabilities RETURN predictedProbabilities, p.all, p.one"
    )
    streamed, stored, positive = map(np.array, zip(*rows, strict=True))
    assert streamed.shape == (NODES + 2, 3)
    np.testing.assert_allclose(stored, streamed, atol=2e-4)
    np.testing.assert_allclose(positive, streamed[:, 2], atol=2e-4)
    gp.remove_result("guess")
    assert db.value("MATCH (p:Person) RETURN count(p.all)") == 0


def test_each_model_gets_the_test_score_that_it_reported_though_their_inputs_differ(files):
    keys = {"target_property": "y", "split_property": "split", "partition_property": "part"}
    keys |= SAVED | {"method": "auto", "quality": "fast"}
    old = files.classify(**keys)
    new = run_on_threads(CLASSIFY, files, **keys | {"exclude_properties": ["x"], "epochs": 1})
    found = new.replaced_model
    assert old.replaced_model is None
    assert (found["is_fair"], found["node_count"]) == (True, NODES // 4)
    assert found["old_score"] == pytest.approx(old.metrics["test"]["accuracy"])
    assert found["new_score"] == pytest.approx(new.metrics["test"]["accuracy"])
    assert found["note"] in new.text_form().lines


def test_nodes_that_the_old_model_learnt_from_do_not_count_or_are_declared(files):
    files.classify(target_property="y", split_property="split", **SAVED)
    other = files.classify(target_property="y", exclude_properties=["split"], **SAVED)
    found = other.replaced_model
    assert found["is_fair"]
    assert 10 <= found["node_count"] < other.metrics["test"]["node_count"] / 2

    path = files._store._path / "nodes.parquet"
    files.classify(target_property="y", split_property="split", **SAVED)
    pd.read_parquet(path).assign(split=np.roll(SPLIT, 1)).to_parquet(path)
    found = files.classify(target_property="y", split_property="split", **SAVED).replaced_model
    assert not found["is_fair"]
    assert "the old model learnt from 150 of these nodes" in found["note"]


def test_an_old_model_that_cannot_be_scored_is_replaced_all_the_same(files):
    def replacing(content):
        files._store.models.save("m", content, replace=True)
        return files.classify(target_property="y", **SAVED | {"epochs": 1}).replaced_model

    files.classify(target_property="fraud", **SAVED)
    other = files._store.models.load("m")
    gap = replace(SavedModel.from_bytes(other, "m"), kind="gap").to_bytes()
    for content, reason in ((other, "predicts 'fraud'"), (gap, "a gap model"), (b"?", "damaged")):
        found = replacing(content)
        assert reason in found["note"]
        assert found.keys() == {"is_fair", "note"}
        assert files.predict(model_name="m").classes == ["apple", "fig", "pear"]
