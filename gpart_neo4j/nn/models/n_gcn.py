"""N-GCN (Abu-El-Haija et al. 2018): a GCN on each power of `Â`, side by side."""

import torch
from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.dropout import Dropout
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import Batch, Input
from gpart_neo4j.nn.models.layers import InputLayer
from gpart_neo4j.nn.models.network import Network, Shape


class PowerGcn(nn.Module):
    """Layers of `relu(Â^power h W)`. The power is applied step by step, and never formed."""

    def __init__(self, shape: Shape, hparams: Hyperparameters, power: int) -> None:
        super().__init__()
        size, self.power = hparams.hidden_size, power
        self.layers = nn.ModuleList(
            InputLayer(size if depth else shape.in_channels, size)
            for depth in range(hparams.layers)
        )
        self.dropout = Dropout(hparams.dropout)

    def forward(self, x: Input, adj: Adjacency) -> Tensor:
        for layer in self.layers:
            h: Tensor = layer(x)
            for _ in range(self.power):
                h = adj.symmetric(h)
            x = h = self.dropout(h.relu())
        return h


class NGcn(Network):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__()
        self.branches = nn.ModuleList(PowerGcn(shape, hparams, k) for k in range(hparams.scales))
        self.out_channels = hparams.scales * hparams.hidden_size

    def forward(self, batch: Batch) -> Tensor:
        return torch.cat([branch(batch.x, batch.adj) for branch in self.branches], dim=1)
