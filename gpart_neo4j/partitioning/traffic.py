"""Cuts that fit the queries: weights from a workload, and nodes that every shard has a copy of."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from gpart_neo4j.graph import Graph, Indices, Mask, SelectedGraph

# The workload's steps together weigh this many times as much as the relationships.
_EMPHASIS = 3


def replicas(graph: Graph, labels: Sequence[str], hubs: int) -> Mask:
    """The nodes with any of `labels`, and the `hubs` others that have the most relationships."""
    copied = np.zeros(graph.num_nodes, np.bool_)
    for name in labels:
        copied |= graph.labels.get(name, False)
    if hubs:
        copied[np.argsort(-graph.degree() * ~copied, kind="stable")[:hubs]] = True
    return copied


def without(graph: Graph, copied: Mask) -> Graph:
    """Only the relationships that can be cut: those with no end on every shard."""
    if not copied.any():
        return graph
    kept = ~(copied[graph.source] | copied[graph.target])
    weight = None if graph.weight is None else graph.weight[kept]
    return Graph(graph.num_nodes, graph.source[kept], graph.target[kept], weight)


def as_travelled(graph: SelectedGraph, copied: Mask) -> Graph:
    """What to partition: the relationships that can be cut, and the workload's steps."""
    cuttable = without(graph, copied)
    if graph.paths is None:
        return cuttable
    path, source, target = _steps(graph, copied)
    count = graph.paths.frequency[path]
    weight = np.ones(cuttable.num_relationships) if cuttable.weight is None else cuttable.weight
    return replace(
        cuttable,
        source=np.concatenate([cuttable.source, source]),
        target=np.concatenate([cuttable.target, target]),
        weight=np.concatenate(
            [weight, count / (count.sum() or 1) * _EMPHASIS * (weight.sum() or 1)]
        ),
    )


def local_share(graph: SelectedGraph, part: Indices, copied: Mask) -> float | None:
    """The share of the workload's paths, by frequency, that one shard can answer."""
    if graph.paths is None:
        return None
    path, source, target = _steps(graph, copied)
    leaves = np.zeros(len(graph.paths.frequency), np.bool_)
    leaves[path[part[source] != part[target]]] = True
    return float(1 - np.average(leaves, weights=graph.paths.frequency))


def overhead(graph: Graph, copied: Mask, num_parts: int) -> float:
    """The copies of nodes and of relationships between two of them, as a share of the graph."""
    twice = np.count_nonzero(copied) + np.count_nonzero(copied[graph.source] & copied[graph.target])
    return float((num_parts - 1) * twice / (graph.num_nodes + graph.num_relationships))


def _steps(graph: SelectedGraph, copied: Mask) -> tuple[Indices, Indices, Indices]:
    """Each path's steps between nodes that have one home. A copy in between is stepped over."""
    assert graph.paths is not None
    counts = ~copied[graph.paths.node]
    path, node = graph.paths.path[counts], graph.paths.node[counts]
    within = path[1:] == path[:-1]
    return path[1:][within], node[:-1][within], node[1:][within]
