"""Which nodes a saved model has learnt from, so that a later run can test it on others."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.features.hashing import node_hashes
from gpart_neo4j.graph import Graph, Integers, Mask


@dataclass(frozen=True)
class SeenNodes:
    """A model's training and validation nodes, as hashes of their keys."""

    hashes: NDArray[np.uint32]
    """Short, to keep the model small. A collision only costs a test node."""

    @classmethod
    def of(cls, graph: Graph, nodes: Integers) -> "SeenNodes":
        return cls(np.unique(_hashes(graph)[nodes]))

    def among(self, graph: Graph) -> Mask:
        """Which nodes of `graph` the model has seen."""
        return np.isin(_hashes(graph), self.hashes)


def _hashes(graph: Graph) -> NDArray[np.uint32]:
    return node_hashes(graph).astype(np.uint32)
