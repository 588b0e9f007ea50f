"""What a network is given in one step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from scipy import sparse
from torch import Tensor

from gpart_neo4j.features.blocks import Features
from gpart_neo4j.nn.adjacency import Adjacency, GraphAdjacency
from gpart_neo4j.nn.sparse import SparseOperator
from gpart_neo4j.nn.training import Batches
from gpart_neo4j.nn.waiting import upload

if TYPE_CHECKING:
    from torch_geometric.data import Data

Input = Tensor | SparseOperator
"""(nodes, channels), dense or sparse."""


@dataclass(frozen=True)
class Batch:
    """Some nodes with their inputs and edges. A loader is asked for the outputs of some of them."""

    x: Input
    adj: GraphAdjacency | None
    """`None` for a network that takes each row alone, and where there are `hops`."""
    rows: Tensor | slice
    """The rows whose outputs were asked for. The others are only their neighbours."""
    input_id: Tensor
    """For each of those rows, its position among the nodes that the loader was asked for."""
    on_host: bool = False
    """Whether the batch is too large for the device, so that the network must come to the host."""
    n_id: Tensor | None = None
    """In a sampled batch, the graph's number for each row of `x`."""
    hops: Sequence[Adjacency] = ()
    """In a sampled batch, each layer's edges, the outermost first."""

    @classmethod
    def whole(cls, x: Tensor, adj: GraphAdjacency) -> "Batch":
        """All the nodes of a graph."""
        return cls(x, adj, slice(None), torch.arange(len(x), device=x.device))

    def hop(self, depth: int) -> Adjacency:
        """The edges for the layer at this depth."""
        return self.adj or self.hops[depth]

    def to_pyg(self) -> "Data":
        """The batch with a dense `x`, an `edge_index`, an `edge_weight` and an `edge_type`."""
        from torch_geometric.data import Data

        assert self.adj is not None
        return Data(x=self.adj.with_halo(dense(self.x)), **self.adj.edges._asdict())


Loader = Batches[Batch]
"""On several ranks, each rank's loader has the same number of batches."""


def to_device(x: Features, device: torch.device) -> Input:
    if isinstance(x, sparse.csr_array):
        return SparseOperator(x, device)
    return upload(x, device)


def dense(x: Input) -> Tensor:
    return x if isinstance(x, Tensor) else x.matrix.to_dense()
