"""Cluster-GCN (Chiang et al. 2019). Its batches of parts are the training loop's business."""

from itertools import pairwise

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.dropout import Dropout
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.layers import Input, InputLayer, Shape


class ClusterLayer(nn.Module):
    """`(P + diag P) h W + h V`, with `P = (D + I)^-1 (A + I)`."""

    def __init__(self, in_size: int, out_size: int) -> None:
        super().__init__()
        self.linear = InputLayer(in_size, 2 * out_size)

    def forward(self, h: Input, adj: Adjacency) -> Tensor:
        message, own = self.linear(h).chunk(2, dim=1)
        out: Tensor = (adj.sum(message) + 2 * message) / (adj.degree + 1) + own
        return out


class ClusterGcn(nn.Module):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__()
        sizes = [shape.inputs, *[hparams.hidden_size] * (hparams.layers - 1), shape.classes]
        self.layers = nn.ModuleList(ClusterLayer(*ends) for ends in pairwise(sizes))
        self.between = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(size), nn.ReLU(), Dropout(hparams.dropout))
            for size in sizes[1:-1]
        )

    def forward(self, x: Input, adj: Adjacency) -> Tensor:
        for layer, between in zip(self.layers, self.between, strict=False):
            x = between(layer(x, adj))
        logits: Tensor = self.layers[-1](x, adj)
        return logits
