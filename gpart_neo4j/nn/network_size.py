"""Formulas for the size of each network, so that memory can be estimated without loading torch."""

from dataclasses import dataclass
from typing import NamedTuple

from gpart_neo4j.nn.hyperparameters import Hyperparameters


@dataclass(frozen=True)
class Dimensions:
    """The sizes of a learning problem."""

    nodes: int
    inputs: int
    outputs: int = 2
    relations: int = 1
    """How many relations, each a relationship type in one direction, can be told apart."""
    edges: int = 0
    """Two for each relationship."""


class NetworkSize(NamedTuple):
    """Counts of floats. The input layer and the head are included."""

    weights: int
    batch_width: int
    """For each node of a training batch. Gradients and copies come on top."""
    graph_width: int
    """For each node of the graph, while all of them are scored."""
    edge_width: int = 0
    """For each edge and layer. A sparse product needs none, and PyG's layers hold each message."""


def residual(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    """A `ResidualNetwork` with one square matrix in each layer, and one for each relation."""
    size, layers = hparams.hidden_size, hparams.layers
    weights = _ends(hparams, dims) + layers * size**2 * (1 + dims.relations)
    return NetworkSize(weights, size * (layers * (6 + dims.relations) // 6 + 1), 6 * size)


def sage(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    """Each layer has a matrix for the neighbours, even where no relations are told apart."""
    size = residual(hparams, dims)
    extra = 0 if dims.relations else hparams.layers * hparams.hidden_size**2
    return size._replace(weights=size.weights + extra)


def pyg_layers(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    return sage(hparams, dims)._replace(edge_width=hparams.hidden_size)


def user_network(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    """A guess. Some of PyG's layers send their inputs along the edges before they shrink them."""
    return sage(hparams, dims)._replace(edge_width=max(hparams.hidden_size, dims.inputs))


def mlp(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    return residual(hparams, dims)._replace(graph_width=0)


def graph_inception(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    size, layers, scales = hparams.hidden_size, hparams.layers, hparams.scales
    inputs, relations, square = dims.inputs, dims.relations, size**2
    if hparams.precomputed:
        labels = hparams.label_inputs * (4 + relations) * (dims.outputs + 1)
        row = scales * inputs + relations * min(inputs, 64) + labels
        return NetworkSize((row + dims.outputs) * size + 9 * square, 8 * scales * size, 3 * row)
    if hparams.paper:
        terms = scales * (scales + 1) // 2
        weights = terms * (inputs * size + (layers - 1) * square) + 8 * layers * square
        graph = 2 * scales * max(inputs, size) + 2 * size
        return NetworkSize(weights + _ends(hparams, dims), 3 * scales * size * layers, graph)
    weights = _ends(hparams, dims) + layers * (scales + relations) * square
    batch = size * (layers * (2 + scales + relations) // 3 + 1)
    return NetworkSize(weights, batch, (3 * scales + 2) * size)


def n_gcn(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    size, layers, scales = hparams.hidden_size, hparams.layers, hparams.scales
    weights = scales * (_ends(hparams, dims) + (layers - 1) * size**2)
    # Branch k takes k products in each layer.
    return NetworkSize(weights, size * layers * scales * (scales + 3) // 4, (2 * scales + 3) * size)


def cluster_gcn(hparams: Hyperparameters, dims: Dimensions) -> NetworkSize:
    size, layers = hparams.hidden_size, hparams.layers
    weights = 2 * (_ends(hparams, dims) + max(0, layers - 2) * size**2)
    return NetworkSize(weights, size * (layers + 1), 6 * max(size, dims.outputs))


def _ends(hparams: Hyperparameters, dims: Dimensions) -> int:
    """The weights of the input layer and of the head."""
    return (dims.inputs + dims.outputs) * hparams.hidden_size
