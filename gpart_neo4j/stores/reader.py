"""Reading a graph piece by piece, and putting the pieces together."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

import numpy as np

from gpart_neo4j.distributed.local_graph import LocalGraph
from gpart_neo4j.distributed.ownership import ALL_NODES, NodeOwnership
from gpart_neo4j.graph import Column, Graph, Integers, Mask, columns
from gpart_neo4j.graph.workload import Workload
from gpart_neo4j.stores.request import Request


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
        """Read the relationships, with their ends numbered as in the whole selection.

        On several ranks, each relationship is read by exactly one.
        """

    def identifiers(self, rows: Mask | slice = slice(None)) -> dict[str, Column]:
        """Read the columns that name the nodes in `rows` to a user: their keys, or `nodeId`."""

    def require_stable_ids(self) -> None:
        """Raise if a node's id may have gone to another node since the reader was opened."""


def assign_nodes(
    request: Request, ids: Integers, read_property: Callable[[str], Column]
) -> NodeOwnership:
    """Collective. Which rank reads and writes each of the selected nodes, whose `ids` ascend."""
    comm = request.comm
    if name := request.partition_property:
        return NodeOwnership.assign(comm, columns.as_parts(read_property(name), name))
    if request.parts:
        # A node that was created since the cut joins the part of the next id.
        part = request.parts.part.take(np.searchsorted(request.parts.ids, ids), mode="clip")
        return NodeOwnership.assign(comm, part)
    return ALL_NODES if comm.size == 1 else NodeOwnership.in_turn(comm, len(ids))


def materialize(reader: Reader, nodes: LocalGraph | None = None) -> LocalGraph:
    """Read the whole selected graph. Pass `nodes` if that piece has been read already."""
    nodes = reader.nodes() if nodes is None else nodes
    structure = LocalGraph.of(reader.relationships(), nodes.ownership)
    graph = replace(
        nodes,
        **structure.relationships(),
        type_names=structure.type_names,
        halo=structure.halo,
        share=structure.share,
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
