"""Targets and features in the forms that other tools leave, from training through to `sync`."""

import json

import numpy as np
import pytest

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.operations.config.features import FeatureKeys
from gpart_neo4j.operations.features import feature_request
from tests.graphs import communities, noisy_features, write_folder

Y, EDGES = communities(150)
X = noisy_features(Y, 4).round(3)
IS_KNOWN = np.arange(150) % 5 > 1
QUICK = {"target_property": "y", "method": "sage", "epochs": 15, "device": "cpu"}


def test_a_missing_value_gives_the_answers_of_no_value_and_hides_no_leak(cli, tmp_path):
    is_known = IS_KNOWN & (np.arange(150) < 145)
    others = {
        "x": X,
        "paid": [float(y) + i / 999 if is_known[i] else None for i, y in enumerate(Y)],
    }
    others[":LABEL"] = ["Paper"] * 145 + ["Author"] * 5
    marked = write_folder(tmp_path / "a", EDGES, y=np.where(is_known, Y, -1), **others)
    blank = write_folder(tmp_path / "b", EDGES, y=np.where(is_known, Y, None), **others)
    expected = GPart.from_files(blank).classify(**QUICK)

    words = ("classify", "--graph", marked, "--target-property", "y", "--device", "cpu")
    words += ("--method", "sage", "--epochs", 15, "--json")
    assert "set --missing-values to -1" in cli(*words).output
    result = json.loads(cli(*words, "--missing-values", "-1,-11", "--model-name", "marked").stdout)
    assert (result["classes"], result["featureProperties"]) == ([0, 1, 2], ["x"])
    assert "58 nodes have one of `missing_values`" in str(result["leftOut"])
    assert (
        "Did you mean '-1'?"
        in {e["name"]: e["reason"] for e in result["leftOut"]}["the value '-11'"]
    )
    served = GPart.from_files(marked).predict(model_name="marked", device="cpu")
    assert len(served.nodes) == 145
    np.testing.assert_allclose(*(r.nodes.predictedProbability for r in (served, expected)), 1e-4)
    assert json.loads(cli(*words, "--missing-values", "[]").stdout)["classes"] == [-1, 0, 1, 2]

    data = GPart.from_files(marked).to_pyg(target_property="y", missing_values=-1)
    assert data.y.tolist() == np.where(is_known, Y, -1).tolist()
    assert (data.train_mask | data.val_mask | data.test_mask).tolist() == is_known.tolist()


def test_several_ones_are_several_labels(tmp_path):
    hot = np.c_[np.eye(3, dtype=int)[Y], Y > 0]
    gp = GPart.from_files(write_folder(tmp_path, EDGES, y=hot, x=X))
    assert gp.to_pyg(target_property="y").y.tolist() == hot.astype(bool).tolist()
    trained = gp.classify(**QUICK, model_name="several").nodes.predictedClass.tolist()
    assert (
        np.mean(
            [own == np.flatnonzero(row).tolist() for own, row in zip(trained, hot, strict=True)]
        )
        > 0.8
    )
    assert gp.predict(model_name="several").nodes.predictedClass.tolist() == trained


def test_one_hot_lists_and_vectors_as_text_in_a_database(db, gp):
    hot = [
        row if known else [0, 0, 0]
        for row, known in zip(np.eye(3, dtype=int)[Y].tolist(), IS_KNOWN, strict=True)
    ]
    db.create(EDGES, y=hot, x=[",".join(map(str, row)) for row in X])
    db.rows(
        "MATCH (a)-[r]->() SET r.v = '[' + replace(a.x, ',', ' ') + ']', r.cut = '[0.1 ... 0.9]'"
    )
    written = {"write_property": "guess", "predicted_probability_property": "risk"}
    result = gp.classify(**QUICK, **written, positive_class=1, model_name="m", key_property="n")
    assert (result.classes, result.feature_properties) == ([0, 1, 2], ["x"])
    assert result.relationship_properties == ["v"]
    assert "NumPy printed it" in next(e["reason"] for e in result.left_out if e["name"] == "cut")
    assert db.value("MATCH (p:Person) RETURN avg(toInteger(p.guess = p.n % 3))") > 0.9
    assert gp.predict(model_name="m", keys=[5]).predictions[0]["predictedClass"] == 2

    assert gp._store.measure(feature_request(FeatureKeys(target_property="y"))).classes == 3
    before = db.value("MATCH (p {n: 5}) RETURN p.risk")
    db.rows("MATCH (p {n: 5}) SET p.x = '0;9;0;0;0;0;0;0', p.y = [1, 0]")
    assert "the class '[1, 0]'" in str(gp.sync().model_dump())
    assert db.value("MATCH (p {n: 5}) RETURN p.risk") > 2 * before

    db.rows("MATCH (p {n: 5}) SET p.x = $x REMOVE p.y", x=X[5].tolist())
    data = gp.to_pyg(target_property="y", feature_properties=["x"], key_property="n")
    assert data.y.tolist() == np.where(IS_KNOWN, Y, -1)[data.n].tolist()
    assert data.x.numpy() == pytest.approx(X[data.n])
    assert gp.partition(parts=3, method="gap", feature_properties=["x"], epochs=2).node_count == 150


def test_sync_keeps_missing_values_and_names_a_class_in_another_type(db, gp):
    db.create(EDGES, y=np.where(IS_KNOWN, Y, -1).tolist(), x=X.tolist())
    gp.classify(**QUICK, missing_values=[-1], write_property="guess")
    db.rows("MATCH (p {n: 3}) SET p.y = '0'")
    synced = str(gp.sync().model_dump())
    assert "training had 0, so spell it that way" in synced
    assert "the class -1" not in synced
    with pytest.raises(UsageError, match=r"both 0 and '0'|both '0' and 0"):
        gp.to_pyg(target_property="y", missing_values=[-1])
