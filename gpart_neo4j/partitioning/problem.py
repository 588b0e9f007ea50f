"""The one form in which every partitioner sees a graph."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Floats, Graph, Indices, Integers

# The native libraries add weights up in 32 bits, and multiply the sums by small factors.
_WEIGHT_BUDGET = 2**28


@dataclass(frozen=True)
class Problem:
    """An undirected graph in CSR form, and the parts wanted of it.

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
        counts = graph.source != graph.target
        if graph.weight is None:
            weight = np.ones(np.count_nonzero(counts), dtype=np.int32)
        else:
            counts &= graph.weight > 0
            weight = _positive_integers(graph.weight[counts])
        ends = (graph.source[counts], graph.target[counts])
        directed = sparse.csr_array((weight, ends), shape=(size, size))
        adjacency = directed + directed.T
        return cls(
            indptr=adjacency.indptr.astype(np.int64),
            neighbors=adjacency.indices.astype(np.int32, copy=False),
            edge_weight=adjacency.data // max(1, int(np.gcd.reduce(adjacency.data))),
            node_weight=(
                np.ones(size, np.int32) if node_weight is None else _positive_integers(node_weight)
            ),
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

    def adjacency(self) -> "sparse.csr_array[np.int32]":
        shape = (self.num_nodes, self.num_nodes)
        return sparse.csr_array((self.edge_weight, self.neighbors, self.indptr), shape=shape)

    def cut(self, part: Indices) -> int:
        """The weight of the edges between parts, in this problem's units."""
        crossing = np.repeat(part, np.diff(self.indptr)) != part[self.neighbors]
        return int(self.edge_weight.sum(where=crossing)) // 2


def _positive_integers(weight: Floats) -> Indices:
    """Integers from 1 up that keep the weights' proportions as closely as the budget allows."""
    heaviest = weight.max(initial=0)
    if heaviest == 0:
        return np.ones(len(weight), np.int32)
    relative = weight / heaviest  # The plain total can overflow a float.
    scale = _WEIGHT_BUDGET / relative.sum()
    if heaviest <= scale and weight.min() >= 1 and np.array_equal(weight, np.rint(weight)):
        return weight.astype(np.int32)
    scaled: Indices = np.rint(relative * scale).clip(min=1).astype(np.int32)
    return scaled
