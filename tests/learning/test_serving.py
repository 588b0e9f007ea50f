"""What a trained classifier's answers depend on, and when it refuses to give any."""

from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import special

from gpart_neo4j.errors import UsageError
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from tests.graphs import column, communities, graph_of, noisy_features
from tests.training import fit, saved_and_loaded

pytestmark = pytest.mark.xdist_group("serving")  # The tests share trained models.

CPU = torch.device("cpu")
NODES = 900
Y, EDGES = communities(NODES, affinity=0.7)
ROLE = np.array(["train", "train", "train", "val", "val", "test", "", "none"])[np.arange(NODES) % 8]
LONE = [0, 7]


def having(graph, **properties):
    """The graph with other properties. `None` removes one."""
    changed = {**graph.properties, **properties}
    return replace(graph, properties={k: v for k, v in changed.items() if v is not None})


def with_edges(graph, keep):
    return replace(graph, **graph.relationships(keep))


@pytest.fixture(scope="module")
def graph():
    """SIMILAR and `x` tell the class. The few SEEN, and `noise`, do not."""
    rng = np.random.default_rng(0)
    edges = np.vstack([EDGES, rng.integers(NODES, size=(30, 2))])
    kept = ~np.isin(edges, LONE).any(axis=1)
    graph = graph_of(
        NODES,
        edges[kept],
        y=np.where(ROLE == "none", None, Y),
        split=np.where(ROLE == "none", None, ROLE),
        x=noisy_features(Y, 1.5),
        noise=rng.random(NODES),
        sparse=np.where(rng.random(NODES) < 0.05, Y + rng.random(NODES), np.nan),
    )
    code = (np.arange(len(edges)) >= len(EDGES)).astype(np.int32)[kept]
    return replace(
        graph, type_names=("SIMILAR", "SEEN"), type_code=code, key_digest=np.arange(NODES)
    )


@pytest.fixture(scope="module")
def fitted(graph):
    return fit(graph, TaskSpec("y", "split"), TrainingOptions(quality="fast"), CPU)


@pytest.fixture(scope="module")
def model(fitted):
    return saved_and_loaded(fitted.model)


@pytest.fixture(scope="module")
def everyone(model):
    """The classifier with a say for every candidate."""
    blend = replace(model.ensemble.blend, weights=[0.25] * len(model.ensemble.blend.weights))
    return replace(model, ensemble=replace(model.ensemble, blend=blend))


def relabelled(graph, nodes):
    y = graph.properties["y"].copy()
    y[nodes] = (Y[nodes] + 1) % 3
    return having(graph, y=column(y.tolist()))


def test_predict_repeats_the_answers_of_training(graph, fitted, model):
    assert np.array_equal(model.predict(graph, CPU).estimates, fitted.estimates)


@pytest.mark.parametrize("role", ["train", "val", ""])
def test_a_known_class_reaches_every_neighbour_and_never_its_own_node(graph, everyone, role):
    before = everyone.predict(graph, CPU).estimates
    for node in np.flatnonzero(role == ROLE)[1:4]:
        change = np.abs(everyone.predict(relabelled(graph, node), CPU).estimates - before).max(
            axis=1
        )
        around = {*graph.target[graph.source == node], *graph.source[graph.target == node]}
        assert change[node] < 1e-6 < change[[*around - {node}]].min()


def test_a_class_that_is_marked_as_test_reaches_no_answer(graph, everyone):
    changed = relabelled(graph, ROLE == "test")
    assert np.array_equal(
        everyone.predict(changed, CPU).estimates, everyone.predict(graph, CPU).estimates
    )


def test_the_scores_hide_the_held_out_classes_that_the_answers_use():
    """Nodes come in pairs of one class, so a node is right only if its partner's class is seen."""
    y = np.repeat(np.random.default_rng(0).integers(4, size=600), 2)
    graph = graph_of(1200, np.arange(1200), y=y)
    fitted = fit(graph, TaskSpec("y"), TrainingOptions(quality="fast"), CPU)
    assert fitted.scores["test"]["accuracy"] < 0.88
    assert (fitted.estimates.argmax(axis=1) == y).mean() > 0.99


def test_deleting_lone_nodes_and_reordering_the_rest_changes_no_answer(graph, everyone):
    order = np.random.default_rng(0).permutation(np.delete(np.arange(NODES), LONE))
    position = np.zeros(NODES, np.int32)
    position[order] = np.arange(len(order))
    changed = replace(
        graph,
        num_nodes=len(order),
        source=position[graph.source],
        target=position[graph.target],
        properties={name: values[order] for name, values in graph.properties.items()},
        key_digest=graph.key_digest[order],
    )
    before = everyone.predict(graph, CPU).estimates[order]
    np.testing.assert_allclose(everyone.predict(changed, CPU).estimates, before, atol=1e-5)


@pytest.mark.parametrize("is_measured", [True, False], ids=["format 2", "format 1"])
def test_only_the_loss_of_an_input_that_matters_is_refused(graph, model, is_measured):
    model = model if is_measured else replace(model, requirements=None)
    with pytest.raises(UsageError, match="the property 'x'"):
        model.predict(having(graph, x=None), CPU)
    with pytest.raises(UsageError, match="any relationships"):
        model.predict(with_edges(graph, graph.type_code < 0), CPU)
    poorer = with_edges(having(graph, noise=None, sparse=None), graph.type_code == 0)
    assert (model.predict(poorer, CPU).estimates.argmax(axis=1) == Y).mean() > 0.8
    assert model.predict(graph.subgraph(np.arange(NODES) == 7), CPU).estimates.shape == (1, 3)


def test_the_loss_of_one_type_that_matters_is_refused(graph, model):
    with pytest.raises(UsageError, match="the relationship type 'SIMILAR'"):
        model.predict(with_edges(graph, graph.type_code == 1), CPU)


def test_the_loss_of_two_properties_that_stand_in_for_each_other_is_refused():
    x = 5.0 * Y + np.random.default_rng(0).random(NODES)
    graph = graph_of(NODES, [], y=Y, a=x, b=x + 1)
    model = fit(graph, TaskSpec("y"), TrainingOptions(quality="fast"), CPU).model
    with pytest.raises(UsageError, match="'a' or the property 'b'"):
        model.predict(having(graph, a=None, b=None), CPU)


@pytest.mark.parametrize("is_list", [False, True], ids=["a rare class", "lists"])
def test_the_paper_preset_fits_nothing_to_its_network(is_list):
    y = [[c, 3] if c else [c] for c in Y.tolist()] if is_list else np.arange(NODES) % 15 == 0
    graph = graph_of(NODES, EDGES, y=y, x=noisy_features(Y, 1))
    fitted = fit(
        graph, TaskSpec("y"), TrainingOptions("gcn", paper=True, overrides={"epochs": 5}), CPU
    )
    ensemble, logits = fitted.model.ensemble, np.random.default_rng(0).normal(size=(99, 4))
    logits = logits[:, : len(fitted.model.classes)].astype(np.float32)
    probability = ensemble.probabilities([logits])
    plain = special.expit(logits) if is_list else special.softmax(logits, axis=1)
    np.testing.assert_allclose(probability, plain, atol=1e-6)
    assert np.array_equal(
        ensemble.decision(probability), logits > 0 if is_list else logits.argmax(1)
    )


def test_the_one_property_that_matters_is_told_from_many_that_do_not():
    rng = np.random.default_rng(0)
    noise = {f"noise{i}": rng.random(NODES) for i in range(20)}
    graph = graph_of(NODES, [], y=Y, **noise, signal=Y + rng.random(NODES))
    model = fit(graph, TaskSpec("y"), TrainingOptions(quality="fast"), CPU).model
    with pytest.raises(UsageError, match=r": the property 'signal'\."):
        model.predict(having(graph, signal=None, noise3=None), CPU)
    assert (
        model.predict(having(graph, noise3=None), CPU).estimates.argmax(axis=1) == Y
    ).mean() > 0.8


@pytest.fixture(scope="module")
def trade():
    """A customer's `score` tells its class. A product has a `score` too, which tells nothing."""
    rng, is_customer = np.random.default_rng(0), np.arange(NODES) < 600
    graph = graph_of(
        NODES,
        [],
        y=np.where(np.arange(NODES) < 400, Y, None),
        score=np.where(is_customer, Y + rng.random(NODES), rng.random(NODES)),
        age=np.where(is_customer, rng.random(NODES), None),
    )
    labels = {"Customer": is_customer, "Product": ~is_customer}
    graph = replace(graph, labels=labels, targets=is_customer, target_labels=("Customer",))
    classifier = fit(graph, TaskSpec("y"), TrainingOptions(quality="fast"), CPU).model
    return graph, saved_and_loaded(classifier)


def scored(graph, nodes, value):
    score = graph.properties["score"].tolist()
    return having(graph, score=column([value if i in nodes else v for i, v in enumerate(score)]))


@pytest.mark.parametrize("value", [None, float("nan"), "1.3 points", [1.0], 0.0])
@pytest.mark.parametrize("spared", [0, 1])
def test_a_property_is_gone_though_other_labels_or_useless_values_remain(trade, value, spared):
    graph, model = trade
    with pytest.raises(UsageError, match="the property 'score' of :Customer"):
        model.predict(scored(graph, range(spared, 600), value), CPU)


def test_a_property_may_go_from_a_label_on_which_it_does_not_matter(trade):
    graph, model = trade
    answers = model.predict(scored(graph, range(600, NODES), None), CPU).estimates.argmax(axis=1)
    assert (answers == Y)[:600].mean() > 0.9


def test_nodes_of_another_kind_get_answers_only_if_they_have_what_matters(trade):
    graph, model = trade
    graph = replace(graph, targets=graph.labels["Product"], target_labels=("Product",))
    assert len(model.predict(graph, CPU).estimates) == NODES
    with pytest.raises(UsageError, match="the property 'score'"):
        model.predict(scored(graph, range(600, NODES), None), CPU)


def test_a_partial_loss_and_a_new_class_are_reported(trade):
    graph, model = trade
    assert not model.predict(graph, CPU).left_out
    renamed = column([7 if value == 2 else value for value in graph.properties["y"]])
    notes = model.predict(having(scored(graph, range(400, 600), None), y=renamed), CPU).left_out
    assert [*notes] == ["score", "the class 7"]
    assert "200 nodes" in notes["score"]


def test_a_lone_target_node_among_context_gets_an_answer(trade):
    graph, model = trade
    few = graph.subgraph(np.arange(NODES) >= 599)
    assert model.predict(few, CPU).estimates[0].argmax() == Y[599]
    assert len(model.predict(scored(few, [0], None), CPU).estimates) == 301


def test_one_wrong_node_is_no_reason_to_refuse_the_loss_of_a_wide_and_useless_input():
    y = np.arange(300) % 3
    graph = graph_of(
        300, [], y=y, sign=[*map(str, y + 3 * (np.arange(300) % 2))], x=noisy_features(y, 0)
    )
    model = fit(graph, TaskSpec("y"), TrainingOptions(quality="fast"), CPU).model
    mislabelled = having(graph, x=None, y=np.r_[1, y[1:]])
    assert (model.predict(mislabelled, CPU).estimates.argmax(axis=1) == y).all()
