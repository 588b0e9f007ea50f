"""GraphSAGE (Hamilton et al. 2017), with the mean aggregator."""

from itertools import chain

from torch import Tensor, nn

from gpart_neo4j.nn.adjacency import Adjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.layers import BlockLinear, ResidualNetwork, Shape


class SageLayer(nn.Module):
    """`[h, D^-1 A h] W`, with one mean for each kind of relationship where they are told apart."""

    def __init__(self, size: int, relations: int = 0) -> None:
        super().__init__()
        self.relations = relations
        self.linear = BlockLinear(1 + max(1, relations), size)

    def forward(self, h: Tensor, adj: Adjacency) -> Tensor:
        means = adj.means_by_relation(h) if self.relations else [adj.mean(h)]
        out: Tensor = self.linear(chain([h], means))
        return out


class Sage(ResidualNetwork):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__(shape, hparams, lambda: SageLayer(hparams.hidden_size, shape.relations))
