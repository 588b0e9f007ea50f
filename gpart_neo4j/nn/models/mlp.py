"""A network that ignores the graph, for graphs whose neighbours tell nothing."""

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.network import ResidualNetwork, Shape


class DenseLayer(nn.Module):
    def __init__(self, size: int) -> None:
        super().__init__()
        self.linear = nn.Linear(size, size)

    def forward(self, h: Tensor, adj: Adjacency | None) -> Tensor:
        out: Tensor = self.linear(h)
        return out


class Mlp(ResidualNetwork):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__(shape, hparams, lambda: DenseLayer(hparams.hidden_size))
