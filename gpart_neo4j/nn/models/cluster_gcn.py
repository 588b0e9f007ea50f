"""Cluster-GCN (Chiang et al. 2019). `ClusterLoader` makes its batches of parts."""

from itertools import pairwise

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.dropout import Dropout
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.loaders.batch import Batch, Input
from gpart_neo4j.nn.models.layers import InputLayer
from gpart_neo4j.nn.models.network import Network, Shape


class ClusterLayer(nn.Module):
    """`(P + diag P) h W + h V`, with `P = (D + I)^-1 (A + I)`."""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = InputLayer(in_channels, 2 * out_channels)

    def forward(self, h: Input, adj: Adjacency) -> Tensor:
        message, own = self.linear(h).chunk(2, dim=1)
        out: Tensor = (adj.sum(message) + 2 * message) / (adj.degree + 1) + own
        return out


class ClusterGcn(Network):
    """As published, it has no head: its last convolution gives the outputs."""

    out_channels = None

    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__()
        sizes = [
            shape.in_channels,
            *[hparams.hidden_size] * (hparams.layers - 1),
            shape.num_outputs,
        ]
        self.layers = nn.ModuleList(ClusterLayer(*ends) for ends in pairwise(sizes))
        self.between = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(size), nn.ReLU(), Dropout(hparams.dropout))
            for size in sizes[1:-1]
        )

    def forward(self, batch: Batch) -> Tensor:
        h = batch.x
        for layer, between in zip(self.layers, self.between, strict=False):
            h = between(layer(h, batch.adj))
        outputs: Tensor = self.layers[-1](h, batch.adj)
        return outputs
