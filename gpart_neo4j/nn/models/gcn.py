"""The graph convolutional network (Kipf and Welling 2017)."""

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.network import ResidualNetwork, Shape


class GcnLayer(nn.Module):
    """`Â h W`, with `Â` the symmetrically normalised `A + I`."""

    def __init__(self, in_channels: int, out_channels: int, bias: bool = True) -> None:
        super().__init__()
        self.linear = nn.Linear(in_channels, out_channels, bias)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        out: Tensor = self.linear(adj.symmetric(h))
        return out


class Gcn(ResidualNetwork):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        size = hparams.hidden_size
        super().__init__(shape, hparams, lambda: GcnLayer(size, size))
