"""The relational graph convolutional network (Schlichtkrull et al. 2018), from PyG's `RGCNConv`."""

from torch import Tensor, nn
from torch_geometric.nn import RGCNConv

from gpart_neo4j.nn.adjacency import GraphAdjacency
from gpart_neo4j.nn.hyperparameters import Hyperparameters
from gpart_neo4j.nn.models.network import ResidualNetwork, Shape


class RgcnLayer(nn.Module):
    """`h W + sum_r D_r^-1 A_r h W_r`, over the relations `r`."""

    def __init__(self, channels: int, num_relations: int) -> None:
        super().__init__()
        self.conv = RGCNConv(channels, channels, num_relations)

    def forward(self, h: Tensor, adj: GraphAdjacency) -> Tensor:
        conv, sources = self.conv, adj.with_halo(h)
        out: Tensor = h @ conv.root + conv.bias
        # PyG's own `forward` finds each relation's edges by a mask, for which a GPU must wait.
        counts = [matrix.nnz for matrix in adj.by_relation or [adj.undirected]]
        for weight, edges in zip(conv.weight, adj.edges.edge_index.split(counts, 1), strict=False):
            mean = conv.propagate(edges, x=sources, edge_type_ptr=None, size=(len(sources), len(h)))
            out = out + mean @ weight
        return out


class Rgcn(ResidualNetwork):
    def __init__(self, shape: Shape, hparams: Hyperparameters) -> None:
        size, relations = hparams.hidden_size, shape.num_relations
        super().__init__(shape, hparams, lambda: RgcnLayer(size, relations))
