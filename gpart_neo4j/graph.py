"""A graph as plain arrays: what stores produce and algorithms consume."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

Indices = NDArray[np.int32]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Matrix = NDArray[np.float32]
Mask = NDArray[np.bool_]
Column = NDArray[Any]
"""One property, a row per node. See `gpart_neo4j.columns` for the forms that it takes."""


@dataclass(frozen=True)
class Paths:
    """A workload's paths, laid end to end."""

    path: Indices
    """Which path each entry of `node` belongs to."""
    node: Indices
    frequency: Floats
    """One per path."""

    def among(self, keep: Mask, position: Indices) -> "Paths":
        kept = keep[self.node]
        return Paths(self.path[kept], position[self.node[kept]], self.frequency)


@dataclass(frozen=True)
class Graph:
    """Nodes `0 .. num_nodes - 1` and directed relationships, loops and parallel ones included."""

    num_nodes: int
    source: Indices
    target: Indices
    weight: Floats | None = None
    """One per relationship, finite and not negative. `None` means that each weighs 1."""
    properties: Mapping[str, Column] = field(default_factory=dict)
    type_names: tuple[str, ...] = ()
    type_code: Indices | None = None
    """Each relationship's position in `type_names`, where types were asked for and exist."""
    labels: Mapping[str, Mask] = field(default_factory=dict)
    """Which nodes have each label, where labels were asked for."""
    focus: Mask | None = None
    """The nodes that get an answer, if not all do. The others are context."""
    focus_labels: tuple[str, ...] = ()
    """The labels that make up the focus."""
    paths: Paths | None = None
    previous: Mapping[str, Column] = field(default_factory=dict)
    """For each column of the answer that will be written, what the nodes in focus hold now."""

    def answered(self) -> Mask:
        return np.ones(self.num_nodes, np.bool_) if self.focus is None else self.focus

    @property
    def num_relationships(self) -> int:
        return len(self.source)

    def degree(self) -> Integers:
        """How many relationship ends each node has."""
        outgoing = np.bincount(self.source, minlength=self.num_nodes)
        return outgoing + np.bincount(self.target, minlength=self.num_nodes)

    def subgraph(self, keep: Mask) -> "Graph":
        """The kept nodes, renumbered in order, and the relationships among them."""
        position = np.cumsum(keep, dtype=np.int32) - np.int32(1)
        inside = keep[self.source] & keep[self.target]
        return Graph(
            num_nodes=int(keep.sum()),
            source=position[self.source[inside]],
            target=position[self.target[inside]],
            weight=None if self.weight is None else self.weight[inside],
            properties={name: column[keep] for name, column in self.properties.items()},
            type_names=self.type_names,
            type_code=None if self.type_code is None else self.type_code[inside],
            labels={name: has[keep] for name, has in self.labels.items()},
            focus=None if self.focus is None else self.focus[keep],
            paths=self.paths and self.paths.among(keep, position),
        )
