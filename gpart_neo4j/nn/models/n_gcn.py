"""N-GCN (Abu-El-Haija et al. 2018): a GCN on each power of `Â`, and a dense layer over them all."""

import torch
from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Neighborhood
from gpart_neo4j.nn.hyperparameters import Recipe
from gpart_neo4j.nn.models.layers import Input, InputLayer, Shape
from gpart_neo4j.nn.tensors import Dropout


class PowerGcn(nn.Module):
    """Layers of `relu(Â^power h W)`. The power is applied step by step, and never formed."""

    def __init__(self, shape: Shape, recipe: Recipe, power: int) -> None:
        super().__init__()
        size, self.power = recipe.hidden_size, power
        self.layers = nn.ModuleList(
            InputLayer(size if depth else shape.inputs, size) for depth in range(recipe.layers)
        )
        self.dropout = Dropout(recipe.dropout)

    def forward(self, x: Input, hood: Neighborhood) -> Tensor:
        for layer in self.layers:
            h: Tensor = layer(x)
            for _ in range(self.power):
                h = hood.symmetric(h)
            x = h = self.dropout(h.relu())
        return h


class NGcn(nn.Module):
    def __init__(self, shape: Shape, recipe: Recipe) -> None:
        super().__init__()
        self.branches = nn.ModuleList(PowerGcn(shape, recipe, k) for k in range(recipe.scales))
        self.head = nn.Linear(recipe.scales * recipe.hidden_size, shape.classes)

    def forward(self, x: Input, hood: Neighborhood) -> Tensor:
        logits: Tensor = self.head(torch.cat([branch(x, hood) for branch in self.branches], dim=1))
        return logits
