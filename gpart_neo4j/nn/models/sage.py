"""GraphSAGE (Hamilton et al. 2017), with the mean aggregator."""

from itertools import chain

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency, GraphAdjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.layers import BlockLinear
from gpart_neo4j.nn.models.network import ResidualNetwork, Shape


class SageLayer(nn.Module):
    """`[h, D^-1 A h] W`"""

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.linear = BlockLinear(2, in_channels, out_channels)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        out: Tensor = self.linear([adj.targets(h), adj.mean(h)])
        return out


class RelationalSageLayer(nn.Module):
    """The same, with one mean for each relation."""

    def __init__(self, channels: int, num_relations: int) -> None:
        super().__init__()
        self.linear = BlockLinear(1 + num_relations, channels, channels)

    def forward(self, h: Tensor, adj: GraphAdjacency) -> Tensor:
        out: Tensor = self.linear(chain([h], adj.means_by_relation(h)))
        return out


class Sage(ResidualNetwork):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        size, relations = hparams.hidden_size, shape.num_relations
        super().__init__(
            shape,
            hparams,
            lambda: RelationalSageLayer(size, relations) if relations else SageLayer(size, size),
        )
