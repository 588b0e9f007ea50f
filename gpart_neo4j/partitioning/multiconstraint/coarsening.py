"""Coarsening by size-constrained label propagation, within the parts of a partition."""

import numpy as np
from numpy.random import Generator

from gpart_neo4j.graph import Floats, Indices
from gpart_neo4j.partitioning.multiconstraint.level import Level
from gpart_neo4j.partitioning.sparse_rows import (
    best_in_row,
    one_hot,
    rows_of,
    sum_before,
)

_ROUNDS = 4


def find_clusters(
    level: Level, part: Indices, size: Floats, max_size: float, rng: Generator
) -> Indices:
    """Each node's cluster, from 0. None spans two parts, or mixes pinned and free nodes."""
    count, kind = level.num_nodes, 2 * part + level.is_free
    edges = level.adjacency.copy()
    edges.data *= np.repeat(kind, np.diff(edges.indptr)) == kind[edges.indices]
    edges.eliminate_zeros()
    cluster = np.arange(count, dtype=np.int32)
    # Nodes take turns, since two that choose each other at once would only change places.
    turn = rng.integers(_ROUNDS, size=count)
    for current in range(_ROUNDS):
        is_alone = np.bincount(cluster, minlength=count)[cluster] == 1
        nodes = np.flatnonzero((turn == current) & is_alone)
        filled = np.bincount(cluster, size, count)
        ties = edges[nodes] @ one_hot(cluster, count)
        row = rows_of(ties)
        fits = filled[ties.indices] + size[nodes[row]] <= max_size
        fits &= ~np.isin(ties.indices, cluster[nodes], kind="table")
        row, target = row[fits], ties.indices[fits]
        rating = ties.data[fits] / np.sqrt(filled[target]) * rng.uniform(1, 1.01, len(row))
        chosen = best_in_row(row, rating)
        nodes, target = nodes[row[chosen]], target[chosen]
        admitted = filled[target] + sum_before(target, size[nodes]) + size[nodes] <= max_size
        cluster[nodes[admitted]] = target[admitted]
    _pack_singletons(level, cluster, kind, size, max_size)
    return np.unique(cluster, return_inverse=True)[1].astype(np.int32)


def _pack_singletons(
    level: Level, cluster: Indices, kind: Indices, size: Floats, max_size: float
) -> None:
    """Join the nodes still alone that favour the same cluster, such as a hub's leaves."""
    nodes = np.flatnonzero(np.bincount(cluster)[cluster] == 1)
    edges, favourite = level.adjacency[nodes], np.zeros(len(nodes), np.int64)
    row = rows_of(edges)
    chosen = best_in_row(row, edges.data)
    favourite[row[chosen]] = cluster[edges.indices[chosen]] + 1
    key = favourite * (2 * level.num_parts) + kind[nodes]
    batch = (sum_before(key, size[nodes]) // (max_size / 2)).astype(np.int64)
    key = np.unique(key, return_inverse=True)[1] * (batch.max(initial=0) + 1) + batch
    _, first, inverse = np.unique(key, return_index=True, return_inverse=True)
    cluster[nodes] = cluster[nodes[first[inverse]]]


def contract(level: Level, cluster: Indices) -> Level:
    """The graph of clusters, with limits that are loose enough for nodes so heavy."""
    count = int(cluster.max()) + 1
    members = one_hot(cluster, count)
    gather = members.T.tocsr()
    adjacency, weight = gather @ (level.adjacency @ members), gather @ level.weight
    adjacency.data *= rows_of(adjacency) != adjacency.indices
    adjacency.eliminate_zeros()
    total: Floats = weight.sum(axis=0)
    typical = weight.power(2).sum(axis=0) / np.maximum(total, 1)
    limit = np.maximum(level.limit, total / level.num_parts + typical / 2)
    is_free = np.empty(count, np.bool_)
    is_free[cluster] = level.is_free
    return Level(adjacency, weight, limit, gather @ level.bonus, is_free)
