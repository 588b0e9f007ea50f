"""A graph, or a batch of it, as the operators that the models multiply by."""

from collections.abc import Iterator, Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.distributed.halo import Halo
from gpart_neo4j.graph import Integers, Matrix
from gpart_neo4j.nn.propagation_settings import PropagationSettings
from gpart_neo4j.nn.relations import Sparse
from gpart_neo4j.nn.sparse import SparseOperator
from gpart_neo4j.runtime import progress


class Adjacency:
    """An operator reaches the device when it is first used.

    With a halo, each product first fetches the rows that other ranks have for it.
    """

    def __init__(
        self,
        undirected: "Sparse[np.float32]",
        apart: "Sequence[Sparse[np.float32]]",
        device: torch.device,
        halo: Halo | None = None,
        propagation: PropagationSettings | None = None,
    ) -> None:
        self.undirected, self._apart, self.device, self._halo = undirected, apart, device, halo
        self.propagation = propagation or PropagationSettings()

    def to(self, device: torch.device) -> "Adjacency":
        if device == self.device:
            return self
        return Adjacency(self.undirected, self._apart, device, self._halo, self.propagation)

    def among(self, nodes: Integers) -> "Adjacency":
        """The induced subgraph, which is normalised anew."""
        undirected, *apart = (matrix[nodes][:, nodes] for matrix in (self.undirected, *self._apart))
        return Adjacency(undirected, apart, self.device, propagation=self.propagation)

    @cached_property
    def degree(self) -> Tensor:
        """(nodes, 1). Where the matrix has weights, their sum."""
        total: Matrix = self.undirected.sum(axis=1)[:, None]
        return torch.tensor(total, dtype=torch.float32, device=self.device)

    def sum(self, x: Tensor) -> Tensor:
        """`A x`"""
        progress.pulse()
        return self._adjacency @ self._extended(x)

    def mean(self, x: Tensor) -> Tensor:
        """`D^-1 A x`"""
        return self.sum(x) / _divisor(self.degree)

    def symmetric(self, x: Tensor, loops: bool = True) -> Tensor:
        """`D^-1/2 A D^-1/2 x`, where `A` includes a loop at each node unless told otherwise."""
        scale = _divisor(self.degree + loops).rsqrt()
        x = x * scale
        return (self.sum(x) + x if loops else self.sum(x)) * scale

    def means_by_relation(self, x: Tensor) -> Iterator[Tensor]:
        """The weighted mean over each kind of relationship, one at a time."""
        x = self._extended(x) if self._apart else x
        return ((operator @ x) * scale for operator, scale in self._operators_apart)

    def _extended(self, x: Tensor) -> Tensor:
        return torch.cat([x, self._halo.fetch(x)]) if self._halo else x

    @cached_property
    def _adjacency(self) -> SparseOperator:
        return SparseOperator(self.undirected, self.device, symmetric=self._halo is None)

    @cached_property
    def _operators_apart(self) -> list[tuple[SparseOperator, Tensor]]:
        return [
            (
                SparseOperator(matrix, self.device),
                torch.tensor(1 / matrix.sum(axis=1).clip(min=1e-12), device=self.device)[:, None],
            )
            for matrix in self._apart
        ]


def _divisor(degree: Tensor) -> Tensor:
    """The degree, or 1 for a node with no neighbours."""
    return degree.where(degree > 0, 1)
