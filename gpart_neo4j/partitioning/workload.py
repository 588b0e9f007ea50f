"""Fitting a partition to a workload: the paths that the user's queries follow, and how often."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.graph import Graph, Indices, Mask, SelectedGraph
from gpart_neo4j.partitioning.replication import without_replicas

# The workload's steps together weigh this many times as much as the relationships.
_WORKLOAD_WEIGHT = 3


def with_workload(graph: SelectedGraph, is_replica: Mask) -> Graph:
    """The relationships that can be cut, plus a weighted edge for each step of the workload."""
    cuttable = without_replicas(graph, is_replica)
    if graph.paths is None:
        return cuttable
    path, source, target = _steps(graph, is_replica)
    count = graph.paths.frequency[path]
    weight = np.ones(cuttable.num_relationships) if cuttable.weight is None else cuttable.weight
    return replace(
        cuttable,
        source=np.concatenate([cuttable.source, source]),
        target=np.concatenate([cuttable.target, target]),
        weight=np.concatenate(
            [weight, count / (count.sum() or 1) * _WORKLOAD_WEIGHT * (weight.sum() or 1)]
        ),
    )


def local_path_share(graph: SelectedGraph, part: Indices, is_replica: Mask) -> float | None:
    """The share of the workload's paths, by frequency, that one shard can answer."""
    if graph.paths is None:
        return None
    path, source, target = _steps(graph, is_replica)
    is_cut = np.zeros(len(graph.paths.frequency), np.bool_)
    is_cut[path[part[source] != part[target]]] = True
    return float(1 - np.average(is_cut, weights=graph.paths.frequency))


def _steps(graph: SelectedGraph, is_replica: Mask) -> tuple[Indices, Indices, Indices]:
    """The path, source and target of each step. Replicas are skipped, as every shard has them."""
    assert graph.paths is not None
    kept = ~is_replica[graph.paths.node]
    path, node = graph.paths.path[kept], graph.paths.node[kept]
    within = path[1:] == path[:-1]
    return path[1:][within], node[:-1][within], node[1:][within]
