"""Replicas: nodes that are copied to every shard, so that their relationships are never cut."""

from collections.abc import Sequence

import numpy as np

from gpart_neo4j.distributed.graph_share import ranks_of
from gpart_neo4j.graph import Graph, Mask


def choose_replicas(graph: Graph, labels: Sequence[str], hubs: int) -> Mask:
    """The nodes with any of `labels`, and the `hubs` others that have the most relationships."""
    is_replica = np.zeros(graph.num_nodes, np.bool_)
    for name in labels:
        is_replica |= graph.labels.get(name, False)
    if hubs:
        is_replica[np.argsort(-graph.degree() * ~is_replica, kind="stable")[:hubs]] = True
    return is_replica


def without_replicas(graph: Graph, is_replica: Mask) -> Graph:
    """The graph without the relationships of replicas. Its nodes keep their numbers."""
    if not is_replica.any():
        return graph
    kept = ~(is_replica[graph.source] | is_replica[graph.target])
    weight = None if graph.weight is None else graph.weight[kept]
    return Graph(graph.num_nodes, graph.source[kept], graph.target[kept], weight)


def storage_overhead(graph: Graph, is_replica: Mask, num_parts: int) -> float:
    """Collective. The extra copies of replicas and of relationships between them, as a share."""
    comm, between = ranks_of(graph), is_replica[graph.source] & is_replica[graph.target]
    replicated = np.count_nonzero(is_replica) + comm.sum(int(np.count_nonzero(between)))
    size = graph.num_nodes + comm.sum(graph.num_relationships)
    return float((num_parts - 1) * replicated / size)
