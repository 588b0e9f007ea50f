"""What the networks share."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.dropout import Dropout, dropout
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.sparse import SparseOperator

Input = Tensor | SparseOperator
"""A row per node."""

ROWS_PER_PASS = 16_384
"""How many nodes go at once through the layers that treat each alone."""


@dataclass(frozen=True)
class Shape:
    inputs: int
    classes: int
    relations: int = 0
    """How many kinds of relationship are told apart."""
    context: int = 0
    """For a row-wise network, the columns that follow the propagated inputs."""
    labels: int = 0
    """How many of those, at the end, describe the known labels nearby."""


class InputLayer(nn.Linear):
    """A dense layer that leaves sparse input sparse."""

    def __init__(self, in_size: int, out_size: int, rate: float = 0.0) -> None:
        super().__init__(in_size, out_size)
        self.rate = rate

    def forward(self, x: Input) -> Tensor:
        if isinstance(x, Tensor):
            return linear(dropout(x, self.rate, self.training), self.weight, self.bias)
        # Hiding whole columns costs nothing, where hiding entries would rebuild the matrix.
        shown = dropout(self.weight.new_ones(self.in_features, 1), self.rate, self.training)
        return x @ (self.weight.T * shown) + self.bias


class BlockLinear(nn.Linear):
    """A dense layer on blocks of `size` columns side by side, which holds only one at a time."""

    def __init__(self, blocks: int, size: int) -> None:
        super().__init__(blocks * size, size)

    def forward(self, blocks: Iterable[Tensor]) -> Tensor:
        out: Tensor = self.bias
        for block, weight in zip(blocks, self.weight.split(self.out_features, dim=1), strict=True):
            out = torch.addmm(out, block, weight.T)
        return out


class Lstm(nn.LSTM):
    """An LSTM that stays in float32.

    Under any autocast cuDNN would run it in float16, where small gradients become zero.
    """

    def last_state(self, steps: Tensor) -> Tensor:
        """From (steps, nodes, size) to (nodes, size)."""
        with torch.autocast(steps.device.type, enabled=False):
            states: Tensor = self(steps.float())[0]
        return states[-1]


class ResidualNetwork(nn.Module):
    """A linear input layer, blocks of `h <- h + dropout(relu(norm(layer(h))))`, and a linear head.

    Residuals and normalisation are what make the classic layers competitive (Luo et al. 2024).
    The first block has no residual, which would let training memorise the nodes' own features.
    """

    def __init__(
        self, shape: Shape, hparams: Hyperparameters, layer: Callable[[], nn.Module]
    ) -> None:
        super().__init__()
        size, self.periodic, self.frequency = (
            hparams.hidden_size,
            hparams.periodic,
            hparams.frequency,
        )
        self.embed = InputLayer(shape.inputs, size, hparams.input_dropout)
        self.layers = nn.ModuleList(layer() for _ in range(hparams.layers))
        self.norms = nn.ModuleList(nn.LayerNorm(size) for _ in range(hparams.layers))
        self.dropout = Dropout(hparams.dropout)
        self.head = nn.Linear(size, shape.classes)

    def forward(self, x: Input, adj: Adjacency) -> Tensor:
        h = self.embed(x)
        h = (self.frequency * h).sin() if self.periodic else h
        for depth, (layer, norm) in enumerate(zip(self.layers, self.norms, strict=True)):
            out = self.dropout(norm(layer(h, adj)).relu())
            h = h + out if depth else out
        logits: Tensor = self.head(h)
        return logits
