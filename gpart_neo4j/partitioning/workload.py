"""Fitting a partition to a workload: what its queries read together, and how often."""

from dataclasses import replace

import numpy as np

from gpart_neo4j.graph import Floats, Graph, Indices, Integers, Mask, SelectedGraph
from gpart_neo4j.graph.expansions import Expansions, distinct
from gpart_neo4j.graph.workload import LOOKUP, Calls, Paths, Workload
from gpart_neo4j.partitioning.replication import without_replicas

# The workload's edges together weigh this many times as much as the relationships.
_WORKLOAD_WEIGHT = 3
# A replica's larger expansions lead to every part anyway.
_MAX_REPLICA_EXPANSION = 100
# A replica changes its home only for a part that its calls read this many times as much.
_HOME_ADVANTAGE = 1.25

type _Edges = tuple[Indices | Integers, Indices | Integers, Floats]


def with_workload(graph: SelectedGraph, is_replica: Mask) -> Graph:
    """The relationships that can be cut, plus edges between nodes that are read together."""
    cuttable, workload = without_replicas(graph, is_replica), graph.workload
    if workload is None:
        return cuttable
    frequency = np.array([query.frequency for query in workload.queries])
    call_share = frequency[workload.has_parameters].sum() / frequency.sum()
    shares: list[tuple[float, _Edges]] = []
    if workload.paths:
        path, source, target = _steps(workload.paths, is_replica)
        shares += [(1 - call_share, (source, target, workload.paths.frequency[path]))]
    if call_share:
        calls = _calls_with_parameters(workload)
        shares += [
            (call_share / 2, edges(graph, calls, is_replica)) for edges in (_stars, _by_type)
        ]
    weight = np.ones(cuttable.num_relationships) if cuttable.weight is None else cuttable.weight
    total = _WORKLOAD_WEIGHT * (weight.sum() or 1)
    added = [(a, b, w / (w.sum() or 1) * share * total) for share, (a, b, w) in shares]
    source, target, weight = map(
        np.concatenate, zip((cuttable.source, cuttable.target, weight), *added, strict=True)
    )
    return replace(
        cuttable, source=source.astype(np.int32), target=target.astype(np.int32), weight=weight
    )


def with_replicas_near_their_calls(
    graph: SelectedGraph, part: Indices, is_replica: Mask
) -> Indices:
    """`part`, with each replica that calls start from in the part that those calls read most."""
    if graph.workload is None:
        return part
    calls = graph.workload.calls
    call, node = _nodes_read(graph, calls, is_replica)
    from_replica = (calls.start[call] >= 0) & is_replica[calls.start[call]]
    call, node = call[from_replica], node[from_replica]
    replicas, row = np.unique(calls.start[call], return_inverse=True)
    votes = np.zeros((len(replicas), part.max() + 1))
    np.add.at(votes, (row, part[node]), calls.weight[call] / np.bincount(call)[call])
    votes[np.arange(len(replicas)), part[replicas]] *= _HOME_ADVANTAGE
    homes = part.copy()
    homes[replicas] = np.where(votes.any(axis=1), votes.argmax(axis=1), part[replicas])
    return homes


def local_path_share(graph: SelectedGraph, part: Indices, is_replica: Mask) -> float | None:
    """The share of the workload's paths, by frequency, that stay within one part."""
    if not (graph.workload and (paths := graph.workload.paths)):
        return None
    path, source, target = _steps(paths, is_replica)
    is_cut = np.zeros(len(paths.frequency), np.bool_)
    is_cut[path[part[source] != part[target]]] = True
    return float(1 - np.average(is_cut, weights=paths.frequency))


def _steps(paths: Paths, is_replica: Mask) -> tuple[Indices, Indices, Indices]:
    """The path, source and target of each step. Replicas are skipped, as every shard has them."""
    kept = ~is_replica[paths.node]
    path, node = paths.path[kept], paths.node[kept]
    within = path[1:] == path[:-1]
    return path[1:][within], node[:-1][within], node[1:][within]


def _calls_with_parameters(workload: Workload) -> Calls:
    calls = workload.calls
    return replace(
        calls, reads=calls.reads[workload.has_parameters[calls.query[calls.reads[:, 0]]]]
    )


def _stars(graph: Graph, calls: Calls, is_replica: Mask) -> _Edges:
    """For each call, edges from its start node to the others whose home it should share."""
    call, node = _nodes_read(graph, calls, is_replica)
    centre = calls.start[call]
    is_anywhere = (centre < 0) | is_replica[centre]
    centre = np.where(is_anywhere, node[np.searchsorted(call, call)], centre)
    is_apart = centre != node
    call, centre, node = call[is_apart], centre[is_apart], node[is_apart]
    # A call that reads many nodes is not made local by any one of them, but is cheaper to copy for.
    return centre, node, calls.weight[call] / np.sqrt(np.bincount(call)[call])


def _by_type(graph: Graph, calls: Calls, is_replica: Mask) -> _Edges:
    """All relationships, by how often one of their type is read by a call that goes past one hop.

    Unlike the stars, this also covers the nodes that no known call reaches.
    """
    call, node, type_code, _ = calls.reads[calls.reads[:, 2] != LOOKUP].T
    goes_on = np.bincount(call, node != calls.start[call], len(calls)) > 0
    demand = (calls.weight * goes_on)[call] / np.bincount(call)[call]
    types = Expansions(graph).type_code
    counts = np.bincount(types + 1, minlength=len(graph.type_names) + 2)
    weight = (np.bincount(type_code + 1, demand, len(counts)) / counts.clip(min=1))[types + 1]
    kept = (weight > 0) & ~is_replica[graph.source] & ~is_replica[graph.target]
    return graph.source[kept], graph.target[kept], weight[kept]


def _nodes_read(graph: Graph, calls: Calls, is_replica: Mask) -> tuple[Integers, Integers]:
    """Ascending pairs of a call and a node at whose home it finds something that it reads.

    A replica's relationships are at the homes of their other ends.
    """
    call, node, type_code, is_incoming = calls.reads.astype(np.int64).T
    if len(rows := np.flatnonzero(is_replica[node] & (type_code != LOOKUP))):
        index = Expansions(graph)
        numbers = index.number(node[rows], type_code[rows], is_incoming[rows])
        is_small = index.sizes(numbers) <= _MAX_REPLICA_EXPANSION
        found, relationship = index.relationships(numbers[is_small])
        call = np.concatenate([call, *[call[rows[is_small][found]]] * 2])
        node = np.concatenate([node, graph.source[relationship], graph.target[relationship]])
    return np.divmod(distinct((call * graph.num_nodes + node)[~is_replica[node]]), graph.num_nodes)
