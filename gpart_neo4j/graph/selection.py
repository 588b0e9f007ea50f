"""A graph as one run selected it: with the nodes to answer for, and the workload's paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from gpart_neo4j.graph.arrays import Floats, Indices, Mask
from gpart_neo4j.graph.graph import Graph


@dataclass(frozen=True)
class Paths:
    """A workload's paths, laid end to end."""

    path: Indices
    """Which path each entry of `node` belongs to."""
    node: Indices
    frequency: Floats
    """One per path."""

    def among(self, keep: Mask) -> "Paths":
        """The paths in `Graph.subgraph(keep)`."""
        position = np.cumsum(keep, dtype=np.int32) - np.int32(1)
        kept = keep[self.node]
        return Paths(self.path[kept], position[self.node[kept]], self.frequency)


class Bookkeeping(NamedTuple):
    """On the nodes that have all of `labels`, a property is a key or a result, and not data."""

    labels: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class SelectedGraph(Graph):
    """A graph, and what the run that read it needs to know of its nodes."""

    targets: Mask | None = None
    """The target nodes, which get an answer, if not all do. The others are context nodes."""
    target_labels: tuple[str, ...] = ()
    """The labels that the target nodes were chosen by."""
    bookkeeping: Mapping[str, Sequence[Bookkeeping]] = field(default_factory=dict)
    """By property. One that is bookkeeping on every node is only read if it was named."""
    paths: Paths | None = None

    @property
    def target_mask(self) -> Mask:
        """Which nodes get an answer."""
        return np.ones(self.num_nodes, np.bool_) if self.targets is None else self.targets

    def subgraph(self, keep: Mask) -> Self:
        return replace(
            super().subgraph(keep),
            targets=None if self.targets is None else self.targets[keep],
            paths=self.paths and self.paths.among(keep),
        )
