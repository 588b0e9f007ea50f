"""Cluster-GCN (Chiang et al. 2019). Its batches of parts are the training loop's business."""

from itertools import pairwise

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Neighborhood
from gpart_neo4j.nn.hyperparameters import Recipe
from gpart_neo4j.nn.models.layers import Input, InputLayer, Shape
from gpart_neo4j.nn.tensors import Dropout


class ClusterLayer(nn.Module):
    """`(P + diag P) h W + h V`, with `P = (D + I)^-1 (A + I)`."""

    def __init__(self, in_size: int, out_size: int) -> None:
        super().__init__()
        self.linear = InputLayer(in_size, 2 * out_size)

    def forward(self, h: Input, hood: Neighborhood) -> Tensor:
        message, own = self.linear(h).chunk(2, dim=1)
        out: Tensor = (hood.sum(message) + 2 * message) / (hood.degree + 1) + own
        return out


class ClusterGcn(nn.Module):
    def __init__(self, shape: Shape, recipe: Recipe) -> None:
        super().__init__()
        sizes = [shape.inputs, *[recipe.hidden_size] * (recipe.layers - 1), shape.classes]
        self.layers = nn.ModuleList(ClusterLayer(*ends) for ends in pairwise(sizes))
        self.between = nn.ModuleList(
            nn.Sequential(nn.LayerNorm(size), nn.ReLU(), Dropout(recipe.dropout))
            for size in sizes[1:-1]
        )

    def forward(self, x: Input, hood: Neighborhood) -> Tensor:
        for layer, between in zip(self.layers, self.between, strict=False):
            x = between(layer(x, hood))
        logits: Tensor = self.layers[-1](x, hood)
        return logits
