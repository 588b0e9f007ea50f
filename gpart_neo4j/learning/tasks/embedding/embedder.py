"""A fitted model that gives each node a vector, on its graph as that changes."""

from dataclasses import dataclass

import numpy as np

from gpart_neo4j.graph import Matrix
from gpart_neo4j.learning.tasks.embedding.description import Description, sample_of
from gpart_neo4j.learning.tasks.embedding.projection import Projection
from gpart_neo4j.learning.tasks.embedding.supervised import HiddenLayers
from gpart_neo4j.learning.tasks.embedding.unsupervised import FeaturePropagation
from gpart_neo4j.runtime import progress

Source = FeaturePropagation | HiddenLayers
"""Each has a `spec`, an `encoding` and its `hops`, and can `describe` a graph."""


@dataclass(frozen=True)
class Embedder:
    """Its `source` describes the nodes in blocks of columns, and its `projection` joins those."""

    source: Source
    projection: Projection

    @classmethod
    @progress.stage("Fitting the projection")
    def fit(cls, source: Source, described: Description, dimensions: int, seed: int) -> "Embedder":
        """Fit the projection on the target nodes of a graph that `source` has described."""
        rows = sample_of(described.graph, described.graph.target_mask, seed)
        return cls(source, Projection.fit(described.blocks(), rows, dimensions, seed))

    @progress.stage("Embedding")
    def __call__(self, described: Description) -> Matrix:
        """(target nodes, dimensions), with rows of length 1."""
        return self.projection(described.blocks(), np.flatnonzero(described.graph.target_mask))
