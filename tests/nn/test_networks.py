"""What the networks see of a graph, whatever the memory, and how large they are."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from torch_geometric import nn as pyg

from gpart_neo4j.errors import UsageError
from gpart_neo4j.learning import memory, trainer
from gpart_neo4j.learning.options import TrainingOptions
from gpart_neo4j.learning.spec import TaskSpec
from gpart_neo4j.learning.tasks.classification.classes import Classes
from gpart_neo4j.learning.tasks.classification.task import Classification
from gpart_neo4j.learning.trained_network import Predictor
from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.loaders.batch import Batch
from gpart_neo4j.nn.methods import METHODS, build, size_of, tuned
from gpart_neo4j.nn.models.layers import Lstm
from gpart_neo4j.nn.models.network import Shape
from gpart_neo4j.nn.network_size import Dimensions, pyg_layers
from gpart_neo4j.nn.reproducibility import full_precision
from tests.graphs import communities, graph_of, noisy_features
from tests.training import fit

TASK = TaskSpec("y")
PUBLIC = [name for name, method in METHODS.items() if method.is_public]
PUBLISHED = [name for name in PUBLIC if METHODS[name].paper]
QUICK = {"epochs": 40, "learning_rate": 0.02, "hidden_size": 16}
OPTIONS = {
    **{method: TrainingOptions(method, overrides=QUICK) for method in PUBLIC},
    "stacked graph-inception": TrainingOptions("graph-inception", overrides=QUICK | {"layers": 2}),
    **{
        f"paper's {method}": TrainingOptions(method, paper=True, overrides=QUICK)
        for method in PUBLISHED
    },
}


class OneLayer(torch.nn.Module):
    def __init__(self, conv):
        super().__init__()
        self.conv = conv


class WithWeights(OneLayer):
    def forward(self, x, edge_index, edge_weight=None):
        return self.conv(x, edge_index, edge_weight)


class WithTypes(OneLayer):
    def forward(self, x, edge_index, edge_type):
        return self.conv(x, edge_index, edge_type)


class TypesFromData(OneLayer):
    def forward(self, data):
        return self.conv(data.x, data.edge_index, data.edge_type)


def sequential(inputs, classes):
    arguments = "x, edge_index, edge_weight"
    return pyg.Sequential(arguments, [(pyg.GraphConv(inputs, classes), f"{arguments} -> x")])


FACTORIES = {
    "own, sequential": sequential,
    "own, edge_dim": lambda a, b: pyg.GAT(a, 16, 1, b, edge_dim=1, add_self_loops=False),
    "own, from data": lambda a, b: TypesFromData(pyg.RGCNConv(a, b, 12)),
    "own, with weights": lambda inputs, classes: WithWeights(pyg.GraphConv(inputs, classes)),
    "own, with types": lambda a, b, num_relations: WithTypes(pyg.RGCNConv(a, b, num_relations)),
    "own, plain": lambda inputs, classes: pyg.GraphSAGE(inputs, 8, 2, classes),
}
OPTIONS |= {
    name: TrainingOptions("network", overrides=QUICK | {"factory": factory})
    for name, factory in FACTORIES.items()
}
WITHOUT_WEIGHTS = [name for name in PUBLIC if not METHODS[name].uses_weights]
WITHOUT_WEIGHTS += ["own, from data", "own, with types", "own, plain"]
WITH_TYPES = [name for name in PUBLIC if METHODS[name].uses_types or tuned(name).by_relation]
WITH_TYPES += ["stacked graph-inception", "own, with types", "own, from data"]
FROM_PYG = [name for name in PUBLIC if METHODS[name].size is pyg_layers]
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


def accuracy(graph, options, device):
    task = TaskSpec("y", feature_properties=["x"])
    return fit(graph, task, options, device).scores["test"]["accuracy"]


@pytest.mark.parametrize("name", [name for name in OPTIONS if name not in WITHOUT_WEIGHTS])
def test_every_method_finds_a_class_that_only_the_weights_carry(device, name):
    assert accuracy(between_two_poles("weight"), OPTIONS[name], device) > 0.95


@pytest.mark.parametrize("name", WITH_TYPES)
def test_a_class_that_only_the_types_carry_is_found_without_weights(device, name):
    assert accuracy(between_two_poles("type"), OPTIONS[name], device) > 0.95


@pytest.mark.parametrize("name", [*WITHOUT_WEIGHTS, "gat", "own, sequential", "own, edge_dim"])
def test_weights_that_the_layers_cannot_take_are_named(device, name):
    graph, options = between_two_poles("weight"), OPTIONS[name]
    options = replace(options, overrides={**options.overrides, "epochs": 1})
    fitted = fit(graph, TaskSpec("y", feature_properties=["x"]), options, device)
    for left_out in (dict(fitted.left_out), fitted.model.predict(graph, device).left_out):
        assert ("relationship weights" in left_out) == (name in WITHOUT_WEIGHTS)


@pytest.mark.parametrize("name", PUBLIC)
def test_the_table_says_truly_whether_a_methods_layers_use_weights(device, name):
    hparams = replace(tuned(name), layers=2, weighted=True)
    weight = np.random.default_rng(0).random((8, 8), np.float32)
    with device:
        network, x = build(Shape(3, 2, int(hparams.by_relation)), hparams).eval(), torch.randn(8, 3)

    def outputs(weight):
        matrix = sparse.csr_array(weight + weight.T)
        return network(
            Batch.whole(x, GraphAdjacency(matrix, [matrix] * hparams.by_relation, device))
        )

    assert torch.equal(outputs(weight), outputs(weight**3)) != METHODS[name].uses_weights


@pytest.mark.parametrize("name", [*FROM_PYG, "own, plain"])
def test_pyg_layers_train_in_mixed_precision_as_on_a_gpu(device, name, monkeypatch):
    def bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)

    monkeypatch.setattr(trainer, "_mixed_precision", bfloat16)
    y, edges = communities(300)
    assert accuracy(graph_of(300, edges, y=y, x=noisy_features(y, 1)), OPTIONS[name], device) > 0.8


@pytest.fixture(scope="module")
def by_weight():
    """A graph whose class is in the weights of its type A, and a model of it."""
    graph = between_two_poles("weight")
    graph = replace(graph, type_names=("A", "B"), type_code=np.zeros(600, np.int32))
    spec = TaskSpec("y", feature_properties=["x"])
    return graph, fit(graph, spec, OPTIONS["gcn"], torch.device("cpu")).model


def test_weights_that_matter_and_have_gone_flat_are_refused(by_weight):
    graph, model = by_weight
    with pytest.raises(UsageError, match="the weights of :A"):
        model.predict(replace(graph, weight=np.ones(600)), torch.device("cpu"))


def test_a_type_that_training_never_met_changes_no_answer_unless_it_is_named(by_weight):
    graph, model = by_weight
    source, target = np.random.default_rng(0).integers(900, size=(2, 500), dtype=np.int32)
    noise = {"source": source, "target": target, "weight": [5] * 500, "type_code": [1] * 500}
    noisy = replace(graph, **{k: np.r_[getattr(graph, k), v] for k, v in noise.items()})
    before, after = (model.predict(own, torch.device("cpu")) for own in (graph, noisy))
    assert np.array_equal(before.estimates, after.estimates)
    assert ([*before.left_out], [*after.left_out]) == ([], ["B"])
    named = model.predict(noisy, torch.device("cpu"), named_types=["A", "B"])
    assert not np.allclose(named.estimates, before.estimates)


def test_with_neither_weights_nor_types_the_poles_tell_nothing(device):
    assert accuracy(between_two_poles(None), OPTIONS["sage"], device) < 0.7


@pytest.fixture(scope="module")
def typed():
    y, edges = communities(degree=4)
    rng = np.random.default_rng(0)
    graph = graph_of(600, edges, rng.random(len(edges)), y=y, x=noisy_features(y, 1))
    return replace(graph, type_names=("A", "B"), type_code=rng.integers(2, size=len(edges)))


@pytest.mark.parametrize("options", [TrainingOptions(), *OPTIONS.values()], ids=["auto", *OPTIONS])
def test_answers_do_not_depend_on_the_memory_budget(device, typed, options, monkeypatch):
    options = replace(options, overrides={**options.overrides, "epochs": 3})
    model = fit(typed, TASK, options, device).model
    roomy = model.predict(typed, device).estimates
    monkeypatch.setattr(memory, "MAX_BATCH_VALUES", 5_000)
    np.testing.assert_allclose(model.predict(typed, device).estimates, roomy, atol=1e-4)


def test_answers_stay_in_float32_under_the_callers_autocast(device, typed):
    model = fit(typed, TASK, OPTIONS["sage"], device).model
    plain = model.predict(typed, device).estimates
    with torch.autocast(device.type, torch.bfloat16):
        np.testing.assert_allclose(model.predict(typed, device).estimates, plain, atol=1e-4)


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
    earlier = full_precision()
    with ThreadPoolExecutor(1) as other_thread:
        other_thread.submit(earlier.__enter__).result()
        with full_precision():
            other_thread.submit(earlier.__exit__, None, None, None).result()
            assert [kernel.fp32_precision for kernel in kernels] == ["ieee", "ieee"]
    assert [kernel.fp32_precision for kernel in kernels] == before


@pytest.mark.gpu
@needs_cuda
def test_a_gpu_gives_the_answers_of_the_cpu(typed):
    gpu, cpu = torch.device("cuda:0"), torch.device("cpu")
    model = fit(typed, TASK, TrainingOptions(), gpu).model
    np.testing.assert_allclose(
        *(model.predict(typed, on).estimates for on in (gpu, cpu)), atol=1e-4
    )


@pytest.mark.parametrize("sizes", [(64, 1, 4), (300, 2, 2), (128, 6, 9)], ids=str)
@pytest.mark.parametrize(
    ("method", "paper"), [*((m, False) for m in PUBLIC), *((m, True) for m in PUBLISHED)]
)
def test_the_estimated_count_of_weights_is_near_the_real_one(method, paper, sizes):
    overrides = dict(zip(("hidden_size", "layers", "scales"), sizes, strict=True))
    (hparams,) = TrainingOptions(method, paper=paper, overrides=overrides).typical_networks()
    with torch.device("meta"):
        network = build(Shape(100, 50, int(hparams.by_relation), context_channels=1), hparams)
        network = Predictor(network, Classification(Classes(range(50), multi_label=False)))
    real = sum(weights.numel() for weights in network.parameters())
    assert 0.8 < size_of(hparams, Dimensions(1, 100, 50)).weights / real < 2
