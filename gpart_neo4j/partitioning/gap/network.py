"""GAP's network: a graph embedder, then dense layers that give each node a logit for each part."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gpart_neo4j.nn.dropout import dropout
from gpart_neo4j.nn.loaders.batch import Batch, dense
from gpart_neo4j.nn.models.gcn import GcnLayer
from gpart_neo4j.nn.models.sage import SageLayer
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import SoftGraph, by_part

# A node keeps some of its own logits, or the two sides of a bipartite graph would swap theirs.
_NEIGHBOR_SHARE = 0.7


def _unit_scale(h: Tensor) -> Tensor:
    """Each row at the length that gives its entries a mean square of 1."""
    return normalize(h, dim=1) * math.sqrt(h.shape[1])


class GapNetwork(nn.Module):
    """From (nodes, `in_channels`) inputs to (heads, parts, nodes) logits."""

    def __init__(self, in_channels: int, num_parts: int, settings: GapSettings) -> None:
        super().__init__()
        size, is_gcn = settings.hidden_size, settings.embedder == "gcn"
        self.num_parts, self.out_channels = num_parts, settings.heads * num_parts
        self.depth = settings.layers + settings.smoothing
        widths = [in_channels, *[size] * (settings.layers - 1)]
        self.embedder = nn.ModuleList(
            GcnLayer(width, size, bias=False) if is_gcn else SageLayer(width, size)
            for width in widths
        )
        self.activation = torch.tanh if is_gcn else _unit_scale
        self.head = nn.Sequential(
            nn.Linear(size, size), nn.ReLU(), nn.Linear(size, self.out_channels)
        )

    def forward(self, batch: Batch, input_dropout: float = 0.0) -> Tensor:
        """The logits before smoothing, as (nodes, heads * parts)."""
        h = dropout(dense(batch.x), input_dropout)
        for depth, layer in enumerate(self.embedder):
            h = self.activation(layer(h, batch.hop(depth)))
        rows: Tensor = self.head(h)
        return rows

    def smooth(self, rows: Tensor, batch: Batch) -> Tensor:
        """Average `rows` over the hops that the embedder left, and lay them out by part."""
        for hop in map(batch.hop, range(len(self.embedder), self.depth)):
            rows = hop.targets(rows).lerp(hop.mean(rows), _NEIGHBOR_SHARE)
        return by_part(rows, self.num_parts)

    def zero_logits(self, graph: SoftGraph) -> Tensor:
        """Free logits that add nothing yet."""
        return torch.zeros(graph.problem.num_nodes, self.out_channels, device=graph.device)

    @torch.no_grad()
    def infer(self, graph: SoftGraph, x: Tensor, free_logits: Tensor | None = None) -> Tensor:
        """Every node's logits, from all of its neighbours."""
        batch = Batch.whole(x, graph.adj)
        rows = self(batch)
        return self.smooth(rows if free_logits is None else rows + free_logits, batch)
