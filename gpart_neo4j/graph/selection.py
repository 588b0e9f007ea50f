"""A graph together with what one run selected in it: target nodes and a workload."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, Self

import numpy as np

from gpart_neo4j.graph.arrays import Column, Integers, Mask
from gpart_neo4j.graph.graph import Graph
from gpart_neo4j.graph.workload import Workload


class Bookkeeping(NamedTuple):
    """Marks a property as a key or a gpart result, not data, on the nodes with all of `labels`."""

    labels: tuple[str, ...]
    reason: str
    embedded: tuple[str, ...] = ()
    """For an embedding, the node properties that went into it."""


class Excerpt(NamedTuple):
    """What a graph that holds only the neighbourhoods of its target nodes knows of the whole."""

    labels: Collection[str]
    types: Collection[str]
    """The node labels and the relationship types that the whole graph has. "" means no type."""
    is_approximate: Mask
    """For each target node, whether its neighbourhood is a sample."""
    can_grow: Mask
    """For each target node, whether a larger sample can be had."""
    has_sample: bool
    """Whether it also has nodes from all over the graph, to judge the inputs by."""


class InconclusiveError(Exception):
    """An excerpt is too little to answer from. It says what more to read.

    That is nodes with these `labels` from all over the graph, or larger samples around the target
    nodes in the positions `close_calls`.
    """

    def __init__(self, labels: Iterable[str | None] = (), close_calls: Iterable[int] = ()) -> None:
        self.labels, self.close_calls = tuple(dict.fromkeys(labels)), frozenset(close_calls)


@dataclass(frozen=True)
class SelectedGraph(Graph):
    """A graph with a run's target nodes, its workload, and which properties are not data."""

    targets: Mask | None = None
    """The target nodes, which get an answer, if not all do. The others are context nodes."""
    target_labels: tuple[str, ...] = ()
    """The labels that the target nodes were chosen by."""
    bookkeeping: Mapping[str, Sequence[Bookkeeping]] = field(default_factory=dict)
    """For each property, where it is a key or a result. One that is never data is read only if the
    user named it."""
    relationship_keys: Sequence[tuple[str, str]] = ()
    """The type and the property of each uniqueness constraint on relationships."""
    workload: Workload | None = None
    excerpt: Excerpt | None = None
    key_order: Integers | None = None
    """If the target nodes were asked for by key: their positions among the targets, as asked."""
    keys: Column | None = None
    """Each node's key, or its element id if it has none. Only read where a run asks for them."""
    stored: Graph | None = None
    """If a query gave the relationships: all those of the types that it names. Likewise."""

    @property
    def target_mask(self) -> Mask:
        """Which nodes get an answer."""
        return np.ones(self.num_nodes, np.bool_) if self.targets is None else self.targets

    @property
    def node_keys(self) -> Column:
        """`keys`, or each node's position if they were not read."""
        return np.arange(self.num_nodes) if self.keys is None else self.keys

    def subgraph(self, keep: Mask) -> Self:
        return replace(super().subgraph(keep), workload=self.workload and self.workload.among(keep))

    def node_fields(self, nodes: Integers) -> dict[str, Any]:
        own = {"targets": self.targets, "keys": self.keys}
        return super().node_fields(nodes) | {k: v[nodes] for k, v in own.items() if v is not None}
