"""What each node weighs under each of several constraints."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
import torch
from scipy import sparse
from torch import Tensor

from gpart_neo4j.partitioning.multilevel.segments import expand, starts, sum_by, sum_by_pair, take


class Entries(NamedTuple):
    """The m weights of some nodes, each [m]. `row` is the node's index among them."""

    row: Tensor
    constraint: Tensor
    weight: Tensor


@dataclass(frozen=True)
class NodeWeights:
    """A float64 matrix [num_nodes, num_constraints] in CSR form, as a node is in few groups."""

    indptr: Tensor
    entries: Entries
    num_constraints: int

    @classmethod
    def from_scipy(cls, matrix: "sparse.csr_array[np.float64]") -> Self:
        pairs = matrix.tocoo()
        row, constraint, indptr = (
            torch.from_numpy(own).long() for own in (*pairs.coords, matrix.indptr)
        )
        return cls(indptr, Entries(row, constraint, torch.from_numpy(pairs.data)), matrix.shape[1])

    def of(self, nodes: Tensor) -> Entries:
        row, entry = expand(self.indptr, nodes)
        return Entries(row, take(self.entries.constraint, entry), take(self.entries.weight, entry))

    def count(self, nodes: Tensor) -> int:
        """How many entries `of` gives."""
        return int((take(self.indptr[1:], nodes) - take(self.indptr, nodes)).sum())

    def cells(self, entries: Entries, part: Tensor) -> Tensor:
        """Each entry's place in a table [num_parts, num_constraints], given each row's `part`."""
        return entries.constraint.add(take(part, entries.row), alpha=self.num_constraints)

    def by_part(self, part: Tensor, num_parts: int) -> Tensor:
        """[num_parts, num_constraints]: the total weights."""
        cell, size = self.cells(self.entries, part), num_parts * self.num_constraints
        return sum_by(cell, self.entries.weight, size).view(num_parts, -1)

    def contract(self, cluster: Tensor, num_clusters: int) -> "NodeWeights":
        """The weights of the clusters, given each node's `cluster`."""
        node, constraint, weight = self.entries
        merged = sum_by_pair(take(cluster, node).long(), constraint, weight, self.num_constraints)
        indptr = starts(merged[0].bincount(minlength=num_clusters))
        return NodeWeights(indptr, Entries(*merged), self.num_constraints)
