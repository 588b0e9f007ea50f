"""The input of every partitioner: a simple undirected graph with integer weights."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gpart_neo4j.distributed.communicator import SINGLE_PROCESS, Communicator
from gpart_neo4j.graph import Floats, Graph, Indices, Integers, Mask
from gpart_neo4j.partitioning.weights import quantize
from gpart_neo4j.runtime.spill import spilled


def cut_costs(graph: Graph, comm: Communicator = SINGLE_PROCESS) -> Indices:
    """Collective. Each relationship's weight as an integer, or 0 if cutting it costs nothing."""
    counts = graph.source != graph.target
    if graph.weight is None:
        return counts.astype(np.int32)
    counts &= graph.weight > 0
    cost = np.zeros(len(counts), np.int32)
    cost[counts] = quantize(graph.weight[counts], comm)
    return cost


@dataclass(frozen=True)
class Problem:
    """An undirected graph in CSR form, with the number of parts and the allowed imbalance.

    Each edge is listed from both ends, and neighbours are sorted. There are no loops and no
    parallel edges. All weights are positive integers whose totals fit in 32 bits.
    """

    indptr: Integers
    neighbors: Indices
    edge_weight: Indices
    node_weight: Indices
    num_parts: int
    imbalance: float

    @classmethod
    def from_graph(
        cls,
        graph: Graph,
        num_parts: int,
        imbalance: float = 0.03,
        node_weight: Floats | None = None,
    ) -> "Problem":
        """Merge direction and parallel relationships, and drop those that cost nothing to cut."""
        size = graph.num_nodes
        ends = (graph.source, graph.target)
        directed = sparse.csr_array((cut_costs(graph), ends), shape=(size, size))
        adjacency = directed + directed.T  # A sum stores no zeros.
        del directed
        if (divisor := int(np.gcd.reduce(adjacency.data))) > 1:
            adjacency.data //= divisor
        return cls(
            indptr=adjacency.indptr.astype(np.int64),
            neighbors=spilled(adjacency.indices.astype(np.int32, copy=False)),
            edge_weight=spilled(adjacency.data),
            node_weight=np.ones(size, np.int32) if node_weight is None else quantize(node_weight),
            num_parts=num_parts,
            imbalance=imbalance,
        )

    @property
    def num_nodes(self) -> int:
        return len(self.node_weight)

    @property
    def num_edges(self) -> int:
        return len(self.neighbors) // 2

    @property
    def capacity(self) -> int:
        """The most that a part may weigh."""
        even_share = math.ceil(int(self.node_weight.sum()) / self.num_parts)
        return math.floor((1 + self.imbalance) * even_share)

    @property
    def is_trivial(self) -> bool:
        """Whether there is nothing to choose, so that `round_robin` is as good as any partition."""
        return self.num_parts == 1 or self.num_parts >= self.num_nodes or not self.num_edges

    def round_robin(self) -> Indices:
        return np.arange(self.num_nodes, dtype=np.int32) % np.int32(self.num_parts)

    def adjacency(self) -> "sparse.csr_array[np.int32]":
        shape = (self.num_nodes, self.num_nodes)
        return sparse.csr_array((self.edge_weight, self.neighbors, self.indptr), shape=shape)

    def crossing(self, part: Indices) -> Mask:
        """Which entries of `neighbors` lie in another part than their node."""
        return np.not_equal(np.repeat(part, np.diff(self.indptr)), part[self.neighbors])

    def cut(self, part: Indices) -> int:
        """The weight of the edges between parts, in this problem's units."""
        return int((self.edge_weight * self.crossing(part)).sum()) // 2

    def fitness(self, part: Indices) -> tuple[float, int]:
        """The heaviest part's weight above `capacity`, and the cut. The smaller pair is better."""
        return max(0, np.bincount(part, self.node_weight).max() - self.capacity), self.cut(part)

    def around_cut(self, part: Indices) -> "Problem":
        """What a repair of `part` needs of the graph. One process can give it all."""
        return self

    def contract(self, cluster: Indices) -> "Problem":
        """The same problem on clusters of nodes, which are numbered from 0 without gaps."""
        source, target = np.repeat(cluster, np.diff(self.indptr)), cluster[self.neighbors]
        between = source != target
        weight = np.bincount(cluster, self.node_weight).astype(np.int32)
        edges = (self.edge_weight[between], (source[between], target[between]))
        merged = sparse.csr_array(edges, shape=(len(weight), len(weight)))
        indptr, neighbors = merged.indptr.astype(np.int64), merged.indices.astype(np.int32)
        return Problem(indptr, neighbors, merged.data, weight, self.num_parts, self.imbalance)
