"""A graph as plain arrays: what stores produce and algorithms consume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from gpart_neo4j.distributed.communicator import WHOLE, Share

Indices = NDArray[np.int32]
Integers = NDArray[np.int64]
Floats = NDArray[np.float64]
Matrix = NDArray[np.float32]
Mask = NDArray[np.bool_]
Column = NDArray[Any]
"""One property, a row per node. See `gpart_neo4j.columns` for the forms that it takes."""


LABEL_COLUMN = ":LABEL"
"""The column that holds node labels in a table of nodes."""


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
class Halo:
    """The other ranks' nodes next to this rank's. They are numbered after its own, rank by rank."""

    relationships: Mapping[str, NDArray[Any]]
    """Those with one end on this rank, as `Graph.relationships` gives them."""
    sent: Sequence[Indices]
    """For each rank, the nodes here that are in its halo."""
    received: Sequence[int]
    """For each rank, how many of its nodes are in this halo."""


class Bookkeeping(NamedTuple):
    """On the nodes that have all of `labels`, a property is a key or a result, and not data."""

    labels: tuple[str, ...]
    reason: str


class Held(NamedTuple):
    """What the nodes that get an answer hold in a property that will be written."""

    values: Column
    is_own: Mask
    """The value is one that this result wrote."""
    is_edited: Mask
    """Someone else has set the value, and it stays."""
    is_skipped: Mask
    """The node gets no value: a newer result has it, or its label uses the name otherwise."""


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
    key_digest: Integers | None = None
    """Where labels were asked for: each node's key as `columns.digests` gives it, or its id."""
    bookkeeping: Mapping[str, Sequence[Bookkeeping]] = field(default_factory=dict)
    """By property. One that is bookkeeping on every node is only read if it was named."""
    focus: Mask | None = None
    """The nodes that get an answer, if not all do. The others are context."""
    focus_labels: tuple[str, ...] = ()
    """The labels that make up the focus."""
    paths: Paths | None = None
    previous: Mapping[str, Held] = field(default_factory=dict)
    """By column of the answer."""
    share: Share = WHOLE
    """Which nodes of a larger graph these are, where ranks share one out."""
    halo: Halo | None = None

    def answered(self) -> Mask:
        return np.ones(self.num_nodes, np.bool_) if self.focus is None else self.focus

    def pooled_answers(self, values: Column) -> Column:
        """From a value for each node in focus here, those of all ranks."""
        if self.share.owner is None:
            return values
        return self.share.pooled(values, np.flatnonzero(self.share.pooled(self.answered())))

    @property
    def num_relationships(self) -> int:
        return len(self.source)

    def degree(self) -> Integers:
        """How many relationship ends each node has."""
        outgoing = np.bincount(self.source, minlength=self.num_nodes)
        return outgoing + np.bincount(self.target, minlength=self.num_nodes)

    def relationships(self, keep: Mask | slice = slice(None)) -> dict[str, Any]:
        """The fields that have a value per relationship."""
        fields = {name: getattr(self, name) for name in ("source", "target", "weight", "type_code")}
        return {name: values[keep] for name, values in fields.items() if values is not None}

    def with_halo(self) -> "Graph":
        """The structure of these nodes and of their halo."""
        if self.halo is None:
            return self
        inside, border = self.relationships(), self.halo.relationships
        joined: dict[str, Any] = {k: np.concatenate([inside[k], border[k]]) for k in inside}
        return Graph(self.num_nodes + sum(self.halo.received), type_names=self.type_names, **joined)

    def totals(self) -> tuple[int, int]:
        """The nodes and the relationships of all ranks."""
        border = len(self.halo.relationships["source"]) if self.halo else 0
        team = self.share.team
        return team.sum(self.num_nodes), team.sum(2 * self.num_relationships + border) // 2

    def subgraph(self, keep: Mask) -> "Graph":
        """The kept nodes, renumbered in order, and the relationships among them."""
        position = np.cumsum(keep, dtype=np.int32) - np.int32(1)
        inside = self.relationships(keep[self.source] & keep[self.target])
        return replace(
            self,
            num_nodes=int(keep.sum()),
            **inside | {end: position[inside[end]] for end in ("source", "target")},
            properties={name: column[keep] for name, column in self.properties.items()},
            labels={name: has[keep] for name, has in self.labels.items()},
            key_digest=None if self.key_digest is None else self.key_digest[keep],
            focus=None if self.focus is None else self.focus[keep],
            paths=self.paths and self.paths.among(keep, position),
            previous={},
        )
