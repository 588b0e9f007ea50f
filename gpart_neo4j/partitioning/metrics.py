"""How good a partition is, counted on the user's own relationships and weights."""

from dataclasses import dataclass

import numpy as np

from gpart_neo4j.distributed.communicator import Communicator
from gpart_neo4j.distributed.graph_share import ranks_of
from gpart_neo4j.graph import Floats, Graph, Indices, Integers
from gpart_neo4j.partitioning.weights import even_share

_RELATIONSHIPS_PER_STEP = 2**17
"""Few enough that a step's arrays stay in the processor's cache."""


@dataclass(frozen=True)
class PartitionMetrics:
    """The metrics that `partition` and `evaluate` report. Their result defines each one."""

    edge_cut: int | float
    cut_fraction: float
    imbalance: float
    part_sizes: list[int]
    part_weights: list[int | float]
    normalized_cut: float
    balancedness: float
    communication_volume: int


def edge_cut(graph: Graph, part: Indices) -> int | float:
    """The weight of the relationships between parts, each parallel one counted."""
    crossing = part[graph.source] != part[graph.target]
    if graph.weight is None:
        return int(crossing.sum())
    return _int_if_whole(graph.weight[crossing].sum())


def score(graph: Graph, part: Indices, num_parts: int, node_weight: Floats) -> PartitionMetrics:
    """Collective, if `graph` is one rank's share."""
    comm, totals, messages = ranks_of(graph), np.zeros((2, num_parts)), list[Integers]()
    for start in range(0, max(comm.all_gather(graph.num_relationships)), _RELATIONSHIPS_PER_STEP):
        step = slice(start, start + _RELATIONSHIPS_PER_STEP)
        nodes = np.stack([graph.source[step], graph.target[step]], dtype=np.int64)
        ends, weight = part.take(nodes), None if graph.weight is None else graph.weight[step]
        crossing = np.flatnonzero(ends[0] != ends[1])
        crossing_weight = None if weight is None else weight[crossing]
        for end in ends:
            totals[0] += np.bincount(end, weight, num_parts)
            totals[1] += np.bincount(end[crossing], crossing_weight, num_parts)
        # A node sends one message to each other part in which it has a neighbour.
        sent = nodes.take(crossing, axis=1) * num_parts + ends[::-1].take(crossing, axis=1)
        messages += _collected(sent.ravel(), comm)
    volume, leaving = comm.sum(totals)
    load = np.bincount(part, node_weight, num_parts)
    share = load / load.sum() if load.any() else np.full(num_parts, 1 / num_parts)
    ideal = even_share(node_weight, num_parts)
    distinct = np.concatenate([np.empty(0, np.int64), *messages])
    distinct.sort()
    repeats = int(np.count_nonzero(distinct[1:] == distinct[:-1]))
    return PartitionMetrics(
        edge_cut=_int_if_whole(comm.sum(edge_cut(graph, part))),
        cut_fraction=float(leaving.sum() / volume.sum()) if volume.any() else 0.0,
        # Rounded, or a part at exactly 3% over would be reported as 0.030000000000000027.
        imbalance=max(0.0, round(float(load.max() / ideal - 1), 12)) if ideal else 0.0,
        part_sizes=np.bincount(part, minlength=num_parts).tolist(),
        part_weights=[_int_if_whole(weight) for weight in load],
        normalized_cut=float((leaving[volume > 0] / volume[volume > 0]).sum()),
        balancedness=(
            float(num_parts / (num_parts - 1) * (1 - share @ share)) if num_parts > 1 else 1.0
        ),
        communication_volume=comm.sum(len(distinct) - repeats),
    )


def _collected(keys: Integers, comm: Communicator) -> list[Integers]:
    """Collective. Pass `keys` around, so that equal ones come to the same rank."""
    if comm.size == 1:
        return [keys]
    rank = keys % comm.size
    return comm.all_to_all([keys[rank == own] for own in range(comm.size)])


def _int_if_whole(total: float) -> int | float:
    """A whole number as an integer, as Cypher's sum of integers would be."""
    return int(total) if float(total).is_integer() and total < 2**53 else float(total)
