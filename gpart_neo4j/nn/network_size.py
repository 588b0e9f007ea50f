"""How large a network is, and the memory that it takes. Importing this does not load torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from gpart_neo4j.nn.hyperparameters import ROWS_PER_STEP, Hyperparameters

# A weight that is in training also has a gradient, two moments, and the best epoch's copy.
_BYTES_PER_WEIGHT_IN_USE = {True: 24, False: 8}
# A model's file is built, and read, through several copies.
_BYTES_PER_WEIGHT_KEPT = 12
_BYTES_PER_BATCH_VALUE = 24
MAX_BATCH_VALUES = 250_000_000


@dataclass(frozen=True)
class Dimensions:
    nodes: int
    inputs: int
    classes: int = 2
    relations: int = 1
    """The kinds of relationship, by type and direction, that a network can tell apart."""


class NetworkSize(NamedTuple):
    weights: int
    batch_width: int
    """The hidden values of each node in a training batch. A gradient and copies come on top."""
    graph_width: int
    """The floats that each node of the graph has at once, while all of them are scored."""


def network_size(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    size, layers, scales, classes = (
        hparams.hidden_size,
        hparams.layers,
        hparams.scales,
        dims.classes,
    )
    inputs = min(dims.inputs, hparams.components or dims.inputs)
    relations = dims.relations if hparams.by_relation else 0
    ends, square = (inputs + classes) * size, size * size
    if hparams.method == "mlp":
        weights, batch, graph = ends + layers * square, size * (layers + 1), 0
    elif hparams.row_wise:
        labels = hparams.label_inputs * (4 + relations) * (classes + 1)
        row = scales * inputs + relations * min(inputs, 64) + labels
        weights, batch, graph = (row + classes) * size + 9 * square, 8 * scales * size, 3 * row
    elif hparams.method == "graph-inception" and hparams.paper:
        terms = scales * (scales + 1) // 2
        weights = terms * (inputs * size + (layers - 1) * square) + 8 * layers * square + ends
        batch, graph = 3 * scales * size * layers, 2 * scales * max(inputs, size) + 2 * size
    elif hparams.method == "graph-inception":
        weights = ends + layers * (scales + relations) * square
        batch, graph = size * (layers * (2 + scales + relations) // 3 + 1), (3 * scales + 2) * size
    elif hparams.method == "n-gcn":
        weights = scales * (ends + (layers - 1) * square)
        # Branch k takes k products in each layer.
        batch, graph = size * layers * scales * (scales + 3) // 4, (2 * scales + 3) * size
    elif hparams.method == "cluster-gcn":
        weights = 2 * (ends + max(0, layers - 2) * square)
        batch, graph = size * (layers + 1), 6 * max(size, classes)
    else:
        weights = ends + layers * square * (1 + max(1, relations) * (hparams.method == "sage"))
        batch, graph = size * (layers * (6 + relations) // 6 + 1), 6 * size
    return NetworkSize(weights, batch + classes, graph)


def host_bytes(recipes: Sequence[Hyperparameters], dims: Dimensions, training: bool) -> int:
    """The peak that an ensemble adds to the graph and its features. Its networks take turns."""
    sizes = [network_size(hparams, dims) for hparams in recipes]
    turns = [
        _BYTES_PER_WEIGHT_IN_USE[training] * size.weights
        + _BYTES_PER_BATCH_VALUE * training * _batch_values(hparams, size, dims.nodes)
        + 4 * dims.nodes * size.graph_width
        for hparams, size in zip(recipes, sizes, strict=True)
    ]
    # Every network's logits are kept, and label propagation has about ten such tables.
    logits = 4 * dims.nodes * dims.classes * (len(recipes) + 10)
    return max(turns) + logits + _BYTES_PER_WEIGHT_KEPT * sum(size.weights for size in sizes)


def _batch_values(hparams: Hyperparameters, size: NetworkSize, nodes: int) -> int:
    usual = max(ROWS_PER_STEP, nodes // 100) if hparams.row_wise else nodes
    return min(MAX_BATCH_VALUES, min(nodes, hparams.batch_size or usual) * size.batch_width)
