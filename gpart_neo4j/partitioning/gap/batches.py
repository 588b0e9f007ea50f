"""What one training step sees: the whole graph, or some nodes and a sample of those around."""

from collections.abc import Iterator
from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gpart_neo4j.nn.sparse import SparseOperator
from gpart_neo4j.partitioning.gap.soft_graph import TINY, SoftGraph


@dataclass(frozen=True)
class SampledRows:
    """An unbiased estimate of some rows of the adjacency matrix."""

    neighbors: Tensor
    """(rows, fan-out) column numbers, drawn in proportion to the edge weights."""
    degree: Tensor

    def __matmul__(self, dense: Tensor) -> Tensor:
        return embedding_bag(self.neighbors, dense, mode="mean") * self.degree[:, None]


@dataclass(frozen=True)
class Hop:
    """One round of messages. The nodes that receive are the first `size` of those that send."""

    adjacency: SparseOperator | SampledRows
    degree: Tensor
    """(senders, 1)"""
    size: int

    def mean(self, x: Tensor) -> Tensor:
        """The weighted mean of each receiver's neighbours, or zero where it has none."""
        return (self.adjacency @ x) * self.degree[: self.size].clamp(min=TINY).reciprocal()


@dataclass(frozen=True)
class Batch:
    """The `hops` lead from the `sources`, whose inputs are read, to the `targets`."""

    sources: Tensor | slice
    hops: list[Hop]
    targets: Tensor | slice
    adjacency: SparseOperator | SampledRows
    """From the targets to all the nodes of the graph."""

    @classmethod
    def whole(cls, graph: SoftGraph, depth: int) -> "Batch":
        hop = Hop(graph.adjacency, graph.degree[:, None], graph.problem.num_nodes)
        return cls(slice(None), [hop] * depth, slice(None), graph.adjacency)


class NeighborSampler:
    """GraphSAGE's mini-batches (Hamilton et al. 2017). One iteration visits each node once."""

    def __init__(
        self, graph: SoftGraph, size: int, depth: int, fan_out: int, generator: torch.Generator
    ) -> None:
        self._graph, self._size, self._depth, self._generator = graph, size, depth, generator
        problem, device = graph.problem, graph.device
        # Laid end to end, the edges cover a line on which each node owns one stretch.
        ends = torch.tensor(problem.edge_weight, device=device).cumsum(0)
        self._edge_start = torch.cat([ends.new_zeros(1), ends])
        self._node_start = self._edge_start[torch.tensor(problem.indptr, device=device)]
        self._neighbors = torch.tensor(problem.neighbors, device=device)
        self._strata = torch.arange(fan_out, dtype=torch.float64, device=device)

    def __iter__(self) -> Iterator[Batch]:
        count, device = self._graph.problem.num_nodes, self._graph.device
        order = torch.randperm(count, generator=self._generator, device=device)
        return map(self._batch, order.tensor_split(-(-count // self._size)))

    def _batch(self, targets: Tensor) -> Batch:
        degree = self._graph.degree
        nodes, hops = targets, []
        for _ in range(self._depth):
            senders, neighbors = _renumber(nodes, self._sample(nodes))
            rows = SampledRows(neighbors, degree[nodes])
            hops.append(Hop(rows, degree[senders, None], len(nodes)))
            nodes = senders
        rows = SampledRows(self._sample(targets), degree[targets])
        return Batch(nodes, hops[::-1], targets, rows)

    def _sample(self, nodes: Tensor) -> Tensor:
        """Evenly spaced draws from a random offset, so a node with few neighbours misses none."""
        start = self._node_start[nodes, None]
        length = self._node_start[nodes + 1, None] - start
        offset = torch.rand(start.shape, generator=self._generator, device=nodes.device)
        point = start + ((self._strata + offset) / len(self._strata) * length).long()
        edge = torch.searchsorted(self._edge_start, point, right=True) - 1
        drawn = nodes[:, None].repeat(1, len(self._strata))
        connected = length[:, 0] > 0
        drawn[connected] = self._neighbors[edge[connected]].long()
        return drawn


def _renumber(nodes: Tensor, neighbors: Tensor) -> tuple[Tensor, Tensor]:
    """`nodes` followed by their other neighbours, and where each neighbour is in that list."""
    distinct, inverse = torch.cat([nodes, neighbors.flatten()]).unique(return_inverse=True)
    known = inverse[: len(nodes)]
    is_new = torch.ones_like(distinct, dtype=torch.bool).index_fill_(0, known, False)
    position = is_new.cumsum(0) + (len(nodes) - 1)
    position[known] = torch.arange(len(nodes), device=nodes.device)
    return torch.cat([nodes, distinct[is_new]]), position[inverse[len(nodes) :]].view_as(neighbors)
