"""One level of the hierarchy: a graph whose nodes weigh on several constraints at once."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Floats, Indices, Mask
from gpart_neo4j.partitioning.sparse_rows import Sparse, one_hot


@dataclass(frozen=True)
class Level:
    """A graph, and the limits that every part must keep."""

    adjacency: Sparse
    weight: Sparse
    """[num_nodes, num_constraints]"""
    limit: Floats
    """[num_constraints]: the most weight that a part may have."""
    bonus: Sparse
    """[num_nodes, num_parts]: what a node gains by being in a part, in edge weight."""
    is_free: Mask

    @property
    def num_nodes(self) -> int:
        return len(self.is_free)

    @property
    def num_parts(self) -> int:
        return self.bonus.shape[1]

    @cached_property
    def _weight_entries(self) -> "sparse.coo_array[np.float64]":
        return self.weight.tocoo()

    def excess(self, part: Indices) -> Floats:
        """[num_parts, num_constraints]: each part's weight above the limit, or below it."""
        entries, count = self._weight_entries, len(self.limit)
        cell = part[entries.row].astype(np.int64) * count + entries.col
        load = np.bincount(cell, entries.data, self.num_parts * count)
        return load.reshape(-1, count) - self.limit

    def overload(self, part: Indices) -> float:
        return float(self.excess(part).clip(min=0).sum())

    def connectivity(self, part: Indices) -> Sparse:
        """[num_nodes, num_parts]: the weight of each node's edges into each part, and its bonus."""
        conn = self.adjacency @ one_hot(part, self.num_parts)
        return conn + self.bonus if self.bonus.nnz else conn

    def cost(self, part: Indices) -> float:
        """The cut, plus the bonuses that are forgone."""
        edges, bonus = self.adjacency, self.bonus
        crossing = np.repeat(part, np.diff(edges.indptr)) != part[edges.indices]
        forgone = np.repeat(part, np.diff(bonus.indptr)) != bonus.indices
        return float(edges.data @ crossing / 2 + bonus.data @ forgone)

    def fitness(self, part: Indices) -> tuple[float, float]:
        """The smaller pair is the better partition."""
        return self.overload(part), self.cost(part)
