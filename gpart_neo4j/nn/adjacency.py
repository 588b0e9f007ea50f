"""The edges of a graph or of a batch, as the products that layers take with them."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.distributed.halo import Halo
from gpart_neo4j.graph import Integers, Matrix
from gpart_neo4j.nn.relations import Sparse
from gpart_neo4j.nn.sparse import SparseOperator
from gpart_neo4j.nn.waiting import upload
from gpart_neo4j.runtime import progress


class Adjacency(ABC):
    """The matrix `A` of one round of messages, from source nodes to target nodes.

    The targets are the first of the sources, and in a whole graph they are all of them. Each
    product goes from (sources, width) to (targets, width).
    """

    @property
    @abstractmethod
    def degree(self) -> Tensor:
        """(sources, 1): the total weight of each node's edges."""

    @abstractmethod
    def sum(self, x: Tensor) -> Tensor:
        """`A x`"""

    def targets(self, x: Tensor) -> Tensor:
        """The target nodes' own rows of `x`."""
        return x

    def mean(self, x: Tensor) -> Tensor:
        """`D^-1 A x`, which is zero for a node with no neighbours."""
        return self.sum(x) / _divisor(self.targets(self.degree))

    def symmetric(self, x: Tensor, loops: bool = True) -> Tensor:
        """`D^-1/2 A D^-1/2 x`, where `A` includes a loop at each node unless told otherwise."""
        scale = _divisor(self.degree + loops).rsqrt()
        x = x * scale
        return (self.sum(x) + self.targets(x) if loops else self.sum(x)) * self.targets(scale)


class Edges(NamedTuple):
    """A list of edges, as PyG's layers take it."""

    edge_index: Tensor
    """(2, edges): the sources, and then the targets."""
    edge_weight: Tensor
    edge_type: Tensor


class GraphAdjacency(Adjacency):
    """All the edges of a graph or of an induced subgraph. They go to the device on first use.

    `by_relation` has one more matrix for each relation: a relationship type in one direction.
    With a halo, each product first fetches the rows of the neighbours on other ranks.
    """

    def __init__(
        self,
        undirected: "Sparse[np.float32]",
        by_relation: "Sequence[Sparse[np.float32]]",
        device: torch.device,
        halo: Halo | None = None,
    ) -> None:
        self.undirected, self.by_relation = undirected, by_relation
        self.device, self.halo = device, halo

    def to(self, device: torch.device) -> "GraphAdjacency":
        if device == self.device:
            return self
        return GraphAdjacency(self.undirected, self.by_relation, device, self.halo)

    def subgraph(self, nodes: Integers) -> "GraphAdjacency":
        """The edges among `nodes`. Degrees count only those."""
        undirected, *rest = (m[nodes][:, nodes] for m in (self.undirected, *self.by_relation))
        return GraphAdjacency(undirected, rest, self.device)

    @cached_property
    def degree(self) -> Tensor:
        total: Matrix = self.undirected.sum(axis=1)[:, None]
        return upload(total, self.device, torch.float32)

    def sum(self, x: Tensor) -> Tensor:
        progress.pulse()
        return self._operator @ self.with_halo(x)

    def means_by_relation(self, x: Tensor) -> Iterator[Tensor]:
        """The neighbours' weighted mean for each relation, one at a time."""
        x = self.with_halo(x) if self.by_relation else x
        return ((operator @ x) * scale for operator, scale in self._relation_operators)

    def with_halo(self, x: Tensor) -> Tensor:
        """`x`, followed by the rows of the neighbours on other ranks."""
        return torch.cat([x, self.halo.fetch(x)]) if self.halo else x

    @cached_property
    def edges(self) -> Edges:
        """Each relation's edges in turn or, without relations, each pair of neighbours both ways.

        The sources are numbered as the rows of `with_halo`.
        """
        matrices = [matrix.tocoo() for matrix in self.by_relation or [self.undirected]]
        index = np.hstack([np.stack([matrix.col, matrix.row]) for matrix in matrices])
        kind = np.repeat(np.arange(len(matrices)), [matrix.nnz for matrix in matrices])
        return Edges(
            upload(index, self.device, torch.int64),
            upload(np.concatenate([matrix.data for matrix in matrices]), self.device),
            upload(kind, self.device, torch.int64),
        )

    @cached_property
    def _operator(self) -> SparseOperator:
        return SparseOperator(self.undirected, self.device, symmetric=self.halo is None)

    @cached_property
    def _relation_operators(self) -> list[tuple[SparseOperator, Tensor]]:
        return [
            (
                SparseOperator(matrix, self.device),
                upload(1 / matrix.sum(axis=1).clip(min=1e-12), self.device)[:, None],
            )
            for matrix in self.by_relation
        ]


def _divisor(degree: Tensor) -> Tensor:
    """The degree, or 1 for a node with no neighbours."""
    return degree.where(degree > 0, 1)
