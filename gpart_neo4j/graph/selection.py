"""A graph together with what one run selected in it: target nodes and workload paths."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from gpart_neo4j.graph.arrays import Floats, Indices, Mask
from gpart_neo4j.graph.graph import Graph


@dataclass(frozen=True)
class Paths:
    """The paths that a workload's queries returned, concatenated into flat arrays."""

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
    """Marks a property as a key or a gpart result, not data, on the nodes with all of `labels`."""

    labels: tuple[str, ...]
    reason: str


@dataclass(frozen=True)
class SelectedGraph(Graph):
    """A graph with a run's target nodes, its workload paths, and which properties are not data."""

    targets: Mask | None = None
    """The target nodes, which get an answer, if not all do. The others are context nodes."""
    target_labels: tuple[str, ...] = ()
    """The labels that the target nodes were chosen by."""
    bookkeeping: Mapping[str, Sequence[Bookkeeping]] = field(default_factory=dict)
    """For each property, where it is a key or a result. One that is never data is read only if the
    user named it."""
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
