"""The graph convolutional network (Kipf and Welling 2017)."""

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.layers import ResidualNetwork, Shape


class GcnLayer(nn.Module):
    """`Â h W`, with `Â` the symmetrically normalised `A + I`."""

    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(size, size)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        out: Tensor = self.linear(adj.symmetric(h))
        return out


class Gcn(ResidualNetwork):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__(shape, hparams, lambda: GcnLayer(hparams.hidden_size))
