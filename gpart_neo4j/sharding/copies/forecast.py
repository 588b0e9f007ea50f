"""Guessing what the calls that were never made would read, on a graph too large to make them all.

The known calls show how often one kind of expansion at the start node is followed by another. Each
cut relationship of the first kind is then a reason to copy the second kind at its far end.
"""

import numpy as np
from scipy import sparse

from gpart_neo4j.graph.workload import LOOKUP, Calls
from gpart_neo4j.sharding.layout import Layout


def with_forecast(layout: Layout, calls: Calls) -> Calls:
    """`calls`, and one more for each shard and each expansion that is likely to be read there."""
    graph, part, index = layout.graph, layout.part, layout.expansions
    num_kinds = 2 * max(1, len(graph.type_names))
    rate = _transition_rates(calls, num_kinds)
    if not rate.nnz:
        return calls
    near, far = np.append(graph.source, graph.target), np.append(graph.target, graph.source)
    kind = np.append(2 * index.type_code, 2 * index.type_code + 1).clip(min=0)
    crossing = np.flatnonzero((part[near] != part[far]) & (np.diff(rate.indptr) > 0)[kind])
    arrival = (far[crossing] * np.int64(num_kinds) + kind[crossing]) * layout.num_shards
    _, first, count = np.unique(
        arrival + part[near[crossing]], return_index=True, return_counts=True
    )
    row, number = index.of_nodes(far[crossing[first]])
    if not len(row):
        return calls
    step = crossing[first][row]
    # A transition's weight is shared between all the cut relationships that allow it.
    _, transition = np.unique(
        kind[step] * np.int64(num_kinds) + number % num_kinds, return_inverse=True
    )
    share = count[row] / np.bincount(transition, count[row])[transition]
    weight = rate[kind[step], number % num_kinds] * share
    step, number, weight = step[weight > 0], number[weight > 0], weight[weight > 0]
    _, first, call = np.unique(
        number * layout.num_shards + part[near[step]], return_index=True, return_inverse=True
    )
    reads = np.column_stack([np.arange(len(first)), *index.unpack(number[first])])
    weight = np.bincount(call, weight).astype(float)
    return Calls.concatenate([calls, Calls.of(near[step[first]], reads, weight, 0 * weight)])


def _transition_rates(calls: Calls, num_kinds: int) -> "sparse.csr_array[np.float64]":
    """The weight of unknown calls that expand their start by one kind, and go on by another.

    A kind is twice the type code, plus 1 for incoming.
    """
    unknown = np.bincount(calls.query, calls.test_weight * (calls.weight == 0))
    total = np.bincount(calls.query, calls.test_weight)
    weight = calls.weight * (unknown / np.where(total > 0, total, 1))[calls.query]
    call, node, type_code, is_incoming = calls.reads[calls.reads[:, 2] != LOOKUP].T
    kind, is_later = 2 * type_code + is_incoming, node != calls.start[call]
    # One of a call's n later expansions is an n-th of it, and seldom the only one that is lacking.
    each = weight / np.bincount(call, is_later, len(calls)).clip(min=1) ** 2
    first, later = (
        sparse.csr_array((values, (call, kind)), (len(calls), num_kinds))
        for values in (1.0 * ~is_later, each[call] * is_later)
    )
    return sparse.csr_array(first.T @ later)
