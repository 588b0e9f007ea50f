"""How good a partition is, counted on the user's own relationships and weights."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from gpart_neo4j.graph import Floats, Graph, Indices
from gpart_neo4j.partitioning.weights import even_share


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
    ends = (part[graph.source], part[graph.target])
    crossing = np.flatnonzero(ends[0] != ends[1])
    crossing_weight = None if graph.weight is None else graph.weight[crossing]
    volume = np.add(*(np.bincount(end, graph.weight, num_parts) for end in ends))
    leaving = np.add(*(np.bincount(end[crossing], crossing_weight, num_parts) for end in ends))
    load = np.bincount(part, node_weight, num_parts)
    share = load / load.sum() if load.any() else np.full(num_parts, 1 / num_parts)
    ideal = even_share(node_weight, num_parts)

    # A node sends one message to each other part in which it has a neighbour.
    senders = np.concatenate([graph.source[crossing], graph.target[crossing]])
    receivers = np.concatenate([ends[1][crossing], ends[0][crossing]])
    messages = sparse.csr_array(
        (np.ones(len(senders), np.bool_), (senders, receivers)), (graph.num_nodes, num_parts)
    )
    return PartitionMetrics(
        edge_cut=len(crossing) if crossing_weight is None else _int_if_whole(crossing_weight.sum()),
        cut_fraction=float(leaving.sum() / volume.sum()) if volume.any() else 0.0,
        # Rounded, or a part at exactly 3% over would be reported as 0.030000000000000027.
        imbalance=max(0.0, round(float(load.max() / ideal - 1), 12)) if ideal else 0.0,
        part_sizes=np.bincount(part, minlength=num_parts).tolist(),
        part_weights=[_int_if_whole(weight) for weight in load],
        normalized_cut=float((leaving[volume > 0] / volume[volume > 0]).sum()),
        balancedness=(
            float(num_parts / (num_parts - 1) * (1 - share @ share)) if num_parts > 1 else 1.0
        ),
        communication_volume=messages.nnz,
    )


def _int_if_whole(total: float) -> int | float:
    """A whole number as an integer, as Cypher's sum of integers would be."""
    return int(total) if float(total).is_integer() and total < 2**53 else float(total)
