"""The graph attention network (Veličković et al. 2018), from PyG's `GATConv`."""

import math

from torch import Tensor, nn
from torch_geometric.nn import GATConv

from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.network import ResidualNetwork, Shape

_HEADS = 4


class GatLayer(nn.Module):
    """Attention over the neighbours, plus a linear term for the node itself.

    The attention reads the logarithm of an edge's weight, so it can follow any power of it.
    """

    def __init__(self, channels: int, weighted: bool) -> None:
        super().__init__()
        heads, edge_dim = math.gcd(_HEADS, channels), 1 if weighted else None
        self.conv = GATConv(
            channels,
            channels // heads,
            heads,
            add_self_loops=False,
            edge_dim=edge_dim,
            residual=True,
        )

    def forward(self, h: Tensor, adj: GraphAdjacency) -> Tensor:
        edges = adj.edges
        log_weight = edges.edge_weight.clamp(min=1e-6).log() if self.conv.edge_dim else None
        out: Tensor = self.conv((adj.with_halo(h), h), edges.edge_index, log_weight)
        return out


class Gat(ResidualNetwork):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        super().__init__(shape, hparams, lambda: GatLayer(hparams.hidden_size, hparams.weighted))
