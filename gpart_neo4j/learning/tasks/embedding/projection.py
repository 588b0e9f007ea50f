"""From several descriptions of each node to one vector of unit length."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gpart_neo4j.features.blocks import Features
from gpart_neo4j.graph import Floats, Integers, Matrix

_NEGLIGIBLE = 1e-5
"""A row that is shorter has no direction but that of its rounding errors."""
_MIN_VARIANCE = 1e-9
_ROWS_AT_ONCE = 20_000


class Block(NamedTuple):
    """One description of the nodes, such as the mean of their neighbours' features."""

    values: Matrix
    """(nodes, width)"""
    weight: float


@dataclass(frozen=True)
class Projection:
    """Centres each block and scales its rows to its weight, then takes principal components.

    A node's vector depends on its own rows alone.
    """

    centers: Sequence[Matrix]
    bases: Sequence[Matrix]
    """For each block: (width, dimensions)."""
    offset: Floats
    """(dimensions,): the mean of the sum of the projected blocks."""
    variance_kept: float
    """The share of the blocks' variance that the vectors hold."""

    @classmethod
    def fit(
        cls, blocks: Iterable[Block], rows: Integers, dimensions: int, seed: int
    ) -> "Projection":
        sample = [Block(values[rows], weight) for values, weight in blocks]
        centers = [block.values.mean(axis=0, dtype=float).astype(np.float32) for block in sample]
        joined = np.hstack([*map(_scaled, sample, centers)])
        mean = joined.mean(axis=0)
        joined -= mean
        variance, axes = np.linalg.eigh((joined.T @ joined).astype(float) / len(rows))
        kept = np.flatnonzero(variance > _MIN_VARIANCE)[-dimensions:]
        # A rotation changes no angle. It gives all dimensions a like spread, which suits an
        # index's quantisation, and fills them all where there are fewer components.
        random = np.random.default_rng(seed).standard_normal((dimensions, len(kept)))
        basis = (axes[:, kept] @ np.linalg.qr(random)[0].T).astype(np.float32)
        bases = np.split(basis, np.cumsum([*map(len, centers)])[:-1])
        share = min(1, variance[kept].sum() / variance.sum()) if len(kept) else 1
        return cls(centers, bases, mean.astype(float) @ basis, float(share))

    @property
    def dimensions(self) -> int:
        return len(self.offset)

    def __call__(self, blocks: Iterable[Block], rows: Integers) -> Matrix:
        """(rows, dimensions). A node with no direction of its own gets a fixed one."""
        total = np.tile(-self.offset.astype(np.float32), (len(rows), 1))
        for (values, weight), center, basis in zip(blocks, self.centers, self.bases, strict=True):
            total += product(_scaled(Block(values[rows], weight), center), basis)
        vectors = _unit(total)
        vectors[~vectors.any(axis=1)] = self.dimensions**-0.5
        return vectors


def product(x: Features, basis: Matrix) -> Matrix:
    """`x @ basis`, with each row's result the same wherever the row stands.

    BLAS adds in an order that depends on the position, so it adds in double precision here.
    """
    exact, starts = basis.astype(float), range(0, x.shape[0], _ROWS_AT_ONCE)
    return np.vstack([(x[i : i + _ROWS_AT_ONCE] @ exact).astype(np.float32) for i in starts])


def _scaled(block: Block, center: Matrix) -> Matrix:
    return np.float32(block.weight) * _unit(block.values - center)


def _unit(values: Matrix) -> Matrix:
    """Each row at length 1, or zeros where it has no direction."""
    length = np.linalg.norm(values, axis=1, keepdims=True)
    unit: Matrix = np.divide(values, length, out=np.zeros_like(values), where=length > _NEGLIGIBLE)
    return unit
