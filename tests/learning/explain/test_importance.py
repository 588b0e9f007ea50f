"""Importance and requirements, of a model whose outputs are a known sum of its properties."""

from itertools import count

import numpy as np
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from gpart_neo4j.features.encoding import FeatureEncoding
from gpart_neo4j.learning import node_model
from gpart_neo4j.learning.explain.importance import ranking
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.requirements.ablation import Ablation
from gpart_neo4j.learning.requirements.checks import EncodedGraph, inputs_of
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification.classes import Classes
from gpart_neo4j.learning.tasks.classification.task import Classification
from gpart_neo4j.learning.validation import Validation
from tests.graphs import graph_of
from tests.training import fit


def ablated(weights, max_passes, nodes=400, shifts=(), is_late=lambda: False, copies=()):
    """The ranking, the names in each requirement, and the number of passes."""
    rng, names = np.random.default_rng(0), [f"p{i}" for i in range(len(weights))]
    values = rng.normal(size=(len(weights), nodes))
    values[[*copies]] = values[0]
    graph = graph_of(nodes, [], **dict(zip(names, values, strict=True)))
    encoding = FeatureEncoding.fit(graph, names, [], graph.having(), None)
    y, passes = (np.dot(weights, values) > 0).astype(int), []

    def outputs_without(group):
        passes.append(gone := [one.name for one in group])
        logit = (weights * ~np.isin(names, gone)) @ values + 20 * len({*gone} & {*shifts})
        return np.c_[np.zeros(nodes), logit].astype(np.float32)

    ablation = Ablation(EncodedGraph(graph, encoding, encoding(graph), ()), inputs_of(encoding, []))
    validation = Validation(Classification(Classes([0, 1], False)), np.arange(nodes), y)
    ablation.run(outputs_without, validation, max_passes, is_late)
    found = ablation.requirements()
    required = found and sorted(sorted(one.name for one in own.inputs) for own in found)
    return ranking(ablation.effects, []), required, len(passes)


@settings(max_examples=5)
@given(st.integers(2, 60), st.randoms())
def test_the_two_inputs_that_matter_lead_however_many_there_are(size, random):
    weights, (first, second) = np.zeros(size), random.sample(range(size), 2)
    weights[[first, second]] = 6, 3
    ranked, required, passes = ablated(weights, 32)
    assert [(e["name"], e["group_size"]) for e in ranked[:2]] == [
        (f"p{first}", 1),
        (f"p{second}", 1),
    ]
    assert [e["importance"] for e in ranked[2:]] == [0] * (size - 2)
    assert required == sorted([[f"p{first}"], [f"p{second}"]])
    assert passes <= 32


def test_inputs_that_the_passes_did_not_reach_are_listed_with_their_group():
    ranked, required, passes = ablated(np.ones(40), 8)
    assert (len(ranked), passes) == (40, 8)
    assert {e["group_size"] for e in ranked} == {10}
    assert len({name for group in required for name in group}) == 40


def test_a_gap_that_only_shifts_the_outputs_is_required_but_not_important():
    ranked, required, _ = ablated(np.array([5.0, 0, 0]), 16, shifts=["p1"])
    assert required == [["p0"], ["p1"]]
    assert [e["name"] for e in ranked if e["importance"]] == ["p0"]


def test_copies_are_required_together_though_noise_lies_between_them():
    ranked, required, _ = ablated(np.array([30.0, 0, 0, 0, 30]), 16, copies=[4])
    assert required == [["p0", "p4"]]
    assert {e["name"] for e in ranked[:2]} == {"p0", "p4"}


def test_on_few_nodes_the_loss_ranks_what_the_score_cannot_tell_apart():
    ranked, _, _ = ablated(np.array([0, 0.3, 0, 4.0]), 16, nodes=20)
    assert [e["name"] for e in ranked[:2]] == ["p3", "p1"]


def test_no_pass_begins_once_it_is_late_and_what_is_known_still_holds():
    weights, calls = np.array([5.0, 0, 5, 0]), count()
    assert ablated(weights, 16, is_late=lambda: True) == ([], None, 0)
    ranked, required, passes = ablated(weights, 16, is_late=lambda: next(calls) > 2)
    assert (passes, required) == (3, [["p0", "p1", "p2", "p3"]])
    assert [e["group_size"] for e in ranked] == [4] * 4


def test_on_a_large_graph_the_trees_alone_find_what_matters(monkeypatch):
    monkeypatch.setattr(node_model, "_LARGE_GRAPH", 100)
    x = np.random.default_rng(0).random((3, 400))
    graph = graph_of(400, [], y=x[1] > 0.5, a=x[0], b=x[1], c=x[2])
    options = TrainingOptions(quality="fast", overrides={"epochs": 3})
    fitted = fit(graph, TaskSpec("y"), options, torch.device("cpu"))
    assert fitted.model.ensemble.trees_alone()
    assert [entry["name"] for entry in fitted.importance if entry["importance"]] == ["b"]
    assert [[one.name for one in own.inputs] for own in fitted.model.requirements] == [["b"]]
