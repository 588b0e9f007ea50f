"""Reading a graph piece by piece, and putting the pieces together."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.graph import Column, Graph, Integers, Mask, columns
from gpart_neo4j.graph.workload import Workload


class Reader(Protocol):
    """Reads the nodes that a request selected. Each method pulls one piece when it is called."""

    @property
    def ids(self) -> Integers:
        """The store's internal id of each node that `nodes` returns."""

    def nodes(self) -> LocalGraph:
        """Read the nodes' properties and labels, as a graph with no relationships."""

    def workload(self, graph: Graph) -> Workload | None:
        """Find what the request's workload reads of `graph`, which is the whole selection."""

    def relationships(self) -> Graph:
        """Read the relationships that start at the nodes, numbered as in the whole selection."""

    def identifiers(self, rows: Mask | slice = slice(None)) -> dict[str, Column]:
        """Read the columns that name the nodes in `rows` to a user: their keys, or `nodeId`."""

    def require_stable_ids(self) -> None:
        """Raise if a node's id may have gone to another node since the reader was opened."""


def materialize(reader: Reader, nodes: LocalGraph | None = None) -> LocalGraph:
    """Read the whole selected graph. Pass `nodes` if that piece has been read already."""
    nodes = reader.nodes() if nodes is None else nodes
    structure = LocalGraph.of(reader.relationships(), nodes.ownership)
    graph = replace(
        nodes, **structure.relationships(), type_names=structure.type_names, halo=structure.halo
    )
    workload = reader.workload(graph)
    reader.require_stable_ids()
    return replace(graph, workload=workload)


def with_keys(reader: Reader, graph: LocalGraph) -> LocalGraph:
    """Collective. The graph with the first identifier that each node has, as its `keys`."""
    keys, *others = [*reader.identifiers().values(), np.full(graph.num_nodes, None)]
    for other in others:
        keys = np.where(columns.present(keys), keys.astype(object), other)
    return replace(graph, keys=keys)
