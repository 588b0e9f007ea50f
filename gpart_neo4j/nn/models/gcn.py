"""The graph convolutional network (Kipf and Welling 2017)."""

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Neighborhood
from gpart_neo4j.nn.hyperparameters import Recipe
from gpart_neo4j.nn.models.layers import ResidualNetwork, Shape


class GcnLayer(nn.Module):
    """`Â h W`, with `Â` the symmetrically normalised `A + I`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(size, size)

    def forward(self, h: Tensor, hood: Neighborhood) -> Tensor:
        out: Tensor = self.linear(hood.symmetric(h))
        return out


class Gcn(ResidualNetwork):
    def __init__(self, shape: Shape, recipe: Recipe) -> None:
        super().__init__(shape, recipe, lambda: GcnLayer(recipe.hidden_size))
