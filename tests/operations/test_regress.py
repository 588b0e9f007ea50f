"""`regress` predicts a number with an interval, and its model serves as a classifier's does."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import mean_absolute_error, r2_score, root_mean_squared_error

from gpart_neo4j import GPart, UsageError
from gpart_neo4j.operations.predict import PREDICT
from gpart_neo4j.operations.regress import REGRESS
from tests.graphs import communities, write_folder
from tests.ranks import run_on_threads

SIZE = 1500
GROUP, EDGES = communities(SIZE, classes=15)
RNG = np.random.default_rng(0)
X, NOISE, LUCK = RNG.normal(size=SIZE), RNG.normal(size=SIZE), RNG.random(SIZE)
IS_NOISY = RNG.random(SIZE) < 0.3
SIGNAL = X + np.linspace(-1.5, 1.5, 15)[GROUP]
Y = 100 + 10 * (SIGNAL + NOISE * np.where(IS_NOISY, 0.9, 0.15))
SPLIT = np.array(["train", "train", "val", "test"])[RNG.integers(4, size=SIZE)]
IS_TEST = SPLIT == "test"
KEYS = {"target_property": "y", "device": "cpu", "concurrency": 1, "structural_embedding": False}
FAST = KEYS | {"quality": "fast", "split_property": "split"}
TINY = KEYS | {"method": "sage", "epochs": 3, "exclude_properties": ["split"]}
ANSWER = ["predictedValue", "predictedLow", "predictedHigh"]


def graph(folder, y=Y, **more):
    nodes = {"y": y, "x": X, "noisy": IS_NOISY, "split": SPLIT} | more
    return GPart.from_files(write_folder(folder, EDGES, **nodes))


def reasons(result):
    return {each["name"]: each["reason"] for each in result.left_out}


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    gp = graph(tmp_path_factory.mktemp("graph"), part=GROUP % 2)
    return gp, gp.regress(**FAST, model_name="number", exclude_properties=["part"])


def test_the_scores_are_in_the_targets_units_and_beside_the_means(trained):
    _, result = trained
    scores, value = result.metrics["test"], result.nodes.predictedValue[IS_TEST]
    truth, mean = Y[IS_TEST], np.full(IS_TEST.sum(), Y[SPLIT == "train"].mean())
    for name, score in [
        ("r2", r2_score),
        ("rmse", root_mean_squared_error),
        ("mae", mean_absolute_error),
    ]:
        assert scores[f"baseline_{name}"] == pytest.approx(score(truth, mean))
        # The answers also see the validation nodes' values.
        assert scores[name] == pytest.approx(score(truth, value), rel=0.15)
    assert scores["r2"] > r2_score(truth, 100 + 10 * X[IS_TEST]) + 0.2
    assert next(each["name"] for each in result.importance if each["kind"] == "property") == "x"


def test_intervals_cover_nine_in_ten_and_are_wider_for_noisier_nodes(trained):
    _, result = trained
    value, low, high = (result.nodes[name].to_numpy() for name in ANSWER)
    assert ((low <= value) & (value <= high)).all()
    assert 0.85 < ((low <= Y) & (high >= Y))[IS_TEST].mean() < 0.95
    assert 0.85 < result.metrics["test"]["coverage"] < 0.95
    assert (high - low)[IS_NOISY].mean() > 1.4 * (high - low)[~IS_NOISY].mean()


def test_no_answer_depends_on_the_test_nodes_values(trained, tmp_path):
    other = graph(tmp_path, np.where(IS_TEST, 1e6 * LUCK, Y)).regress(**FAST)
    pd.testing.assert_frame_equal(other.nodes, trained[1].nodes)


def test_the_saved_model_repeats_the_answers_by_key_and_on_ranks(trained):
    gp, result = trained
    pd.testing.assert_frame_equal(
        gp.predict(model_name="number", concurrency=1).nodes, result.nodes
    )
    shared = run_on_threads(PREDICT, gp, model_name="number", partition_property="part")
    pd.testing.assert_frame_equal(shared.nodes, result.nodes, rtol=1e-3)
    (row,) = gp.predict(model_name="number", keys=[7]).predictions
    assert [row[name] for name in ANSWER] == pytest.approx(result.nodes.loc[7, ANSWER], rel=1e-2)


def test_an_extreme_answer_is_explained_by_its_extreme_input(trained):
    keys = [int(X.argmin()), int(X.argmax())]
    result = trained[0].predict(model_name="number", keys=keys, explain=True)
    assert [own[0]["property"] for own in result.nodes.explanation] == ["x", "x"]
    assert result.text_form().tables[1][0] == ["id", "strength", "reason"]


@pytest.mark.parametrize(
    ("change", "message"),
    [({"x": np.ones(SIZE)}, "'x'.*run regress again"), ({"y": 100 * Y}, "no longer fits")],
    ids=["lost input", "other units"],
)
def test_a_changed_graph_is_refused(trained, tmp_path, change, message):
    trained[0].models.export_file("number", tmp_path / "number.gpart")
    gp = graph(tmp_path / "graph", **change)
    gp.models.import_file(tmp_path / "number.gpart", replace_model=True)
    with pytest.raises(UsageError, match=message):
        gp.predict(model_name="number")


def test_a_classifiers_key_is_refused(trained):
    with pytest.raises(UsageError, match="is for a classifier, but 'number' is a regressor"):
        trained[0].predict(model_name="number", include_predicted_probabilities=True)


MEAN = np.exp(SIGNAL)
SKEWED = {
    "money": (1000 * MEAN * np.exp(0.6 * NOISE), 1000 * MEAN * np.exp(0.18)),
    "debts": (-1000 * MEAN * np.exp(0.6 * NOISE), -1000 * MEAN * np.exp(0.18)),
    "counts": (RNG.poisson(MEAN / 2), MEAN / 2),
    "outliers": (np.where(LUCK < 0.004, 1e9, Y), 100 + 10 * SIGNAL),
}


@pytest.mark.parametrize("name", SKEWED)
def test_a_skewed_target_gets_its_expected_value(tmp_path, name):
    y, expected = SKEWED[name]
    result = graph(tmp_path, y).regress(**FAST)
    value = result.nodes.predictedValue[IS_TEST]
    assert value.mean() == pytest.approx(expected[IS_TEST].mean(), rel=0.25)
    assert r2_score(expected[IS_TEST], value) > 0.5
    assert 0.84 < result.metrics["test"]["coverage"] < 0.97
    assert y.min() < 0 or result.nodes.predictedLow.min() >= 0


def test_numbers_as_text_count_and_listed_values_do_not(tmp_path):
    text = np.where(LUCK < 0.1, "unknown", [f" {own!r}" for own in Y.tolist()])
    result = graph(tmp_path / "text", text).regress(**TINY, missing_values=["unknown"])
    plain = graph(tmp_path / "plain", np.where(LUCK < 0.1, np.nan, Y)).regress(**TINY)
    pd.testing.assert_frame_equal(result.nodes, plain.nodes)
    assert f"{(LUCK < 0.1).sum()} nodes have one of" in reasons(result)["some nodes' 'y'"]
    assert [own["node_count"] for own in result.metrics.values()] == pytest.approx(
        np.array([0.7, 0.15, 0.15]) * (LUCK >= 0.1).sum(), abs=2
    )


@pytest.mark.parametrize(
    ("y", "message"),
    [
        (np.where(LUCK < 0.1, "12 kg", Y.astype(str)), "not a finite number, such as '12 kg'"),
        (np.where(LUCK < 0.1, np.inf, Y), "such as inf"),
        (IS_NOISY, "use classify"),
        (np.where(LUCK < 0.1, -999, Y), "set `missing_values` to -999"),
        (np.full(SIZE, 2.5), "only the value 2.5"),
    ],
)
def test_a_target_that_is_no_quantity_is_refused(tmp_path, y, message):
    with pytest.raises(UsageError, match=message):
        graph(tmp_path, y).regress(**TINY)


def test_classify_points_to_regress(trained):
    with pytest.raises(UsageError, match="use regress"):
        trained[0].classify(**TINY)


def test_leaks_and_restatements_are_left_out(tmp_path):
    is_known = LUCK < 0.7
    more = {
        "fee": np.where(is_known, Y / 10 + RNG.normal(size=SIZE), 0),
        "logarithm": np.log(Y),
        "honest": Y + RNG.normal(size=SIZE),
    }
    result = graph(tmp_path, np.where(is_known, Y, np.nan), **more).regress(**TINY)
    assert {*result.feature_properties} == {"x", "noisy", "honest"}
    assert {"fee", "logarithm"} <= reasons(result).keys()


def test_a_split_by_time_tests_on_the_latest_nodes(tmp_path):
    gp = graph(tmp_path, day=LUCK)
    keys = {"time_property": "day", "quality": "fast", "exclude_properties": ["split"]}
    result = gp.regress(**KEYS, **keys, model_name="timed")
    latest = np.argsort(LUCK)[-result.metrics["test"]["node_count"] :]
    assert r2_score(Y[latest], result.nodes.predictedValue[latest]) > 0.65
    assert 0.82 < result.metrics["test"]["coverage"] < 0.97
    pd.testing.assert_frame_equal(gp.predict(model_name="timed").nodes, result.nodes, rtol=1e-3)


def test_ranks_train_on_a_skewed_target_as_one_process_does(tmp_path):
    gp = graph(tmp_path, SKEWED["money"][0], part=GROUP % 2)
    keys = TINY | {"method": "graph-inception", "partition_property": "part"}
    alone, shared = gp.regress(**keys).nodes, run_on_threads(REGRESS, gp, **keys).nodes
    assert (shared[ANSWER].corrwith(alone[ANSWER]) > 0.8).all()
    np.testing.assert_allclose(shared[ANSWER].mean(), alone[ANSWER].mean(), rtol=0.15)


def test_a_replaced_model_is_scored_on_the_same_nodes(tmp_path):
    gp = graph(tmp_path)
    old = gp.regress(**TINY, model_name="twice")
    new = gp.regress(**TINY | {"epochs": 10}, model_name="twice", replace_model=True)
    assert new.replaced_model["is_fair"]
    assert new.replaced_model["old_score"] == pytest.approx(old.metrics["test"]["r2"], abs=1e-4)
    assert new.replaced_model["new_score"] == pytest.approx(new.metrics["test"]["r2"])


def test_a_handful_of_values_gets_answers_and_a_warning(tmp_path):
    result = graph(tmp_path, np.where(np.arange(SIZE) < 6, Y, np.nan)).regress(**TINY)
    assert np.isfinite(result.nodes[ANSWER]).all(axis=None)
    assert "too few validation nodes" in result.notes[0]


def test_the_command_line_writes_the_answers_and_a_report(cli, tmp_path):
    graph(tmp_path / "graph")
    files = ("--graph", tmp_path / "graph", "--output", tmp_path / "out.csv")
    keys = ("--target-property", "y", "--method", "sage", "--epochs", "2", "--explain")
    printed = cli("regress", *files, *keys, "--report", tmp_path / "report.html")
    assert "baseline rmse" in printed.output
    assert [*pd.read_csv(tmp_path / "out.csv")] == ["id", *ANSWER, "explanation"]
    assert "Least certain nodes" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_values_and_intervals_are_written_synced_and_removed(db, gp, start_worker):
    db.rows(
        "UNWIND range(0, 199) AS i CREATE (:House {id: i, size: i % 37, "
        "price: CASE WHEN i < 150 THEN toString(1e5 + 1e4 * (i % 37) + 777 * (i % 11)) END})"
    )
    written = {"predicted_low_property": "low", "predicted_high_property": "high"}
    keys = {"method": "sage", "epochs": 10, "key_property": "id", "model_name": "price"}
    result = gp.regress(target_property="price", write_property="guess", **written, **keys)

    def stored():
        return db.rows("MATCH (h:House) RETURN h.guess, h.low, h.high ORDER BY h.id")

    assert stored() == result.nodes.sort_values("id")[ANSWER].to_numpy().tolist()
    assert gp.sync().node_properties_written == 0
    db.rows("CREATE (:House {id: 200, size: 30})")
    (entry,) = gp.sync().results
    assert (entry["property"], entry["nodesAdded"]) == ("guess", 1)
    guess, low, high = stored()[-1]
    assert low < guess < high
    gp.remove_result("guess")
    assert stored() == [[None] * 3] * 201
    gp.predict(model_name="price", write_property="guess", predicted_low_property="low")
    assert stored()[-1] == [pytest.approx(guess), pytest.approx(low), None]
    start_worker()
    calls = ["predict.stream({modelName: 'price', keys: [200]})"]
    calls += ["regress.stream({targetProperty: 'price', method: 'sage', epochs: 2})"]
    by_key, everyone = (db.rows(f"CALL gpart.{own} YIELD {', '.join(ANSWER)}") for own in calls)
    assert by_key == [pytest.approx([guess, low, high], rel=1e-4)]
    assert len(everyone) == 201


def test_a_lognormal_target_with_few_labels_is_learnt_on_its_logarithm(tmp_path):
    y = np.where(LUCK < 0.3, np.exp(14 + X + 0.7 * NOISE), np.nan)
    result = graph(tmp_path, y).regress(**TINY)
    assert result.scale == "logarithmic"
    assert result.nodes.predictedLow.min() >= np.nanmin(y) / 2
