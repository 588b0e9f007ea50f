from dataclasses import replace

import numpy as np
import pytest
import torch

from gpart_neo4j.errors import UsageError
from gpart_neo4j.learning import memory
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification.classes import Classes
from gpart_neo4j.learning.tasks.classification.label_sets import LabelSets
from gpart_neo4j.learning.tasks.classification.task import Classification
from gpart_neo4j.learning.trained_network import Predictor
from gpart_neo4j.learning.validation import Validation
from gpart_neo4j.nn.methods import METHODS
from tests.graphs import column, communities, graph_of, noisy_features
from tests.training import fit, saved_and_loaded

PUBLIC = [name for name, method in METHODS.items() if method.is_public]
TASK = TaskSpec("y")
FAST = TrainingOptions(quality="fast")
BRIEF = TrainingOptions(overrides={"epochs": 25})


def social(signal=1.0, **more):
    """The features alone give about 60%, and the neighbours nearly all the rest."""
    y, edges = communities(**more)
    return graph_of(len(y), edges, y=y, x=noisy_features(y, signal))


def accuracy(graph, device, options=FAST):
    return fit(graph, TASK, options, device).scores["test"]["accuracy"]


@pytest.mark.parametrize(
    ("method", "paper"),
    [*((m, False) for m in PUBLIC), *((m, True) for m in PUBLIC if METHODS[m].paper)],
)
def test_every_method_learns_from_neighbours(device, method, paper):
    overrides = {"epochs": 40, "learning_rate": 0.01, "hidden_size": 32}
    assert (
        accuracy(social(), device, TrainingOptions(method, paper=paper, overrides=overrides)) > 0.8
    )


@pytest.mark.parametrize("method", PUBLIC)
def test_every_method_learns_on_batches_of_parts(device, method, monkeypatch):
    monkeypatch.setattr(memory, "MAX_BATCH_VALUES", 60_000)
    overrides = {"epochs": 15, "batch_size": 200, "layers": 2}
    options = TrainingOptions(
        method,
        overrides=overrides,
        part=np.arange(600, dtype=np.int32) % 3 * 2 + (np.arange(600) < 300),
    )
    assert accuracy(social(), device, options) > 0.8


def test_changing_the_test_labels_changes_no_prediction(device):
    if device.type != "cpu":
        pytest.skip("a GPU adds floats up in no fixed order")
    graph = social()
    split = column(np.array(["train", "train", "val", "test", "test"])[np.arange(600) % 5])
    y = graph.properties["y"]
    answers = []
    for labels in (y, np.where(split == "test", (y + 1) % 4 + 1, y)):
        changed = replace(graph, properties={**graph.properties, "y": labels, "split": split})
        answers.append(fit(changed, TaskSpec("y", "split"), BRIEF, device))
    assert np.array_equal(answers[0].estimates, answers[1].estimates)
    assert answers[0].scores["test"]["accuracy"] > 0.9 > answers[1].scores["test"]["accuracy"]


def test_auto_does_not_lose_to_the_features_alone_where_neighbours_say_nothing(device):
    graph = social(signal=2.5, affinity=0, nodes=1500)
    test = TASK.split(graph).test
    bayes = np.stack(graph.properties["x"])[test, :3].argmax(1) == graph.properties["y"][test]
    assert accuracy(graph, device) > bayes.mean() - 0.03


@pytest.mark.parametrize("features", [True, False], ids=["useless features", "no features"])
def test_auto_falls_back_on_the_neighbours_labels(device, features):
    graph = social(signal=0, degree=10)
    kept = {name: v for name, v in graph.properties.items() if features or name == "y"}
    assert accuracy(replace(graph, properties=kept), device) > 0.95


@pytest.mark.parametrize("carrier", ["direction", "type", "weight"])
def test_auto_finds_a_class_that_only_the_relationships_carry(device, carrier):
    """Each node has five neighbours among 50 unlabelled hubs."""
    rng = np.random.default_rng(0)
    y = rng.integers(2, size=400)
    node, hub = np.repeat(np.arange(400), 5), 400 + rng.integers(50, size=2000)
    flip = (y[node] == 1) & (carrier == "direction")
    graph = graph_of(
        450,
        np.where(flip[:, None], np.c_[hub, node], np.c_[node, hub]),
        weight=1 + 4 * y[node] if carrier == "weight" else None,
        y=[*y.tolist(), *[None] * 50],
    )
    if carrier == "type":
        graph = replace(graph, type_names=("A", "B"), type_code=y[node].astype(np.int32))
    assert accuracy(graph, device) > 0.95


def test_one_percent_of_fraud_is_not_answered_with_nobody(device):
    rng = np.random.default_rng(0)
    y = rng.random(6000) < 0.01
    graph = graph_of(6000, rng.integers(6000, size=(9000, 2)), y=y, x=noisy_features(1 * y, 2))
    fitted = fit(graph, TASK, FAST, device)
    assert fitted.metric == "AVERAGE_PRECISION"
    assert fitted.scores["test"]["roc_auc"] > 0.85
    assert 10 < fitted.model.answer(fitted.estimates)["predictedClass"].sum() < 300


def test_probabilities_are_calibrated(device):
    graph = social(nodes=4500, affinity=0.3)
    fitted = fit(graph, TASK, FAST, device)
    confidence = fitted.scored.estimates.max(axis=1).mean()
    assert confidence == pytest.approx(fitted.scores["test"]["accuracy"], abs=0.05)


def test_lists_are_predicted_as_lists(device):
    x = np.random.default_rng(0).normal(size=(900, 3))
    y = [[name for name, v in zip("abc", row, strict=True) if v > 0] for row in x]
    fitted = fit(graph_of(900, [], y=y, x=x), TASK, FAST, device)
    answer = fitted.model.answer(fitted.estimates)
    assert fitted.scores["test"]["f1_micro"] > 0.9
    assert np.mean([a == b for a, b in zip(answer["predictedClass"], y, strict=True)]) > 0.8
    assert [*map(len, answer["predictedProbability"])] == [*map(len, answer["predictedClass"])]


@pytest.mark.parametrize(
    "values", [["b", "a"], [1, -1], [True, False], [1, "2"], [2, True], [0.0, 1.0]]
)
def test_a_predicted_class_has_the_targets_type(device, values):
    y = np.arange(60) % 2
    graph = graph_of(60, [], y=[values[i] for i in y], x=noisy_features(y, 12, width=2))
    fitted = fit(graph, TASK, replace(BRIEF, quality="fast"), device)
    predicted = fitted.model.answer(fitted.estimates)["predictedClass"].tolist()
    assert [(type(v), v) for v in predicted] == [(type(values[i]), values[i]) for i in y]


def test_two_labelled_nodes_are_enough(device):
    graph = graph_of(4, [(0, 2), (1, 3)], y=["a", "b", None, None], x=[0.0, 1.0, 0.0, 1.0])
    fitted = fit(graph, TaskSpec("y", feature_properties=["x"]), TrainingOptions(), device)
    assert fitted.model.answer(fitted.estimates)["predictedClass"].tolist() == [*"abab"]


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ([True] * 80, "only the class True.*false"),
        (np.arange(80.0), "too many to be classes"),
        ([0.5, 1.0] * 40, "0.5, which is a measurement"),
    ],
)
def test_a_target_that_cannot_be_learnt_is_refused(device, values, message):
    with pytest.raises(UsageError, match=message):
        fit(graph_of(80, [], y=values), TASK, FAST, device)


def test_a_saved_classifier_repeats_its_answers_and_serves_a_graph_with_no_labels(device):
    graph = social(signal=1.5)
    fitted = fit(graph, TASK, BRIEF, device)
    restored = saved_and_loaded(fitted.model)
    np.testing.assert_allclose(
        restored.predict(graph, device).estimates, fitted.estimates, atol=0.02
    )
    other = social(signal=1.5, seed=5, nodes=300)
    unlabelled = replace(other, properties={"x": other.properties["x"]})
    assert (
        restored.predict(unlabelled, device).estimates.argmax(1) == other.properties["y"]
    ).mean() > 0.85


@pytest.mark.parametrize("method", ["graph-inception", "sage"])
def test_a_device_that_runs_out_of_memory_gets_smaller_batches(device, method, monkeypatch):
    original, refused = Predictor.forward, []

    def on_a_small_device(network, batch):
        if len(batch.x) > 500 and not batch.on_host:
            refused.append(len(batch.x))
            raise torch.OutOfMemoryError
        return original(network, batch)

    monkeypatch.setattr(Predictor, "forward", on_a_small_device)
    assert accuracy(social(), device, TrainingOptions(method, overrides={"epochs": 25})) > 0.8
    assert refused


def test_combinations_that_repeat_correct_single_labels():
    rng = np.random.default_rng(0)
    y = (rng.random((20, 30)) < 0.5)[rng.integers(20, size=600)]
    logits = (2 * (2 * y - 1 + rng.normal(size=y.shape))).astype(np.float32)
    task = Classification(Classes(range(30), multi_label=True), "F1_MICRO")
    validation = Validation(task, np.arange(200), y[:200])

    def merit(logits):
        return validation.evaluate(logits).merit

    corrected = LabelSets.fit(y[400:], logits[:200], merit)(logits)
    assert ((logits > 0) == y).mean() < 0.9 < 0.99 < ((corrected > 0) == y)[200:400].mean()
    unrelated = rng.random(y.shape) < 0.5
    assert LabelSets.fit(unrelated, logits[:200], merit) is None


def test_small_components_are_batched_whole(device):
    y, edges = communities(60)
    many = np.vstack([edges + 60 * copy for copy in range(10)])
    graph = graph_of(600, many, y=np.tile(y, 10), x=noisy_features(np.tile(y, 10), 1))
    options = TrainingOptions("sage", overrides={"batch_size": 50, "epochs": 8})
    fitted = fit(graph, TASK, options, device, partitioner=lambda *_: pytest.fail("it was cut"))
    assert fitted.scores["test"]["accuracy"] > 0.8
