"""A graph, or a batch of it, as the operators that the models multiply by."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from gpart_neo4j.classification.relations import Sparse
from gpart_neo4j.graph import Integers
from gpart_neo4j.tensors import SparseOperator


class Neighborhood:
    """An operator reaches the device when it is first used."""

    def __init__(
        self,
        merged: "Sparse[np.float32]",
        apart: "Sequence[Sparse[np.float32]]",
        device: torch.device,
    ) -> None:
        self.merged, self._apart, self.device = merged, apart, device

    def among(self, nodes: Integers) -> "Neighborhood":
        """The induced subgraph, which is normalised anew."""
        merged, *apart = (matrix[nodes][:, nodes] for matrix in (self.merged, *self._apart))
        return Neighborhood(merged, apart, self.device)

    @cached_property
    def adjacency(self) -> SparseOperator:
        """`A`"""
        return SparseOperator.from_scipy(self.merged, self.device, symmetric=True)

    @cached_property
    def degree(self) -> Tensor:
        """(nodes, 1)"""
        counts = np.diff(self.merged.indptr)[:, None]
        return torch.tensor(counts, dtype=torch.float32, device=self.device)

    def mean(self, x: Tensor) -> Tensor:
        """`D^-1 A x`"""
        return (self.adjacency @ x) / self.degree.clamp(min=1)

    def symmetric(self, x: Tensor, loops: bool = True) -> Tensor:
        """`D^-1/2 A D^-1/2 x`, where `A` includes a loop at each node unless told otherwise."""
        scale = (self.degree + loops).clamp(min=1).rsqrt()
        x = x * scale
        return (self.adjacency @ x + x if loops else self.adjacency @ x) * scale

    def means_apart(self, x: Tensor) -> list[Tensor]:
        """The weighted mean over each kind of relationship."""
        return [(operator @ x) * scale for operator, scale in self._operators_apart]

    @cached_property
    def _operators_apart(self) -> list[tuple[SparseOperator, Tensor]]:
        return [
            (
                SparseOperator.from_scipy(matrix, self.device),
                torch.tensor(1 / matrix.sum(axis=1).clip(min=1e-12), device=self.device)[:, None],
            )
            for matrix in self._apart
        ]
