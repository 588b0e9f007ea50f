"""Mini-batches of sampled neighbourhoods, as in GraphSAGE (Hamilton et al. 2017)."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import embedding_bag

from gpart_neo4j.nn import waiting
from gpart_neo4j.nn.adjacency import Adjacency, GraphAdjacency
from gpart_neo4j.nn.loaders.batch import Batch


class SampledAdjacency(Adjacency):
    """An unbiased estimate of some rows of the adjacency matrix.

    `neighbors` is (targets, fan-out): rows of the sources, drawn in proportion to the edge weights.
    """

    def __init__(self, neighbors: Tensor, degree: Tensor) -> None:
        self._neighbors, self._degree = neighbors, degree

    @property
    def degree(self) -> Tensor:
        return self._degree

    def targets(self, x: Tensor) -> Tensor:
        return x[: len(self._neighbors)]

    def sum(self, x: Tensor) -> Tensor:
        return embedding_bag(self._neighbors, x, mode="mean") * self.targets(self._degree)


class NeighborLoader:
    """Batches of random nodes, with `fan_out` neighbours each for `depth` hops.

    An epoch visits every node once.
    """

    def __init__(
        self,
        x: Tensor,
        adj: GraphAdjacency,
        batch_size: int,
        depth: int,
        fan_out: int,
        generator: torch.Generator,
    ) -> None:
        self._x, self._degree, self._generator = x, adj.degree, generator
        self._batch_size, self._depth = batch_size, depth
        matrix, device = adj.undirected, adj.device
        self._indptr = torch.tensor(matrix.indptr, dtype=torch.int64, device=device)
        # One more, so that a node with no edges has something to look up.
        self._neighbors = waiting.upload(np.append(matrix.indices, 0), device, torch.int64)
        # Laid end to end, the edges cover a line on which each node owns one stretch.
        ends = torch.tensor(matrix.data, device=device).cumsum(0, dtype=torch.float64)
        self._edge_start = torch.cat([ends.new_zeros(1), ends])
        self._strata = torch.arange(fan_out, dtype=torch.float64, device=device)

    def __len__(self) -> int:
        return -(-len(self._x) // self._batch_size)

    def __iter__(self) -> Iterator[Batch]:
        order = torch.randperm(len(self._x), generator=self._generator, device=self._x.device)
        return map(self._batch, order.tensor_split(len(self)))

    def sample(self, nodes: Tensor) -> Tensor:
        """(nodes, fan-out) neighbours. A node that has none gets itself.

        The draws are evenly spaced from a random offset, so a node with few neighbours misses none.
        """
        first, last = self._indptr[nodes, None], self._indptr[nodes + 1, None] - 1
        start, end = self._edge_start[first], self._edge_start[last + 1]
        offset = torch.rand(start.shape, generator=self._generator, device=nodes.device)
        point = start.lerp(end, (self._strata + offset) / len(self._strata))
        edge = (torch.searchsorted(self._edge_start, point, right=True) - 1).clamp(first, last)
        return self._neighbors[edge].where(last >= first, nodes[:, None])

    def estimate_sum(self, nodes: Tensor, x: Tensor) -> Tensor:
        """The rows of `A x` for `nodes`, from a fresh sample. `x` has a row for every node."""
        return SampledAdjacency(self.sample(nodes), self._degree[nodes]).sum(x)

    def _batch(self, targets: Tensor) -> Batch:
        n_id, hops = targets, []
        for _ in range(self._depth):
            n_id, neighbors = _renumber(n_id, self.sample(n_id), len(self._x))
            hops.append(SampledAdjacency(neighbors, self._degree[n_id]))
        return Batch(self._x[n_id], None, slice(len(targets)), targets, n_id=n_id, hops=hops[::-1])


def _renumber(nodes: Tensor, neighbors: Tensor, num_nodes: int) -> tuple[Tensor, Tensor]:
    """`nodes` followed by their other neighbours, and where each neighbour is in that list.

    A GPU pads the list with node 0, to the most that it could hold.
    """
    ids, order = torch.cat([nodes, neighbors.flatten()]).sort(stable=True)
    is_first = ids.diff(prepend=ids[:1] - 1) != 0
    is_new = is_first & (order >= len(nodes))
    # The sort is stable, so each run of equal ids begins with one of `nodes` if it has any.
    place = (is_new.cumsum(0) + (len(nodes) - 1)).where(is_new, order)
    run = is_first.cumsum(0)
    place = place.new_zeros(len(ids) + 1).scatter_add_(0, run, place * is_first)[run]
    count = min(num_nodes, neighbors.numel()) if waiting.is_queued(ids) else int(is_new.sum())
    listed = torch.cat([nodes, nodes.new_zeros(count)]).scatter_(0, place, ids)
    return listed, torch.empty_like(place).scatter_(0, order, place)[len(nodes) :].view_as(
        neighbors
    )
