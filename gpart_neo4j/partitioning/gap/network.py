"""GAP's network: an embedder, then dense layers that give each node a logit for each part."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from gpart_neo4j.partitioning.gap.batches import Batch, Hop
from gpart_neo4j.partitioning.gap.settings import GapSettings
from gpart_neo4j.partitioning.gap.soft_graph import SoftGraph, by_part

# A node keeps some of its own logits, or the two sides of a bipartite graph would swap theirs.
_NEIGHBOR_SHARE = 0.7


class GcnLayer(nn.Module):
    """`tanh(Â x W)`, with `Â` the symmetrically normalised `A + I` (Kipf and Welling 2017)."""

    def __init__(self, in_size: int, out_size: int, device: torch.device) -> None:
        super().__init__()
        self.linear = nn.Linear(in_size, out_size, bias=False, device=device)

    def forward(self, x: Tensor, hop: Hop) -> Tensor:
        scale = (hop.degree + 1).rsqrt()
        message: Tensor = self.linear(x) * scale
        return torch.tanh((hop.adjacency @ message + message[: hop.size]) * scale[: hop.size])


class SageLayer(nn.Module):
    """A dense layer on a node's state and its neighbours' mean, at a fixed L2 norm."""

    def __init__(self, in_size: int, out_size: int, device: torch.device) -> None:
        super().__init__()
        self.linear = nn.Linear(2 * in_size, out_size, device=device)

    def forward(self, x: Tensor, hop: Hop) -> Tensor:
        state = self.linear(torch.cat([x[: hop.size], hop.mean(x)], dim=1))
        return normalize(state, dim=1) * math.sqrt(self.linear.out_features)


_EMBEDDERS = {"gcn": GcnLayer, "sage": SageLayer}


class GapNetwork(nn.Module):
    """From (nodes, `in_size`) inputs to (heads, parts, nodes) logits."""

    def __init__(
        self, in_size: int, num_parts: int, settings: GapSettings, device: torch.device
    ) -> None:
        super().__init__()
        size, layer = settings.hidden_size, _EMBEDDERS[settings.embedder]
        self.num_parts = num_parts
        self.out_size = settings.heads * num_parts
        self.depth = settings.layers + settings.smoothing
        self.embedder = nn.ModuleList(
            layer(size if index else in_size, size, device) for index in range(settings.layers)
        )
        self.head = nn.Sequential(
            nn.Linear(size, size, device=device),
            nn.ReLU(),
            nn.Linear(size, self.out_size, device=device),
        )

    def forward(self, x: Tensor, hops: Sequence[Hop]) -> Tensor:
        """The logits before smoothing, as (nodes, heads * parts)."""
        for layer, hop in zip(self.embedder, hops, strict=False):
            x = layer(x, hop)
        rows: Tensor = self.head(x)
        return rows

    def smooth(self, rows: Tensor, hops: Sequence[Hop]) -> Tensor:
        """Average `rows` over the hops that the embedder left, and lay them out by part."""
        for hop in hops[len(self.embedder) :]:
            rows = rows[: hop.size].lerp(hop.mean(rows), _NEIGHBOR_SHARE)
        return by_part(rows, self.num_parts)

    def blank_logits(self, graph: SoftGraph) -> Tensor:
        """Free logits that add nothing yet."""
        return torch.zeros(graph.problem.num_nodes, self.out_size, device=graph.device)

    @torch.no_grad()
    def infer(self, graph: SoftGraph, x: Tensor, free_logits: Tensor | None = None) -> Tensor:
        """Every node's logits, from all of its neighbours."""
        hops = Batch.whole(graph, self.depth).hops
        rows = self(x, hops)
        return self.smooth(rows if free_logits is None else rows + free_logits, hops)
