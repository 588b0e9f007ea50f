"""Spectral embeddings: where each node lies in the graph that a model was trained on."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from numpy.typing import NDArray

from gpart_neo4j.errors import UsageError
from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Integers, Mask, Matrix
from gpart_neo4j.graph.selection import InconclusiveError
from gpart_neo4j.learning.data import GraphData
from gpart_neo4j.runtime import progress

MAX_NODES = 250_000
"""A model stores a vector for each node, which for so many is 64 MB."""
_ROUNDS = 12
_REGULARIZATION = 0.2
"""The share of the mean degree that is added to each, so that dangling trees do not dominate."""
_SHIFT = 0.3
"""It is added to the eigenvalues, so that the positive ones lead."""
_MIN_AGREEMENT = 0.02
"""With less, as on a star, the training graph itself could pass for another."""
_MIN_AGREEMENT_LEFT = 1 / 3


@dataclass(frozen=True)
class SpectralEmbedding:
    """The leading eigenvectors of the normalised adjacency matrix, stored by node key.

    A node's input is the direction of the sum of its neighbours' vectors. On the training graph
    that is its own vector, and it also serves new nodes and changed relationships (Nystrom's
    extension). On another graph it means nothing, which `check` detects.
    """

    hashes: Integers
    """The `node_hashes` of the nodes that have a vector, ascending."""
    vectors: NDArray[np.float16]
    neighbours: NDArray[np.uint16]
    """A digest of each node's neighbours, which shows when they change."""
    agreement: float
    """How much more alike neighbours' vectors were in training than any two nodes'."""

    @classmethod
    @progress.stage("Embedding the structure")
    def fit(cls, data: GraphData, dimensions: int, device: torch.device) -> "SpectralEmbedding":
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
        neighbours = data.graph.gather(_neighbour_digests(data))
        found = cls(hashes[order], vectors[order].astype(np.float16), neighbours[order], 0)
        return replace(found, agreement=found._agreement(data))

    def __call__(self, data: GraphData) -> Matrix:
        """Collective. (nodes, dimensions), with values of about unit size."""
        from sklearn.preprocessing import normalize

        around = self._around(data, self._stored(data))
        return np.asarray(normalize(around) * around.shape[1] ** 0.5, np.float32)

    def check(self, data: GraphData) -> dict[str, str]:
        """Collective. Refuse another graph, and say in entries for `left_out` what has changed."""
        graph, reasons = data.graph, {}
        if (
            self.agreement > _MIN_AGREEMENT
            and data.comm.any(data.num_edges)
            and self._agreement(data) < _MIN_AGREEMENT_LEFT * self.agreement
        ):
            if graph.excerpt:
                raise InconclusiveError([None])
            raise UsageError(
                "the model relies on where each node lay in the graph that it was trained on, but "
                "this graph has other keys or mostly other relationships. Train on this "
                "graph, or with `structural_embedding` off for a model that carries over."
            )
        is_unplaced = (np.diff(data.relations.undirected.indptr) > 0) & ~self(data).any(axis=1)
        if count := graph.count(is_unplaced & graph.target_mask):
            reasons["structural embedding"] = (
                f"the model relies on it, but {count:,} nodes have only neighbours that are new "
                "since training, and were answered without it. Train again"
            )
        rows, is_stored = self._rows(data)
        has_moved = is_stored & (self.neighbours[rows] != _neighbour_digests(data))
        if not graph.excerpt and (count := graph.count(has_moved)):
            reasons["changes to the structure"] = (
                f"{count:,} nodes have other neighbours than in training. Their own structural "
                "embedding follows, but the nodes around them keep theirs until you train again"
            )
        return reasons

    def _rows(self, data: GraphData) -> tuple[Integers, Mask]:
        """Each node's row in the stored arrays, and whether it has one."""
        hashes = node_hashes(data.graph)
        rows = np.searchsorted(self.hashes, hashes).clip(max=len(self.hashes) - 1)
        return rows, self.hashes[rows] == hashes

    @cached_property
    def _mean(self) -> Matrix:
        """The mean direction of the stored vectors."""
        from sklearn.preprocessing import normalize

        return np.asarray(normalize(self.vectors.astype(np.float32)).mean(axis=0))

    def _stored(self, data: GraphData) -> Matrix:
        """Each node's vector, or zeros if it is new."""
        rows, is_stored = self._rows(data)
        return np.asarray(self.vectors[rows] * is_stored[:, None], np.float32)

    def _around(self, data: GraphData, vectors: Matrix) -> Matrix:
        return np.asarray(data.relations.undirected @ data.graph.neighbourhood_values(vectors))

    def _agreement(self, data: GraphData) -> float:
        from sklearn.preprocessing import normalize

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


def _neighbour_digests(data: GraphData) -> NDArray[np.uint16]:
    """Collective."""
    hashes = data.graph.neighbourhood_values(node_hashes(data.graph) % 2**16)
    return np.asarray(data.relations.undirected.astype(np.int64) @ hashes).astype(np.uint16)
