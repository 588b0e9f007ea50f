"""A graph's structure and properties, as plain arrays."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Self

import numpy as np

from gpart_neo4j.graph.arrays import Column, Floats, Indices, Integers, Mask, Matrix, take_rows

LABEL_COLUMN = ":LABEL"
"""The column that holds node labels in a table of nodes."""
_RELATIONSHIP_FIELDS = (
    *("source", "target", "weight", "type_code", "relationship_properties"),
    *("multiplicity", "neighbour_multiplicity", "value_multiplicity"),
)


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
    relationship_properties: Mapping[str, Column] = field(default_factory=dict)
    """Each column has a row for each relationship."""
    labels: Mapping[str, Mask] = field(default_factory=dict)
    """Which nodes have each label, where labels were asked for."""
    key_digest: Integers | None = None
    """A hash of each node's key, or its id if it has no key. Only read along with the labels."""
    multiplicity: Floats | None = None
    """In a sample of a graph, (relationships, 2): how many relationships each one stands for, at
    its source and at its target. At 0, that end does not have it. `None` means 1 everywhere."""
    neighbour_multiplicity: Floats | None = None
    """The same for how many distinct neighbours it stands for."""
    value_multiplicity: Floats | None = None
    """The same for its properties, which are also read of relationships that lead nowhere."""

    @classmethod
    def edgeless(cls, num_nodes: int, **fields: Any) -> Self:
        """A graph of nodes only."""
        none = np.empty(0, np.int32)
        return cls(num_nodes, none, none, **fields)

    @property
    def num_relationships(self) -> int:
        return len(self.source)

    def degree(self) -> Integers:
        """How many relationship ends each node has."""
        outgoing = np.bincount(self.source, minlength=self.num_nodes)
        return outgoing + np.bincount(self.target, minlength=self.num_nodes)

    def counts_at(self, end: int, keep: Mask) -> Matrix:
        """The kept relationships' `multiplicity` at their sources (0) or their targets (1)."""
        if self.multiplicity is None:
            return np.ones(np.count_nonzero(keep), np.float32)
        return self.multiplicity[keep, end].astype(np.float32)

    def is_real(self) -> Mask:
        """Which relationships join their true ends. In a sample, some have only one of them."""
        if self.multiplicity is None:
            return np.ones(self.num_relationships, np.bool_)
        return np.asarray(self.multiplicity.all(axis=1))

    def relationships(self, keep: Mask | Integers | slice = slice(None)) -> dict[str, Any]:
        """Return the per-relationship fields, filtered by `keep`, as constructor arguments."""
        fields = {name: getattr(self, name) for name in _RELATIONSHIP_FIELDS}
        return take_rows({name: own for name, own in fields.items() if own is not None}, keep)

    def neighbourhood(self) -> "Graph":
        """The nodes with all their relationships. Only a rank's piece of a graph lacks some."""
        return self

    def having(self, *labels: str | None) -> Mask:
        """Which nodes have all of `labels`. `None` matches every node."""
        nodes = np.ones(self.num_nodes, np.bool_)
        for name in filter(None, labels):
            nodes &= self.labels.get(name, False)
        return nodes

    def subgraph(self, keep: Mask) -> Self:
        """The kept nodes, renumbered in order, and the relationships among them."""
        position = np.cumsum(keep, dtype=np.int32) - np.int32(1)
        inside = self.relationships(keep[self.source] & keep[self.target])
        return replace(
            self,
            **self.node_fields(np.flatnonzero(keep)),
            **inside | {end: position[inside[end]] for end in ("source", "target")},
        )

    def node_fields(self, nodes: Integers) -> dict[str, Any]:
        """Return the per-node fields of `nodes`, which may repeat, as constructor arguments."""
        return {
            "num_nodes": len(nodes),
            "properties": {name: column[nodes] for name, column in self.properties.items()},
            "labels": {name: has[nodes] for name, has in self.labels.items()},
            "key_digest": None if self.key_digest is None else self.key_digest[nodes],
        }
