"""Spectral embeddings: where each node lies in the graph that a model was trained on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray
from sklearn.preprocessing import normalize

from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Integers, Mask, Matrix
from gpart_neo4j.learning.data import TrainingData
from gpart_neo4j.runtime import progress

MAX_NODES = 250_000
"""A model stores a vector for each node, which for so many is 64 MB."""
_ROUNDS = 12
_REGULARIZATION = 0.2
"""The share of the mean degree that is added to each, so that dangling trees do not dominate."""
_SHIFT = 0.3
"""It is added to the eigenvalues, so that the positive ones lead."""
_MIN_AGREEMENT_LEFT = 1 / 3


@dataclass(frozen=True)
class SpectralEmbedding:
    """The leading eigenvectors of the normalised adjacency matrix, stored by node key.

    A node's input is the direction of the sum of its neighbours' vectors. On the training graph
    that is its own vector, and it also serves new nodes and changed relationships (Nystrom's
    extension). On another graph it means nothing, which `fits` detects.
    """

    hashes: Integers
    """The `node_hashes` of the nodes that have a vector, ascending."""
    vectors: NDArray[np.float16]
    agreement: float
    """How much more alike neighbours' vectors were in training than any two nodes'."""

    @classmethod
    @progress.stage("Embedding the structure")
    def fit(cls, data: TrainingData, dimensions: int, device: torch.device) -> "SpectralEmbedding":
        """Collective. Subspace iteration, in which ranks share only small Gram matrices."""
        comm, adj = data.comm, data.adjacency(device)
        mean_degree = comm.sum(data.num_edges) / data.total_nodes
        scale = (adj.degree + _REGULARIZATION * mean_degree).rsqrt()

        def step(z: torch.Tensor) -> torch.Tensor:
            return scale * adj.sum(scale * z) + _SHIFT * z

        start = np.random.default_rng(comm.rank).standard_normal((data.num_nodes, dimensions))
        z = torch.tensor(start, dtype=torch.float32, device=device)
        for _ in range(_ROUNDS):
            z = step(step(z))
            gram = comm.sum((z.T @ z).cpu().numpy().astype(float))
            values, axes = comm.broadcast(lambda gram=gram: list(np.linalg.eigh(gram)))  # type: ignore[misc]
            z = z @ z.new_tensor(axes / np.sqrt(values.clip(min=1e-6 * values.max())))
        vectors = data.graph.gather((scale * z).cpu().numpy() * data.total_nodes**0.5)
        hashes = data.graph.gather(node_hashes(data.graph))
        order = np.argsort(hashes)
        found = cls(hashes[order], vectors[order].astype(np.float16), 0)
        return cls(found.hashes, found.vectors, found._agreement(data))

    def __call__(self, data: TrainingData) -> Matrix:
        """Collective. (nodes, dimensions), with values of about unit size."""
        around = self._around(data, self._stored(data))
        return np.asarray(normalize(around) * around.shape[1] ** 0.5, np.float32)

    def fits(self, data: TrainingData) -> bool:
        """Collective. Whether the graph is still, by and large, the one that was embedded."""
        is_empty = not data.comm.any(data.num_edges)
        return is_empty or self._agreement(data) >= _MIN_AGREEMENT_LEFT * self.agreement

    def unplaced(self, data: TrainingData) -> Mask:
        """Collective. The nodes that have neighbours, of which none has a vector."""
        has_neighbours = np.diff(data.relations.undirected.indptr) > 0
        return np.asarray(has_neighbours & ~self(data).any(axis=1))

    def _stored(self, data: TrainingData) -> Matrix:
        """Each node's vector, or zeros if it is new."""
        hashes = node_hashes(data.graph)
        rows = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return np.asarray(self.vectors[rows] * (self.hashes[rows] == hashes)[:, None], np.float32)

    @cached_property
    def _mean(self) -> Matrix:
        """The mean direction of the stored vectors."""
        return np.asarray(normalize(self.vectors.astype(np.float32)).mean(axis=0))

    def _around(self, data: TrainingData, vectors: Matrix) -> Matrix:
        return np.asarray(data.relations.undirected @ data.graph.neighbourhood_values(vectors))

    def _agreement(self, data: TrainingData) -> float:
        unit, comm = normalize(self._stored(data)), data.comm
        if (graph := data.graph).excerpt:
            # All of its nodes are near each other, so they are no measure of any two nodes.
            is_real = graph.is_real() & (graph.source != graph.target)
            total = np.vdot(unit[graph.source[is_real]], unit[graph.target[is_real]])
            return float(total / max(1, is_real.sum()) - self._mean @ self._mean)
        edges = max(1, comm.sum(data.num_edges))
        mean = comm.sum(np.diff(data.relations.undirected.indptr) @ unit) / edges
        alike = comm.sum(float(np.vdot(unit, self._around(data, unit)))) / edges
        return float(alike - mean @ mean)
