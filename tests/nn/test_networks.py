"""What the networks see of a graph, whatever the memory, and how large they are."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from gpart_neo4j.learning import presets
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification import classifier
from gpart_neo4j.learning.tasks.classification.classifier import Plan, fit
from gpart_neo4j.nn.models import MODELS
from gpart_neo4j.nn.models.layers import Lstm, Shape
from gpart_neo4j.nn.network_size import Dimensions, network_size
from gpart_neo4j.nn.reproducibility import full_precision
from tests.graphs import communities, graph_of, noisy_features

TASK = TaskSpec("y")
QUICK = {"epochs": 40, "learning_rate": 0.02, "hidden_size": 16}
PLANS = {
    **{method: Plan(method, overrides=QUICK) for method in presets.TUNED},
    "stacked graph-inception": Plan("graph-inception", overrides=QUICK | {"layers": 2}),
    **{f"paper's {method}": Plan(method, paper=True, overrides=QUICK) for method in presets.TUNED},
}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")


def between_two_poles(carrier):
    """Each node has two unlabelled neighbours, one of each class. The `carrier` marks its own."""
    y = np.random.default_rng(0).integers(2, size=300)
    node, pole = np.repeat(np.arange(300), 2), np.tile([0, 1], 300)
    own = y[node] == pole
    graph = graph_of(
        900,
        np.c_[node, 300 + np.arange(600)],
        weight=1 + 9 * own if carrier == "weight" else None,
        y=[*y.tolist(), *[None] * 600],
        x=[[0.0, 0.0]] * 300 + [[1.0, 0.0], [0.0, 1.0]] * 300,
    )
    if carrier == "type":
        return replace(graph, type_names=("A", "B"), type_code=own.astype(np.int32))
    return graph


def accuracy(graph, plan, device):
    task = TaskSpec("y", feature_properties=["x"])
    return fit(graph, task, plan, device).scores["test"]["accuracy"]


@pytest.mark.parametrize("name", PLANS)
def test_every_method_finds_a_class_that_only_the_weights_carry(device, name):
    assert accuracy(between_two_poles("weight"), PLANS[name], device) > 0.95


@pytest.mark.parametrize("name", ["sage", "graph-inception", "stacked graph-inception"])
def test_a_class_that_only_the_types_carry_is_found_without_weights(device, name):
    assert accuracy(between_two_poles("type"), PLANS[name], device) > 0.95


def test_with_neither_weights_nor_types_the_poles_tell_nothing(device):
    assert accuracy(between_two_poles(None), PLANS["sage"], device) < 0.7


@pytest.fixture(scope="module")
def typed():
    y, edges = communities(degree=4)
    rng = np.random.default_rng(0)
    graph = graph_of(600, edges, rng.random(len(edges)), y=y, x=noisy_features(y, 1))
    return replace(graph, type_names=("A", "B"), type_code=rng.integers(2, size=len(edges)))


@pytest.mark.parametrize("plan", [Plan(), *PLANS.values()], ids=["auto", *PLANS])
def test_answers_do_not_depend_on_the_memory_budget(device, typed, plan, monkeypatch):
    plan = replace(plan, overrides={**plan.overrides, "epochs": 3})
    model = fit(typed, TASK, plan, device).classifier
    roomy = model.probabilities(typed, device)
    monkeypatch.setattr(classifier, "MAX_BATCH_VALUES", 5_000)
    np.testing.assert_allclose(model.probabilities(typed, device), roomy, atol=1e-4)


def test_answers_stay_in_float32_under_the_callers_autocast(device, typed):
    model = fit(typed, TASK, PLANS["sage"], device).classifier
    plain = model.probabilities(typed, device)
    with torch.autocast(device.type, torch.bfloat16):
        np.testing.assert_allclose(model.probabilities(typed, device), plain, atol=1e-4)


def test_the_lstm_stays_in_float32_under_autocast(device):
    with device:
        lstm, steps = Lstm(8, 8), torch.randn(4, 20, 8).bfloat16()
        with torch.autocast(device.type, torch.bfloat16):
            state = lstm.last_state(steps)
        torch.testing.assert_close(state, lstm(steps.float())[0][-1])


def test_full_precision_switches_tf32_off_and_then_restores_it():
    kernels = [torch.backends.cuda.matmul, torch.backends.cudnn.rnn]
    before = [kernel.fp32_precision for kernel in kernels]
    assert "tf32" in before
    with full_precision():
        assert [kernel.fp32_precision for kernel in kernels] == ["ieee", "ieee"]
    assert [kernel.fp32_precision for kernel in kernels] == before


@needs_cuda
def test_a_gpu_gives_the_answers_of_the_cpu(typed):
    gpu, cpu = torch.device("cuda:0"), torch.device("cpu")
    model = fit(typed, TASK, Plan(), gpu).classifier
    np.testing.assert_allclose(*(model.probabilities(typed, on) for on in (gpu, cpu)), atol=1e-4)


@pytest.mark.parametrize("sizes", [(64, 1, 4), (300, 2, 2), (128, 6, 9)], ids=str)
@pytest.mark.parametrize("paper", [False, True], ids=["tuned", "paper"])
@pytest.mark.parametrize("method", presets.TUNED)
def test_the_estimated_count_of_weights_is_near_the_real_one(method, paper, sizes):
    overrides = dict(zip(("hidden_size", "layers", "scales"), sizes, strict=True))
    (hparams,) = presets.typical(method, "balanced", paper, overrides)
    with torch.device("meta"):
        network = MODELS[method](Shape(inputs=100, classes=50, context=1), hparams)
    real = sum(weights.numel() for weights in network.parameters())
    assert 0.8 < network_size(hparams, Dimensions(1, 100, 50)).weights / real < 2
